"""Counts and sums. Those of two parts of a log add up to those of the whole."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from whenfit.data.history import Column
from whenfit.stats.arrays import Array
from whenfit.stats.periods import HOUR, Periods

Sums: TypeAlias = dict[str, Array]

LAG_EDGES = (HOUR * 1.15 ** np.arange(79)).astype(np.int64)
"""The upper ends of the bins in which outcome delays are counted: from an hour to six years."""


@dataclass(frozen=True)
class Aggregates:
    """What the narrow pass counts. `aggregate/outcomes.py` defines each sum."""

    inputs: Sums
    """By segment and the period in which predictions were made."""
    outcomes: Sums
    """By segment and the period that predictions are about."""
    weighed: Sums
    """The same, with each row counting for its weight. A cell's `labelled` is then its effective number of rows."""
    lags: Array
    """Outcomes by segment, class and `LAG_EDGES` bin. Amounts are one class."""
    longest_lag: Array
    revisions: Sums
    """By segment and bin: how `many` changes, their `net` and `gross` size, and the `longest` delay."""


@dataclass(frozen=True)
class Hours:
    """Sums by hour, for the segments that are busy enough."""

    segments: Array
    hours: Periods
    sums: Sums


@dataclass(frozen=True)
class Cells:
    """The segment-periods that have rows. Histograms are kept for these alone."""

    shape: tuple[int, int]
    segment: Array
    period: Array
    index: Array
    """Each flat segment-period's place among the cells."""

    @classmethod
    def where(cls, occupied: Array) -> "Cells":
        segment, period = np.nonzero(occupied)
        return cls((len(occupied), occupied.shape[1]), segment, period, np.cumsum(occupied) - 1)

    def __len__(self) -> int:
        return len(self.segment)

    def spread(self, values: Array, empty: float = np.nan) -> Array:
        """Values by cell, laid out by segment and period."""
        dense = np.full(self.shape + values.shape[1:], empty, dtype=np.result_type(values, empty))
        if len(self) == len(self.index):
            dense[...] = values.reshape(dense.shape)
        else:
            dense[self.segment, self.period] = values
        return dense

    def total(self, values: Array, chosen: Array) -> Array:
        """By segment, the sum of the cells in the `chosen` segment-periods."""
        kept = np.flatnonzero(chosen[self.segment, self.period])
        totals, segment = np.zeros((self.shape[0], *values.shape[1:])), self.segment[kept]
        # Every segment's first cell, then every second one, and so on. `reduceat` is slow down the rows of a table.
        turns = np.arange(len(kept)) - np.searchsorted(segment, segment)
        for turn in range(turns.max(initial=-1) + 1):
            cells = kept[turns == turn]
            totals[self.segment[cells]] += values[cells]
        return totals

    def earlier(self, values: Array, lags: range) -> Array:
        """By cell, the sum of its segment's cells that lie any of `lags` periods before it."""
        running = np.zeros((len(self) + 1, *values.shape[1:]))
        np.cumsum(values, axis=0, out=running[1:])
        before, row = np.r_[0, self.index + 1], self.segment * self.shape[1]
        stop, start = (before[row + np.maximum(self.period - lag + 1, 0)] for lag in (lags.start, lags.stop))
        return np.asarray(running[stop] - running[start])


@dataclass(frozen=True)
class Baseline:
    early: Array
    """Each segment's first periods."""
    lags: range | None
    """Where the baseline moves with the period, how many periods before it."""


@dataclass(frozen=True)
class NumberBins:
    """One row for each segment, or one for all where they share a reference."""

    edges: Array
    """Ascending. A value's bin is the number of edges at or below it."""
    repeated: Array
    """Values that recur enough to have a bin each."""
    repeated_bins: Array
    limits: Array
    """The first bin inside the baseline's range, and the first above it."""
    centre: Array
    """Sums are taken around it, so that squares keep their digits."""

    @property
    def width(self) -> int:
        return int(self.edges.shape[1]) + 1


@dataclass(frozen=True)
class CategoryBins:
    """One row for each segment, or one for all. The last two bins pool the rest: in the baseline, and not."""

    hashes: list[int]
    """Of the categories that are told apart, ascending. A category's code is its place here."""
    bin_of_code: Array
    code_of_bin: Array
    """-1 for a bin that is pooled or unused."""
    is_complete: bool
    """Every category in the sample has its own bin."""
    names: tuple[str | None, ...] = ()
    """By code, once they have been counted. None for one that may not be shown."""

    @property
    def width(self) -> int:
        return int(self.code_of_bin.shape[1])


@dataclass(frozen=True)
class Counts:
    """One column, by cell."""

    bins: Array
    sums: Sums
    """`rows`, and whichever sums `aggregate/counter.py` keeps for the column."""
    sketch: Array | None
    """For counting distinct values: the largest hash in each of 64 buckets, or 0."""


@dataclass(frozen=True)
class ColumnSummary:
    column: Column
    cells: Cells
    layout: NumberBins | CategoryBins | None
    """None where no histogram was counted."""
    counts: Counts
    baseline: Baseline
    reference: Counts | None
    """By row of the layout."""


@dataclass(frozen=True)
class Scores:
    """A classifier's rows by cell, outcome (0, 1 or not yet known) and score bin."""

    cells: Cells
    counts: Array
    decided: Array
    """By cell, the rows that were given a yes."""
    logits: Array
    """The typical logit in each segment's bins."""


@dataclass(frozen=True)
class Shapes:
    """By segment; unknown where it has too few rows."""

    columns: tuple[Column, ...]
    before: Array
    """The correlation of each pair of `columns`."""
    now: Array
    noise: Array
    """The standard error of a change in correlation, on Fisher's scale."""
    importance: Array

    def take(self, segments: slice) -> "Shapes":
        before, now = self.before[segments], self.now[segments]
        return Shapes(self.columns, before, now, self.noise[segments], self.importance[segments])
