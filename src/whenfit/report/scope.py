"""What every result says about the log that it came from."""

from typing import Any

import polars as pl

from whenfit.config import words
from whenfit.data.history import Scope
from whenfit.stats.periods import to_clock, to_iso

SCHEMA = 1


def describe(scope: Scope) -> dict[str, Any]:
    return {
        "schema": SCHEMA,
        "as_of": to_iso(scope.as_of),
        "period": scope.periods.unit,
        "task": scope.task,
        "notes": list(scope.notes),
    }


def heading(scope: Scope) -> str:
    clock = to_clock(scope.as_of, scope.periods.timezone)
    when = words.day(clock) + (f" {clock:%H:%M}" if clock.hour or clock.minute else "")
    return f"{words.counted(scope.shape[0], f'{scope.task} segment')} by {scope.periods.unit}, as of {when}"


def with_values(segments: pl.DataFrame) -> pl.DataFrame:
    """`values` is an object even where no column names the segments."""
    if segments["values"].dtype == pl.Struct:
        return segments
    return segments.with_columns(values=pl.Series([{}] * len(segments)))
