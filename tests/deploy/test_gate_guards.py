"""Candidates whose loss is lower, and which must still not serve."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import whenfit
from whenfit.deploy.gate.comparison import Comparison
from whenfit.deploy.gate.holdout import Holdout
from whenfit.stats.loss import Log, Served
from whenfit.stats.sparse import sparse_means

expit = stats.logistic.cdf


def rare(rows=8000, seed=0):
    """True log odds of a rare class, and outcomes. Training with class weights adds about 3 to the odds."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(-3.3, 1, rows)
    return odds, (rng.random(rows) < expit(odds)).astype(float)


def ruling(incumbent, candidate, actual, columns=None, **options):
    rows = pl.DataFrame({"incumbent": incumbent, "candidate": candidate, "actual": actual, **(columns or {})})
    (row,) = whenfit.gate(rows, **options).to_dict()["segments"]
    return row


def aucs(old, new, actual, confidence=0.95, **more):
    return Comparison(Served(old), Served(new), Holdout(actual, Log(), **more)).aucs(confidence)


def test_the_aucs_are_scikit_learns_with_ties_and_weights():
    (odds, actual), weight = rare(), np.random.default_rng(1).uniform(0, 3, 8000)
    scores = expit(odds), expit(odds).round(1)
    expected = [roc_auc_score(actual, each, sample_weight=weight) for each in scores]
    assert aucs(*scores, actual, weight=weight)[:2] == pytest.approx(expected)


def test_the_bound_on_a_difference_in_auc_is_delongs():
    odds, actual = rare(3000)
    other = odds + np.random.default_rng(1).normal(size=3000)
    old, new = (each[actual == 1][:, None] > each[actual == 0] for each in (odds, other))
    change = new.astype(float) - old
    variance = sum(change.mean(axis=axis).var(ddof=1) / change.shape[1 - axis] for axis in (0, 1))
    assert aucs(odds, other, actual)[2] == pytest.approx(stats.norm.ppf(0.95) * np.sqrt(variance), rel=0.01)


@pytest.mark.parametrize("rows", [30, 200, 8000])
def test_a_constant_does_not_replace_a_model_that_ranks(rows):
    odds, actual = rare(rows)
    row = ruling(expit(odds + 3), 0.05, actual, confidence=0.5)
    assert row["difference"] < 0
    assert row["cause"] == "ranking"


def test_better_calibration_passes_only_with_as_good_a_ranking():
    odds, actual = rare()
    blurred = (odds - 3.3 + np.random.default_rng(1).normal(size=8000)) / 2
    assert ruling(expit(odds + 3), expit(odds), actual)["promote"]
    assert ruling(expit(odds + 3), expit(blurred), actual)["cause"] == "ranking"


def test_a_constant_may_replace_noise():
    assert ruling(np.random.default_rng(1).random(20_000), 0.05, rare(20_000)[1])["promote"]


def test_a_shared_model_may_not_stop_ranking_one_segment():
    odds, actual = rare(20_000)
    is_small = np.arange(20_000) < 2000
    old = expit(odds + 3 + ~is_small * np.random.default_rng(1).normal(size=20_000))
    columns = {"segment": np.where(is_small, "small", "big")}
    row = ruling(old, np.where(is_small, 0.05, expit(odds)), actual, columns, shared=True)
    assert (row["cause"], "It ranks small worse" in row["reason"]) == ("segment", True)


@pytest.mark.parametrize("is_flipped", [False, True])
def test_a_candidate_may_not_switch_decisions_off(is_flipped):
    odds, actual = rare()
    columns = [1 - each if is_flipped else each for each in (expit(odds + 3), expit(odds), actual)]
    row = ruling(*columns, threshold=0.5)
    assert row["cause"] == "decisions"
    assert f"for as many is {'0.95' if is_flipped else '0.047'}" in row["reason"]


def test_fewer_flags_that_catch_as_much_are_no_loss():
    odds, actual = rare()
    assert ruling(expit(odds + 3), expit(odds + 8 * actual - 2), actual, threshold=0.5)["promote"]


def test_with_costs_the_cheaper_decisions_win_whatever_the_calibration():
    odds, actual = rare()
    weighted, options = expit(odds + 2.6), {"threshold": 0.5, "error_costs": "false_positive=1,false_negative=13"}
    row = ruling(expit(odds), weighted, actual, **options)
    cost = ((weighted >= 0.5) & (actual == 0)).sum() + 13 * ((weighted < 0.5) & (actual == 1)).sum()
    assert (row["promote"], row["loss"], row["candidate_loss"]) == (True, "cost", pytest.approx(cost / 8000))
    assert ruling(weighted, expit(odds), actual, **options)["cause"] == "worse"


def days(count, each=1):
    return np.datetime64("2024-01-01") + np.arange(count).repeat(each)


def test_apply_does_not_promote_a_dummy_classifier():
    odds, actual = rare(7000)
    rows = pl.DataFrame({"time": days(70, 100), "x": odds, "actual": actual})
    options = {"training": rows, "period": "week", "label_delay": 0, "policy": "timer", "budget": 1}
    whenfit.apply(trainer=LogisticRegression(class_weight="balanced"), as_of="2024-02-05", **options)
    log = rows.hstack(whenfit.load_model().predict(rows)).tail(3500)
    events = whenfit.apply(log, trainer=DummyClassifier(), as_of="2024-03-11", **options).to_dict()["events"]
    (event,) = (each for each in events if each["kind"] in ("promoted", "rejected"))
    assert (event["kind"], "It ranks worse" in event["reason"]) == ("rejected", True)
    assert whenfit.load_model().predict(rows)["prediction"].n_unique() > 1


DEMAND = np.tile([0.0, 0, 10, 0, 0, 0, 10, 0, 0, 10], 20)


@pytest.mark.parametrize("shared", [False, True])
def test_zeros_do_not_win_on_sparse_demand(shared):
    steady = 100 + np.random.default_rng(0).normal(size=200)
    sparse = pl.DataFrame({"segment": "sparse", "incumbent": 3.0, "candidate": 0.0, "actual": DEMAND})
    dense = pl.DataFrame({"segment": "dense", "incumbent": 100.5, "candidate": 100.0, "actual": steady})
    found = whenfit.gate(pl.concat([sparse, dense]), shared=shared, confidence=0.5)
    expected = [("worse", "mixed")] if shared else [("better", "absolute"), ("worse", "squared")]
    assert found.to_frame().select("cause", "loss").rows() == expected
    assert whenfit.gate(sparse, incumbent="candidate", candidate="incumbent").promote
    assert whenfit.gate(sparse, loss="absolute", confidence=0.5).promote


def test_the_mean_of_sparse_outcomes_looks_only_back_and_fades():
    means = sparse_means(np.concatenate([DEMAND, np.zeros(100)]), None)
    assert means[:200] == pytest.approx(sparse_means(DEMAND, None))
    assert means[50:200] == pytest.approx(3, abs=0.5)
    assert means[-1] < 0.7
    assert not sparse_means(np.tile([0.0, 5, 5, 5, 5], 20), None)[5:].any()


class Flat:
    def __init__(self, value):
        self.value = value

    def predict(self, rows):
        return np.full(len(rows), self.value)


@pytest.mark.parametrize("models", [None, "global"])
def test_the_loop_does_not_promote_zeros_on_a_holdout_that_happens_to_have_no_demand(models):
    weeks = days(420)[::7]
    rows = pl.concat(pl.DataFrame({"segment": name, "time": weeks, "actual": DEMAND[:60]}) for name in "ab")

    def fit(rows, job):
        return Flat(3.0 if rows["time"].n_unique() <= 20 else 0.0)

    options = {"period": "week", "start": str(weeks[20]), "budget": 2, "budgets": "none", "models": models}
    found = whenfit.backtest(rows, trainer=fit, policies={"eager": lambda past: past.ages}, jobs=1, **options)
    assert any("too short to show a fall" in each.reason for each in found.decisions("eager"))
    assert found.log("eager")["prediction"].unique().to_list() == [3.0]
    assert found.to_dict()["metric"] == "squared"
