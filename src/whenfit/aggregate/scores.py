"""A classifier's scores by class."""

import numpy as np

from whenfit.aggregate.batches import segments_of, worth_of
from whenfit.aggregate.bins import find_slots, quantiles_by_row, single
from whenfit.aggregate.novelty import standing_out
from whenfit.aggregate.outcomes import due, is_possible, is_yes, keep_rows
from whenfit.aggregate.passes import ByCell, BySegment, Pass, Scan
from whenfit.aggregate.sample import Sample
from whenfit.aggregate.summary import Aggregates, Cells, Scores
from whenfit.aggregate.totals import Places, Totals
from whenfit.stats.arrays import Array, fill_nan, logit, ratio

_CELLS_WITH_FINE_SLOTS = 100_000
_BANDS = 8


def count_scores(tally: Aggregates, sample: Sample) -> Scores:
    """A classifier's rows in slots of equal share, from which AUC and calibration follow."""
    view, rows = sample.view, tally.outcomes["rows"]
    cells = Cells.where(rows > 0)
    edges = _place_edges(sample, 256 if len(cells) <= _CELLS_WITH_FINE_SLOTS else 32)
    by_cell, by_slot = Totals(Places.among(cells, view.scope)), Totals(Places(rows.shape[:1]), edges.shape[1] + 1)
    columns = [
        "time",
        "prediction",
        "actual",
        *(name for name in ("decision", "weight") if name in view.rows.collect_schema()),
    ]
    counting = Pass(view, columns, edges=BySegment(edges), scale=ByCell(tally.weighed.get("scale")))
    counting.count(_count_scores, by_cell=by_cell, by_slot=by_slot)
    counts = by_cell.sums["counts"]
    logits = fill_nan(ratio(by_slot.sums["logits"], cells.total(counts, rows > 0).sum(axis=1)))
    return Scores(cells, counts, by_cell.sums["yes"], logits)


def _place_edges(sample: Sample, width: int) -> Array:
    """By the baseline, and by any later stretch whose scores crowd into a part of its range."""
    scope, drawn = sample.view.scope, sample.values["prediction"].to_numpy()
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
    is_crowded[block[standing_out(find_slots(bands, row, odds), _BANDS, row, block, is_even)]] = True
    placing = is_even | is_crowded[block]
    marks = quantiles_by_row(row[placing], odds[placing], scope.shape[0], np.arange(1, width) / width)
    edges = np.where(np.isnan(marks), np.float32(np.inf), marks)
    # The threshold is an edge too, so that no slot holds both decisions.
    threshold = _odds(np.clip([scope.threshold or 0], 0, 1))
    edges[np.arange(len(edges)), np.minimum((edges < threshold).sum(axis=1), width - 2)] = threshold
    return edges


def _count_scores(scan: Scan, totals: dict[str, Totals], edges: Array, scale: Array | None) -> None:
    scope, by_cell, width = scan.scope, totals["by_cell"], edges.shape[1] + 1
    counts = by_cell.held("counts", np.add, 3, width, dtype=np.uint32 if scale is None else np.float64).reshape(-1)
    for batch in scan.batches():
        batch = due(keep_rows(batch, is_possible(batch["prediction"].to_numpy(), scope)), scope)
        row, score, actual = segments_of(batch), batch["prediction"].to_numpy(), batch["actual"].to_numpy()
        slot, period = find_slots(edges, row, _odds(score)), scope.periods.index(batch["time"].to_numpy())
        cell, worth = by_cell.places.locate(row, period), worth_of(batch)
        each = None if scale is None or worth is None else worth * scale[row, period]
        outcome = 2 - 2 * (actual == 0) - (actual == 1)
        np.add.at(counts, (cell * 3 + outcome) * width + slot, np.uint32(1) if each is None else each)
        by_cell.add(cell, each, yes=is_yes(batch, scope))
        totals["by_slot"].add(row * width + slot, each, logits=logit(score))


def _odds(scores: Array) -> Array:
    return single(scores / np.maximum(1 - scores, 1e-30))
