"""The gate, alone."""

import numpy as np
import polars as pl
import pytest
from scipy import signal, stats
from sklearn.metrics import log_loss

import whenfit
from whenfit.config.loop import GateRule
from whenfit.deploy.gate.holdout import Holdout
from whenfit.deploy.gate.judge import judge
from whenfit.stats.loss import Absolute, Served
from whenfit.stats.paired import student


def table(incumbent, candidate, actual=100.0, **more):
    """From each model's errors."""
    errors = {"incumbent": np.asarray(incumbent, float), "candidate": np.asarray(candidate, float)}
    return pl.DataFrame({**{name: actual + each for name, each in errors.items()}, "actual": actual, **more})


def ruling(rows, **options):
    (row,) = whenfit.gate(rows, **options).to_dict()["segments"]
    return row


def noise(*sizes, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(0, size, rows) for size in sizes]


def scored(rows=20_000, seed=0):
    """True log odds, and outcomes drawn from them."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(-1, 2, rows)
    return odds, (rng.random(rows) < stats.logistic.cdf(odds)).astype(float)


@pytest.mark.parametrize(("old", "new", "difference"), [(2, 1, -1), (1, 2, 1), (2, 2, 0)])
def test_the_difference_is_the_candidates_loss_less_the_incumbents(old, new, difference):
    row = ruling(table([old] * 3, [new] * 3, actual=0.0), min_rows=3)
    assert (row["incumbent_loss"], row["candidate_loss"], row["difference"]) == (old, new, difference)
    assert row["promote"] == (difference < 0)
    assert ("identical" in row["reason"]) == (difference == 0)


def test_without_times_the_bounds_are_the_paired_t_tests():
    old, new = noise(2, 1.8, rows=40)
    row, interval = ruling(table(old, new)), stats.ttest_rel(abs(new), abs(old)).confidence_interval(0.9)
    assert (row["low"], row["high"]) == pytest.approx(interval, rel=1e-4)


@pytest.mark.parametrize("freedom", [1, 2, 5, 30, 1000])
def test_students_quantiles(freedom):
    shares = [0.5, 0.8, 0.95, 0.9999]
    assert [student(share, freedom) for share in shares] == pytest.approx(stats.t.ppf(shares, freedom), rel=1e-9)


def test_luck_that_lasts_is_not_taken_for_skill():
    errors = signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=(600, 2, 300)))[..., 100:]

    def promoted(time, scale=1.0):
        holdout = Holdout(np.zeros(200), Absolute(), time)
        return np.mean([judge(Served(old), Served(scale * new), holdout, GateRule()).promote for old, new in errors])

    assert promoted(np.arange(200)) < 0.07 < 0.15 < promoted(None)
    assert promoted(np.arange(200), scale=0.5) > 0.9


def test_many_rows_of_a_few_days_count_as_a_few_days():
    day = np.repeat(np.arange(6), 500)
    luck = np.array([-3, 2, -4, 1, 3, -2])[day]
    rows = table(np.full(3000, 10), 10 + luck, time=day)
    assert (ruling(rows.drop("time"))["promote"], ruling(rows)["cause"]) == (True, "unproven")


@pytest.mark.parametrize("column", ["candidate", "incumbent"])
@pytest.mark.parametrize("value", [None, np.nan, np.inf, 1e300])
def test_one_bad_prediction_never_passes(column, value):
    rows = table(*noise(5, 1))
    rows[7, column] = value
    row = ruling(rows, confidence=0.5, margin=-0.9)
    assert (row["promote"], row["cause"], row["candidate_loss"]) == (False, "invalid", None)


def test_too_few_outcomes_never_pass():
    rows = table([9] * 20, [1] * 20).with_columns(actual=pl.when(pl.int_range(20) < 4).then("actual"))
    assert (ruling(rows)["cause"], ruling(rows)["rows"]) == ("too_few", 4)
    assert ruling(rows.tail(3))["cause"] == ruling(rows.head(1))["cause"] == "too_few"


@pytest.mark.parametrize(("size", "margin", "passes"), [(0.9, 0, True), (0.9, 0.2, False), (1.02, -0.05, True)])
def test_the_margin(size, margin, passes):
    (old,) = noise(1)
    assert ruling(table(old, size * old), margin=margin)["promote"] == passes


def test_a_shared_model_may_not_harm_one_segment():
    rows = pl.concat([table(*noise(5, 1, rows=2000), segment="big"), table(*noise(1, 2), segment="small")])
    assert whenfit.gate(rows).to_frame()["promote"].to_list() == [True, False]
    row = ruling(rows, shared=True)
    assert (row["segment"], row["cause"]) == ("all", "segment")
    assert "It harms small" in row["reason"]
    assert ruling(rows, shared=True, tolerance=2)["promote"]


@pytest.mark.parametrize(("shift", "stretch", "said"), [(0, 1, "Better"), (0.7, 1, "on average"), (0, 2.5, "overconf")])
def test_a_sharper_classifier_must_also_be_calibrated(shift, stretch, said):
    odds, actual = scored()
    candidate = stats.logistic.cdf(stretch * (odds + 0.6) - 0.6 + shift)
    row = ruling(pl.DataFrame({"incumbent": actual.mean(), "candidate": candidate, "actual": actual}))
    assert row["candidate_loss"] == pytest.approx(log_loss(actual, candidate), rel=1e-3)
    assert row["high"] < 0
    assert said in row["reason"]
    assert row["promote"] == (said == "Better")


def test_a_holdout_that_lacks_the_rare_class_does_not_favour_the_lower_score():
    assert ruling(pl.DataFrame({"incumbent": 0.01, "candidate": 0.005, "actual": [0] * 100}))["cause"] == "unproven"


def test_a_probability_above_one_never_passes():
    rows = pl.DataFrame({"incumbent": 0.5, "candidate": [1.2, 0.0] * 20, "actual": [1, 0] * 20})
    assert ruling(rows)["cause"] == "invalid"


def with_intervals(rows, old, new):
    ends = {"lower": -1.2816, "upper": 1.2816}
    widths = {"incumbent": old, "candidate": new}
    return rows.with_columns(
        (pl.col(model) + z * width).alias(f"{model}_{end}")
        for model, width in widths.items()
        for end, z in ends.items()
    )


def test_intervals_are_judged_and_must_cover():
    old, new = noise(3, 1)
    assert ruling(with_intervals(table(old, old), 1, 3))["promote"]
    assert ruling(with_intervals(table(old, old), 3, 9))["cause"] == "worse"
    assert ruling(with_intervals(table(old, new), 3, 0.4))["cause"] == "calibration"
    assert ruling(with_intervals(table(old, new), 3, -1))["cause"] == "invalid"


@pytest.mark.parametrize("seed", range(10))
def test_order_and_units_do_not_matter_and_at_most_one_side_wins(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(5, 300))
    old, new = noise(1, rng.uniform(0.5, 1.5), rows=size, seed=seed)
    more = {"time": rng.integers(0, rng.integers(1, 200), size), "w": rng.uniform(0, 3, size)}
    rows = table(old, new, **more)
    row, swapped = ruling(rows, weight="w"), ruling(rows, weight="w", incumbent="candidate", candidate="incumbent")
    other = ruling(table(1e6 * old, 1e6 * new, **more).sample(fraction=1, shuffle=True, seed=seed), weight="w")
    assert row["candidate_loss"] == pytest.approx(np.average(abs(new), weights=more["w"]))
    assert (other["cause"], other["high"]) == (row["cause"], pytest.approx(1e6 * row["high"]))
    assert swapped["low"] == pytest.approx(-row["high"])


def test_rows_that_a_model_was_trained_on_can_be_left_out():
    rows = table([5] * 20, [0] * 10 + [6] * 10, time=[f"2024-03-{day:02}" for day in range(1, 21)])
    assert ruling(rows, after="2024-03-10")["difference"] == 1


def test_the_command_exits_with_3_on_any_rejection(command):
    rows = pl.concat([table(*noise(5, 1), segment="NA"), table(*noise(1, 5), segment="[red]\x1b")])
    rows.write_csv("both.csv")
    rows.filter(segment="NA").write_csv("good.csv")
    outcome = command("gate", "both.csv", "--json")
    assert (outcome.status, outcome.json) == (3, whenfit.gate("both.csv").to_dict())
    assert "[red]\\x1b" in command("gate", "both.csv").out
    assert command("gate", "good.csv", "--margin", "0.5").status == 0


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--candidate", "candidat"], 'Did you mean "candidate"?'),
        (["--candidate", "incumbent"], "the same column"),
        (["--confidence", "95"], "confidence cannot be"),
        (["--loss", "log"], "outcomes of 0 and 1"),
        (["--loss", "interval"], "no intervals"),
        (["--after", "2024-01-01"], 'no column "time"'),
    ],
)
def test_bad_options(flags, said, command):
    table(*noise(5, 1)).write_parquet("rows.parquet")
    outcome = command("gate", "rows.parquet", *flags)
    assert (outcome.status, said in outcome.err) == (2, True)
