"""The table of two models' predictions that `gate` judges."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from whenfit.core.errors import InputError, suggest
from whenfit.core.gate import GateRule, Holdout
from whenfit.core.loss import Loss, Served
from whenfit.core.periods import to_instant
from whenfit.core.settings import Instant, Names, Settings, check_options, check_settings
from whenfit.read.classes import read_classes
from whenfit.read.losses import read_loss
from whenfit.read.numbers import Numbers, refuse_rows
from whenfit.read.roles import find_role, segment_name
from whenfit.read.tables import Source, Table, open_table
from whenfit.read.times import read_instants

MODELS = ("incumbent", "candidate")
_ENDS = ("lower", "upper")
_READING = {
    "actual",
    "segment",
    "time",
    "weight",
    "positive",
    "loss",
    "error_costs",
    "threshold",
    "level",
    "timezone",
    "date_format",
    "decimal",
    "encoding",
}


class GateOptions(GateRule):
    incumbent: str = "incumbent"
    candidate: str = "candidate"
    shared: bool = False
    after: Instant | None = None


def read_options(given: Mapping[str, Any]) -> tuple[GateOptions, Settings]:
    given = {name: value for name, value in given.items() if value is not None}
    known = [*GateOptions.model_fields, *sorted(_READING)]
    for name in sorted(given.keys() - known):
        raise InputError(
            "gate", f'there is no option "{name}".', f"{suggest(name, known)}There are: {', '.join(known)}."
        )
    reading = {name: given.pop(name) for name in _READING & given.keys()}
    return check_options(GateOptions, given, "options"), check_settings(reading, "options")


def read_holdout(source: Source, options: GateOptions, settings: Settings) -> tuple[pl.DataFrame, Loss]:
    """Rows with `segment`, `actual`, each model's columns and perhaps `time` and `weight`; and the loss to use."""
    table = open_table(source, "table", settings.encoding)
    columns = {model: table.require(getattr(options, model), model) for model in MODELS}
    if columns["incumbent"] == columns["candidate"]:
        raise InputError(table.name, "the incumbent and the candidate are the same column.", "Name two columns.")
    columns |= _find_intervals(table, columns)
    if settings.weight:
        columns["weight"] = table.require(settings.weight, "weight")
    actual = table.require(settings.actual or "actual", "actual")
    numbers = Numbers(table, [*columns.values(), actual], settings.decimal)
    values = {role: numbers.strict(column, role.partition("_")[0]) for role, column in columns.items()}
    if settings.weight:
        is_wrong = ~values["weight"].is_between(0, 1e100).fill_null(False)
        refuse_rows(
            table, columns["weight"], is_wrong, "a weight of zero or more", "Correct it, or leave --weight out."
        )
    values["actual"] = read_classes(table, actual, "actual", settings, numbers)
    segment: Names = settings.segment or tuple(filter(None, [table.find("segment")]))
    values["segment"] = segment_name(table, segment)
    if time := find_role(table, "time", settings, required=options.after is not None):
        # Only their order matters, so steps that are merely numbered will do.
        is_count = table.schema[time].is_numeric() and options.after is None and settings.date_format is None
        values["time"] = pl.col(time) if is_count else read_instants(table, time, "time", settings, required=True)
    rows = table.frame.select(**values).collect()
    if options.after is not None:
        rows = rows.filter(pl.col("time") > to_instant(options.after, settings.timezone))
        if rows.is_empty():
            raise InputError(table.name, f"it has no row after {options.after}.", "Give an earlier --after.")
    return rows, _choose_loss(rows, settings)


def to_arrays(rows: pl.DataFrame, loss: Loss, settings: Settings) -> tuple[Served, Served, Holdout]:
    arrays = {column.name: column.to_numpy() for column in rows.iter_columns()}
    incumbent, candidate = (Served(arrays[name], *(arrays.get(f"{name}_{end}") for end in _ENDS)) for name in MODELS)
    time, weight, segment = map(arrays.get, ("time", "weight", "segment"))
    return (
        incumbent,
        candidate,
        Holdout(arrays["actual"], loss, time, weight, segment, settings.level, settings.threshold),
    )


def _find_intervals(table: Table, models: dict[str, str]) -> dict[str, str]:
    wanted = {f"{model}_{end}": f"{models[model]}_{end}" for model in MODELS for end in _ENDS}
    if not any(map(table.find, wanted.values())):
        return {}
    return {role: table.require(name) for role, name in wanted.items()}


def _choose_loss(rows: pl.DataFrame, settings: Settings) -> Loss:
    scores = pl.col("incumbent").fill_nan(None)
    are_binary, are_shares, are_graded = rows.select(
        binary=pl.col("actual").is_in([0.0, 1.0]).all(),
        shares=scores.is_between(0, 1).all(),
        graded=pl.any_horizontal(pl.col(MODELS).is_between(0, 1, closed="none")).any(),
    ).row(0)
    is_classifier = are_binary and (settings.loss in ("log", "brier") or (are_shares and are_graded))
    return read_loss(settings, is_classifier=is_classifier, has_intervals="candidate_lower" in rows.columns)
