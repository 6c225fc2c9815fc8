"""Each loss, alone and in `gate`, `backtest` and `apply`."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import whenfit
from whenfit.stats.loss import Absolute, Brier, Custom, DecisionCost, Interval, Log, Pinball, Served, Squared
from whenfit.stats.sparse import suit

RNG = np.random.default_rng(0)
AMOUNT, FORECAST, SCORE = RNG.normal(100, 10, 500), RNG.normal(100, 5, 500), RNG.random(500)
IS_YES = (RNG.random(500) < SCORE).astype(float)
DAYS = np.datetime64("2024-01-01") + np.arange(140)


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (Absolute(), metrics.mean_absolute_error(AMOUNT, FORECAST)),
        (Squared(), metrics.mean_squared_error(AMOUNT, FORECAST)),
        (Pinball(0.9), metrics.mean_pinball_loss(AMOUNT, FORECAST, alpha=0.9)),
        (Custom(lambda y, p: abs(y - p) / y), metrics.mean_absolute_percentage_error(AMOUNT, FORECAST)),
        (Log(), metrics.log_loss(IS_YES, SCORE)),
        (Brier(), metrics.brier_score_loss(IS_YES, SCORE)),
        (DecisionCost(2, 13, 0.3), (metrics.confusion_matrix(IS_YES, SCORE >= 0.3) * [[0, 2], [13, 0]]).sum() / 500),
    ],
    ids=lambda each: getattr(each, "name", ""),
)
def test_a_loss_is_scikit_learns(loss, expected):
    prediction, actual = (SCORE, IS_YES) if loss.link == "logit" else (FORECAST, AMOUNT)
    assert loss(prediction, actual).mean() == pytest.approx(expected)
    gaps = loss.known(Served(np.append(prediction, [np.nan, 0.5])), np.append(actual, [1, np.nan]))
    assert (gaps[:-2].mean(), np.isnan(gaps[-2:]).all()) == (pytest.approx(expected), True)


def interval_score(actual, point, lower, upper, alpha=0.2):
    """The interval score, weighted with the median's error as forecast hubs do."""
    score = upper - lower + 2 / alpha * (np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0))
    return (abs(actual - point) / 2 + alpha / 2 * score) / 1.5


def test_the_weighted_interval_score():
    parts = FORECAST, FORECAST - 5, FORECAST + 12
    assert Interval(0.8).of(Served(*parts), AMOUNT) == pytest.approx(interval_score(AMOUNT, *parts))


def test_beside_other_segments_a_sparse_ones_squared_error_is_on_the_scale_of_its_outcomes():
    actual, segment = np.array([0, 0, 10, 7, 8, 9.0]), np.repeat(["sparse", "dense"], 3)
    suited = suit(Absolute(is_default=True), actual, segment)
    assert suited.known(Served(np.zeros(6)), actual) == pytest.approx(actual)
    assert suited.known(Served(np.full(6, 3.0)), actual) == pytest.approx([0.9, 0.9, 4.9, 4, 5, 6])
    assert suit(Absolute(), actual, segment).name == "absolute"


@pytest.mark.parametrize("function", [lambda y, p: 1.0, lambda y, p: y - p, lambda y, p: 1 / 0])
def test_a_faulty_function_is_bad_input(function):
    with pytest.raises(whenfit.InputError, match="loss"):
        whenfit.gate(pl.DataFrame({"incumbent": 90, "candidate": FORECAST, "actual": AMOUNT}), loss=function)


class Band:
    def __init__(self, point, reach):
        self.parts = {"prediction": point, "lower": point - reach, "upper": point + reach}

    def predict(self, rows):
        return {name: np.full(len(rows), float(value)) for name, value in self.parts.items()}


SHORTAGE = "def cost(actual, prediction):\n    return abs(actual - prediction) * (1 + 8 * (actual > prediction))\n"
CAUTIOUS = {
    "pinball:0.9": (Band(112, 25), lambda y, point, *_: Pinball(0.9)(point, y)),
    "interval": (Band(104, 13), interval_score),
    "shortage.py:cost": (Band(112, 25), lambda y, point, *_: 10 * Pinball(0.9)(point, y)),
}
"""By loss: a model that only this loss prefers to `Band(100, 1)`, and each row's loss."""
HISTORY = pl.DataFrame({"time": DAYS, "actual": 100 + np.tile([-15.0, -9, -4, 0, 4, 9, 15], 20)})


@pytest.fixture(params=CAUTIOUS)
def loss(request):
    Path("shortage.py").write_text(SHORTAGE)
    return request.param


def trainer_for(loss):
    return lambda rows, job: Band(100, 1) if len(rows) <= 56 else CAUTIOUS[loss][0]


def test_gate_judges_by_the_loss(loss):
    rows = HISTORY
    for name, model in {"incumbent": Band(100, 1), "candidate": CAUTIOUS[loss][0]}.items():
        columns = (name, f"{name}_lower", f"{name}_upper")
        rows = rows.with_columns(**dict(zip(columns, model.predict(rows).values(), strict=True)))
    assert whenfit.gate(rows, loss=loss).promote
    assert not whenfit.gate(rows, loss="absolute").promote


def test_backtest_promotes_and_scores_by_the_loss(loss):
    options = {"period": "week", "start": "2024-02-26", "budget": 1, "budgets": "none", "jobs": 1}
    policies = {"eager": lambda past: past.ages}
    found = whenfit.backtest(HISTORY, trainer=trainer_for(loss), loss=loss, policies=policies, **options)
    log = found.log("eager")
    assert log["prediction"][-1] == CAUTIOUS[loss][0].parts["prediction"]
    expected = CAUTIOUS[loss][1](*log.select("actual", "prediction", "lower", "upper").to_numpy().T).mean()
    assert found.to_frame().filter(name="eager")["loss"].item() == pytest.approx(expected)
    assert found.to_dict()["metric"] == {"pinball:0.9": "pinball", "interval": "interval"}.get(loss, "custom")
    assert found.to_frame()["money_saved"].null_count() == 3


def test_apply_promotes_by_the_loss(loss):
    options = {"training": HISTORY, "trainer": trainer_for(loss), "period": "week", "policy": "timer", "budget": 1}
    whenfit.apply(as_of="2024-02-26", loss=loss, **options)
    log = HISTORY.hstack(whenfit.load_model().predict(HISTORY))[56:]
    assert whenfit.apply(log, as_of="2024-04-01", loss=loss, **options).ok
    assert whenfit.load_model().predict(HISTORY)["prediction"][0] == CAUTIOUS[loss][0].parts["prediction"]


def test_the_interval_loss_needs_intervals():
    with pytest.raises(whenfit.Failure, match="no intervals"):
        whenfit.check_trainer(lambda rows, job: type("Point", (), {"predict": lambda _, r: r["x1"]})(), loss="interval")


def test_a_backtest_gives_money_where_it_is_known(command):
    rng = np.random.default_rng(0)
    x, day = rng.normal(size=2800), DAYS.repeat(20)
    actual = rng.logistic(x - 2 + 2 * (day > DAYS[80])) > 0
    options = {"period": "week", "budgets": "none", "policies": "never", "jobs": 1}
    rows, costs = pl.DataFrame({"time": day, "x": x, "actual": actual}), {"false_positive": 1, "false_negative": 3}
    with pytest.raises(whenfit.InputError, match="--label-delay"):
        whenfit.backtest(rows, trainer=LogisticRegression(), **options)
    found = whenfit.backtest(rows, trainer=LogisticRegression(), error_costs=costs, label_delay=0, **options)

    def cost(policy):
        is_flagged, is_yes = pl.col("prediction") >= 0.25, pl.col("actual") == 1
        return found.log(policy).select((is_flagged & ~is_yes).sum() + 3.0 * (~is_flagged & is_yes).sum()).item()

    assert found.to_frame()["money_saved"][0] == pytest.approx(cost("timer") - cost("whenfit"))
    assert "In money" in repr(found)
    HISTORY.with_columns(pl.col("actual") + pl.int_range(140)).write_csv("sales.csv")
    priced = command("backtest", "sales.csv", "--loss", "squared", "--prices", "loss=2", "--jobs", 1, "--json").json
    ours, timer = priced["policies"][:2]
    assert ours["money_saved"] == pytest.approx(2 * priced["rows"] * (timer["loss"] - ours["loss"]))
