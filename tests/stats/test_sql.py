"""Corrections as SQL give what `whenfit.correct` gives."""

import stat
from pathlib import Path

import duckdb
import polars as pl
import psycopg
import pytest
from logs import after, scored_log
from polars.testing import assert_frame_equal
from psycopg.sql import Identifier
from serving_cases import NAMES, at, random_corrections, random_rows, simple

import whenfit
from whenfit.stats.corrections.dialects import DIALECTS

TABLE, ODD = 'new "rows"', "a \"b\" 'c' \\ {0} `d`\ne"
TYPES = {pl.String: "TEXT", pl.Float64: "FLOAT8", pl.Boolean: "BOOL", pl.Date: "DATE", pl.Datetime: "TIMESTAMP"}
TIMES = pl.selectors.datetime()


def in_duckdb(rows, corrections):
    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        database.register(TABLE, rows.to_arrow())
        database.execute("SET TimeZone = 'America/Lima'")
        return database.sql(corrections.to_sql(TABLE)).pl()


@pytest.fixture(params=["duckdb", "postgres"])
def run(request):
    if request.param == "duckdb":
        return in_duckdb
    address = request.getfixturevalue("postgres").replace("+", "%20")

    def in_postgres(rows, corrections):
        table = Identifier(TABLE).as_string()
        columns = [
            f"{Identifier(name).as_string()} {TYPES.get(dtype.base_type(), 'BIGINT')}"
            + "TZ" * bool(getattr(dtype, "time_zone", None))
            for name, dtype in rows.schema.items()
        ]
        with psycopg.connect(address) as database, database.transaction(force_rollback=True):
            database.execute(f"SET TimeZone = 'America/Lima'; CREATE TABLE {table} ({', '.join(columns)})")
            with database.cursor().copy(f"COPY {table} FROM STDIN") as copy:
                for row in rows.iter_rows():
                    copy.write_row(row)
            found = database.execute(corrections.to_sql(TABLE, dialect="postgres"))
            names = [column.name for column in found.description]
            return pl.DataFrame(found.fetchall(), names, orient="row", infer_schema_length=None)

    return in_postgres


def check(run, rows, corrections):
    rows = rows.with_row_index("row")
    found, wanted = run(rows, corrections).sort("row"), whenfit.correct(rows, corrections)
    assert sorted(found.columns) == sorted(wanted.columns)
    assert not wanted.select(rows.columns).equals(rows)
    wanted = wanted.drop(TIMES)
    assert_frame_equal(found.select(wanted.columns), wanted, check_dtypes=False, rel_tol=1e-9, abs_tol=1e-9)


@pytest.mark.parametrize("kind", ["value", "logit", "classes"])
def test_sql_equals_correct(run, kind):
    check(run, random_rows(0, kind), random_corrections(0, kind))
    check(run, random_rows(1, kind).drop("issue"), random_corrections(1, kind, calendar="month", issued_at=None))


def test_columns_may_have_other_types_and_any_name(run):
    rows = random_rows(2).with_columns(
        TIMES.dt.replace_time_zone("Europe/Oslo", non_existent="null"),
        pl.col("x", "prediction").fill_null(float("nan")),
        pl.col("line").cast(pl.Float64),
    )
    rows = rows.with_columns(pl.col("issue").dt.date()).rename({"shop": ODD, "q90": f"{ODD}!"})
    check(run, rows, random_corrections(2, shop=ODD, ends=["q10", f"{ODD}!"]))


@pytest.mark.parametrize(("period", "first"), [("day", 8400), ("week", 1200), ("month", 276), ("quarter", 92)])
def test_times_may_be_steps(run, period, first):
    corrections = simple(period=period, date_format="steps", good_until=at(0), expires=at(200))
    check(run, pl.DataFrame({"time": range(first - 2, first + 16), "prediction": 1.0}), corrections)


def test_the_table_needs_only_the_columns_that_matter(run):
    check(run, pl.DataFrame({"prediction": [1.0, None]}), simple(trained_through="trained", issued_at="issue"))
    assert run(pl.DataFrame({"prediction": [1.0]}), simple().only([])).rows() == [(1, 1)]


def test_a_thousand_segments_are_one_join(run):
    names = [f"store {number}" for number in range(1000)]
    check(run, random_rows(3, segments=names), random_corrections(3, segments=names, calendar="none"))


def test_more_classes_make_the_query_no_deeper():
    one, three = (random_corrections(0, kind).to_sql().count(" AS (SELECT") for kind in ("logit", "classes"))
    assert three <= one + 1 < 25


@pytest.mark.parametrize(
    ("dialect", "text", "name"),
    [
        ("spark", r"'a\'\\\n`\u0024'", "`a'\\\n``$`"),
        ("snowflake", r"'a\'\\\n`$'", '"a\'\\\n`$"'),
        ("bigquery", r"'a\'\\\n`$'", r"`a\'\\\n\`$`"),
    ],
)
def test_other_dialects_quote_as_their_manuals_say(dialect, text, name):
    assert (DIALECTS[dialect].string("a'\\\n`$"), DIALECTS[dialect].name("a'\\\n`$")) == (text, name)
    assert DIALECTS[dialect].string(f"{NAMES[1]}/7") in random_corrections(0).to_sql(dialect=dialect)


def test_the_command_saves_a_private_query(command):
    log = scored_log(16, shift=(8, 0.9))
    log.write_parquet("log.parquet")
    for _ in range(2):
        assert command("plan", "log.parquet", "--sql", "a.sql", "--sql-table", TABLE).status == 0
    corrections = whenfit.plan("log.parquet").corrections
    assert Path("a.sql").read_text() == corrections.to_sql(TABLE)
    assert stat.S_IMODE(Path("a.sql").stat().st_mode) == 0o600
    check(in_duckdb, log.filter(pl.col("time") > after(15)), corrections)
    assert 'Did you mean "postgres"' in command("plan", "log.parquet", "--sql", "b", "--sql-dialect", "postgre").err
