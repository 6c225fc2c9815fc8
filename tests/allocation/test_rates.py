from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import whenfit
from whenfit.allocation.rates import rates_from_checks, rates_from_events, rates_from_gaps

WEIGHTS = pl.DataFrame({"segment": ["busy", "calm", "silent"], "weight": 1})


def days(*offsets):
    return [date(2024, 1, 1) + timedelta(days=offset) for offset in offsets]


def test_a_lone_segment_gets_the_closed_form():
    assert rates_from_checks([10], [4], 2) == pytest.approx([-np.log(6.5 / 10.5) / 2])
    assert rates_from_checks([10], [10], 1) == pytest.approx([np.log(21)])


def test_changes_missed_between_checks_are_allowed_for():
    changes = np.random.default_rng(0).binomial(200, 1 - np.exp(-2), 300)
    assert changes.mean() / 200 < 0.9
    assert rates_from_checks(200, changes, 1).mean() == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize("checks", [4, 12, 40])
def test_shrinking_toward_the_fleet_reduces_the_error(checks):
    random = np.random.default_rng(1)
    truth = random.lognormal(-1.5, 0.6, 3000)
    changes = random.binomial(checks, 1 - np.exp(-truth))
    alone = -np.log((checks - changes + 0.5) / (checks + 0.5))
    assert np.mean((rates_from_checks(checks, changes, 1) - truth) ** 2) < np.mean((alone - truth) ** 2)


def test_thin_evidence_borrows_most():
    thick, _, thin, none = rates_from_events([900, 100, 9, 0], [100, 100, 1, 0])
    assert thick == pytest.approx(9, rel=0.01)
    assert none == pytest.approx(1009 / 201)
    assert none < thin < thick


def test_no_change_is_a_slow_rate_and_no_evidence_is_unknown():
    assert all(0 < rate < 0.05 for rate in rates_from_checks([20, 20], [0, 0], 1))
    assert np.isnan(rates_from_checks([0, 0], [0, 0], 1)).all()


def test_even_gaps_agree_with_counts():
    changes, segment = np.array([0, 3, 8, 0]), np.repeat(np.arange(3), 8)
    changed = np.tile(np.arange(8), 3) < changes[segment]
    assert rates_from_gaps(segment, np.full(24, 2.0), changed, 4) == pytest.approx(
        rates_from_checks([8, 8, 8, 0], changes, 2)
    )


def test_uneven_gaps_do_not_bias_the_rate():
    random = np.random.default_rng(2)
    gap = random.choice([0.1, 5.0], 20_000)
    changed = random.random(len(gap)) < 1 - np.exp(-0.8 * gap)
    assert rates_from_gaps(np.zeros(len(gap), int), gap, changed, 1) == pytest.approx([0.8], rel=0.04)


def test_allocate_counts_change_events_within_the_watch(command):
    WEIGHTS.write_csv("weights.csv")
    names = ["busy"] * 71 + ["calm"] * 3 + ["other"]
    pl.DataFrame({"segment": names, "time": days(*range(70), 400, 5, 5, 50, 9)}).write_csv("changes.csv")
    flags = "--budget 3 --changes changes.csv --period week --since 2024-01-01 --until 2024-03-11 --json"
    printed = command("allocate", "weights.csv", *flags.split()).json
    assert [row["rate"] for row in printed["segments"]] == pytest.approx(rates_from_events([70, 2, 0], 10))
    assert "72 changes in 10 weeks" in printed["notes"][0]
    assert "left out: other" in printed["notes"][1]


def test_allocate_reads_checks_as_rows_or_as_counts():
    found = ["yes"] * 4 + ["no"] + ["no", "no", "TRUE", "no", "0"]
    rows = pl.DataFrame({"segment": ["busy"] * 5 + ["calm"] * 5, "time": days(0, 14, 28, 42, 56) * 2, "changed": found})
    from_rows = whenfit.allocate(WEIGHTS, budget=3, changes=rows.reverse(), period="week")
    counts = WEIGHTS.with_columns(checks=pl.Series([4, 4, 0]), changes=pl.Series([3, 1, 0]), interval=2)
    expected = pytest.approx(rates_from_checks([4, 4, 0], [3, 1, 0], 2))
    assert from_rows.segments["rate"].to_numpy() == expected
    assert whenfit.allocate(counts, budget=3).segments["rate"].to_numpy() == expected


@pytest.mark.parametrize(
    ("changes", "period", "message"),
    [
        ({"segment": "busy", "time": days(0, 7)}, None, "--period week"),
        ({"segment": "busy", "time": days(0)}, "week", "covers no time"),
        ({"segment": "BUSY", "time": days(0, 7)}, "week", "none of its segments"),
        ({"segment": "busy", "time": ["2024-01-01", "later"]}, "week", '"later" in column "time"'),
        ({"segment": "busy", "time": days(0, 7), "changed": "maybe"}, "week", "not true or false"),
        ({"segment": ["busy", "calm"], "time": days(0, 7), "changed": True}, "week", "no segment has two checks"),
    ],
)
def test_unusable_evidence_is_refused(changes, period, message):
    with pytest.raises(whenfit.InputError, match=message):
        whenfit.allocate(WEIGHTS, budget=1, changes=pl.DataFrame(changes), period=period)


def test_more_changes_than_checks_are_refused():
    with pytest.raises(whenfit.InputError, match="not within the number of checks"):
        whenfit.allocate(WEIGHTS.with_columns(checks=2, changes=3), budget=1)
