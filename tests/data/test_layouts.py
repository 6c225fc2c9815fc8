"""Other tools' layouts give the rows of the same log in our own names."""

import base64
import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from formats import saved
from layouts import FORECASTS, MONDAY, NIXTLA
from tables import LOG, history_of, written

import whenfit


def seen(log, labels=None, **settings):
    view = history_of(log, labels, **settings)
    rows = view.rows.drop(pl.selectors.matches("^(id|quantile.*)$")).collect()
    return view.scope.task, view.scope.level, sorted(rows.columns), sorted(rows[sorted(rows.columns)].rows(), key=repr)


def test_nixtla():
    assert seen(written(NIXTLA, "cv.csv")) == seen(FORECASTS)
    assert (
        history_of(NIXTLA)
        .scope.notes[0]
        .startswith("Read in the Nixtla layout: time ds, issued_at cutoff, segment unique_id")
    )
    assert seen(NIXTLA.drop("y"), NIXTLA.select("unique_id", "ds", "y")) == seen(FORECASTS)
    assert seen(NIXTLA.rename({"ETS": "ETS-median", "ETS-lo-80": "ETS-lo-80.0"})) == seen(FORECASTS)


def test_nixtla_steps_may_be_whole_numbers():
    steps = NIXTLA.with_columns((pl.col("ds", "cutoff") - MONDAY).dt.total_days() // 7)
    by_step, by_date = (
        whenfit.monitor(log, as_of=as_of).performance for log, as_of in [(steps, 9), (NIXTLA, "2024-03-04")]
    )
    assert by_step.select("rows", "mae", "coverage").equals(by_date.select("rows", "mae", "coverage"))


def test_of_several_models_one_is_asked_for():
    both = NIXTLA.with_columns(Naive=1.0)
    with pytest.raises(whenfit.InputError, match=r"ETS and Naive.\nName the model that serves with --prediction"):
        history_of(both)
    assert seen(both, prediction="ETS") == seen(FORECASTS)


def test_given_settings_outrank_a_layout():
    wide = FORECASTS.with_columns(pl.col("lower") - 5, pl.col("upper") + 5)
    assert seen(NIXTLA, level=0.95) == seen(wide, level=0.95) == seen(NIXTLA.drop("ETS-lo-80", "ETS-hi-80"))
    assert history_of(NIXTLA, ignore="unique_id").scope.segments["segment"].to_list() == ["all"]
    with pytest.raises(whenfit.InputError, match=r"no interval at the level 0.9.\n.*0.8 and 0.95"):
        history_of(NIXTLA, level=0.9)
    with pytest.raises(whenfit.InputError, match='no column "time"'):
        history_of(NIXTLA, layout="none")
    with pytest.raises(whenfit.InputError, match="does not have the columns of the prophet layout"):
        history_of(NIXTLA, layout="prophet")


def test_a_log_that_was_mapped_by_hand_is_left_as_mapped():
    scope = history_of(NIXTLA, time="ds", prediction="ETS").scope
    assert (scope.roles, "set layout to nixtla" in scope.notes[0]) == ({"time": "ds", "prediction": "ETS"}, True)
    assert seen(NIXTLA, time="ds", prediction="ETS", layout="nixtla") == seen(FORECASTS)


def test_prophet():
    log = FORECASTS.filter(segment="US").drop("segment")
    names = {
        "time": "ds",
        "prediction": "yhat",
        "lower": "yhat_lower",
        "upper": "yhat_upper",
        "actual": "y",
        "issued_at": "cutoff",
    }
    assert seen(log.rename(names).to_pandas()) == seen(log)
    assert seen(log.rename(names).with_columns(trend=1, trend_lower=0, trend_upper=2)) == seen(log)


def test_nannyml():
    own = LOG.with_columns(served=pl.col("prediction") > 0.3)
    theirs = own.rename({"time": "timestamp", "prediction": "y_pred_proba", "served": "y_pred", "actual": "repaid"})
    theirs = theirs.with_columns(period=pl.lit("analysis"))
    expected = seen(own, decision="served")
    assert seen(theirs.drop("repaid"), theirs.select("id", "repaid")) == seen(theirs, actual="repaid") == expected
    assert "Name it with --actual" in history_of(theirs).scope.notes[1]
    amounts = LOG.with_columns(prediction="income", actual="income")
    assert seen(amounts.rename({"time": "timestamp", "prediction": "y_pred", "actual": "y_true"})) == seen(amounts)


def test_nannyml_with_several_classes():
    half = pl.col("prediction") / 2
    log = LOG.select(timestamp="time", y_pred_proba_a=half, y_pred_proba_b=half, y_pred_proba_c=1 - 2 * half)
    log = log.with_columns(y_pred=pl.lit("c"), y_true=pl.Series(np.resize(["a", "b", "c"], len(LOG))))
    view = history_of(log)
    assert list(view.scope.classes) == ["a", "b", "c"]
    assert view.rows.select("actual", "decision").head(3).collect().rows() == [(0, 2), (1, 2), (2, 2)]


def hub_output(log=FORECASTS):
    tasks = {
        "reference_date": "issued_at",
        "target": pl.lit("wk inc"),
        "target_end_date": "time",
        "location": "segment",
    }
    tasks["horizon"] = (pl.col("time") - pl.col("issued_at")).dt.total_days() // 7
    kinds = [
        ("quantile", "0.1", "lower"),
        ("quantile", "0.50", "prediction"),
        ("quantile", "0.9", "upper"),
        ("pmf", "up", "lower"),
    ]
    return pl.concat(
        log.select(**tasks, output_type=pl.lit(kind), output_type_id=pl.lit(level), value=column)
        for kind, level, column in kinds
    )


def _releases():
    first = FORECASTS.select("segment", "time", "actual", actual_at=pl.col("time") + timedelta(days=4)).unique()
    return pl.concat([first, first.with_columns(pl.col("actual") + 3, pl.col("actual_at") + timedelta(weeks=2))])


RELEASES = _releases()
TARGET_DATA = RELEASES.select(
    as_of="actual_at", target=pl.lit("wk inc"), target_end_date="time", location="segment", observation="actual"
)


@pytest.mark.parametrize("as_of", [None, "2024-03-01"])
def test_hubverse(as_of):
    expected = seen(FORECASTS, RELEASES, as_of=as_of)
    other = TARGET_DATA.with_columns(target=pl.lit("wk rate"), observation=pl.col("observation") * 9)
    labels = written(pl.concat([TARGET_DATA, other]), "time-series.csv")
    assert seen(written(hub_output(), "output.csv"), labels, as_of=as_of) == expected
    assert seen(hub_output().drop("target_end_date"), TARGET_DATA, as_of=as_of) == expected


def test_each_of_a_hubs_models_is_a_segment():
    for model in ("team-a", "team-b"):
        for (issue,), part in hub_output().group_by("reference_date"):
            written(part, f"model-output/{model}/{issue}-{model}.parquet")
    result = whenfit.monitor("model-output", TARGET_DATA.rename({"target_end_date": "date"}))
    assert result.segments["segment"].to_list() == [
        f"{place}/team-{team}/wk inc" for place in ("01", "US") for team in "ab"
    ]
    assert result.performance["labelled"].sum() == 2 * len(FORECASTS)
    uncached = whenfit.monitor("model-output", TARGET_DATA.rename({"target_end_date": "date"}), cache="cache")
    assert uncached.performance.equals(result.performance)
    assert "The hubverse layout is not cached." in uncached.scope.notes


def test_a_hubs_later_rows_change_nothing():
    is_later = pl.col("reference_date") >= date(2024, 3, 1)
    spoilt = hub_output().with_columns(
        value=pl.when(is_later).then(pl.lit("oops")).otherwise(pl.col("value").cast(pl.String)),
        output_type_id=pl.when(is_later).then(pl.lit("0.25")).otherwise("output_type_id"),
        target=pl.when(is_later).then(pl.lit("wk new")).otherwise("target"),
    )
    revised = TARGET_DATA.with_columns(
        observation=pl.when(pl.col("as_of") > date(2024, 3, 1)).then(-1).otherwise("observation")
    )
    plans = [
        whenfit.plan(*tables, as_of="2024-03-01").to_dict()
        for tables in [(spoilt, revised), (hub_output(), TARGET_DATA)]
    ]
    assert plans[0] == plans[1]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (
            pl.concat([hub_output(), hub_output().with_columns(pl.col("value") + 1)]),
            "different values for the same forecast",
        ),
        (hub_output().filter(output_type="pmf"), "no median, mean or quantile 0.5"),
        (hub_output().drop("target_end_date", "target"), "say what its horizons count"),
        (hub_output().with_columns(output_type_id=pl.lit("90")), "is not a quantile's level"),
    ],
)
def test_a_hub_table_that_is_unclear_is_refused(log, message):
    with pytest.raises(whenfit.InputError, match=message):
        history_of(log)


def test_outcomes_must_say_which_place_they_are_for():
    with pytest.raises(whenfit.InputError, match="the forecasts differ by location"):
        history_of(hub_output(), TARGET_DATA.drop("location"))


SERVED = LOG[:40].select("id", "time", "income", "plan", "prediction", "actual")
SERVED = SERVED.with_columns(actual_at=pl.col("time").dt.truncate("1d") + timedelta(days=2, hours=1))


def event(key, time, asked, answered, encoding="CSV"):
    def part(data):
        text = data if isinstance(data, str) else json.dumps(data)
        return {
            "data": base64.b64encode(text.encode()).decode() if encoding == "BASE64" else text,
            "encoding": encoding,
        }

    ids = {"eventId": f"e{key}"} if key % 2 else {"eventId": "unused", "inferenceId": f"e{key}"}
    capture = {"endpointInput": part(asked), "endpointOutput": part(answered)}
    return (
        json.dumps({"captureData": capture, "eventMetadata": {**ids, "inferenceTime": f"{time.isoformat()}Z"}}) + "\n"
    )


def label(key, data):
    return (
        json.dumps({"groundTruthData": {"data": data, "encoding": "CSV"}, "eventMetadata": {"eventId": f"e{key}"}})
        + "\n"
    )


def ground_truth():
    for (known,), part in SERVED.group_by("actual_at"):
        lines = (label(key, str(actual)) for key, actual in part.select("id", "actual").rows())
        saved(f"truth/{known - timedelta(hours=1):%Y/%m/%d/%H}/labels.jsonl", "".join(lines))
    return "truth"


BODIES = {
    "CSV": lambda income, plan, score: (f"{income},{plan}\n", str(score)),
    "JSON": lambda income, plan, score: (
        {"instances": [{"features": [income, plan]}]},
        {"predictions": [{"score": score, "predicted_label": 1}]},
    ),
    "BASE64": lambda income, plan, score: ({"income": str(income), "user": {"plan": plan}}, [score]),
}


@pytest.mark.parametrize("as_of", [None, "2024-01-03"])
@pytest.mark.parametrize("encoding", BODIES)
def test_sagemaker(encoding, as_of):
    events = [event(key, time, *BODIES[encoding](*rest), encoding) for key, time, *rest in SERVED[:, :5].rows()]
    if as_of:
        events.append(event(99, SERVED["time"].max(), {"later": 1}, {"a": 1, "b": 2}, encoding))
    saved("capture/endpoint/AllTraffic/2024/01/01/00/a.jsonl", "".join(events))
    assert seen("capture", ground_truth(), as_of=as_of) == seen(SERVED, as_of=as_of)


@pytest.mark.parametrize(
    "answer", ["0.25\n0.75", "0.25,0.75", {"predictions": [0.25, 0.75]}, {"score": [0.25, 0.75], "v": 2}]
)
def test_a_request_may_hold_several_rows(answer):
    log = saved("capture.jsonl", event(1, LOG["time"][0], "1,2\n3,4", answer))
    view = history_of(log, saved("truth.jsonl", label(1, "0\n1")))
    assert view.rows.select("x0", "x1", "prediction", "actual").collect().rows() == [(1, 2, 0.25, 0), (3, 4, 0.75, 1)]


def test_a_body_that_cannot_be_read_is_noted():
    log = saved("capture.jsonl", event(1, LOG["time"][0], "{cut off", "0.75"))
    assert "In the log, a body that is neither CSV nor JSON is left out of 1 event." in history_of(log).scope.notes


def test_an_answer_of_several_values_asks_which_is_the_prediction():
    log = saved("capture.jsonl", event(1, LOG["time"][0], "5,6", "1,0.75"))
    with pytest.raises(whenfit.InputError, match="hold output_0 and output_1"):
        history_of(log)
    assert history_of(log, prediction="output_1").rows.select("prediction").collect().item() == 0.75
