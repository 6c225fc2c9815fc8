"""The loop installs the plan's corrections, on its own models and on those trained elsewhere."""

import json
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shops
from histories import Constant
from logs import after, spoil, spread
from polars.testing import assert_frame_equal
from shops import NOW, everything, levels, of_kind

import whenfit
from whenfit.deploy.correction import Correction
from whenfit.deploy.corrections import serve, upgraded
from whenfit.stats.loss import Served

ROWS = pl.DataFrame({"segment": ["calm", "north"], "time": NOW, "prediction": 100.0})
ALONE = {"policies": [], "budgets": [], "jobs": 1, "period": "week"}


@pytest.fixture
def elsewhere():
    """A log and nothing else. `north` doubled at week 17."""
    shops.write(log=levels(), trainer=False, task="forecast", training=None, budget=None)


def corrected(rows=ROWS):
    return whenfit.correct(rows, *whenfit.load_corrections())["prediction"].round_sig_figs(1).to_list()


def scores(shift, seed=0):
    """Positives are rare, and from week 12 their odds are e^shift times as high."""
    rng, time = np.random.default_rng(seed), np.concatenate([spread(week, 700) for week in range(22)])
    x = rng.normal(size=len(time))
    odds = np.exp(x - 3 + shift * (time >= np.datetime64(after(12))))
    return pl.DataFrame({"time": time, "x": x, "actual": rng.random(len(x)) < odds / (1 + odds)})


class Logit:
    def __init__(self, intercept):
        self.intercept = intercept

    def predict(self, rows):
        return 1 / (1 + np.exp(-rows["x"].to_numpy() - self.intercept))


def test_a_backtest_serves_the_very_corrections_that_the_plan_gives():
    result = whenfit.backtest(
        scores(2), trainer=lambda rows, job: Logit(-3), budget=0, label_delay=0, start=after(4), **ALONE
    )
    log = result.log("whenfit")
    for week in (14, 20):
        plan = whenfit.plan(log, as_of=after(week), period="week", label_delay=0)
        served = log.filter(pl.col("time").dt.replace_time_zone(None).is_between(after(week), after(week + 1), "left"))
        assert_frame_equal(whenfit.correct(served, plan.corrections), served)
    assert served["prediction"].mean() == pytest.approx(served["actual"].mean(), abs=0.04)
    assert served["uncorrected"].mean() < 0.1


@pytest.mark.parametrize("shift", [0, -0.7])
def test_a_class_weighted_model_keeps_its_operating_point_and_no_saving_is_claimed(shift):
    settings = {"trainer": lambda rows, job: Logit(0), "threshold": 0.5, "label_delay": 0, "budget": 0}
    result = whenfit.backtest(scores(shift), start=after(2), **settings, **ALONE)
    flags = (result.log("whenfit").tail(3000).select("prediction", "uncorrected") >= 0.5).mean()
    assert flags["prediction"].item() > (0.3 if shift else 0.9) * flags["uncorrected"].item()
    assert result.to_frame().filter(name="whenfit")["saving"].item() == 0


def test_a_timer_is_corrected_from_its_own_log_and_a_correction_ends_at_a_refit():
    history = levels(weeks=22, step=12).drop("prediction")
    settings = ALONE | {"policies": ["timer_corrected"], "budget": 0.3, "start": after(4), "window": "3w"}
    result = whenfit.backtest(history, **settings)
    log = result.log("timer_corrected").with_columns(pl.col("time").dt.replace_time_zone(None))
    promoted = [each for each in result.decisions("timer_corrected") if each.kind == "promoted"]
    assert {"refit", "recalibrate"} <= {each.action for each in promoted}
    for each in promoted[2:]:
        start = after(0) + timedelta(microseconds=each.at - promoted[0].at, weeks=4)
        week = log.filter(pl.col("time").is_between(start, start + timedelta(days=6)), segment=each.segment)
        sets = [whenfit.plan(log, as_of=start, period="week").corrections] if each.version.corrections else []
        expected = whenfit.correct(week, *sets)["prediction" if sets else "uncorrected"]
        assert week["prediction"].to_list() == pytest.approx(expected.to_list())


def test_none_is_served_where_corrections_cannot_be():
    result = whenfit.backtest(levels(weeks=22, step=12).drop("prediction"), budget=0, can_correct=False, **ALONE)
    assert result.log("whenfit").filter(pl.col("prediction") != pl.col("uncorrected")).is_empty()


def test_a_log_alone_is_corrected_and_its_refits_are_deferred_unpaid(elsewhere):
    given = whenfit.plan().corrections
    result = whenfit.apply(max_age="4w", budget=2)
    assert (of_kind(result, "promoted"), result.ok, result.spent) == (["north"], True, 0)
    deferred = [each for each in result.events if each["kind"] == "deferred"]
    assert {(each["action"], each["reason"][:16]) for each in deferred} == {("refit", "No training data")}
    (event,) = whenfit.history("north", kinds="promoted").events
    assert event["ruling"]["candidate_loss"] < event["ruling"]["incumbent_loss"] / 2
    assert whenfit.load_corrections() == (given,)
    assert (corrected(), whenfit.load_model("north", missing_ok=True)) == ([100, 200], None)
    assert corrected(ROWS.with_columns(time=after(60))) == [100, 100]
    assert {path.stat().st_mode & 0o777 for path in Path("models").rglob("*.json")} == {0o600}
    assert whenfit.apply().events == []
    whenfit.rollback("north")
    assert corrected() == [100, 100]


@pytest.mark.parametrize("gate", [{"margin": 0.99}, {"confidence": 0.9999}])
def test_a_stricter_gate_refuses_a_correction(elsewhere, gate):
    result = whenfit.apply(gate=gate)
    assert (of_kind(result, "promoted"), of_kind(result, "rejected"), corrected()) == ([], ["north"], [100, 100])


def test_a_correction_with_invalid_output_is_refused(elsewhere, monkeypatch):
    monkeypatch.setattr("whenfit.deploy.offers.serve", lambda own, *_: Served(own.prediction * np.inf))
    (event,) = (each for each in whenfit.apply().events if each["kind"] == "rejected")
    assert (event["ruling"]["cause"], corrected()) == ("invalid", [100, 100])


def test_a_correction_is_lifted_when_the_plan_ends_it_or_it_cannot_be_served(elsewhere):
    log = levels(weeks=90, back=24).with_columns(uncorrected="prediction")
    whenfit.apply(log, config="whenfit.toml")
    lifted = whenfit.apply(log, config="whenfit.toml", as_of=after(90))
    assert (of_kind(lifted, "promoted"), whenfit.load_corrections()) == (["north"], ())
    whenfit.rollback("north")
    assert corrected() == [100, 200]
    whenfit.apply(log, config="whenfit.toml", as_of=after(90), again=True, can_correct=False, policy="never")
    assert whenfit.load_corrections() == ()


def test_a_held_segment_keeps_its_correction_while_others_move_on_and_each_step_is_stored_once():
    north = levels().filter(segment="north").with_columns(uncorrected="prediction")
    log = pl.concat(north.with_columns(segment=pl.lit(name)) for name in ("calm", "north", "south"))
    shops.write(log=log, trainer=False, task="forecast", training=None, budget=None)
    whenfit.apply(as_of=after(23))
    whenfit.override("calm", "hold", reason="An audit.", until="2030-01-01")
    whenfit.apply()
    sets = whenfit.load_corrections()
    assert [[entry.segment for entry in each.corrections] for each in sets] == [["calm"], ["north", "south"]]
    assert (corrected(), len(list(Path("models/corrections").iterdir()))) == ([200, 200], 2)
    Path("whenfit-ledger.db").unlink()
    with pytest.raises(whenfit.InputError, match="does not know"):
        whenfit.apply()


def test_a_store_that_was_never_written_is_not_taken_for_one_without_corrections():
    with pytest.raises(whenfit.InputError, match="no step"):
        whenfit.load_corrections("modles")


def test_a_stored_model_serves_the_plans_correction_under_a_newer_card():
    shops.write(log=levels().rename({"segment": "shop"}), trainer=False, task="forecast", segment="shop")
    whenfit.apply(as_of=after(16), policy=everything, promote="always")
    given = whenfit.plan(budget=0).corrections
    whenfit.apply(budget=0, policy=lambda past: [whenfit.Proposal("north", "recalibrate")])
    model, rows = whenfit.load_model("north"), pl.DataFrame({"shop": "north", "time": [NOW]})
    served = model.predict(rows)
    assert served["prediction"].item() == whenfit.correct(rows.hstack(served), given)["prediction"].item()
    assert (round(served["uncorrected"].item(), -2), round(model.correction.apply(100.0).item(), -2)) == (100, 200)
    assert {"uncorrected_lower", "uncorrected_upper"} < set(served.columns)
    formats = {path.stem: json.loads(path.read_text())["format"] for path in Path("models/serving").iterdir()}
    assert formats == {"calm": 1, "north": 2}


def test_a_correction_of_another_model_is_not_installed():
    shops.write(log=levels().with_columns(trained_through=after(0)), trainer=False, task="forecast")
    whenfit.apply(as_of=after(16), policy=everything, promote="always")
    result = whenfit.apply(policy=lambda past: [whenfit.Proposal("north", "recalibrate")])
    assert (of_kind(result, "deferred"), shops.served()) == (["north"], 100)


@pytest.mark.parametrize("on", ["value", "logit"])
def test_a_correction_of_format_1_serves_the_same_numbers(on):
    old, own = Correction(on=on, intercept=-0.4, slope=1.3, factor=1.7), np.linspace(0.05, 0.95, 9)
    inputs = pl.DataFrame({"segment": ["a"] * 9, "time": after(900)})
    served = serve(Served(own, own - 0.01, own + 0.02), inputs, upgraded(old, inputs))
    assert served.prediction == pytest.approx(old.apply(own), rel=1e-12)
    if on == "value":
        assert served.upper == pytest.approx(served.prediction + 1.7 * 1.3 * 0.02, rel=1e-12)


def test_one_broken_segment_costs_a_shared_model_only_its_own_rows_and_correction():
    names = ("a", "b", "c", "d", "e")
    log = spoil(shops.rows(names), "x", None, 21, pl.col("segment") == "e")
    shops.write(log=log, models="global", window="6w", trainer=False, gate=None)
    whenfit.apply(policy=lambda past: [whenfit.Proposal("global", "recalibrate")])
    assert [entry.segment for entry in whenfit.load_corrections()[0].corrections] == ["a", "b", "c", "d"]

    def trainer(rows, job):
        weeks = rows.group_by("segment").agg(pl.len() // 70)
        Path("seen.json").write_text(json.dumps([dict(weeks.iter_rows()), job.exclude, rows["x"].null_count()]))
        return Constant(100)

    result = whenfit.apply(trainer=trainer, again=True, promote="always")
    assert of_kind(result, "promoted", "refit") == ["global"]
    assert json.loads(Path("seen.json").read_text()) == [dict.fromkeys("abcd", 6) | {"e": 3}, [], 0]
    assert whenfit.load_corrections() == ()
