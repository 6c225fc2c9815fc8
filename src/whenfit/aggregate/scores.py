"""A classifier's scores by class."""

import numpy as np

from whenfit.aggregate.batches import segments_of, worth_of
from whenfit.aggregate.bins import find_bins, quantiles_by_row, single
from whenfit.aggregate.novelty import standing_out
from whenfit.aggregate.outcomes import due, is_possible, is_yes, keep_rows
from whenfit.aggregate.passes import ByCell, BySegment, Pass, Scan
from whenfit.aggregate.sample import Sample
from whenfit.aggregate.summary import Aggregates, Cells, Scores
from whenfit.aggregate.totals import Places, Totals
from whenfit.stats.arrays import Array, fill_nan, logit, ratio

_CELLS_WITH_FINE_BINS = 100_000
_BANDS = 8


def count_scores(aggregates: Aggregates, sample: Sample) -> Scores:
    """A classifier's rows in bins of equal share, from which AUC and calibration follow."""
    history, rows = sample.history, aggregates.outcomes["rows"]
    cells = Cells.where(rows > 0)
    edges = _place_edges(sample, 256 if len(cells) <= _CELLS_WITH_FINE_BINS else 32)
    by_cell, by_bin = Totals(Places.among(cells, history.scope)), Totals(Places(rows.shape[:1]), edges.shape[1] + 1)
    columns = [
        "time",
        "prediction",
        "actual",
        *(name for name in ("decision", "weight") if name in history.rows.collect_schema()),
    ]
    counting = Pass(history, columns, edges=BySegment(edges), scale=ByCell(aggregates.weighed.get("scale")))
    counting.count(_count_scores, by_cell=by_cell, by_bin=by_bin)
    counts = by_cell.sums["counts"]
    logits = fill_nan(ratio(by_bin.sums["logits"], cells.total(counts, rows > 0).sum(axis=1)))
    return Scores(cells, counts, by_cell.sums["yes"], logits)


def _place_edges(sample: Sample, width: int) -> Array:
    """By the baseline, and by any later stretch whose scores crowd into a part of its range."""
    scope, drawn = sample.history.scope, sample.values["prediction"].to_numpy()
    usable = np.flatnonzero((drawn >= 0) & (drawn <= 1))
    # Odds keep their digits at both ends in single precision; probabilities near 1 do not.
    odds, row, block, is_even = (
        _odds(drawn[usable]),
        sample.segment[usable],
        sample.block[usable],
        sample.is_even[usable],
    )
    bands = quantiles_by_row(row[is_even], odds[is_even], scope.shape[0], np.arange(1, _BANDS) / _BANDS)
    is_crowded = np.zeros(block.max(initial=0) + 1, dtype=bool)
    is_crowded[block[standing_out(find_bins(bands, row, odds), _BANDS, row, block, is_even)]] = True
    placing = is_even | is_crowded[block]
    marks = quantiles_by_row(row[placing], odds[placing], scope.shape[0], np.arange(1, width) / width)
    edges = np.where(np.isnan(marks), np.float32(np.inf), marks)
    # The threshold is an edge too, so that no bin holds both decisions.
    threshold = _odds(np.clip([scope.threshold or 0], 0, 1))
    edges[np.arange(len(edges)), np.minimum((edges < threshold).sum(axis=1), width - 2)] = threshold
    return edges


def _count_scores(scan: Scan, totals: dict[str, Totals], edges: Array, scale: Array | None) -> None:
    scope, by_cell, width = scan.scope, totals["by_cell"], edges.shape[1] + 1
    counts = by_cell.held("counts", np.add, 3, width, dtype=np.uint32 if scale is None else np.float64).reshape(-1)
    for batch in scan.batches():
        batch = due(keep_rows(batch, is_possible(batch["prediction"].to_numpy(), scope)), scope)
        row, score, actual = segments_of(batch), batch["prediction"].to_numpy(), batch["actual"].to_numpy()
        bin_index, period = find_bins(edges, row, _odds(score)), scope.periods.index(batch["time"].to_numpy())
        cell, worth = by_cell.places.locate(row, period), worth_of(batch)
        each = None if scale is None or worth is None else worth * scale[row, period]
        outcome = 2 - 2 * (actual == 0) - (actual == 1)
        np.add.at(counts, (cell * 3 + outcome) * width + bin_index, np.uint32(1) if each is None else each)
        by_cell.add(cell, each, yes=is_yes(batch, scope))
        totals["by_bin"].add(row * width + bin_index, each, logits=logit(score))


def _odds(scores: Array) -> Array:
    return single(scores / np.maximum(1 - scores, 1e-30))
