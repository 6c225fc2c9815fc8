"""The real example: a delay classifier for each carrier."""

import runpy
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

import whenfit

EXAMPLE = Path(__file__).parent.parent / "examples" / "flights"


@pytest.fixture(scope="module")
def tables():
    example = runpy.run_path(str(EXAMPLE / "build.py"))
    return example["serve"](example["read_flights"]())


def fixes(log, outcomes, as_of):
    plan = whenfit.plan(log, outcomes, config=EXAMPLE / "whenfit.toml", as_of=as_of)
    return plan.to_frame().filter(verdict="fix").select("segment", "columns").rows()


@pytest.mark.parametrize(("column", "broken"), [("temp", (pl.col("temp") - 32) / 1.8), ("wind_speed", pl.lit(0.0))])
def test_a_broken_weather_feed_is_found_within_two_weeks(tables, column, broken):
    log, outcomes = tables
    hit = (pl.col("carrier") == "AA") & (pl.col("departure") >= datetime(2013, 7, 10))
    log = log.with_columns(pl.when(hit).then(broken).otherwise(column).alias(column))
    assert fixes(log, outcomes, "2013-07-24") == [("AA", [column])]


def test_seasons_and_storms_are_not_broken_feeds(tables):
    assert sum(len(fixes(*tables, datetime(2013, month, 15))) for month in range(4, 13)) <= 3
