"""What was known at one instant, in canonical columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from whenfit.core.periods import Periods
from whenfit.core.settings import Task

Progress: TypeAlias = Callable[[str, float], None]
"""Takes the name of a stage and the share of it that is done."""


@dataclass(frozen=True)
class Column:
    """A monitored input, or the prediction."""

    name: str
    key: str
    """Its name in the canonical frames, where no user's name can collide with a role."""
    numeric: bool


@dataclass(frozen=True)
class Scope:
    """Everything about a view but its rows."""

    task: Task
    as_of: int
    log_end: int
    """The instant up to which predictions are expected: `as_of` if given, else the end of the log."""
    log_start: int
    grain: int
    """The step between the log's times, or 0 where they are continuous."""
    periods: Periods
    segments: pl.DataFrame
    """The column `segment` names each one; `values` holds its separate values."""
    columns: tuple[Column, ...]
    """The features, then the prediction."""
    actual: str
    """The user's name for the outcome."""
    threshold: float | None
    level: float
    delay_is_known: bool
    notes: tuple[str, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.segments), len(self.periods)


@dataclass(frozen=True)
class View:
    scope: Scope
    rows: pl.LazyFrame
    """Always `segment` (a row of `scope.segments`), `time`, `made`, `prediction`, `actual` and each column's key.
    Where the log has them: `id`, `known`, `trained`, `lower`, `upper`, `decision` and `weight`."""
    size: int
    reference: pl.LazyFrame | None
    """Baseline rows: the keys of the columns it has, and `segment` unless one baseline serves all."""
