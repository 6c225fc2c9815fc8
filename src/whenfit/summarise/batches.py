"""Streaming a frame through NumPy."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from whenfit.core.arrays import Array
from whenfit.core.periods import Periods
from whenfit.core.summary import Sums
from whenfit.core.view import Progress

# Small enough for a column and its temporaries to stay in the processor's cache.
BATCH_ROWS = 1 << 17
_LONG_RUN = 16


def batches(
    frame: pl.LazyFrame, size: int = 1, stage: str = "", progress: Progress | None = None
) -> Iterator[pl.DataFrame]:
    done = 0
    for batch in frame.collect_batches(chunk_size=BATCH_ROWS):
        yield batch
        done += len(batch)
        if progress:
            progress(stage, done / size)


def segments_of(batch: pl.DataFrame) -> Array:
    return batch["segment"].to_numpy().astype(np.intp)


def worth_of(batch: pl.DataFrame) -> Array | None:
    return batch["weight"].to_numpy() if "weight" in batch.columns else None


def place(batch: pl.DataFrame, clock: str, periods: Periods) -> Array:
    """Each row's flat segment-period."""
    return np.asarray(segments_of(batch) * len(periods) + periods.index(batch[clock].to_numpy()))


class Totals:
    """Named running sums, minima and maxima over a fixed set of cells."""

    def __init__(self, *shape: int) -> None:
        self._shape = shape
        self.sums: Sums = {}
        self._cell: Array | None = None
        self._starts: Array | None = None

    def _flat(self, name: str, start: float) -> Array:
        if name not in self.sums:
            self.sums[name] = np.zeros(self._shape) if start == 0 else np.full(self._shape, start)
        return self.sums[name].reshape(-1)

    def add(self, cell: Array, times: Array | None = None, /, **values: Array | float) -> None:
        for name, value in values.items():
            each = np.broadcast_to(value, cell.shape) if times is None else value * times
            self._fold(np.add, self._flat(name, 0), cell, each)

    def lower(self, name: str, cell: Array, values: Array) -> None:
        self._fold(np.minimum, self._flat(name, np.inf), cell, values)

    def lift(self, name: str, cell: Array, values: Array) -> None:
        self._fold(np.maximum, self._flat(name, -np.inf), cell, values)

    def _fold(self, how: np.ufunc, totals: Array, cell: Array, values: Array) -> None:
        if cell is not self._cell:
            changes = cell[1:] != cell[:-1]
            has_runs = np.count_nonzero(changes) < len(cell) // _LONG_RUN
            self._cell, self._starts = cell, np.r_[0, np.flatnonzero(changes) + 1] if has_runs else None
        if self._starts is not None:
            # Rows of one cell often come together, and updating one total row by row is slow.
            how.at(totals, cell[self._starts], how.reduceat(values, self._starts, dtype=np.float64))
        elif values.dtype == np.bool_:
            how.at(totals, np.compress(values, cell), 1.0)
        else:
            how.at(totals, cell, values.astype(np.float64, copy=False))
