"""Input past a limit is refused before it costs much. benchmarks/limits.py tries the real sizes under a cap."""

import json
import resource
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from formats import saved
from logs import MONDAY
from tables import LOG, column_of, history_of, scored_log

import whenfit
from whenfit.data import survey
from whenfit.data.columns import features, roles
from whenfit.data.sources import decoding, grids

HEADER, ROW = "time,prediction,note\n", "2024-01-01,0.5,"


@pytest.mark.parametrize(
    ("module", "limit", "settings", "message"),
    [
        (survey, "MOST_SEGMENTS", {"segment": "id"}, "more than 1 segments, which is the limit"),
        (
            survey,
            "MOST_THIN",
            {"segment": "id"},
            "600 segments share 600 rows.*\nCheck that --segment does not name an id",
        ),
        (survey, "MOST_PERIODS", {}, "past the limit of 1 periods"),
        (survey, "MOST_CELLS", {}, "choose a longer --period"),
        (features, "MOST_FEATURES", {}, "it has 2 features; the limit is 1"),
        (grids, "MOST_COLUMNS", {}, "more than 1 columns"),
        (roles, "MOST_CLASSES", {"classes": "a=prediction,b=income"}, "it has 2 classes; the limit is 1"),
    ],
)
def test_each_limit_is_named(module, limit, settings, message, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(whenfit.InputError, match=message):
        history_of(saved("log.csv", LOG.write_csv()), **settings)


@pytest.mark.parametrize("call", [whenfit.plan, whenfit.monitor])
def test_counts_that_would_not_fit_in_memory_are_refused(call, monkeypatch):
    """Two years of hours for 1,000 series, which take over 6 GB of address space however few rows they have."""
    days = pl.datetime_range(MONDAY, MONDAY + timedelta(days=730), "73d", eager=True).to_frame("time")
    log = days.join(pl.DataFrame({"segment": range(1000), "prediction": 9.0}), how="cross")
    limits = {resource.RLIMIT_AS: 6 * 10**9}
    monkeypatch.setattr(resource, "getrlimit", lambda kind: (limits.get(kind, resource.RLIM_INFINITY),) * 2)
    with pytest.raises(whenfit.InputError, match=r"1,000 segments over 17,521 hours.* the limit here is 6.0 GB"):
        call(log, period="hour")


def test_one_forecast_for_each_of_many_series_is_no_id(monkeypatch):
    monkeypatch.setattr(survey, "MOST_THIN", 1)
    assert len(history_of(LOG.with_columns(pl.col("time").min()), segment="id").scope.segments) == len(LOG)


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.jsonl"])
def test_a_line_or_a_file_past_its_limit_is_refused(name, monkeypatch):
    monkeypatch.setattr(decoding, "LONGEST_LINE", 100)
    monkeypatch.setattr(decoding, "MOST_BYTES", 5000)
    with pytest.raises(whenfit.InputError, match="it has a line of over"):
        history_of(saved(name, HEADER + ROW + "a" * 200))
    with pytest.raises(whenfit.InputError, match="the limit for one file"):
        history_of(saved(name, HEADER + f"{ROW}a\n" * 500))


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
def test_a_file_within_its_limits_is_read_whole(name, monkeypatch):
    monkeypatch.setattr(decoding, "LONGEST_LINE", 100)
    assert column_of("x0", saved(name, HEADER + "".join(f"{ROW}{row}\n" for row in range(500)))) == list(range(500))


def test_a_value_may_be_longer_than_the_csv_module_allows():
    assert list(map(len, column_of("x0", saved("log.csv", f"{HEADER}{ROW}{'a' * 200_000}\n{ROW}b\n")))) == [200_000, 1]


def test_keys_that_are_data_are_refused():
    records = (json.dumps({"time": 1, "by": {f"k{row}": 1}}) + "\n" for row in range(5000))
    with pytest.raises(whenfit.InputError, match="different keys"):
        history_of(saved("log.jsonl", "".join(records)))


def test_a_feature_may_have_any_number_of_categories():
    log = scored_log(6000).with_columns(plan=pl.Series(np.arange(6000)).cast(pl.String))
    assert whenfit.monitor(log).columns.filter(column="plan")["rows"].sum() == 6000
