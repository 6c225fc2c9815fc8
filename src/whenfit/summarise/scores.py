"""A classifier's scores by class."""

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, logit
from whenfit.core.summary import Cells, Scores
from whenfit.core.view import View
from whenfit.summarise.batches import batches, place, segments_of
from whenfit.summarise.sample import Sample
from whenfit.summarise.slots import find_slots, quantiles_by_row, single
from whenfit.summarise.tally import scorable

_CELLS_WITH_FINE_SLOTS = 100_000


def count_scores(view: View, labelled: Array, sample: Sample) -> Scores:
    """A classifier's labelled rows in slots of equal share, from which AUC and calibration follow."""
    scope, cells = view.scope, Cells.where(labelled > 0)
    width = 256 if len(cells) <= _CELLS_WITH_FINE_SLOTS else 32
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
    for batch in batches(narrow):
        batch = batch.filter(scorable(batch, scope)[1])
        row, score = segments_of(batch), batch["prediction"].to_numpy()
        slot = find_slots(edges, row, _odds(score))
        cell = cells.index[place(batch, "time", scope.periods)] * 2 + batch["actual"].to_numpy().astype(np.intp)
        np.add.at(counts.reshape(-1), cell * width + slot, np.uint32(1))
        np.add.at(logits.reshape(-1), row * width + slot, logit(score))
    return Scores(cells, counts, logits / np.maximum(cells.total(counts, labelled > 0).sum(axis=1), 1))


def _odds(scores: Array) -> Array:
    return single(scores / np.maximum(1 - scores, 1e-30))
