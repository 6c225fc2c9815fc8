"""A classifier's performance as its calibrated scores imply it. This cannot see a changed relationship."""

import numpy as np

from whenfit.aggregate.summary import Scores, Sums
from whenfit.monitoring.histograms import auc
from whenfit.stats.arrays import Array, fill_nan, logistic, logit, ratio, within
from whenfit.stats.calibration import fit_calibration

ESTIMATES = ("auc", "precision", "recall", "accuracy", "base_rate")
_BINS, _PRIOR_ROWS = 32, 30
_HALVINGS = 20


class Estimator:
    def __init__(self, scores: Scores, trusted: Array, baseline: Array) -> None:
        cells = scores.cells
        matured = cells.total(scores.counts, trusted)
        self._chances = _calibrate(matured, scores.logits)
        usual = cells.total(scores.counts, baseline).sum(axis=1)
        self._prior = ratio((usual * self._chances).sum(axis=1), usual.sum(axis=1))
        ever = (matured + cells.total(scores.counts, ~trusted)).sum(axis=1)
        self._binned_chances = fill_nan(ratio(_binned(ever * self._chances), _binned(ever)), 0.5)

    def estimate(self, rows: Array, segment: Array, chosen: Array) -> Sums:
        """Each of `ESTIMATES`, by cell, from its `rows` by bin and the number that were `chosen`."""
        chances, through = self._chances[segment], rows.cumsum(axis=1)
        positives, everyone = rows * chances, through[:, -1]
        # The yeses are taken to have gone to the highest scores.
        flagged = within(through - (everyone - chosen)[:, None], 0, rows)
        hits, expected = np.einsum("ij,ij->i", flagged, chances), positives.sum(axis=1)
        return {
            "auc": auc(rows, through, positives),
            "precision": ratio(hits, chosen),
            "recall": ratio(hits, expected),
            "accuracy": 1 - ratio(chosen + expected - 2 * hits, everyone),
            "base_rate": new_base_rate(_binned(rows), self._binned_chances[segment], self._prior[segment]),
        }


def _binned(bins: Array) -> Array:
    return np.asarray(np.einsum("ijk->ij", bins.reshape(len(bins), _BINS, bins.shape[1] // _BINS)))


def _calibrate(counts: Array, logits: Array) -> Array:
    """By segment and bin, the chance of a positive: a line on the logit, bent in each bin as far as its rows show."""
    line, rows = fit_calibration(counts, logits), counts[:, 0] + counts[:, 1]
    straight = np.clip(line.intercept[:, None] + line.slope[:, None] * logits, -12, 12)
    expected = fill_nan(ratio(_binned(rows * logistic(straight)), _binned(rows)), 0.5)
    seen = (_binned(counts[:, 1]) + _PRIOR_ROWS * expected) / (_binned(rows) + _PRIOR_ROWS)
    return logistic(straight + np.repeat(logit(seen) - logit(expected), logits.shape[1] // _BINS, axis=1))


def new_base_rate(rows: Array, chances: Array, prior: Array) -> Array:
    """The rate at which EM comes to rest, if only the classes' shares have changed since `prior`.

    Its likelihood is concave, so halving finds that point in fewer steps than EM's own.
    """
    lift = ratio(chances, prior[:, None])
    fall = ratio(1 - chances, 1 - prior[:, None])
    gap, low, high = fill_nan(lift - fall), np.zeros(len(rows)), np.ones(len(rows))
    pull = rows * gap
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        rises = np.einsum("ij->i", pull / np.fmax(fall + middle[:, None] * gap, 1e-12)) > 0
        low, high = np.where(rises, middle, low), np.where(rises, high, middle)
    # Scores that hardly vary say nothing of the classes' shares.
    return np.where(ratio((pull * gap).sum(axis=1), rows.sum(axis=1)) > 0.01, (low + high) / 2, np.nan)
