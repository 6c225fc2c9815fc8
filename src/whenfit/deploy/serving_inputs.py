"""Rows that are to be predicted, read as the model's training data was. What cannot be read so is refused."""

import time
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from whenfit.config.errors import InputError
from whenfit.config.settings import Settings
from whenfit.data.columns.features import values_of
from whenfit.data.columns.numbers import Numbers, is_missing, refuse_rows
from whenfit.data.columns.roles import segment_name
from whenfit.data.columns.times import read_instants
from whenfit.data.history import Column
from whenfit.data.intake import with_steps
from whenfit.data.new_rows import as_frame
from whenfit.data.sources.tables import Source, Table, open_table
from whenfit.deploy.training import Training
from whenfit.stats.periods import on_clocks

_TRUTHS = {"true": "true", "1": "true", "false": "false", "0": "false"}


def describe_inputs(training: Training, settings: Settings) -> dict[str, Any]:
    """What is stored beside a model, for `InputReader`. It holds no value of any feature."""
    frames = [cases.inputs for cases in training.cases.values()]
    is_number = {name: frames[0].schema[name].is_numeric() for name in training.features}
    texts = [name for name in training.features if not is_number[name]]
    return {
        "task": training.scope.task,
        "features": is_number,
        "categories": {name: _kind_of(pl.concat(frame[name] for frame in frames)) for name in texts},
        "settings": settings.model_dump(
            include={"segment", "time", "timezone", "period", "date_format", "decimal", "encoding"}
        ),
    }


def _kind_of(categories: pl.Series) -> str:
    """`truths`; `text`, for which no number can stand; or `any`."""
    values = categories.drop_nulls().unique()
    if values.is_empty():
        return "any"
    if values.is_in(["true", "false"]).all():
        return "truths"
    has_lost_zeros = values.str.contains(r"^0\d+$").any()
    return "text" if has_lost_zeros or not values.cast(pl.Float64, strict=False).count() else "any"


class InputReader:
    def __init__(self, described: dict[str, Any], segment: str) -> None:
        self._features: dict[str, bool] = described["features"]
        self._kinds: dict[str, str] = described.get("categories", {})  # Models stored by 0.2.0 have none.
        self._task, self._settings = described["task"], Settings.model_validate(described["settings"])
        self._own_segment = segment

    def read(self, rows: Source) -> pl.DataFrame:
        """`segment`, `time` on the local clock, and the features."""
        rows = self._as_frame(rows) if isinstance(rows, dict | list) else rows
        table = open_table(rows, "rows", self._settings.encoding)
        columns = {name: table.require(name) for name in self._features}
        amounts = [columns[name] for name, is_number in self._features.items() if is_number]
        numbers = Numbers(table, amounts, self._settings.decimal)
        values = {
            name: numbers.strict(column) if self._features[name] else self._categories(table, name, numbers)
            for name, column in columns.items()
        }
        frame = table.frame.with_columns(segment=self._segment(table), time=self._time(table), **values)
        inputs = frame.select("segment", "time", *values).collect()
        return inputs.with_columns(time=on_clocks(inputs["time"], self._settings.timezone).dt.replace_time_zone(None))

    def _categories(self, table: Table, name: str, numbers: Numbers) -> pl.Expr:
        """A new category is the model's to handle. A value of another kind would pass for one."""
        column, kind = table.require(name), self._kinds.get(name)
        dtype, text = table.schema[column], values_of(table, column, Column(name, name, numeric=False), numbers)
        if kind == "truths":
            truth = text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.String)
            refuse_rows(table, column, truth.is_null() & ~is_missing(text), "true or false", "Correct the value.")
            return truth
        if kind == "text" and (dtype.is_numeric() or dtype == pl.Boolean):
            refuse_rows(table, column, text.is_not_null(), "text, as in training", "Give the category's own spelling.")
        return text

    def _segment(self, table: Table) -> pl.Expr:
        columns = self._settings.segment or ("segment" if table.find("segment") else "unique_id",)
        return segment_name(table, columns) if all(map(table.find, columns)) else pl.lit(self._own_segment)

    def _time(self, table: Table) -> pl.Expr:
        column = table.find(self._settings.time or "time") or table.find("ds")
        if column is None and self._task != "forecast":
            return pl.lit(time.time_ns() // 1000)
        column = column or table.require(self._settings.time or "time")
        settings = with_steps(table, column, self._settings)[0]
        return read_instants(table, column, "time", settings, required=True)

    def _as_frame(self, rows: dict[str, Any] | list[Any]) -> pl.DataFrame:
        frame = as_frame(rows, "rows")
        for name in (name for name in self._features if name in frame.columns):
            _refuse_coerced(rows, name, is_number=self._features[name])
        return frame


def _refuse_coerced(rows: dict[str, Any] | list[Any], name: str, *, is_number: bool) -> None:
    """Polars makes a null of a key that one row lacks, and a null or a number of a value that is unlike the rest."""
    if isinstance(rows, list) and any(name not in row for row in rows):
        raise InputError("rows", f'only some rows have "{name}".', "Give it in every row, as None where it is unknown.")
    given = [row[name] for row in rows] if isinstance(rows, list) else rows[name]
    kinds = set(map(type, given)) - {type(None)} if isinstance(given, list | tuple) else set()
    for kind in kinds if is_number or len(kinds) > 1 else ():
        if not issubclass(kind, Number | str | np.bool_):
            fault = f'"{name}" holds a value of type {kind.__name__}.'
            raise InputError("rows", fault, f"Give {'numbers' if is_number else 'categories'}, as in training.")
