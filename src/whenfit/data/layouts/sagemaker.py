"""An endpoint's data capture, and the ground truth that Model Monitor merges with it."""

from dataclasses import replace
from datetime import timedelta
from pathlib import PurePath

import polars as pl

from whenfit.config.errors import InputError
from whenfit.config.settings import Settings
from whenfit.config.words import counted, listed
from whenfit.data.columns.times import made_before, read_as_of
from whenfit.data.layouts.inputs import Inputs, first_of, has, remade
from whenfit.data.layouts.payloads import Record, records_of
from whenfit.data.sources.grids import check_names
from whenfit.data.sources.tables import Table
from whenfit.stats.periods import on_clocks, to_clock

_INPUT, _OUTPUT, _TRUTH = "captureData.endpointInput", "captureData.endpointOutput", "groundTruthData"
_IDS = ("eventMetadata.inferenceId", "eventMetadata.eventId")
_TIME = "eventMetadata.inferenceTime"
_SCORES = ("score", "probability", "probabilities", "prediction")


def fits(log: Table) -> bool:
    return has(log, f"{_OUTPUT}.data", _TIME)


def adapt(inputs: Inputs) -> Inputs:
    settings, labels, reference = inputs.settings, inputs.labels, inputs.reference
    log, outputs = _captured(inputs.log, settings)
    if labels is not None and has(labels, f"{_TRUTH}.data"):
        labels = _ground_truth(labels, settings)
    if reference is not None and fits(reference):
        reference, _ = _captured(reference, settings)
    named = [name for score in _SCORES for name in outputs if name.lower() == score]
    score = settings.prediction or next(iter(settings.classes.values()), None) or next(iter(named or outputs), None)
    if score is None or (len(outputs) > 1 and not (named or settings.prediction or settings.classes)):
        repair = "Name the prediction with --prediction, or each class's probability with --classes."
        raise InputError(log.name, f"the endpoint's answers hold {listed(outputs, most=12) or 'nothing'}.", repair)
    unused = [name for name in outputs if name not in (score, *settings.classes.values())]
    inputs = replace(inputs, log=log, labels=labels, reference=reference)
    return inputs.implying(time="inferenceTime", id="inferenceId", prediction=score, ignore=unused)


def _captured(capture: Table, settings: Settings) -> tuple[Table, list[str]]:
    """A row for each prediction, and the columns that the endpoint answered with."""
    capture, made = made_before(capture, _TIME, "time", settings)
    events = capture.frame.select(_id(capture), made.alias("made"), *_payload(capture, _INPUT, _OUTPUT)).collect()
    rows: list[Record] = []
    sources, outputs, unread = [], dict[str, None](), 0
    for place, (key, _, asked, asked_as, answered, answered_as) in enumerate(events.iter_rows()):
        questions = records_of(asked, asked_as, "input")
        answers = records_of(answered, answered_as, "output", len(questions))
        unread += bool((asked and not questions) or (answered and not answers))
        if questions and answers and len(questions) != len(answers):
            fault = f"event {key} has {len(questions):,} inputs and {len(answers):,} outputs."
            raise InputError(
                capture.name, fault, "Make the endpoint answer each row of a request, or remove the event."
            )
        for index in range(max(len(questions), len(answers))):
            answer = answers[index] if answers else {}
            outputs |= dict.fromkeys(answer)
            rows.append({**(questions[index] if questions else {}), **answer, "inferenceId": _numbered(key, index)})
            sources.append(place)
    if unread:
        note = f"a body that is neither CSV nor JSON is left out of {counted(unread, 'event')}."
        capture = replace(capture, notes=(*capture.notes, note))
    times = on_clocks(events["made"].gather(sources), "UTC")
    return remade(capture, _table(rows, capture.name).with_columns(inferenceTime=times)), list(outputs)


def _ground_truth(truth: Table, settings: Settings) -> Table:
    """A label is uploaded within the hour that its folder names, so it is known by that hour's end."""
    folders = pl.Series([PurePath(name).parent.as_posix()[-13:] + ":00" for name in truth.parts], dtype=pl.String)
    hours = folders.str.to_datetime("%Y/%m/%d/%H:%M", time_unit="us", time_zone="UTC", strict=False)
    if is_dated := 0 < hours.count() == len(hours):
        truth = truth.with_file_column("actual_at", (hours + timedelta(hours=1)).to_list())
        if (as_of := read_as_of(settings)) is not None:
            truth = truth.where(pl.col("actual_at") <= to_clock(as_of))
    events = truth.frame.select(_id(truth), *_payload(truth, _TRUTH), *["actual_at"] * is_dated).collect()
    labels = [
        (place, _numbered(key, index), label)
        for place, (key, data, encoding, *_) in enumerate(events.iter_rows())
        for index, label in enumerate(value for row in records_of(data, encoding, "") for value in row.values())
    ]
    rows = pl.DataFrame(labels, {"place": pl.Int64, "inferenceId": pl.String, "actual": pl.String}, orient="row")
    arrivals = [events["actual_at"].gather(rows["place"])] if is_dated else []
    return remade(truth, rows.drop("place").with_columns(arrivals))


def _id(table: Table) -> pl.Expr:
    table.require(first_of(table, *_IDS) or _IDS[-1])
    return pl.coalesce(table.text(name) for name in _IDS if name in table.schema).alias("id")


def _numbered(key: str | None, index: int) -> str | None:
    """A request may hold several rows, whose labels then come in the same order."""
    return f"{key}#{index}" if index and key else key


def _payload(table: Table, *stems: str) -> list[pl.Expr]:
    names = (f"{stem}.{part}" for stem in stems for part in ("data", "encoding"))
    return [(table.text(name) if name in table.schema else pl.lit(None)).alias(name) for name in names]


def _table(rows: list[Record], place: str) -> pl.DataFrame:
    names = dict.fromkeys(name for row in rows for name in row)
    check_names(list(names), place)
    return pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String))
