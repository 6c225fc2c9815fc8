"""`whenfit init` proposes settings with which `plan` then runs."""

import tomllib
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from layouts import FORECASTS, NIXTLA
from logs import after, classifier_log
from tables import written

import whenfit
from whenfit.data.sources.addresses import as_saved

CLEAN = classifier_log(rows=100, segments=("north", "south")).with_row_index("id")
THEIRS = CLEAN.select(
    request_id=pl.format("r{}", "id"),
    scoredAt="time",
    signup_date=pl.col("time") - timedelta(days=400),
    Region="segment",
    credit_score=(pl.col("x") * 50 + 600).round(),
    took=pl.duration(milliseconds="id"),
    is_mobile=pl.col("id") % 2,
    churn_prob="prediction",
    flagged=pl.col("prediction") > 0.5,
    churned="actual",
)
ROLES = {"time": "scoredAt", "prediction": "churn_prob", "segment": ["Region"], "id": "request_id", "actual": "churned"}


def proposed(log, labels=None, **settings):
    return whenfit.init(log, labels, out=None, **settings)


def test_plan_runs_on_what_init_wrote(command):
    log = THEIRS.with_columns(churned=pl.when(pl.col("scoredAt") < after(10)).then("churned"))
    outcome = command("init", written(log.drop("took"), "data/log.csv"), "--json")
    expected = {"log": "data/log.csv", **ROLES, "task": "classifier", "period": "week", "label_delay": "14d"}
    assert outcome.json["settings"] == tomllib.loads(Path("whenfit.toml").read_text()) == expected
    assert outcome.json == whenfit.init("data/log.csv", force=True).to_dict()
    assert [row["verdict"] for row in command("plan", "--json").json["segments"]] == ["hold", "hold"]


def test_labels_give_the_id_the_outcome_and_its_arrival():
    status = pl.when(churned=1).then(pl.lit("left")).otherwise(pl.lit("stayed"))
    labels = THEIRS.select("request_id", status=status, closed=pl.col("scoredAt") + timedelta(days=9))
    draft = whenfit.init(
        written(THEIRS.drop("churned", "took"), "log.csv"), written(labels, "labels.csv"), out="a/b.toml"
    )
    assert (
        draft.settings.items()
        >= {**ROLES, "log": "../log.csv", "actual": "status", "actual_at": "closed", "positive": "left"}.items()
    )
    assert "Half of the outcomes arrive within 9 days, and 95% within 9." in draft.notes
    assert whenfit.monitor(config="a/b.toml").performance["labelled"].sum() == len(THEIRS)


@pytest.mark.parametrize("names", [("left", "stayed"), ("went", "stayed")])
def test_the_positive_class_is_the_one_that_scores_follow(names):
    settings = proposed(THEIRS.with_columns(pl.col("churned").replace_strict([1, 0], list(names)))).settings
    assert (settings["actual"], settings["positive"]) == ("churned", names[0])


def test_ids_and_leaks_are_pointed_out_and_honest_features_are_not():
    noise = pl.Series(np.random.default_rng(0).normal(size=len(CLEAN)))
    log = CLEAN.with_columns(
        session=pl.format("s{}", "id"),
        line=pl.col("id") + 7,
        price=(noise * 1e7).round(),
        refund=pl.col("actual") * 50 + noise,
        status=pl.when(actual=1).then(pl.lit("closed")).otherwise(pl.lit("open")),
        survey=pl.when(pl.col("time") < after(10)).then(noise),
        actual=pl.when(pl.col("time") < after(10)).then("actual"),
    )
    draft = proposed(log)
    kinds = {column: reason.partition(":")[0] for column, reason in draft.suspects.items()}
    leaks = dict.fromkeys(["refund", "status", "survey"], "may leak the outcome")
    assert kinds == {"session": "looks like an id", "line": "looks like an id", **leaks}
    assert draft.settings["ignore"] == list(kinds)


def test_a_forecasts_series_issue_and_interval_are_found():
    names = {
        "segment": "depot",
        "time": "for_date",
        "issued_at": "issue_date",
        "prediction": "forecast",
        "actual": "units",
    }
    log = FORECASTS.rename({**names, "lower": "forecast_lo", "upper": "forecast_hi"}).with_columns(
        units=pl.col("forecast") + 0.1
    )
    found = {**names, "segment": ["depot"], "lower": "forecast_lo", "upper": "forecast_hi"}
    assert proposed(log).settings == {**found, "task": "forecast", "period": "week"}


def test_a_layout_and_given_settings_are_kept():
    given = {"level": 0.95, "label_delay": "36h", "weights": {"US": 2.0}, "as_of": "2024-03-01T00:00:00"}
    assert whenfit.init(written(NIXTLA, "cv.csv"), **given).settings.items() >= {**given, "layout": "nixtla"}.items()
    assert whenfit.plan().to_dict() == whenfit.plan(NIXTLA, **given).to_dict()


def test_column_names_stay_text_in_the_file_and_the_terminal(command):
    name = 'a"\\\n\x1b[31m\x7f[b]\nbudget = 9 #'
    outcome = command("init", written(CLEAN.with_columns(pl.format("s{}", "id").alias(name)), "log.parquet"))
    saved = tomllib.loads(Path("whenfit.toml").read_text())
    assert (saved["ignore"], "budget" in saved, "\x1b" in outcome.out) == ([name], False, False)


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("postgresql://me@shop:s3cret@db:5432/logs#t", "postgresql://me@shop@db:5432/logs#t"),
        ("postgresql://me@db:5432/logs?password=s3cret#SELECT '@'", "postgresql://me@db:5432/logs#SELECT '@'"),
        ("sqlite:///logs.db#t", "sqlite:///../logs.db#t"),
    ],
)
def test_a_url_is_saved_without_its_password(url, kept):
    assert as_saved(url, Path("project")) == kept


def test_a_settings_file_is_never_replaced_unasked(command):
    Path("whenfit.toml").write_text("mine")
    log = written(CLEAN, "log.parquet")
    assert [command("init", log, *flags).status for flags in ([], ["--dry-run"])] == [2, 0]
    assert Path("whenfit.toml").read_text() == "mine"


@pytest.mark.parametrize(("lacking", "role"), [(["churn_prob"], "prediction"), (["scoredAt", "signup_date"], "time")])
def test_a_role_that_cannot_be_guessed_is_asked_for(lacking, role):
    with pytest.raises(whenfit.InputError, match=f"Name the right one with --{role}"):
        proposed(THEIRS.drop(lacking))
    assert not Path("whenfit.toml").exists()


@pytest.mark.parametrize("out", ["log.csv", "."])
def test_force_replaces_neither_the_log_nor_a_folder(out, command):
    classifier_log(weeks=2).write_csv("log.csv")
    before = Path("log.csv").read_bytes()
    assert command("init", "log.csv", "--out", out, "--force").status == 2
    assert Path("log.csv").read_bytes() == before


@pytest.mark.parametrize("length", ["14d", "36h", "100min", "100s"])
def test_a_length_of_time_is_written_exactly(length):
    assert whenfit.init(classifier_log(weeks=4), label_delay=length, out=None).settings["label_delay"] == length
