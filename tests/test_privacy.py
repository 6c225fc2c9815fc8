"""Nothing that is saved holds an identifier or a rare category."""

import json
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from caches import STORE, saved_frames, write
from fleets import assert_same_monitors, assert_same_plans
from logs import classifier_log, rows_of, spoil
from pages import unpack

import whenfit
from whenfit.data.columns.identifiers import is_identifier

ROWS, FIRST_ORDER, FIRST_USER = 1400, 7_310_001, 5_550_001
IDENTIFIERS = {"contact", "ticket", "purchase", "buyer", "comment"}


def customers():
    """Every value that must stay private holds "secret", or is a number of seven digits."""
    rng, row = np.random.default_rng(0), np.arange(ROWS)
    plan = rng.choice(["free", "paid"], ROWS).astype(object)
    plan[[5, 700, 1390, 1391, 1392]] = ["secret-a", "secret-b", "secret-c", "secret-c", "secret-c"]
    # Common enough to name, though no one file shows it.
    plan[50::100] = "legacy"
    return classifier_log(weeks=14, rows=100).with_columns(
        contact=pl.Series([f"secret{each}@example.org" for each in rng.integers(0, 30, ROWS)]),
        ticket=pl.Series([f"secret-{each}" for each in row]),
        purchase=FIRST_ORDER + row,
        buyer=FIRST_USER + rng.integers(0, 400, ROWS),
        comment=pl.Series([f"call secret person {each}" if each > 1200 else None for each in row]),
        plan=pl.Series(plan.tolist()),
    )


def saved_values():
    for _, frame in saved_frames():
        for values in frame:
            while values.dtype.is_nested() and values.dtype != pl.Struct:
                values = values.explode()
            yield values


def assert_cache_is_clean():
    assert b"secret" not in b"".join(file.read_bytes() for file in STORE.parent.iterdir())
    for values in saved_values():
        assert "secret" not in str(values.to_list())
        if values.dtype.is_numeric():
            for first in (FIRST_ORDER, FIRST_USER):
                assert not values.cast(pl.Float64).is_between(first, first + ROWS).any()


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_the_cache_and_the_reports_hold_no_identifier_and_no_rare_category(kind):
    log = spoil(customers(), "contact", pl.lit("secret1@example.org"), 12)
    write(spoil(log, "buyer", FIRST_USER + 7, 12), "log", every="5w", kind=kind)
    plan, monitor = whenfit.plan("log", cache="cache"), whenfit.monitor("log", cache="cache")
    assert_cache_is_clean()
    assert_same_plans(plan, whenfit.plan("log"))
    assert_same_monitors(monitor, whenfit.monitor("log"))
    assert {column.name for column in plan.scope.columns if column.is_identifier} == IDENTIFIERS
    assert {"contact", "buyer"} <= set(rows_of(plan)["a"]["columns"])
    page = plan.to_html()
    said = [json.dumps(each) for each in (plan.to_dict(), monitor.to_dict(), unpack(page), unpack(page, "block-0"))]
    said = " ".join([*said, plan.to_markdown(), plan.to_prometheus(), str(plan.explain("a"))])
    assert "has been stuck at one value" in said
    assert not any(private in said for private in ("secret", "5550008", "5,550,008", " 7310"))
    assert any("legacy" in values for values in saved_values() if values.dtype == pl.String)


def test_an_identifier_is_still_watched_for_gaps_and_counted():
    log = spoil(spoil(customers(), "purchase", None, 12), "ticket", pl.lit("N/A"), 12, pl.col("x") > 0)
    assert set(rows_of(whenfit.plan(log))["a"]["columns"]) >= {"purchase", "ticket"}
    counted = whenfit.monitor(customers()).columns.filter(column="purchase")
    assert counted["cardinality"].mean() == pytest.approx(100, rel=0.12)
    assert counted["max"].is_null().all()


def test_a_column_that_breaks_into_identifiers_stays_a_category():
    log = spoil(customers(), "plan", pl.col("ticket"), 12)
    plan = whenfit.plan(write(log, "log", every="7w"), cache="cache")
    assert not any(column.is_identifier for column in plan.scope.columns if column.name == "plan")
    assert "plan" in rows_of(plan)["a"]["columns"]
    assert "secret" not in json.dumps(plan.to_dict())
    assert_cache_is_clean()


@pytest.mark.parametrize("rows", [300, 8000])
def test_amounts_and_categories_are_not_taken_for_identifiers(rows):
    rng = np.random.default_rng(0)
    ordinary = {
        "income": rng.lognormal(11, 0.6, rows).round(),
        "price": rng.normal(450_000, 60_000, rows).round(),
        "age": rng.integers(18, 90, rows),
        "day": np.arange(rows) // 3,
        "balance": rng.integers(0, 50_000, rows),
        "store_id": rng.integers(0, 12, rows),
        "paid": rng.integers(0, 900, rows),
    }
    codes = {
        "row": np.arange(rows),
        "a": rng.integers(10**7, 10**8, rows),
        "b": 447_700_900_000 + rng.lognormal(10, 1, rows).round(),
        "userId": rng.integers(0, 80, rows),
    }
    found = {name for name, each in (ordinary | codes).items() if is_identifier(name, pl.Series(each, dtype=float))}
    assert found == set(codes)
    assert not is_identifier("city", pl.Series([f"city {each}" for each in rng.zipf(1.5, rows)]))


def test_a_refused_run_leaves_no_values():
    with pytest.raises(whenfit.InputError):
        whenfit.plan(write(customers(), "log", every="7w"), actual="ticket", cache="cache")
    assert_cache_is_clean()


def test_an_earlier_release_s_cache_is_purged_and_closed():
    STORE.parent.mkdir(0o755)
    with closing(sqlite3.connect(STORE)) as database, database:
        database.execute("PRAGMA secure_delete = OFF")
        database.execute("CREATE TABLE results (query, piece, mark, value, PRIMARY KEY (query, piece))")
        old = [(f"{place:032x} result ", "log/a.parquet", "", b"secret@example.org" * 300) for place in range(40)]
        database.executemany("INSERT INTO results VALUES (?, ?, ?, ?)", old)
        database.execute("DELETE FROM results WHERE rowid % 2")
    STORE.chmod(0o644)
    Path(f"{STORE}-journal").write_bytes(bytes(512) + b"secret")
    whenfit.monitor(write(classifier_log(3, 50), "log"), cache="cache")
    assert_cache_is_clean()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (STORE.parent, STORE)] == [0o700, 0o600]
