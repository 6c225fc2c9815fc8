"""A column's counts into its metrics, for the monitor's table and for the diagnosis."""

from functools import cached_property

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, known, last_true, pick, ratio
from whenfit.core.metrics import Comparison, Track
from whenfit.core.summary import CategorySlots, ColumnSummary, Counts, NumberSlots, Sums
from whenfit.monitoring import histograms

PLACEHOLDERS = frozenset(
    ["", "-", "-1", "?", "default", "missing", "n/a", "nan", "none", "null", "undefined", "unk", "unknown", "unset"]
)
QUANTILES = {"p05": 0.05, "p25": 0.25, "p50": 0.5, "p75": 0.75, "p95": 0.95}


class ColumnMetrics:
    """Arrays are by cell unless they say otherwise."""

    def __init__(self, summary: ColumnSummary) -> None:
        self._summary, self._cells, self._counts = summary, summary.cells, summary.counts
        self._present = _present(summary.counts)

    def _by_segment(self, values: Array) -> Array:
        return np.broadcast_to(values, (self._cells.shape[0], *values.shape[1:]))

    def _by_cell(self, values: Array) -> Array:
        return np.asarray(self._by_segment(values)[self._cells.segment])

    @cached_property
    def _baseline(self) -> Array:
        """Counts by slot: for each segment, or for each cell where the baseline moves."""
        baseline, reference = self._summary.baseline, self._summary.reference
        if baseline.lags is not None:
            return self._cells.earlier(self._counts.slots, baseline.lags)
        own = self._cells.total(self._counts.slots, baseline.early)
        return own if reference is None else own + reference.slots

    def _beside(self, of_baseline: Array) -> Array:
        """By cell, from an array that is laid out like `_baseline`."""
        return self._by_cell(of_baseline) if self._summary.baseline.lags is None else of_baseline

    @cached_property
    def _below(self) -> Array:
        return histograms.running(self._counts.slots)

    def _psi(self) -> tuple[Array, Array]:
        if self._summary.layout is None:
            return np.full(len(self._cells), np.nan), np.full(len(self._cells), np.nan)
        if not self._summary.column.numeric:
            baseline = self._beside(self._baseline)
            return histograms.psi(
                *(histograms.pool_rare(counts, baseline) for counts in (self._counts.slots, baseline))
            )
        below = histograms.running(self._baseline)
        bounds = histograms.decile_bounds(below)
        current = histograms.merged(self._below, self._beside(bounds))
        return histograms.psi(current, self._beside(histograms.merged(below, bounds)))

    def _followed(self) -> tuple[Array, Array, Array]:
        """By layout row: the values that have a slot of their own, those slots, and which are placeholders."""
        layout = self._summary.layout
        if isinstance(layout, CategorySlots):
            names = np.array([*layout.vocabulary, None], dtype=object)
            blank = np.array([name.strip().lower() in PLACEHOLDERS for name in layout.vocabulary] + [False])
            codes = layout.code_of_slot
            return names[codes], np.where(codes >= 0, np.arange(layout.width), -1), blank[codes]
        if layout is None:
            return np.zeros((1, 0)), np.zeros((1, 0), dtype=np.intp), np.zeros((1, 0), dtype=bool)
        used = ~np.isnan(layout.repeated)
        width = max(int(used.sum(axis=1).max()), 1)
        slots = np.where(used, layout.repeated_slots, -1)[:, :width]
        return layout.repeated[:, :width], slots, np.zeros(slots.shape, dtype=bool)

    def table(self) -> dict[str, Array | pl.Series]:
        counts, layout = self._counts, self._summary.layout
        index, noise = self._psi()
        values, slots, is_placeholder = self._followed()
        held = _held(counts, self._by_cell(slots))
        occupied = np.count_nonzero(counts.slots, axis=1)
        estimate = occupied if counts.sketch is None else np.round(histograms.distinct(counts.sketch))
        is_exact = held.sum(axis=1) == self._present
        table: dict[str, Array | pl.Series] = {
            "null_rate": 1 - self._present / counts.sums["rows"],
            "cardinality": np.where(is_exact, occupied, np.clip(estimate, occupied, self._present)).astype(np.int64),
            "psi": index,
            "psi_noise": noise,
        }
        if isinstance(layout, NumberSlots):
            return table | self._numbers(layout, held, self._by_cell(values))
        baseline = self._beside(self._baseline)
        unseen = counts.slots * (baseline == 0)
        commonest = np.argmax(unseen * self._by_cell(slots >= 0), axis=1)
        has_baseline = baseline.any(axis=1)
        named = has_baseline & (pick(unseen, commonest) > 0)
        table["default_rate"] = ratio((held * self._by_cell(is_placeholder)).sum(axis=1), counts.sums["rows"])
        table["unseen_share"] = ratio(unseen.sum(axis=1), self._present * has_baseline)
        names = np.where(named, pick(self._by_cell(values), commonest), np.array(None))
        return {**table, "unseen_value": pl.Series(names.tolist(), dtype=pl.String)}

    def _numbers(self, layout: NumberSlots, held: Array, values: Array) -> dict[str, Array | pl.Series]:
        moments = _moments(self._counts, self._by_cell(layout.centre))
        low, high, below = moments["low"], moments["high"], self._below
        distance, critical = histograms.ks(below, self._beside(histograms.running(self._baseline)))
        starts, ends = map(self._by_cell, slot_bounds(layout))
        limits = self._by_cell(layout.limits)
        if self._summary.baseline.lags is not None:
            limits = np.c_[np.argmax(self._baseline > 0, axis=1), last_true(self._baseline > 0) + 1]
        inside = np.diff(np.take_along_axis(below, limits, axis=1))[:, 0]
        commonest = np.argmax(held, axis=1)
        repeats = pick(held, commonest)
        return {
            "default_rate": np.where(repeats > 1, repeats, 0) / self._counts.sums["rows"],
            "default_value": np.where(repeats > 1, pick(values, commonest).astype(np.float64), np.nan),
            "mean": moments["mean"],
            "sd": moments["sd"],
            "min": low,
            **{name: histograms.quantile(below, starts, ends, share, low, high) for name, share in QUANTILES.items()},
            "max": high,
            "out_of_range_share": np.where(np.isnan(distance), np.nan, 1 - ratio(inside, self._present)),
            "ks": distance,
            "ks_critical": critical,
        }

    def track(self, recent: Array, latest: Array) -> Track:
        """`recent` marks each segment's last few periods, and `latest` is its last whole one."""
        summary, cells, counts = self._summary, self._cells, self._counts
        values, slots, is_placeholder = self._followed()
        centre = summary.layout.centre if isinstance(summary.layout, NumberSlots) else np.zeros(1)

        def describe(counts: Counts, slots: Array, centre: Array) -> Sums:
            moments = _moments(counts, centre) if summary.column.numeric else {}
            return {"rows": counts.sums["rows"], "present": _present(counts), "held": _held(counts, slots), **moments}

        before = {} if summary.reference is None else describe(summary.reference, slots, centre)
        series = {}
        for name, by_cell in describe(counts, self._by_cell(slots), self._by_cell(centre)).items():
            empty = 0 if name in ("rows", "present", "held", "sized") else np.nan
            periods = cells.spread(by_cell, empty)
            first = self._by_segment(before[name])[:, None] if before else np.full_like(periods[:, :1], empty)
            series[name] = np.concatenate([first, periods], axis=1)
        index, noise = self._psi()
        return Track(
            column=summary.column,
            rows=series.pop("rows"),
            present=series.pop("present"),
            held=series.pop("held").swapaxes(1, 2),
            values=self._by_segment(values),
            is_placeholder=self._by_segment(is_placeholder),
            moments=series,
            psi=cells.spread(np.where(index > noise, index, np.nan)),
            comparison=None if summary.layout is None else self._compare(recent, latest, index, noise),
        )

    def _compare(self, recent: Array, latest: Array, psi: Array, noise: Array) -> Comparison:
        cells, layout = self._cells, self._summary.layout
        baseline, is_latest = self._summary.baseline, np.arange(cells.shape[1]) == latest[:, None]
        cell = cells.index[is_latest.ravel()]
        # A period that is itself the baseline has nothing to be compared with.
        is_own = baseline.early[is_latest] & (baseline.lags is None)
        return Comparison(
            numbers=layout if isinstance(layout, NumberSlots) else None,
            before=(self._baseline if baseline.lags is None else self._baseline[cell]).astype(np.float32),
            now=cells.total(self._counts.slots, (recent | is_latest) & ~is_own[:, None]).astype(np.float32),
            psi=np.where(is_own, np.nan, psi[cell]),
            noise=noise[cell],
        )


def slot_bounds(layout: NumberSlots) -> tuple[Array, Array]:
    edges = np.pad(layout.edges, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    starts, ends = edges[:, :-1].copy(), edges[:, 1:].copy()
    row, place = np.nonzero(~np.isnan(layout.repeated))
    slot = layout.repeated_slots[row, place]
    starts[row, slot] = ends[row, slot] = layout.repeated[row, place]
    return starts, ends


def _present(counts: Counts) -> Array:
    return counts.sums["present"] if "present" in counts.sums else counts.slots.sum(axis=1, dtype=np.float64)


def _held(counts: Counts, slots: Array) -> Array:
    return np.asarray(np.take_along_axis(counts.slots, slots, axis=1) * (slots >= 0))


def _mean_and_sd(many: Array, total: Array, squares: Array) -> tuple[Array, Array]:
    mean = ratio(total, many)
    return mean, np.sqrt(np.maximum(ratio(squares - known(mean) * total, np.maximum(many - 1, 0)), 0))


def _moments(counts: Counts, centre: Array) -> Sums:
    sums, present = counts.sums, _present(counts)
    low, high = (np.where(present > 0, sums[end], np.nan) for end in ("low", "high"))
    mean, sd = _mean_and_sd(present, sums["sum"], sums["squares"])
    moments = {"mean": mean + centre, "sd": sd * (low != high), "low": low, "high": high}
    if "logs" in sums:
        moments["sized"] = present - sums["zeros"]
        moments["log_mean"], moments["log_sd"] = _mean_and_sd(moments["sized"], sums["logs"], sums["log_squares"])
    return moments
