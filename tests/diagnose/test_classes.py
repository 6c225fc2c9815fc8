"""Models of several classes, and rows of unequal weight."""

import numpy as np
import polars as pl
import pytest
from logs import after, forecast_log, last, row, scored_log, spread
from scipy.special import softmax
from sklearn import metrics

import whenfit

NAMES = np.array(["cat", "dog", "fox"])
COLUMNS = [f"prediction_{name}" for name in NAMES]


def three_classes(weeks=26, rows=1500, shift=(0, 0, 0), turn=0, level=(0.5, 0, -0.5)):
    """In the last eight weeks the true logits `shift`, and the fox's signal loses a share of its effect."""
    rng, is_late = np.random.default_rng(0), np.repeat(np.arange(weeks) >= weeks - 8, rows)[:, None]
    signal = rng.normal(0, 1.2, (weeks * rows, 3))
    truth = softmax(signal + level + is_late * (shift - turn * signal * [0, 0, 1]), axis=1)
    actual = NAMES[(rng.random((len(truth), 1)) > truth.cumsum(axis=1)).sum(axis=1)]
    scores = dict(zip(COLUMNS, softmax(signal + level, axis=1).T, strict=True))
    time = np.concatenate([spread(week, rows) for week in range(weeks)])
    return pl.DataFrame({"time": time, "x": signal[:, 0], **scores, "actual": actual})


def test_metrics_of_several_classes_match_scikit_learn():
    log = three_classes(weeks=1, rows=5000)
    monitor, truth, scores = whenfit.monitor(log, period="week"), log["actual"].to_numpy(), log[COLUMNS].to_numpy()
    chosen = NAMES[scores.argmax(axis=1)]
    expected = {
        "auc": metrics.roc_auc_score(truth, scores, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, scores),
        "accuracy": metrics.accuracy_score(truth, chosen),
        "precision": metrics.precision_score(truth, chosen, average="macro"),
        "recall": metrics.recall_score(truth, chosen, average="macro"),
        "brier": ((scores - (truth[:, None] == NAMES)) ** 2).sum(axis=1).mean(),
    }
    assert monitor.performance.select(*expected).row(0, named=True) == pytest.approx(expected, abs=5e-4)
    assert monitor.classes["recall"].to_list() == pytest.approx(metrics.recall_score(truth, chosen, average=None))
    assert monitor.columns["column"].to_list() == ["x", *COLUMNS]


@pytest.mark.parametrize(
    ("change", "verdict"), [({}, "hold"), ({"shift": (0, 0, 1.2)}, "recalibrate"), ({"turn": 0.9}, "refit")]
)
def test_a_model_takes_its_most_pressing_classs_verdict(change, verdict):
    found = row(three_classes(**change), 26)
    assert (found["verdict"], found["refit_now"]) == (verdict, verdict == "refit")
    assert [each["class"] for each in found["classes"]] == list(NAMES)
    assert found["classes"][2]["verdict"] == verdict
    assert verdict == "hold" or found["reason"].startswith('Class "fox": ')


def test_one_class_too_rare_to_judge_is_shown_and_holds_up_nothing():
    found = row(three_classes(level=(0, 0, -9)), 26)
    assert [found["verdict"], *(each["verdict"] for each in found["classes"])] == ["hold", "hold", "hold", "wait"]


def test_a_broken_feed_is_one_incident_for_all_classes():
    log = three_classes().with_columns(pl.when(pl.col("time") < after(23)).then("x"))
    assert [incident.columns for incident in whenfit.plan(log).incidents] == [("x",)]


def test_classes_are_found_however_they_are_named_or_saved():
    log = three_classes(shift=(0, 0, 1.2)).with_row_index("id")
    coded = log.rename(dict(zip(COLUMNS, "abc", strict=True))).with_columns(
        pl.col("actual").replace_strict(NAMES, [1, 2, 3])
    )
    log.drop("actual").write_csv("log.csv")
    shouted = log.select("id", pl.col("actual").str.to_uppercase())
    found = [row(log, 26), row(coded, 26, classes="1=a,2=b,3=c"), row("log.csv", 26, shouted)]
    assert [each["correction"] for each in found] == [pytest.approx(found[0]["classes"][2]["correction"], abs=1e-3)] * 3


def test_a_named_class_is_judged_alone():
    log = three_classes(shift=(0, 0, 1.2))
    alone = log.select("time", "x", prediction="prediction_fox", actual=pl.col("actual") == "fox")
    assert row(log, 26, positive="Fox")["correction"] == row(alone, 26)["correction"]


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (
            lambda log: log.with_columns(pl.col("actual").replace("fox", "vixen")),
            {},
            "but the classes are cat, dog and fox",
        ),
        (lambda log: log.drop("prediction_cat"), {}, "do not add up to 1"),
        (lambda log: log, {"positive": "hen"}, 'no column holds the probability of "hen"'),
        (lambda log: log, {"classes": {"cat": "prediction_cat"}}, "only one class"),
    ],
)
def test_classes_that_do_not_fit_are_refused(log, options, message):
    with pytest.raises(whenfit.InputError, match=message):
        whenfit.plan(log(three_classes(weeks=2)), **options)


def test_corrections_of_several_classes_still_add_up_and_recover_the_loss():
    log = three_classes(shift=(0, 0, 1.2))
    recent = log.filter(pl.col("time") >= after(18))
    mended = whenfit.correct(recent, whenfit.plan(log).corrections)[COLUMNS].to_numpy()
    ideal = softmax(np.log(recent[COLUMNS].to_numpy()) + np.array([0, 0, 1.2]), axis=1)
    before, now, best = (
        metrics.log_loss(recent["actual"], each) for each in (recent[COLUMNS].to_numpy(), mended, ideal)
    )
    assert mended.sum(axis=1) == pytest.approx(1)
    assert before - now > 0.9 * (before - best)


def test_weighted_metrics_match_scikit_learn():
    log = scored_log(1, rows=5000).with_columns(worth=(pl.col("x") + pl.col("spare")).exp())
    truth, score, worth = (log[name].to_numpy() for name in ("actual", "prediction", "worth"))
    found = whenfit.monitor(log, weight="worth", period="week").performance.row(0, named=True)
    assert found["labelled"] == 5000
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(truth, score, sample_weight=worth), abs=0.003)
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, score, sample_weight=worth))
    assert found["precision"] == pytest.approx(metrics.precision_score(truth, score >= 0.5, sample_weight=worth))
    values = whenfit.monitor(log, weight="worth", period="week", task="regression").performance
    assert values["mae"][0] == pytest.approx(metrics.mean_absolute_error(truth, score, sample_weight=worth))


def test_a_miss_in_the_rows_that_matter_is_a_miss():
    is_dear = pl.int_range(pl.len()) % 25 == 0
    log = scored_log(30, rows=3000).with_columns(
        actual=pl.when(is_dear).then(scored_log(30, rows=3000, shift=(22, 1.3))["actual"]).otherwise("actual"),
        worth=pl.when(is_dear).then(500).otherwise(1),
    )
    assert (row(log, 30)["verdict"], row(log, 30, weight="worth")["verdict"]) == ("hold", "recalibrate")


def test_a_few_heavy_rows_raise_no_false_alarm():
    log = pl.concat(scored_log(26, rows=500, seed=seed).with_columns(segment=pl.lit(str(seed))) for seed in range(40))
    log = log.with_columns(worth=np.random.default_rng(0).lognormal(0, 2, len(log)))
    assert set(whenfit.plan(log, weight="worth").to_frame()["verdict"]) <= {"hold", "wait"}


def test_the_unit_of_the_weights_changes_no_verdict():
    log = forecast_log({"a": last(9, 0.15)})
    assert row(log.with_columns(worth=1e6), 60, weight="worth")["reason"] == row(log, 60)["reason"]
