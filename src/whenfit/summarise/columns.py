"""The wide pass: every column's histogram by segment and period."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl

from whenfit.core.arrays import Array
from whenfit.core.summary import Baseline, CategorySlots, Cells, ColumnSummary, Counts, NumberSlots
from whenfit.core.view import Column, Progress, View
from whenfit.summarise.batches import batches, place, segments_of
from whenfit.summarise.counter import Counter
from whenfit.summarise.sample import ROWS_A_CELL, Sample
from whenfit.summarise.slots import Drawn, fit_category_slots, fit_number_slots

T = TypeVar("T")
Layouts = dict[Column, NumberSlots | CategorySlots | None]

_CELLS_WITH_FINE_SLOTS = 500_000
# Columns are counted a few at a time where all their histograms would not fit in this many bytes.
_CUBE_BYTES = 400_000_000
_BYTES_A_CELL = 600
_THIN_ROWS = 10


class ColumnPass:
    def __init__(self, view: View, rows: Array, baseline: Baseline, sample: Sample, *, for_verdicts: bool) -> None:
        self._view, self._baseline, self._sample, self._for_verdicts = view, baseline, sample, for_verdicts
        self._cells, self._rows = Cells.where(rows > 0), rows[rows > 0]
        self._in_reference = [] if view.reference is None else view.reference.collect_schema().names()
        # Thin periods are pooled into blocks, so that a value can repeat within one.
        block = (rows.cumsum(axis=1) - rows) // (ROWS_A_CELL // 2)
        self._blocks = np.cumsum(np.diff(block, prepend=-1) != 0)[sample.place]

    def run(self, measure: Callable[[ColumnSummary], T], progress: Progress | None) -> list[T]:
        """Each column's summary, as `measure` reduces it, so that the histograms need not all be held at once."""
        columns, results = self._view.scope.columns, list[T]()
        at_once = max(1, _CUBE_BYTES // (len(self._cells) * _BYTES_A_CELL))
        with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
            for start in range(0, len(columns), at_once):
                results += pool.map(measure, self._summarise(pool, columns[start : start + at_once], progress))
        return results

    def _summarise(
        self, pool: ThreadPoolExecutor, columns: Sequence[Column], progress: Progress | None
    ) -> list[ColumnSummary]:
        view, cells = self._view, self._cells
        layouts = dict(zip(columns, pool.map(self._lay_out, columns), strict=True))
        counters = {column: Counter(layouts[column], len(cells), for_verdicts=self._for_verdicts) for column in columns}
        wide = view.rows.select("segment", "made", *(column.key for column in columns))
        for batch in batches(wide, view.size, "Counting features", progress):
            _count(pool, counters, batch, cells.index[place(batch, "made", view.scope.periods)])
        references, summaries = self._count_reference(pool, layouts), []
        for column, counter in counters.items():
            reference = references.get(column)
            own = self._baseline
            if reference is not None:
                own = Baseline(own.early & (reference.sums["rows"] == 0)[:, None], None)
            summaries.append(ColumnSummary(column, cells, layouts[column], counter.result(self._rows), own, reference))
        return summaries

    def _lay_out(self, column: Column) -> NumberSlots | CategorySlots | None:
        # A verdict has no use for a histogram of a handful of forecasts.
        if self._for_verdicts and column.key == "prediction" and self._view.size < _THIN_ROWS * len(self._cells):
            return None
        fit = fit_number_slots if column.numeric else fit_category_slots
        return fit(self._draw(column), fine=len(self._cells) <= _CELLS_WITH_FINE_SLOTS)

    def _draw(self, column: Column) -> Drawn:
        sample, segments, row = self._sample, self._cells.shape[0], segments_of(self._sample.rows)
        if sample.reference is None or sample.reference.is_empty() or column.key not in self._in_reference:
            return Drawn(sample.rows[column.key], row, self._blocks, sample.is_even, segments)
        if "segment" not in self._in_reference:
            segments, row = 1, np.zeros_like(row)
        reference_row = segments_of(sample.reference)
        lacks_reference = np.bincount(reference_row, minlength=segments)[row] == 0
        return Drawn(
            pl.concat([sample.rows[column.key], sample.reference[column.key]]),
            np.r_[row, reference_row],
            np.r_[self._blocks, reference_row + self._blocks.max(initial=0) + 1],
            np.r_[sample.is_even & lacks_reference, np.ones(len(reference_row), dtype=bool)],
            segments,
        )

    def _count_reference(self, pool: ThreadPoolExecutor, layouts: Layouts) -> dict[Column, Counts]:
        columns = [column for column in layouts if column.key in self._in_reference]
        if self._view.reference is None or not columns:
            return {}
        is_shared = "segment" not in self._in_reference
        rows = np.zeros(1 if is_shared else self._cells.shape[0])
        counters = {column: Counter(layouts[column], len(rows), for_verdicts=self._for_verdicts) for column in columns}
        keys = [column.key for column in columns]
        for batch in batches(self._view.reference.select(*keys, segment=0 if is_shared else "segment")):
            np.add.at(rows, segments_of(batch), 1.0)
            _count(pool, counters, batch, segments_of(batch))
        return {column: counter.result(rows) for column, counter in counters.items()} if rows.any() else {}


def _count(pool: ThreadPoolExecutor, counters: dict[Column, Counter], batch: pl.DataFrame, cell: Array) -> None:
    row = segments_of(batch)
    for work in [pool.submit(counter.add, batch[column.key], cell, row) for column, counter in counters.items()]:
        work.result()
