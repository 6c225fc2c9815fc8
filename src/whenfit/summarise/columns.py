"""The wide pass: every column's histogram by segment and period."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, logit
from whenfit.core.summary import CategorySlots, Cells, ColumnSummary, Counts, NumberSlots, Scores
from whenfit.core.view import Column, Progress, View
from whenfit.summarise.batches import batches, place, segments_of
from whenfit.summarise.counter import Counter
from whenfit.summarise.sample import ROWS_A_CELL, Sample
from whenfit.summarise.slots import Drawn, find_slots, fit_category_slots, fit_number_slots, quantiles_by_row, single
from whenfit.summarise.tally import scorable

_CELLS_WITH_FINE_SLOTS = 500_000
# Columns are counted a few at a time where all their histograms would not fit in this many bytes.
_CUBE_BYTES = 400_000_000
_THIN_ROWS = 10


def summarise_columns(
    view: View, rows: Array, early: Array, sample: Sample, progress: Progress | None, *, for_verdicts: bool
) -> Iterator[ColumnSummary]:
    cells = Cells.where(rows > 0)
    fine = len(cells) <= _CELLS_WITH_FINE_SLOTS
    # A verdict has no use for a histogram of a handful of forecasts.
    skip_prediction = for_verdicts and view.size < _THIN_ROWS * len(cells)
    # Thin periods are pooled, so that a value can repeat within a block.
    block_of = np.cumsum(np.r_[0, np.diff((rows.cumsum(axis=1) - rows) // (ROWS_A_CELL // 2), prepend=-1).flat] != 0)
    blocks = block_of[1:][sample.place]
    at_once = max(1, _CUBE_BYTES // (len(cells) * (600 if fine else 400)))

    def lay_out(column: Column) -> NumberSlots | CategorySlots | None:
        if skip_prediction and column.key == "prediction":
            return None
        drawn = _draw(column, view, sample, blocks)
        return fit_number_slots(drawn, fine=fine) if column.numeric else fit_category_slots(drawn, fine=fine)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for start in range(0, len(view.scope.columns), at_once):
            columns = view.scope.columns[start : start + at_once]
            layouts = dict(zip(columns, pool.map(lay_out, columns), strict=True))
            counters = {c: Counter(layouts[c], len(cells), for_verdicts=for_verdicts) for c in columns}
            wide = view.rows.select("segment", "made", *(column.key for column in columns))
            for batch in batches(wide, view.size, "Counting features", progress):
                _count(pool, counters, batch, cells.index[place(batch, "made", view.scope.periods)])
            references = _count_reference(pool, view, layouts, for_verdicts)
            for column in columns:
                counts, reference = counters.pop(column).result(rows[rows > 0]), references.get(column)
                own = early if reference is None else early & (reference.sums["rows"] == 0)[:, None]
                yield ColumnSummary(column, cells, layouts[column], counts, own, reference)


def _count(pool: ThreadPoolExecutor, counters: dict[Column, Counter], batch: pl.DataFrame, cell: Array) -> None:
    row = segments_of(batch)
    for work in [pool.submit(counter.add, batch[column.key], cell, row) for column, counter in counters.items()]:
        work.result()


def _in_reference(view: View, columns: Sequence[Column]) -> list[Column]:
    return [] if view.reference is None else [c for c in columns if c.key in view.reference.collect_schema()]


def _is_shared(reference: pl.LazyFrame) -> bool:
    return "segment" not in reference.collect_schema()


def _draw(column: Column, view: View, sample: Sample, blocks: Array) -> Drawn:
    segments, row = view.scope.shape[0], segments_of(sample.rows)
    if view.reference is None or sample.reference is None or not _in_reference(view, [column]):
        return Drawn(sample.rows[column.key], row, blocks, sample.is_even, segments)
    if _is_shared(view.reference):
        segments, row = 1, np.zeros_like(row)
    reference_row = segments_of(sample.reference)
    lacks_reference = np.bincount(reference_row, minlength=segments)[row] == 0
    return Drawn(
        pl.concat([sample.rows[column.key], sample.reference[column.key]]),
        np.r_[row, reference_row],
        np.r_[blocks, reference_row + blocks.max(initial=0) + 1],
        np.r_[sample.is_even & lacks_reference, np.ones(len(reference_row), dtype=bool)],
        segments,
    )


def _count_reference(
    pool: ThreadPoolExecutor, view: View, layouts: dict[Column, NumberSlots | CategorySlots | None], for_verdicts: bool
) -> dict[Column, Counts]:
    columns = _in_reference(view, list(layouts))
    if view.reference is None or not columns:
        return {}
    shared = _is_shared(view.reference)
    rows = np.zeros(1 if shared else view.scope.shape[0])
    counters = {column: Counter(layouts[column], len(rows), for_verdicts=for_verdicts) for column in columns}
    frame = view.reference.select(*(column.key for column in columns), segment=0 if shared else "segment")
    for batch in batches(frame, 1, "", None):
        np.add.at(rows, segments_of(batch), 1.0)
        _count(pool, counters, batch, segments_of(batch))
    return {column: counter.result(rows) for column, counter in counters.items()} if rows.any() else {}


def count_scores(view: View, labelled: Array, sample: Sample, progress: Progress | None) -> Scores:
    """A classifier's labelled rows in slots of equal share, from which AUC and calibration follow."""
    scope, cells = view.scope, Cells.where(labelled > 0)
    width = 256 if len(cells) <= 100_000 else 32
    drawn = sample.rows["prediction"].to_numpy()
    usable = (drawn >= 0) & (drawn <= 1)
    # Odds keep their digits at both ends in single precision; probabilities near 1 do not.
    marks = quantiles_by_row(
        segments_of(sample.rows)[usable], _odds(drawn[usable]), scope.shape[0], np.arange(1, width) / width
    )
    edges = np.where(np.isnan(marks), np.float32(np.inf), marks)
    counts = np.zeros((len(cells), 2, width), dtype=np.uint32)
    logits = np.zeros((scope.shape[0], width))
    narrow = view.rows.select("segment", "time", "prediction", "actual").filter(pl.col("actual").is_not_null())
    for batch in batches(narrow, view.size, "Ranking scores", progress):
        batch = batch.filter(scorable(batch, scope)[1])
        row, score = segments_of(batch), batch["prediction"].to_numpy()
        slot = find_slots(edges, row, _odds(score))
        cell = cells.index[place(batch, "time", scope.periods)] * 2 + batch["actual"].to_numpy().astype(np.intp)
        np.add.at(counts.reshape(-1), cell * width + slot, np.uint32(1))
        np.add.at(logits.reshape(-1), row * width + slot, logit(score))
    return Scores(cells, counts, logits / np.maximum(cells.total(counts, labelled > 0).sum(axis=1), 1))


def _odds(scores: Array) -> Array:
    return single(scores / np.maximum(1 - scores, 1e-30))
