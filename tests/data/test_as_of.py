"""Nothing after `as_of` changes a result."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from tables import LOG, START, column_of, days, history_of, times_of, written

import whenfit

AS_OF = datetime(2024, 1, 22)
DELAY = timedelta(days=3)
TIME = pl.col("time")
IS_LATER = TIME >= AS_OF
IS_UNKNOWN = TIME + DELAY > AS_OF


def spoilt(table, where, **values):
    """The table as text, with these values in the chosen rows."""
    text = {
        name: pl.when(where).then(pl.lit(value)).otherwise(pl.col(name).cast(str)) for name, value in values.items()
    }
    return table.with_columns(**text)


def results(log, labels=None, reference=None, **settings):
    tables = {"log": log, "labels": labels, "reference": reference}
    paths = {name: written(table, f"{name}.csv") for name, table in tables.items() if table is not None}
    return [call(**paths, as_of=AS_OF, **settings).to_dict() for call in (whenfit.monitor, whenfit.plan)]


def test_later_predictions_change_nothing():
    log = LOG.with_columns(trained_through=START, cost=1)
    future = {"income": "1,5", "plan": "7", "segment": "west", "prediction": "high", "actual": "churn", "cost": "-1"}
    altered = spoilt(log, IS_LATER, **future, trained_through="soon")
    assert results(altered, weight="cost") == results(log.filter(~IS_LATER), weight="cost")


@pytest.mark.parametrize("later", ["pending", "7.5"])
@pytest.mark.parametrize("arrival", ["label_delay", "actual_at"])
@pytest.mark.parametrize("place", ["log", "labels by id", "labels by time"])
def test_outcomes_known_later_change_nothing(place, arrival, later):
    dated = LOG.with_columns(actual_at=TIME + DELAY) if arrival == "actual_at" else LOG
    settings = {"label_delay": DELAY} if arrival == "label_delay" else {}

    def read(table):
        if place == "log":
            return results(table, **settings)
        return results(LOG.drop("actual"), table.drop("time" if place == "labels by id" else "id"), **settings)

    past = spoilt(dated, IS_UNKNOWN, actual=None) if place == "log" else dated.filter(~IS_UNKNOWN)
    monitored, planned = read(spoilt(dated, IS_UNKNOWN, actual=later))
    assert [monitored, planned] == read(past)
    assert sum(row["labelled"] for row in monitored["performance"]) == len(LOG.filter(~IS_UNKNOWN))


def test_later_revisions_change_nothing():
    labels = LOG.select("id", "actual", actual_at=TIME + DELAY)
    revised = labels.with_columns(actual=1 - pl.col("actual"), actual_at=AS_OF + timedelta(seconds=1))
    assert results(LOG, pl.concat([revised, labels])) == results(LOG, labels)


def test_later_reference_rows_change_nothing():
    assert results(LOG, reference=spoilt(LOG, IS_LATER, income="9,9")) == results(LOG, reference=LOG.filter(~IS_LATER))


def test_the_task_and_period_come_from_the_past():
    later = pl.DataFrame({"time": days(900)[30:], "prediction": 50.0, "actual": 60})
    scope = history_of(pl.concat([LOG.filter(~IS_LATER), later], how="diagonal_relaxed"), as_of=AS_OF).scope
    assert (scope.task, scope.periods.unit, scope.grain) == ("classifier", "day", 0)


def test_later_dates_do_not_settle_the_order_of_day_and_month():
    log = pl.DataFrame({"time": ["01/02/2024", "02/02/2024", "13/02/2024", "02/25/2024"], "prediction": 0.5})
    with pytest.raises(whenfit.InputError, match="could have the day or the month first"):
        history_of(log[:3], as_of="2024-02-10")
    assert times_of(log[:3], as_of="2024-02-14") == [datetime(2024, 2, day) for day in (1, 2, 13)]


def test_a_prediction_at_as_of_is_hidden_and_an_outcome_at_it_is_known():
    log = pl.DataFrame({"time": days(4), "prediction": 9.0, "actual": [1, 2, 3, 4]})
    assert column_of("actual", log, as_of="2024-01-04", label_delay="2d") == [1, 2, None]


def test_as_of_is_read_on_the_local_clock():
    log = pl.DataFrame({"time": ["2024-01-01T14:00Z", "2024-01-01T16:00Z"], "prediction": [1.0, 2.0]})
    assert column_of("prediction", log, as_of="2024-01-02", timezone="Asia/Tokyo") == [1]


def test_a_forecast_is_made_when_issued_and_not_known_before_its_time():
    log = pl.DataFrame({"time": days(6), "prediction": 9.0, "actual": range(6), "actual_at": START})
    log = log.with_columns(issued_at=TIME - timedelta(days=2))
    assert column_of("actual", log, as_of="2024-01-03") == [0, 1, None, None]


def test_the_default_is_just_after_the_newest_thing_known():
    log = pl.DataFrame({"time": days(3), "prediction": 9.0, "actual": [1, 2, None]})
    assert whenfit.monitor(log).to_dict()["as_of"] == "2024-01-03T00:00:00.000001Z"
    assert whenfit.monitor(log, label_delay="5d").to_dict()["as_of"] == "2024-01-07T00:00:00.000001Z"


def test_a_message_counts_hidden_rows_too():
    log = pl.DataFrame({"time": days(3)[::-1], "prediction": ["x", "1", "y"]})
    with pytest.raises(whenfit.InputError, match='"y" in column "prediction", row 3'):
        history_of(log, as_of="2024-01-03")


def test_an_impossible_as_of_is_refused(command):
    outcome = command("plan", written(LOG, "log.parquet"), "--as-of", "0001-01-01")
    assert (outcome.status, outcome.err.splitlines()[0]) == (2, "--as-of: it cannot be 0001-01-01.")
