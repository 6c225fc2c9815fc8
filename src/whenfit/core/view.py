"""What was known at one instant, in canonical columns."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import polars as pl

from whenfit.core.arrays import Array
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
    classes: dict[str, str]
    """Where a classifier has several, each with the name of its probability column."""
    horizons: tuple[int, ...]
    """Where forecasts have several, the first of each band, in periods."""
    ahead: float
    """The mean horizon, less the one period that any forecast looks ahead."""
    quantiles: dict[float, str]
    aim: float
    """The quantile that the prediction is meant to be."""
    pools: pl.Series | None
    """By segment."""
    adjacent: Array
    """Pairs of segments that lie next to each other, both ways round."""
    roles: dict[str, str]
    """The user's name for each role that the log has."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.segments), len(self.periods)


@dataclass(frozen=True)
class View:
    scope: Scope
    rows: pl.LazyFrame
    """Always `segment` (a row of `scope.segments`), `time`, `made`, `prediction`, `actual` and each column's key.
    Where the log has them: `id`, `known`, `trained`, `lower`, `upper`, `decision`, `weight` and `proxy`; `arrived`, for
    the first release of a revised outcome; and `class0`, `quantile0`, `effect0` and so on."""
    size: int
    reference: pl.LazyFrame | None
    """Baseline rows: the keys of the columns it has, and `segment` unless one baseline serves all."""
    revisions: pl.DataFrame | None = None
    """Each `change` to an outcome, with its `segment`, its `time`, and when it became `known`."""

    def narrow(self) -> pl.LazyFrame:
        """The rows without their features."""
        return self.rows.drop(pl.selectors.matches(r"^(x\d+|class\d+|id)$"))

    def by_class(self) -> "list[View]":
        """One class against the rest, for each class. Only the first keeps the features, which all share."""
        scope, names = self.scope, self.rows.collect_schema().names()
        chances = [f"class{code}" for code in range(len(scope.classes))]
        likeliest = pl.concat_list(chances or ["prediction"]).list.arg_max()
        labels: dict[str, pl.Expr] = {name: pl.col(name) for name in ("actual", "proxy") if name in names}
        labels["decision"] = pl.coalesce("decision", likeliest) if "decision" in names else likeliest

        def against_rest(code: int, column: str) -> View:
            columns = (*scope.columns[: 0 if code else -1], Column(column, "prediction", numeric=True))
            is_it = {name: (label == code).cast(pl.Float64) for name, label in labels.items()}
            rows = self.rows.with_columns(**is_it, prediction=chances[code])
            reference = None if self.reference is None else self.reference.drop("prediction", strict=False)
            return replace(self, scope=replace(scope, columns=columns), rows=rows, reference=reference)

        return [against_rest(code, column) for code, column in enumerate(scope.classes.values())] or [self]
