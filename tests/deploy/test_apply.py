"""A live step, and what a person can do about it."""

from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
import shops
from logs import after, classifier_log, spoil
from pages import unpack
from shops import NOW, WEEKS, everything, levels, of_kind, served, slope_of
from sklearn.linear_model import LogisticRegression

import whenfit
from whenfit import InputError
from whenfit.deploy.decisions import Proposal
from whenfit.deploy.ledger.ledger import Ledger


@pytest.fixture
def sales():
    """A project for the built-in forecaster, which needs no process of its own. Only `north` is worth a refit."""
    shops.write(log=levels(), trainer=False, task="forecast", weights="calm=0")


def test_it_trains_gates_promotes_and_does_nothing_the_second_time(command):
    shops.write(policy="timer")
    shops.misbehave("calm", "Line(2, 103)")
    first = whenfit.apply(budget=3)
    assert (of_kind(first, "promoted"), of_kind(first, "rejected")) == (["north", "south"], ["calm"])
    assert (first.spent, first.banked_after, first.ok) == (3, 0, True)
    assert [slope_of(name) for name in ("calm", "north", "south")] == [None, 5, 5]
    trained, second = shops.calls(), command("apply", "--json", "--budget", 3)
    assert (second.status, second.json["events"], shops.calls()) == (0, [], trained)
    assert command("history", "--json").json["events"] == whenfit.history().events
    assert [event["id"] for event in whenfit.history().events] == [event["id"] for event in first.events]


def test_a_dry_run_writes_nothing_and_says_what_the_real_run_intends(sales, command):
    before = sorted(Path().rglob("*"))
    dry = command("apply", "--dry-run", "--json").json
    assert dry == whenfit.apply(dry_run=True).to_dict()
    assert "intended: refit" in command("apply", "--dry-run").out
    assert sorted(Path().rglob("*")) == before
    real = whenfit.apply()
    assert [{**event, "id": 0, "recorded_at": 0} for event in dry["events"]] == [
        {**event, "id": 0, "recorded_at": 0} for event in real.events[: len(dry["events"])]
    ]
    assert (dry["spent"], dry["banked_after"]) == (real.spent, real.banked_after) == (1, 1)


def test_the_budget_is_earned_once_a_period_and_banked(sales):
    def money(weeks, **more):
        result = whenfit.apply(as_of=after(weeks), budget=0.25, policy=everything, **more)
        return result.spent, result.banked_after

    assert money(WEEKS, banked=0.25) == (0, 0.5)
    assert money(WEEKS + 0.5, banked=9) == money(WEEKS + 0.6, again=True) == (0, 0.5)
    plan = whenfit.plan(as_of=after(WEEKS + 3), budget=0.25)
    assert plan.spent + plan.banked_after == 1.25
    assert money(WEEKS + 3) == (1, 0.25)
    with pytest.raises(InputError, match="it has reached 2024-07-08"):
        money(WEEKS, again=True)
    with pytest.raises(InputError, match="in the future"):
        whenfit.apply(as_of="2150-01-01")


def test_the_ledger_supplies_the_ages_that_the_log_lacks(sales):
    whenfit.apply()
    ages = dict(whenfit.plan(as_of=after(WEEKS + 2)).to_frame().select("segment", "age_days").iter_rows())
    assert ages == {"calm": 7 * (WEEKS + 2), "north": 15}


def test_a_broken_feed_reaches_neither_a_trainer_nor_the_serving_model():
    log = spoil(shops.rows(weeks=WEEKS + 4), "x", None, 22, pl.col("segment") == "north", pl.col("time") < NOW)
    shops.write(log=log, window="6w")
    whenfit.override("north", "refit", reason="I insist.", until="2030-01-01")
    result = whenfit.apply(policy=everything, budget=3)
    assert "north" not in {call["segment"] for call in shops.calls()}
    assert (of_kind(result, "deferred"), slope_of("north")) == (["north"], None)
    assert of_kind(whenfit.apply(as_of=after(WEEKS + 3), policy=everything), "promoted").count("north") == 1
    assert {call["nulls"] for call in shops.calls()} == {0}


@pytest.mark.parametrize(("column", "value"), [("x", None), ("actual", 100 * pl.col("actual"))])
def test_training_data_that_broke_while_the_log_did_not_is_kept_from_the_trainer(column, value):
    shops.write(log=shops.rows(["north"], WEEKS + 3), window="6w")
    training = spoil(pl.read_parquet("log.parquet"), column, value, 21, pl.col("time") < NOW)
    blocked = whenfit.apply(training=training)
    assert (of_kind(blocked, "deferred"), shops.calls()) == (["north"], [])
    assert f"contradicts the log: {column} is" in blocked.notes[-1]
    whenfit.apply(training=training, as_of=after(WEEKS + 3))
    assert (slope_of("north"), {call["nulls"] for call in shops.calls()}) == (5, {0})


def test_a_correction_is_installed_through_the_gate_and_served(sales):
    whenfit.apply(as_of=after(16), policy=everything, promote="always")
    result = whenfit.apply(as_of=after(20), budget=0)
    (event,) = (each for each in result.events if each["kind"] == "promoted" and each["segment"] == "north")
    model, rows = whenfit.load_model("north"), pl.DataFrame({"time": [after(20)]})
    assert (event["action"], event["ruling"]["cause"], model.version) == ("recalibrate", "better", event["id"])
    assert model.model.predict(rows)["prediction"][0] < 110 < 170 < model.predict(rows)["prediction"][0]
    assert served() == 100  # Four weeks on, it has faded.
    whenfit.rollback("north")
    assert whenfit.load_model("north").predict(rows)["prediction"][0] < 110


def test_an_earlier_model_returns_when_a_shock_has_passed():
    shops.write(log=levels(back=21), trainer=False, task="forecast")
    for week in (16, 21):
        whenfit.apply(as_of=after(week), policy=everything, promote="always")
    assert served() == 200
    result = whenfit.apply(as_of=after(23), policy=lambda past: [Proposal("north", "restore")])
    assert (of_kind(result, "promoted", "restore"), served(), result.spent) == (["north"], 100, 0)


def test_a_candidate_in_shadow_serves_only_once_outcomes_favour_it(sales):
    assert (of_kind(whenfit.apply(promote="shadow"), "shadowed"), served()) == (["north"], None)
    later = whenfit.apply(as_of=after(WEEKS + 1), promote="shadow")
    assert (of_kind(later, "promoted"), later.spent, served()) == (["north"], 0, 200)


def test_a_hold_is_later_compared_with_what_happened(sales, command):
    for week in (16, 17, 18, 19):
        whenfit.apply(as_of=after(week), budget=0)
    holds = whenfit.history("north", kinds="held").events
    assert [hold["outcome"] for hold in holds] == ["steady", "worse", "worse", None]
    misses = levels().filter(segment="north").select(abs(pl.col("actual") - pl.col("prediction"))).to_series()
    assert holds[1]["usual_loss"] == pytest.approx(misses[7 * 5 : 7 * 17].mean(), rel=1e-4)
    assert holds[1]["loss_after"] == pytest.approx(misses[7 * 17 : 7 * 18].mean(), rel=1e-4)
    assert "After holds, loss was: 4 steady, 2 worse" in command("history").out
    assert whenfit.history().to_frame()["outcome"].count() == 6


def test_rollback_steps_back_through_the_promotions(sales, command):
    for week in (16, WEEKS):
        whenfit.apply(as_of=after(week), policy=everything, promote="always")
    newest = whenfit.load_model("north").version
    outcome = command("rollback", "north", "--reason", "Too high.", "--by", "on-call", "--json")
    assert (outcome.json["events"][0]["by"], served()) == ("on-call", 100)
    restore = whenfit.apply(as_of=after(WEEKS + 2), policy=lambda past: [Proposal("north", "restore")])
    assert (of_kind(restore, "promoted"), served()) == ([], 100)
    assert "serve your own" in command("rollback", "north").out
    assert served() is None
    assert command("rollback", "north").status == command("rollback", "north", "--to", 9999).status == 2
    whenfit.rollback("north", to=newest)
    assert (served(), whenfit.load_model("north").version) == (200, newest)
    assert 'Did you mean "north"?' in command("rollback", "nrth").err


@pytest.mark.parametrize("name", ["north", "*"])
def test_an_override_holds_until_it_expires(sales, command, name):
    assert command("override", name, "--reason", "An audit.", "--until", after(WEEKS + 1).date()).status == 0
    row = whenfit.plan().to_frame().row(1, named=True)
    assert (row["funding"], "An audit." in row["funding_reason"]) == ("blocked", True)
    assert (whenfit.apply().spent, served()) == (0, None)
    assert (whenfit.apply(as_of=after(WEEKS + 1)).spent, served()) == (1, 200)


def test_an_override_blocks_a_plan_where_nothing_is_ever_applied():
    levels().write_parquet("log.parquet")
    whenfit.override("north", reason="An audit.", until="1d")
    assert whenfit.plan("log.parquet").to_frame()["funding"][1] == "blocked"
    assert whenfit.plan(levels()).to_frame()["funding"][1] != "blocked"


def test_an_override_can_be_cleared_or_ask_for_one_refit(sales):
    whenfit.override("north", reason="An audit.", until="14d")
    whenfit.apply()
    whenfit.override("north", "clear", reason="It is over.")
    whenfit.override("calm", "refit", reason="A new feature.", until="2030-01-01")
    assert of_kind(whenfit.apply(again=True), "intended", "refit") == ["calm", "north"]
    assert "calm" not in of_kind(whenfit.apply(as_of=after(WEEKS + 3)), "intended", "refit")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["north", "--reason", "x"], "needs an expiry"),
        (["north", "--reason", " ", "--until", "1d"], "it is empty"),
        (["north", "--reason", "x", "--until", "2024-01-01"], "already reached"),
        (["north", "--reason", "x", "--until", "soon"], "cannot be 'soon'"),
        (["nrth", "--reason", "x", "--until", "1d"], 'Did you mean "north"?'),
        (["north", "pause", "--reason", "x", "--until", "1d"], "not an action"),
    ],
)
def test_a_bad_override_is_refused(sales, command, arguments, said):
    whenfit.apply()
    outcome = command("override", *arguments)
    assert (outcome.status, said in outcome.err) == (2, True)


def test_names_stay_text(command):
    names = ["../../up", "A", "a", "con", "x'; DROP TABLE whenfit_events; --", "[red]\x1b\x00", "é" * 300, ""]
    north = levels().filter(segment="north")
    shops.write(
        log=pl.concat(north.with_columns(segment=pl.lit(name)) for name in names), trainer=False, task="forecast"
    )
    assert of_kind(whenfit.apply(budget=len(names), policy=everything), "promoted") == sorted(names)
    assert len(list(Path("models/serving").iterdir())) == len(names)
    for name in names:
        assert (whenfit.load_model(name).segment, of_kind(whenfit.history(name), "promoted")) == (name, [name])
    assert "\x1b" not in command("history").out


def test_a_shared_model_is_promoted_once_and_serves_each_of_its_segments():
    shops.write(log=shops.rows(("north", "south")), models="both")
    assert of_kind(whenfit.apply(), "promoted") == ["both"]
    assert slope_of("north") == slope_of("both") == 5


def test_a_model_serves_without_its_trainer_on_rows_as_users_hold_them():
    shops.write(log=shops.rows(["north"]))
    whenfit.apply()
    for name in ("trainer.py", "whenfit.toml", "whenfit-ledger.db"):
        Path(name).unlink()
    model = whenfit.load_model("north", store=Path("models").rename("moved"))
    Path("rows.csv").write_text("other,x\na,1\nb,3\n")
    for rows in ("rows.csv", [{"x": 1}, {"x": 3}], pl.DataFrame({"x": [1, 3]}).to_pandas()):
        assert model.predict(rows)["prediction"].to_list() == pytest.approx([105, 115], abs=0.5)
    assert model.predict("rows.csv")["trained_through"][0].date() == datetime(2024, 6, 16).date()
    for rows in ([{"x": 1}] * 150 + [{"x": 1.9}], [{"x": None}] * 150 + [{"x": 1.9}], {"x": [1, 1.9]}):
        assert model.predict(rows)["prediction"][-1] == pytest.approx(109.5, abs=0.5)
    with pytest.raises(InputError, match="do not make a table"):
        model.predict({"x": [1, 2], "y": [1, 2, 3]})
    with pytest.raises(InputError, match='no column "x"'):
        model.predict(pl.DataFrame({"y": [1]}))
    with pytest.raises(InputError, match='no model serves "south"'):
        whenfit.load_model("south", store="moved")


def test_a_classifier_goes_from_an_estimator_to_calibrated_scores():
    log = classifier_log(weeks=14).with_columns(shop=pl.int_range(pl.len()) % 3, prediction=pl.col("prediction").sqrt())
    options = {"training": log, "trainer": LogisticRegression(), "categorical": "shop", "policy": everything}
    (event,) = (each for each in whenfit.apply(log, **options).events if each["kind"] == "promoted")
    scores = whenfit.load_model("a").predict(log.select("x", "shop"))["prediction"]
    assert event["ruling"]["incumbent_loss"] > event["ruling"]["candidate_loss"]
    assert scores.to_list() == pytest.approx(list(log["prediction"] ** 2), abs=0.05)


def test_a_sampled_log_with_several_rows_at_each_time_still_gives_the_incumbent():
    rows = shops.rows(["north"]).with_columns(pl.col("time").dt.truncate("1d"))
    shops.write(log=rows.sample(fraction=0.5, seed=0))
    (event,) = (each for each in whenfit.apply(training=rows).events if each["kind"] == "promoted")
    recent = pl.read_parquet("log.parquet").sort("time").tail(event["ruling"]["rows"])
    assert event["ruling"]["incumbent_loss"] == pytest.approx((recent["actual"] - recent["prediction"]).abs().mean())


def test_it_says_when_a_promoted_model_never_reached_the_log(sales):
    log = levels().with_columns(trained_through=after(0))
    assert "no sign" not in repr(whenfit.apply(log, config="whenfit.toml"))
    later = whenfit.apply(log, config="whenfit.toml", as_of=after(WEEKS + 1), dry_run=True)
    assert "no sign of the models promoted for north" in repr(later)
    assert "no sign" not in repr(whenfit.apply(as_of=after(WEEKS + 1)))


def test_a_store_is_never_handed_to_a_ledger_that_does_not_know_it(sales):
    whenfit.apply()
    Path("whenfit-ledger.db").unlink()
    with pytest.raises(InputError, match="does not know"):
        whenfit.apply()
    assert (served(), whenfit.history().events) == (200, [])


def test_a_long_ledger_is_read_without_its_old_corrections_and_they_can_still_be_restored(sales):
    whenfit.apply(as_of=after(16), policy=everything, promote="always")
    for week in (20, 21, 22, 23):
        whenfit.apply(as_of=after(week), budget=0)
    ids = [event["id"] for event in whenfit.history("north", kinds="promoted").events]
    book = Ledger("whenfit-ledger.db")
    read = [event["id"] for event in book.read_lasting(before=book.last("planned")["id"])]
    assert [each in read for each in ids] == [True, False, False, True, False]
    whenfit.rollback("north", to=ids[1])
    whenfit.apply(as_of=after(WEEKS), policy="never")
    assert whenfit.load_model("north").version == ids[1]
    whenfit.rollback("north")
    assert (whenfit.load_model("north").version, served()) == (ids[0], 100)


def test_a_ruling_on_a_shadow_does_not_use_up_a_request_for_a_refit(sales):
    whenfit.apply(promote="shadow")
    whenfit.override("north", "refit", reason="A new feature.", until="2030-01-01")
    assert of_kind(whenfit.apply(as_of=after(WEEKS + 1), promote="shadow", policy="never"), "promoted") == ["north"]
    assert of_kind(whenfit.apply(as_of=after(WEEKS + 2), policy="never"), "intended") == ["north"]


def test_a_segment_may_be_given_as_a_number():
    shops.write(log=levels().filter(segment="north").with_columns(segment=17), trainer=False, task="forecast")
    whenfit.apply()
    whenfit.override(17, reason="An audit.", until="1d")
    whenfit.rollback(17)
    assert [event["kind"] for event in whenfit.history(17).events[-2:]] == ["overridden", "rolled_back"]


def test_dates_are_shown_on_the_projects_clocks(command):
    shops.write(log=levels(), trainer=False, task="forecast", timezone="Asia/Tokyo")
    applied = whenfit.apply()
    assert (applied.as_of, repr(applied)[:16]) == ("2024-06-16T15:00:00Z", "As of 2024-06-17")
    assert "until 2030-01-01 00:00" in repr(whenfit.override("north", reason="An audit.", until="2030-01-01"))
    assert "2024-06-16" not in command("history").out
    assert {event["at"] for event in unpack(whenfit.history().to_html())["history"]["events"]} == {NOW.isoformat()}


def test_steps_are_never_in_the_future():
    whenfit.apply(training=pl.DataFrame({"time": range(5000, 5060), "actual": 100.0}))
    assert whenfit.load_model().predict({"time": [5060]})["prediction"].item() == pytest.approx(100)


def test_plan_finds_a_ledger_under_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    whenfit.demo(out="demo")
    options = {"config": "demo/whenfit.toml", "ledger": "~/ledger.db"}
    whenfit.override("madrid", "hold", reason="An audit is under way", until="14d", **options)
    assert whenfit.plan(**options).to_frame().filter(segment="madrid")["funding"].item() == "blocked"
