"""A classifier's scores by class."""

import numpy as np

from whenfit.core.arrays import Array, known, logit, ratio
from whenfit.core.summary import Cells, Scores, Tally
from whenfit.core.view import View
from whenfit.summarise.batches import Totals, batches, place, segments_of, worth_of
from whenfit.summarise.sample import Sample
from whenfit.summarise.slots import find_slots, quantiles_by_row, single
from whenfit.summarise.tally import is_possible, is_yes

_CELLS_WITH_FINE_SLOTS = 100_000


def count_scores(view: View, tally: Tally, sample: Sample) -> Scores:
    """A classifier's rows in slots of equal share, from which AUC and calibration follow."""
    scope, rows = view.scope, tally.outcomes["rows"]
    cells = Cells.where(rows > 0)
    width = 256 if len(cells) <= _CELLS_WITH_FINE_SLOTS else 32
    drawn = sample.rows["prediction"].to_numpy()
    usable = (drawn >= 0) & (drawn <= 1)
    # Odds keep their digits at both ends in single precision; probabilities near 1 do not.
    marks = quantiles_by_row(
        segments_of(sample.rows)[usable], _odds(drawn[usable]), scope.shape[0], np.arange(1, width) / width
    )
    edges = np.where(np.isnan(marks), np.float32(np.inf), marks)
    # The threshold is an edge too, so that no slot holds both decisions.
    threshold = _odds(np.clip([scope.threshold or 0], 0, 1))
    edges[np.arange(len(edges)), np.minimum((edges < threshold).sum(axis=1), width - 2)] = threshold
    counts = np.zeros((len(cells), 3, width), dtype=np.float32 if "scale" in tally.weighed else np.uint32)
    logits, decided = np.zeros((scope.shape[0], width)), Totals(len(cells))
    for batch in batches(view.narrow()):
        is_due = batch["time"].to_numpy() < scope.periods.edges[-1]
        batch = batch.filter(is_due & is_possible(batch["prediction"].to_numpy(), scope))
        row, score, actual = segments_of(batch), batch["prediction"].to_numpy(), batch["actual"].to_numpy()
        slot, flat, worth = find_slots(edges, row, _odds(score)), place(batch, "time", scope.periods), worth_of(batch)
        cell = cells.index[flat] * 3 + 2 - 2 * (actual == 0) - (actual == 1)
        each = np.uint32(1) if worth is None else (worth * tally.weighed["scale"].reshape(-1)[flat]).astype(np.float32)
        np.add.at(counts.reshape(-1), cell * width + slot, each)
        decided.add(cells.index[flat], yes=is_yes(batch, scope) * each)
        np.add.at(logits.reshape(-1), row * width + slot, logit(score) * each)
    return Scores(cells, counts, decided.sums["yes"], known(ratio(logits, cells.total(counts, rows > 0).sum(axis=1))))


def _odds(scores: Array) -> Array:
    return single(scores / np.maximum(1 - scores, 1e-30))
