"""A column's histograms beside their baselines, for a run of segments small enough to stay in the processor's cache."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from whenfit.aggregate.summary import Cells, ColumnSummary, Counts, Sums
from whenfit.monitoring import histograms
from whenfit.stats.arrays import Array, fill_nan, pick_each, ratio


class CellCounts:
    """Arrays are by cell unless they say otherwise."""

    def __init__(self, whole: ColumnSummary, segments: slice) -> None:
        self._whole, self._segments = whole, segments
        own = slice(*np.searchsorted(whole.cells.segment, [segments.start, segments.stop]))
        is_occupied = np.zeros((segments.stop - segments.start, whole.cells.shape[1]), dtype=bool)
        is_occupied[whole.cells.segment[own] - segments.start, whole.cells.period[own]] = True
        self.cells, self._cells_each = Cells.where(is_occupied), is_occupied.sum(axis=1)
        self.counts = _only(whole.counts, own)
        self.reference = whole.reference and _only(whole.reference, self._rows_of(whole.reference.bins))
        self.early, self.lags = whole.baseline.early[segments], whole.baseline.lags

    def _rows_of(self, of_layout: Array) -> slice:
        return self._segments if len(of_layout) > 1 else slice(None)

    def by_segment(self, of_layout: Array) -> Array:
        """From an array with a row for each of the fleet's segments, or one for all."""
        return np.broadcast_to(of_layout[self._rows_of(of_layout)], (self.cells.shape[0], *of_layout.shape[1:]))

    def by_cell(self, of_layout: Array) -> Array:
        return self._repeated(self.by_segment(of_layout))

    def _repeated(self, by_segment: Array) -> Array:
        return np.repeat(by_segment.T, self._cells_each, axis=-1).T

    @cached_property
    def bins(self) -> Array:
        """Stored bin by bin, since NumPy is slow along short rows."""
        return np.asfortranarray(self.counts.bins)

    @cached_property
    def below(self) -> Array:
        return histograms.running(self.bins)

    @cached_property
    def baseline(self) -> Array:
        """Counts by bin: for each segment, or for each cell where the baseline moves."""
        if self.lags is not None:
            return self.cells.earlier(self.counts.bins, self.lags)
        own = self.cells.total(self.counts.bins, self.early)
        return own if self.reference is None else own + self.reference.bins

    @cached_property
    def baseline_below(self) -> Array:
        return histograms.running(self.baseline)

    def beside(self, of_baseline: Array) -> Array:
        """By cell, from an array that is laid out like `baseline`."""
        return self._repeated(of_baseline) if self.lags is None else of_baseline

    def psi(self) -> tuple[Array, Array]:
        if self._whole.layout is None:
            return np.full(len(self.cells), np.nan), np.full(len(self.cells), np.nan)
        if not self._whole.column.numeric:
            is_rare = histograms.is_rare(self.baseline)
            current = histograms.pooled(self.bins, self.beside(is_rare))
            return histograms.psi(current, self.beside(histograms.pooled(self.baseline, is_rare)))
        bounds = histograms.decile_bounds(self.baseline_below)
        current = histograms.merged(self.below, self.beside(bounds))
        return histograms.psi(current, self.beside(histograms.merged(self.baseline_below, bounds)))


def _only(counts: Counts, rows: slice) -> Counts:
    sums = {name: each[rows] for name, each in counts.sums.items()}
    return replace(
        counts, bins=counts.bins[rows], sums=sums, sketch=None if counts.sketch is None else counts.sketch[rows]
    )


def present_rows(counts: Counts) -> Array:
    if "present" in counts.sums:
        return counts.sums["present"]
    return np.asarray(counts.bins.sum(axis=1, dtype=np.float64))


def held_rows(counts: Counts, bins: Array) -> Array:
    """The rows in these bins, of which -1 is none."""
    return np.asarray(pick_each(counts.bins, np.maximum(bins, 0)) * (bins >= 0))


def _mean_and_sd(many: Array, total: Array, squares: Array) -> tuple[Array, Array]:
    mean = ratio(total, many)
    return mean, np.sqrt(np.maximum(ratio(squares - fill_nan(mean) * total, np.maximum(many - 1, 0)), 0))


def moments_of(counts: Counts, present: Array, centre: Array) -> Sums:
    low, high = (np.where(present > 0, counts.sums[end], np.nan) for end in ("low", "high"))
    mean, sd = _mean_and_sd(present, counts.sums["sum"], counts.sums["squares"])
    return {"mean": mean + centre, "sd": sd * (low != high), "low": low, "high": high}


def log_moments_of(counts: Counts, present: Array) -> Sums:
    sized = present - counts.sums["zeros"]
    mean, sd = _mean_and_sd(sized, counts.sums["logs"], counts.sums["log_squares"])
    return {"sized": sized, "log_mean": mean, "log_sd": sd}
