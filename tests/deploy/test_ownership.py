"""One project's ledger and models are never another's, its tables must pair, and what it stores is private."""

import shutil
import stat
from functools import partial
from pathlib import Path

import polars as pl
import pytest
import shops
from logs import after, classifier_log
from shops import NOW, WEEKS, everything, levels, of_kind, served

import whenfit
from whenfit import InputError

KEYWORDS = {"period": "week", "as_of": NOW}


def scaled(log):
    return log.with_columns(pl.col("actual", "prediction") * 30)


def two_files(**more):
    shops.write(log=levels(), trainer=False, task="forecast", **more)
    scaled(levels()).write_parquet("revenue.parquet")
    orders = Path("whenfit.toml").rename("orders.toml").read_text()
    Path("revenue.toml").write_text(orders.replace("log.parquet", "revenue.parquet"))


@pytest.mark.parametrize("homes", [{}, {"store": "models", "ledger": "whenfit-ledger.db"}], ids=["default", "named"])
def test_a_second_settings_file_is_refused_the_first_ones_ledger_and_models(homes):
    two_files(**homes)
    whenfit.apply(config="orders.toml")
    whenfit.override("north", reason="An audit.", until="1d", config="orders.toml")
    hold = partial(whenfit.override, "north", reason="No.", until="1d")
    before = whenfit.history(config="orders.toml").events
    for call in (
        whenfit.apply,
        whenfit.history,
        hold,
        *(partial(f, "north") for f in (whenfit.load_model, whenfit.rollback)),
    ):
        with pytest.raises(InputError, match=r"the project of orders\.toml"):
            call(config="revenue.toml")
    plan = whenfit.plan(config="revenue.toml")
    assert ("blocked" in plan.to_frame()["funding"], "was not used" in plan.notes[-1]) == (False, True)
    assert whenfit.history(config="orders.toml").events == before


def test_each_needs_both_a_ledger_and_a_store_of_its_own():
    two_files()
    whenfit.apply(config="orders.toml")
    for half in ({"ledger": "revenue.db"}, {"store": "revenue"}):
        with pytest.raises(InputError, match=r"orders\.toml"):
            whenfit.apply(config="revenue.toml", **half)
    whenfit.apply(config="revenue.toml", ledger="revenue.db", store="revenue")
    Path("serving.toml").write_text('store = "revenue"')
    for where, level in [({"config": "orders.toml"}, 200), ({"config": "serving.toml"}, 6000), ({}, 200)]:
        found = whenfit.load_model("north", **where).predict({"time": [NOW]})["prediction"].item()
        assert found == pytest.approx(level, rel=0.05)


@pytest.mark.parametrize(
    ("other", "settings", "said"),
    [
        (scaled(levels()), {}, "other data"),
        (levels().with_columns(pl.col("actual").shuffle(0), prediction=101.0), {}, "other data"),
        (levels().with_columns(pl.col("segment") + "ern"), {}, "other segments"),
        (levels().rename({"actual": "revenue"}), {"actual": "revenue"}, 'outcome is "actual"'),
    ],
)
def test_projects_given_by_keywords_are_told_apart(other, settings, said):
    whenfit.apply(levels(), training=levels(), **KEYWORDS)
    with pytest.raises(InputError, match=said):
        whenfit.apply(other, training=other, **KEYWORDS, **settings)
    assert served() == 200


@pytest.mark.parametrize("cache", [None, "cache"])
def test_a_plan_takes_no_holds_from_another_logs_ledger(cache):
    levels().write_parquet("orders.parquet")
    scaled(levels()).write_parquet("revenue.parquet")
    whenfit.apply("orders.parquet", training="orders.parquet", **KEYWORDS)
    whenfit.override("north", reason="An audit.", until="1d")
    plans = (whenfit.plan(f"{name}.parquet", cache=cache, **KEYWORDS) for name in ("orders", "revenue"))
    assert ["blocked" in plan.to_frame()["funding"] for plan in plans] == [True, False]


def test_projects_that_have_no_log_yet_are_told_apart():
    whenfit.apply(training=levels(), **KEYWORDS)
    with pytest.raises(InputError, match="other data"):
        whenfit.apply(training=scaled(levels()), **KEYWORDS)


def test_a_project_may_move_and_its_log_be_renamed_cut_sampled_and_revised(monkeypatch):
    Path("old").mkdir()
    log = shops.rows(weeks=WEEKS + 6)
    shops.write(Path("old"), log, trainer=False, policy="never")
    quiet = {"trainer": lambda rows, job: None, "dry_run": True}
    whenfit.apply(config="old/whenfit.toml", **quiet | {"dry_run": False})
    monkeypatch.chdir(Path("old").rename("new"))
    changes = [
        log.filter(pl.col("time") > after(20)),
        log.filter(pl.col("time") > NOW),
        log.sample(fraction=0.5, seed=0),
        log.with_columns(pl.col("actual") * 1.1),
    ]
    for day, changed in enumerate(changes):
        changed.write_parquet(path := f"log-{day}.parquet")
        assert "was not used" not in str(whenfit.plan(path, as_of=after(WEEKS + 2)).notes)
    assert whenfit.apply(path, training=path, as_of=after(WEEKS + 2), **quiet).ok


def test_a_renamed_project_claims_its_own_once(command):
    two_files()
    whenfit.apply(config="orders.toml")
    Path("orders.toml").rename("whenfit.toml")
    assert "--claim" in command("apply").err
    assert (command("apply", "--claim").status, command("apply").status, served()) == (0, 0, 200)


@pytest.mark.usefixtures("version_1")
def test_what_names_no_owner_is_adopted_unless_two_projects_could_be_meant():
    two_files()
    for call in (whenfit.apply, partial(whenfit.load_model, "north")):
        with pytest.raises(InputError, match="names no owner"):
            call(config="revenue.toml")
    revenue = Path("revenue.toml").rename("away")
    assert whenfit.apply(config="orders.toml").ok
    revenue.rename("revenue.toml")
    assert whenfit.load_model("north", config="orders.toml").segment == "north"
    with pytest.raises(InputError, match=r"the project of orders\.toml"):
        whenfit.load_model("north", config="revenue.toml")


def modes(folder):
    return {(path.is_dir(), stat.S_IMODE(path.stat().st_mode) & 0o777) for path in Path(folder).rglob("*")}


def test_the_ledger_and_the_models_are_private_unless_their_folder_is_shared():
    whenfit.apply(training=levels(), ledger="kept/a/ledger.db", store="kept/b/models", **KEYWORDS)
    assert modes("kept") == {(True, 0o700), (False, 0o600)}
    shutil.rmtree("kept")
    Path("kept").mkdir()
    Path("kept").chmod(0o2750)
    whenfit.apply(training=levels(), ledger="kept/a/ledger.db", store="kept/b/models", **KEYWORDS)
    assert modes("kept") == {(True, 0o750), (False, 0o640)}


def test_a_value_that_a_trainer_quotes_is_shown_but_not_kept():
    shops.write()
    shops.misbehave("north", "float('ann' + '@example.com')")
    (failed,) = (event for event in whenfit.apply().events if event["kind"] == "failed")
    assert "ann@example.com" in failed["reason"]
    assert whenfit.history(kinds="failed").events[0]["reason"].startswith("The trainer raised ValueError.")
    assert b"example.com" not in Path("whenfit-ledger.db").read_bytes()


def numbered(log, start):
    return log.sort("time", "segment").with_columns(id=pl.int_range(pl.len()) + start)


def try_join(log, training):
    return whenfit.apply(log, training=training, policy=everything, dry_run=True, trainer=lambda rows, job: None)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (shops.rows(["north"]), "outcomes disagree"),
        (classifier_log(weeks=10).drop("id", strict=False), "outcomes disagree"),
        (levels().filter(segment="north"), "times disagree"),
        (levels(), "found a partner"),
    ],
    ids=["amounts", "classes", "days", "segments"],
)
def test_rows_numbered_from_one_and_from_zero_are_refused(log, said):
    assert try_join(numbered(log, 0), numbered(log, 0)).ok
    with pytest.raises(InputError, match=said):
        try_join(numbered(log, 0), numbered(log, 1))


def test_either_table_may_be_a_recent_sample_but_rows_must_find_partners():
    rows = numbered(shops.rows(["north"]), 0)
    part = rows.filter(pl.col("time") > after(12)).sample(fraction=0.2, seed=0)
    revised = rows.with_columns(pl.col("actual").round(), pl.col("time").dt.truncate("1h"))
    assert all(try_join(*pair).ok for pair in [(part, rows), (rows, part), (part, revised)])
    for other in (
        rows.with_columns(pl.format("o{}", "id")),
        rows.drop("id").with_columns(pl.col("time").dt.truncate("1d")),
    ):
        with pytest.raises(InputError, match="found a partner"):
            try_join(rows, other)


def test_one_segment_that_does_not_pair_fails_alone_and_unpaid():
    log = pl.concat([levels(), levels().filter(segment="north").with_columns(segment=pl.lit("south"))])
    log = log.cast({"time": pl.Datetime})
    late = pl.duration(hours=pl.when(segment="south").then(1).otherwise(0))
    result = whenfit.apply(log, training=log.with_columns(pl.col("time") + late), policy=everything, **KEYWORDS)
    assert (result.failed, result.spent, "north" in of_kind(result, "promoted")) == (["south"], 2, True)
    assert served() == 200
