"""Outcomes: their classes, and how they meet their predictions."""

from datetime import timedelta

import polars as pl
import pytest
from tables import LOG, START, column_of, days, history_of, written

import whenfit

PAIR = pl.DataFrame({"id": ["a", "b"], "time": START, "prediction": 10.0})
SCORES = pl.DataFrame({"time": START, "prediction": [0.9, 0.8, 0.2, 0.1]})


def performance(log, labels=None, **settings):
    return whenfit.monitor(log, labels, **settings).performance.row(0, named=True)


def test_named_classes_ask_for_the_positive_one():
    log = SCORES.with_columns(actual=pl.Series(["churn", "churn", "stay", "stay"]))
    with pytest.raises(whenfit.InputError, match=r"holds churn and stay.\nName the positive class"):
        whenfit.monitor(log)
    assert (performance(log, positive="churn")["auc"], performance(log, positive="stay")["auc"]) == (1, 0)


@pytest.mark.parametrize("as_csv", [False, True])
@pytest.mark.parametrize(
    ("actual", "positive", "meant"),
    [
        ([True, True, False, None], None, [1, 1, 0, None]),
        (["Yes", " y", "NO", "n/a"], None, [1, 1, 0, None]),
        ([True, True, False, None], 1, [1, 1, 0, None]),
        ([1.0, 1.0, 0.0, float("nan")], False, [0, 0, 1, None]),
        ([2, 2, 1, 1], "2", [1, 1, 0, 0]),
        ([1, 1, 1, 1], 2, [0, 0, 0, 0]),
        ([1, 1, -1, -1], 1, [1, 1, 0, 0]),
        (["Fraud", "fraud", "none", None], "FRAUD", [1, 1, 0, None]),
        (["cat", "dog", "eel", "None"], "dog", [0, 1, 0, None]),
    ],
)
def test_classes_become_ones_and_zeros(actual, positive, meant, as_csv):
    log = SCORES.with_columns(actual=pl.Series(actual))
    assert column_of("actual", written(log, "log.csv") if as_csv else log, positive=positive) == meant


@pytest.mark.parametrize(
    ("actual", "positive", "message"),
    [
        ([1, 1, 0, 0], "churn", 'holds 0 and 1, and never "churn"'),
        ([2, 2, 1, 1], None, "Name the positive class"),
        (["1", "0", "l", "0"], None, '"l" in column "actual", row 3, is not a number'),
    ],
)
def test_unclear_classes_are_refused(actual, positive, message):
    with pytest.raises(whenfit.InputError, match=message):
        history_of(SCORES.with_columns(actual=pl.Series(actual)), positive=positive)


@pytest.mark.parametrize("served", [[2, 1, 1, 1], [1, 0, 0, 0], ["yes", "no", "no", "no"]])
def test_a_served_decision_outranks_the_threshold(served):
    log = SCORES.with_columns(actual=pl.Series([2, 2, 1, 1]), served=pl.Series(served))
    assert performance(log, positive=2, decision="served")["recall"] == 0.5


def test_predictions_without_outcomes_are_kept():
    log = pl.DataFrame({"id": range(4), "time": START, "prediction": 10.0})
    row = performance(log, pl.DataFrame({"id": [1, 0, 99, None], "actual": [12, 6, 1, 1]}))
    assert (row["mae"], row["rows"], row["labelled"]) == (3, 4, 2)


def test_duplicate_labels_count_once():
    result = whenfit.monitor(PAIR, pl.DataFrame({"id": ["a", "a", "b"], "actual": [12, 12, 16]}))
    assert result.performance.select("mae", "rows", "labelled").row(0) == (4, 2, 2)
    assert not any("conflict" in note for note in result.scope.notes)


@pytest.mark.parametrize("backwards", [False, True])
def test_the_latest_known_label_wins_and_conflicts_are_counted(backwards):
    labels = pl.DataFrame({"id": list("aabzz"), "actual": [20, 12, 16, 1, 2], "actual_at": days(5)})
    labels = labels.reverse() if backwards else labels
    assert column_of("actual", PAIR, labels) == [12, 16]
    assert (
        "Outcomes conflict for 1 prediction in the labels: the latest known is used."
        in history_of(PAIR, labels).scope.notes
    )
    assert column_of("actual", PAIR, labels.drop("actual_at")) == [20, 16]


def test_an_outcome_sent_again_keeps_its_first_arrival():
    labels = pl.DataFrame({"id": "a", "actual": [5, 12, 12], "actual_at": days(3)})
    assert column_of("known", PAIR, labels)[0] - column_of("time", PAIR)[0] == 86_400_000_000


@pytest.mark.parametrize(
    ("in_log", "in_labels"),
    [
        (pl.Series([7, 8], dtype=pl.Int32), pl.Series([8, 2**40, 7])),
        (pl.Series([7, 10**17]), pl.Series([1e17, 7.5, 7.0])),
        (pl.Series([7, 8]), pl.Series(["008", "80", "7.0"])),
        (pl.Series(["007", "8"]), pl.Series([8, 9, 7])),
        (pl.Series(["007", "8"]), pl.Series(["8.0", "7", "007"], dtype=pl.Categorical)),
        (pl.Series([b"\xff", b"\x00"]), pl.Series([b"\x00", b"\x01", b"\xff"])),
    ],
)
def test_ids_match_across_types(in_log, in_labels):
    labels = pl.DataFrame({"id": in_labels, "actual": [2, 99, 1]})
    assert column_of("actual", PAIR.with_columns(id=in_log), labels) == [1, 2]


def test_a_repeated_prediction_is_neither_dropped_nor_multiplied():
    labels = pl.DataFrame({"id": ["a", "a"], "actual": 12})
    assert column_of("actual", pl.concat([PAIR, PAIR]), labels) == [12, None, 12, None]


@pytest.mark.parametrize("as_of", [None, "2024-02-01"])
def test_without_ids_labels_join_on_segment_and_time(as_of):
    time = pl.Series([START, START, START, START + timedelta(days=1)])
    issued = time - pl.Series([timedelta(days=ahead) for ahead in (1, 2, 1, 1)])
    log = pl.DataFrame({"time": time, "issued_at": issued, "segment": ["a", "a", None, "a"], "prediction": 10.0})
    labels = pl.DataFrame({"segment": [None, "a", "b"], "time": "2024-01-01", "actual": [3, 4, 5]})
    assert column_of("actual", log, written(labels, "labels.csv"), as_of=as_of) == [4, 4, 3, None]


def test_labels_that_match_nothing_are_pointed_out():
    notes = history_of(PAIR, pl.DataFrame({"id": ["A"], "actual": 1})).scope.notes
    assert any(note.startswith("No outcome in the labels matches") for note in notes)


CUSTOMERS = LOG.with_columns(pl.col("id") % 50)
DATED = LOG.drop("id").with_columns(pl.col("time").dt.date())


@pytest.mark.parametrize(
    ("log", "labels", "message"),
    [
        (LOG, LOG.select("actual"), "nothing here says which prediction"),
        (LOG, LOG.select("id"), 'labels: there is no column "actual"'),
        (LOG, LOG.select("id", "actual", actual_at=START - timedelta(days=9)), r"before their predictions.*id 0"),
        (CUSTOMERS, CUSTOMERS.select("id", "actual"), "share their id with others"),
        (DATED, DATED.select("segment", "time", "actual"), "share their segment and time with others"),
    ],
)
def test_labels_that_cannot_be_placed_are_refused(log, labels, message):
    with pytest.raises(whenfit.InputError, match=message):
        history_of(log.drop("actual"), labels)
