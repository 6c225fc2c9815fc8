"""A few stray dates move neither the present nor the periods."""

from datetime import timedelta

import polars as pl
import pytest
from caches import write
from logs import after, classifier_log, forecast_log, rows_of, spoil
from tables import history_of

import whenfit

LOG = classifier_log(weeks=12, rows=200, segments=("a", "b"))
FLEET = forecast_log(dict.fromkeys("abcde", 0), weeks=30)
ISSUED = FLEET.with_columns(issued_at=pl.col("time") - timedelta(weeks=1))


def moved(rows, days):
    return rows.with_columns(pl.selectors.by_name("time", "issued_at", require_all=False) + timedelta(days=days))


def stray_notes(result):
    return [note for note in result.scope.notes if "stray" in note]


def assert_same_time(found, clean):
    assert (found.scope.as_of, found.scope.periods.labels) == (clean.scope.as_of, clean.scope.periods.labels)


@pytest.mark.parametrize("log", [LOG, FLEET, ISSUED], ids=["classifier", "fleet", "issued"])
@pytest.mark.parametrize("days", [30, -30])
def test_a_stray_row_is_named_and_changes_nothing(log, days):
    stray = moved(log[-1:] if days > 0 else log[:1], days)
    found, clean = whenfit.plan(pl.concat([log, stray])), whenfit.plan(log)
    assert_same_time(found, clean)
    assert rows_of(found) == rows_of(clean)
    (note,) = stray_notes(found)
    assert note.startswith("Left out as stray: 1 row dated ")
    assert f"30 days {'after' if days > 0 else 'before'} the rest" in note


def test_scattered_strays_are_left_out_of_a_cached_monitor_too():
    write(pl.concat([LOG, moved(LOG[-1:], 30), moved(LOG[-2:], 200)]), "log", every="8w")
    found, clean = whenfit.monitor("log", cache="cache"), whenfit.monitor(LOG)
    assert_same_time(found, clean)
    assert found.performance["rows"].sum() == len(LOG)
    assert stray_notes(found)[0].startswith("Left out as stray: 3 rows dated 23 Apr 2024 23:34 or later")


@pytest.mark.parametrize("in_labels", [False, True])
def test_a_stray_outcome_has_yet_to_arrive(in_labels):
    log = LOG.with_row_index("id").with_columns(actual_at=pl.col("time") + timedelta(days=14))
    late = spoil(log, "actual_at", after(14) + timedelta(days=30), 0, pl.col("id") == 5)
    tables = (late.drop("actual", "actual_at"), late.select("id", "actual", "actual_at")) if in_labels else (late,)
    found = whenfit.monitor(*tables)
    assert_same_time(found, whenfit.monitor(log))
    assert found.performance["labelled"].sum() == len(LOG) - 1
    assert stray_notes(found)[0].startswith("Left out as stray: 1 outcome dated 8 May 2024, 30 days after the rest")


@pytest.mark.parametrize(
    "log",
    [
        pl.concat([LOG, moved(LOG[-12:], 30)]),
        pl.concat([FLEET, moved(FLEET.filter(time=FLEET["time"].max()), 35)]),
        # The first row after a weekend.
        pl.concat([LOG.filter(pl.col("time").dt.weekday() < 6), moved(LOG[:1], 84)]),
    ],
    ids=["half a day", "one row a series", "monday"],
)
def test_a_log_that_resumes_counts_whole(log):
    view = history_of(log)
    assert (view.size, stray_notes(view)) == (len(log), [])


def test_a_given_as_of_keeps_the_late_row():
    assert history_of(pl.concat([LOG, moved(LOG[-1:], 30)]), as_of=after(20)).size == len(LOG) + 1
