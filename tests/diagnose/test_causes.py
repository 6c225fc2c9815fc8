"""Why a loss rose, which inputs matter, and what their shift does to decisions."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import after, forecast_log, last, late, row, scored_log, weeks_of
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import whenfit
from whenfit.aggregate.transport import map_back

PARTS = ("population", "base_rate", "relationship")
SINCE = pl.col("time") >= after(22)


def model(frame):
    return 1 / (1 + np.exp(1 - 1.2 * frame["x"].to_numpy() - 0.4 * frame["y"].to_numpy()))


def more_positives():
    return scored_log(30, rows=8000).filter(~SINCE | (pl.col("actual") == 1) | (pl.int_range(pl.len()) % 5 < 3))


@pytest.mark.parametrize(
    ("log", "part"),
    [
        (lambda: scored_log(30, rows=4000, move=(22, 0.6)), "population"),
        (lambda: scored_log(30, rows=4000, shift=(22, 0.8)), "base_rate"),
        (more_positives, "base_rate"),
        (lambda: scored_log(30, rows=4000, level=0, turn=(22, 0.7)), "relationship"),
    ],
)
def test_a_rise_in_log_loss_is_put_down_to_its_cause(log, part):
    log = log()
    change = row(log, 30)["loss_change"]
    now, before = (log_loss(*rows.select("actual", "prediction")) for rows in (log.filter(SINCE), log.filter(~SINCE)))
    assert change["total"] == pytest.approx(now - before, rel=0.01)
    assert sum(change[name] for name in PARTS) == pytest.approx(change["total"], rel=0.01)
    assert change[part] == pytest.approx(change["total"], rel=0.2)


def test_a_rise_in_mae_is_put_down_to_its_cause():
    calm = forecast_log({"a": 0}).with_columns(recent=pl.lit(last(20, 1.0)))
    noise = pl.col("actual") - pl.col("prediction")
    changes = {
        "population": pl.col("prediction", "actual") * (1 + 2 * pl.col("recent")),
        "base_rate": pl.col("actual") + 150 * pl.col("recent"),
        "relationship": pl.col("actual") + 4 * noise * pl.col("recent"),
    }
    for part, change in changes.items():
        found = row(calm.with_columns(change).drop("recent"), 60)["loss_change"]
        assert max(PARTS, key=found.get) == part


def test_a_loss_that_did_not_rise_is_not_split():
    assert row(scored_log(20, rows=4000), 20)["loss_change"] is None


def test_drifted_features_are_ranked_by_what_the_model_makes_of_them():
    found = row(scored_log(30, rows=2000, move=(22, 0.6), stray=(22, 2.0)), 30)
    used, ignored = found["drivers"]
    assert (used["column"], ignored["column"], found["columns"]) == ("x", "spare", ["x", "spare"])
    assert ignored["psi"] > 5 * used["psi"]
    assert (used["importance"], ignored["importance"]) == pytest.approx((1.2 / np.hypot(1.2, 0.4), 0), abs=0.04)


def test_importance_sees_curves_and_categories():
    rng = np.random.default_rng(0)
    log = scored_log(20, rows=1500, move=(14, 0.5), stray=(14, 0.5))
    kind = np.where(rng.random(len(log)) < np.where(np.arange(len(log)) >= 14 * 1500, 0.6, 0.3), "b", "a")
    log = log.with_columns(kind=kind).with_columns(prediction=(pl.col("x") - 0.5) ** 2 + 3.0 * (pl.col("kind") == "b"))
    importance = {
        each["column"]: each["importance"] for each in row(log.drop("actual"), 20, task="regression")["drivers"]
    }
    assert min(importance["x"], importance["kind"]) > 0.55 > 0.1 > importance["spare"]


@pytest.mark.parametrize("reference", [False, True])
def test_a_joint_shift_is_noticed_though_no_feature_moved(reference):
    log = scored_log(30, rows=2000)
    tied = pl.when(SINCE | reference).then(-0.8).otherwise(0.8) * pl.col("y") + 0.6 * pl.col("spare")
    baseline = log.head(3000).select("x", "y", spare=0.8 * pl.col("y") + 0.6 * pl.col("spare")) if reference else None
    found = row(log.with_columns(spare=tied), 30, reference=baseline)
    assert (found["verdict"], found["cause"], found["columns"], found["drivers"]) == (
        "hold",
        "joint_shift",
        ["spare", "y"],
        [],
    )
    assert [found["joint_shift"][when] for when in ("before", "now")] == pytest.approx([0.8, -0.8], abs=0.04)


def test_heavy_tails_make_no_joint_shift():
    rng = np.random.default_rng(0)
    log = pl.concat(scored_log(16, rows=60, seed=seed).with_columns(segment=pl.lit(str(seed))) for seed in range(60))
    log = log.with_columns(pl.Series(f"f{place}", rng.lognormal(0, 2.5, len(log))) for place in range(12))
    assert whenfit.plan(log).to_frame()["joint_shift"].null_count() == 60


def test_a_replay_counts_the_decisions_that_the_shift_flips():
    log = scored_log(30, rows=2000, move=(22, 0.8), stray=(22, 2.0))
    recent = log.filter(pl.col("time") >= after(26))
    truth = np.sum((model(recent) >= 0.5) != (model(recent.with_columns(pl.col("x") - 0.8)) >= 0.5))
    fitted = LogisticRegression().fit(log.select("y", "x"), log["actual"])
    for given in (model, fitted, {"all": fitted}):
        replay = row(log, 30, model=given)["replay"]
        assert (replay["rows"], replay["flipped"]) == (8000, pytest.approx(truth, rel=0.08))


def test_an_ignored_feature_flips_nothing_however_far_it_moves(command):
    scored_log(30, stray=(22, 3.0)).write_parquet("log.parquet")
    Path("serve.py").write_text("def score(frame):\n    return (frame['x'] > 0.8).to_numpy()\n")
    printed = command("explain", "all", "log.parquet", "--model", "serve.py:score", "--json").json
    assert printed["replay"]["flipped"] == 0
    assert any("With spare mapped back" in finding for finding in printed["findings"])


@pytest.mark.parametrize("broken", [lambda frame: 1 / 0, lambda frame: [0.5], lambda frame: frame["x"] * np.nan])
def test_a_model_that_fails_is_reported(broken):
    with pytest.raises(whenfit.Failure, match="The model"):
        row(scored_log(12, move=(8, 1.0)), 12, model=broken)


def test_mapping_back_moves_only_the_surplus_of_a_category():
    now, then = pl.Series(["a"] * 70 + ["b"] * 20 + ["new"] * 10 + [None]), pl.Series(["a"] * 20 + ["b"] * 30)
    mapped = map_back(now, then, np.random.default_rng(0).permutation(101))
    assert dict(mapped.value_counts().rows()) == {"a": 40, "b": 60, None: 1}
    assert (mapped != now).sum() == 40


def psi_of(log, **options):
    return whenfit.monitor(log, period="week", **options).columns.filter(column="x")


def test_a_rolling_baseline_forgets_an_old_shift():
    rng = np.random.default_rng(0)
    weeks = [rng.normal(3.0 * (week >= 6), 1, 3000) for week in range(16)]
    early, rolling = psi_of(weeks_of(*weeks)), psi_of(weeks_of(*weeks), baseline="rolling", baseline_periods=4)
    assert rolling["psi"][0] is None
    assert min(early["psi"][-1], rolling["psi"][6]) > 3 > 0.02 > rolling["psi"][10:].max()
    by_reference = psi_of(weeks_of(*weeks), reference=pl.DataFrame({"x": np.concatenate(weeks[4:8])}))
    assert rolling["ks"][8] == pytest.approx(by_reference["ks"][8], abs=0.01)


def test_a_seasonal_baseline_compares_july_with_last_july():
    rng = np.random.default_rng(0)
    log = weeks_of(*(rng.normal(np.sin(week / 8.276), 1, 400) for week in range(82)))
    seasonal = psi_of(log, baseline="seasonal")
    assert seasonal["psi"][:51].null_count() == 51
    assert seasonal["psi"][53:].max() < 0.1 < 0.25 < psi_of(log)["psi"][53:].max()


def test_a_moving_baseline_and_a_reference_are_not_both_taken():
    with pytest.raises(whenfit.InputError, match="Leave one out"):
        whenfit.monitor(scored_log(3), reference=scored_log(1), baseline="rolling")


def restless(moves):
    """Twenty segments whose spare feature jumps by these amounts, each in a week and a segment of its own."""
    jump = sum(
        size * ((pl.col("time").dt.week() == 12 + place) & (pl.col("segment") == str(place)))
        for place, size in enumerate(moves)
    )
    log = pl.concat(
        scored_log(30, rows=1000, seed=seed).with_columns(segment=pl.lit(str(seed))) for seed in range(len(moves))
    )
    return log.with_columns(pl.col("spare") + jump)


def test_an_allowance_sets_the_threshold_that_the_log_would_have_kept_to():
    log = restless([0.4, 0.55, 0.7, 0.85, 1.0, 1.2, 1.5, 2.0])
    monitor = whenfit.monitor(log, alerts_per_month=0.5)
    assert sorted(monitor.columns.filter("alert")["segment"]) == ["5", "6", "7"]
    assert monitor.alarm == whenfit.plan(log, alerts_per_month=0.5).alarm
    assert not whenfit.monitor(log, alerts_per_month=0).columns["alert"].any()


def test_past_incidents_set_a_threshold_that_then_warns_before_the_outcomes(command):
    log = restless([0.3, 0.35, 0.3, 0.9, 1.0, 0.95])
    incidents = [{"since": after(11 + place), "segments": str(place)} for place in (3, 4, 5)]
    log = late(log, 14, 14).with_columns(pl.col("spare") + ((pl.col("time") >= after(29)) & (pl.col("segment") == "0")))
    plan = whenfit.plan(log, past_incidents=incidents, as_of=after(30))
    assert (plan.alarm.source, plan.alarm.caught) == ("past_incidents", 3)
    assert 0.15 < plan.alarm.psi_threshold < 0.7
    assert plan.to_frame().filter("alert").select("segment", "verdict", "cause").rows() == [
        ("0", "wait", "drift_alert")
    ]
    assert "caught 3 of 3 past incidents" in repr(plan)
    log.write_parquet("log.parquet")
    assert command("plan", "log.parquet", "--as-of", after(30), "--fail-on", "alert").status == 3
