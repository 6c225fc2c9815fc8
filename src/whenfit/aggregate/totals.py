"""Running sums, minima, maxima and histograms, which can be sent elsewhere and merged."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from whenfit.aggregate.batches import segments_of
from whenfit.aggregate.summary import Cells, Sums
from whenfit.data.history import Scope
from whenfit.stats.arrays import Array
from whenfit.stats.periods import Periods

_LONG_RUN = 16
_FOLDS: dict[str, np.ufunc] = {"add": np.add, "minimum": np.minimum, "maximum": np.maximum}


@dataclass(frozen=True)
class Places:
    """Where each segment and period is totalled."""

    shape: tuple[int, ...]
    periods: Periods | None = None
    """None where a segment has one place."""
    locate: Callable[[Array, Array], Array] = lambda segment, _: segment

    @classmethod
    def grid(cls, scope: Scope) -> "Places":
        width = len(scope.periods)
        return cls(scope.shape, scope.periods, lambda segment, period: segment * width + period)

    @classmethod
    def among(cls, cells: Cells, scope: Scope) -> "Places":
        return cls((len(cells),), scope.periods, lambda segment, period: cells.index[segment * cells.shape[1] + period])

    @classmethod
    def lately(cls, scope: Scope, recent: int) -> "Places":
        """The `recent` periods, led by one place for all before them."""
        width, skipped = recent + 1, len(scope.periods) - recent - 1
        shape = (scope.shape[0], width)
        return cls(shape, scope.periods, lambda segment, period: segment * width + np.maximum(period - skipped, 0))

    def of(self, batch: pl.DataFrame, clock: str = "time") -> Array:
        segment = segments_of(batch)
        return self.locate(segment, self.periods.index(batch[clock].to_numpy()) if self.periods else segment)


class CellRuns:
    """Each row's cell. Where rows of one cell come together, they are folded a run at a time, which is quicker."""

    def __init__(self, cell: Array) -> None:
        changes = cell[1:] != cell[:-1]
        has_runs = np.count_nonzero(changes) < len(cell) // _LONG_RUN
        self.cell, self.starts = cell, np.r_[0, np.flatnonzero(changes) + 1] if has_runs else None

    def fold(self, totals: Array, how: np.ufunc, values: Array) -> None:
        if values.dtype == np.bool_ and not values.any():
            # Untouched zeros take no memory.
            return
        if self.starts is not None:
            how.at(totals, self.cell[self.starts], how.reduceat(values, self.starts, dtype=np.float64))
        elif values.dtype == np.bool_:
            how.at(totals, np.compress(values, self.cell), 1.0)
        else:
            how.at(totals, self.cell, values.astype(np.float64, copy=False))


class Totals:
    """Named arrays by place, and then by `inner`. A `cell` is a flat index into both."""

    def __init__(self, places: Places, *inner: int) -> None:
        self.places, self.inner = places, inner
        self.sums: Sums = {}
        self._folds: dict[str, np.ufunc] = {}
        self._runs: CellRuns | None = None

    def held(self, name: str, how: np.ufunc, *inner: int, dtype: DTypeLike = np.float64) -> Array:
        """By flat place and `inner`. It starts from nothing, which for whole numbers is 0."""
        if name not in self.sums:
            shape, start = (*self.places.shape, *inner), _nothing(how, dtype)
            self.sums[name] = np.full(shape, start, dtype) if start else np.zeros(shape, dtype)
            self._folds[name] = how
        return self.sums[name].reshape(prod(self.places.shape), *inner)

    def add(self, cell: Array, times: Array | None = None, /, **values: Array | float) -> None:
        for name, value in values.items():
            self._fold(np.add, name, cell, np.broadcast_to(value, cell.shape) if times is None else value * times)

    def lower(self, name: str, cell: Array, values: Array) -> None:
        self._fold(np.minimum, name, cell, values)

    def lift(self, name: str, cell: Array, values: Array) -> None:
        self._fold(np.maximum, name, cell, values)

    def _fold(self, how: np.ufunc, name: str, cell: Array, values: Array) -> None:
        if self._runs is None or cell is not self._runs.cell:
            self._runs = CellRuns(cell)
        self._runs.fold(self.held(name, how, *self.inner).reshape(-1), how, values)

    def to_frame(self) -> pl.DataFrame:
        """The places that hold anything, by `segment` and `period`. They must be a grid, or one for each segment."""
        lead, places = len(self.places.shape), prod(self.places.shape)
        flat = {name: each.reshape(places, *each.shape[lead:]) for name, each in self.sums.items()}
        is_used = np.zeros(places, dtype=bool)
        for name, each in flat.items():
            is_used |= (each != _nothing(self._folds[name], each.dtype)).any(axis=tuple(range(1, each.ndim)))
        segment, period = np.divmod(used := np.flatnonzero(is_used), prod(self.places.shape[1:]))
        columns = {f"{self._folds[name].__name__} {name}": each[used] for name, each in flat.items()}
        return pl.DataFrame({"segment": segment, "period": period, **columns})

    def absorb(self, part: pl.DataFrame, *, is_huge: bool) -> None:
        """Add in what `to_frame` gave. Where the log `is_huge`, 32 bits may not hold a count."""
        place = self.places.locate(part["segment"].to_numpy(), part["period"].to_numpy())
        first, folded = _folded(place, part)
        place = place[first]
        for column, values in folded.items():
            fold, name = column.split(" ", 1)
            dtype = np.uint64 if is_huge and fold == "add" and values.dtype == np.uint32 else values.dtype
            totals = self.held(name, _FOLDS[fold], *values.shape[1:], dtype=dtype)
            totals[place] = _FOLDS[fold](totals[place], values)


def merge_totals(parts: pl.DataFrame) -> pl.DataFrame:
    """Several results of `to_frame` as one."""
    first, folded = _folded(parts["segment"].to_numpy() << 32 | parts["period"].to_numpy(), parts)
    return pl.DataFrame({"segment": parts["segment"][first], "period": parts["period"][first], **folded})


def _folded(place: Array, part: pl.DataFrame) -> tuple[Array, Sums]:
    """The first row of each place, and its totals."""
    columns = {each.name: each.to_numpy() for each in part.get_columns()[2:]}
    if (place[1:] > place[:-1]).all():
        return np.arange(len(place)), columns
    order = np.argsort(place, kind="stable")
    starts = np.flatnonzero(np.diff(place[order], prepend=-1))
    return order[starts], {
        name: _FOLDS[name.split()[0]].reduceat(each[order], starts) for name, each in columns.items()
    }


def _nothing(how: np.ufunc, dtype: DTypeLike) -> float:
    return 0 if how is np.add or np.dtype(dtype).kind != "f" else np.inf if how is np.minimum else -np.inf
