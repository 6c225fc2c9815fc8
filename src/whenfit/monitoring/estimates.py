"""A classifier's performance as its calibrated scores imply it. This cannot see a changed relationship."""

import numpy as np

from whenfit.core.arrays import Array, known, logistic, logit, ratio
from whenfit.core.calibration import fit_calibration
from whenfit.core.summary import Scores, Sums
from whenfit.monitoring.histograms import auc

ESTIMATES = ("auc", "precision", "recall", "accuracy", "base_rate")
_BINS, _PRIOR_ROWS = 32, 30
_CELLS_AT_ONCE = 2_000
_HALVINGS = 20


def estimate_performance(scores: Scores, trusted: Array, baseline: Array) -> Sums:
    """Each of `ESTIMATES`, by segment and period. The outcomes of the `trusted` periods calibrate the scores."""
    cells = scores.cells
    chances = _calibrate(cells.total(scores.counts, trusted), scores.logits)
    usual = cells.total(scores.counts, baseline).sum(axis=1)
    prior = ratio((usual * chances).sum(axis=1), usual.sum(axis=1))
    ever = cells.total(scores.counts, np.ones(cells.shape, dtype=bool)).sum(axis=1)
    binned_chances = known(ratio(_binned(ever * chances), _binned(ever)), 0.5)
    results = np.empty((len(ESTIMATES), len(cells)))
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        part = slice(start, start + _CELLS_AT_ONCE)
        segment, rows = cells.segment[part], scores.counts[part].sum(axis=1, dtype=np.float64)
        positives, chosen = rows * chances[segment], scores.decided[part]
        everyone, expected = rows.sum(axis=1), positives.sum(axis=1)
        # The yeses are taken to have gone to the highest scores.
        flagged = np.clip(rows.cumsum(axis=1) - (everyone - chosen)[:, None], 0, rows)
        hits = np.einsum("ij,ij->i", flagged, chances[segment])
        results[:, part] = (
            auc(rows - positives, positives),
            ratio(hits, chosen),
            ratio(hits, expected),
            1 - ratio(chosen + expected - 2 * hits, everyone),
            new_base_rate(_binned(rows), binned_chances[segment], prior[segment]),
        )
    return dict(zip(ESTIMATES, map(cells.spread, results), strict=True))


def _binned(slots: Array) -> Array:
    return np.asarray(slots.reshape(len(slots), _BINS, -1).sum(axis=2))


def _calibrate(counts: Array, logits: Array) -> Array:
    """By segment and slot, the chance of a positive: a line on the logit, bent in each bin as far as its rows show."""
    line, rows = fit_calibration(counts, logits), counts[:, 0] + counts[:, 1]
    straight = np.clip(line.intercept[:, None] + line.slope[:, None] * logits, -12, 12)
    expected = known(ratio(_binned(rows * logistic(straight)), _binned(rows)), 0.5)
    seen = (_binned(counts[:, 1]) + _PRIOR_ROWS * expected) / (_binned(rows) + _PRIOR_ROWS)
    return logistic(straight + np.repeat(logit(seen) - logit(expected), logits.shape[1] // _BINS, axis=1))


def new_base_rate(rows: Array, chances: Array, prior: Array) -> Array:
    """The rate at which EM comes to rest, if only the classes' shares have changed since `prior`.

    Its likelihood is concave, so halving finds that point in fewer steps than EM's own.
    """
    lift = ratio(chances, prior[:, None])
    fall = ratio(1 - chances, 1 - prior[:, None])
    gap, low, high = known(lift - fall), np.zeros(len(rows)), np.ones(len(rows))
    pull = rows * gap
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        rises = (pull / np.fmax(fall + middle[:, None] * gap, 1e-12)).sum(axis=1) > 0
        low, high = np.where(rises, middle, low), np.where(rises, high, middle)
    # Scores that hardly vary say nothing of the classes' shares.
    return np.where(ratio((pull * gap).sum(axis=1), rows.sum(axis=1)) > 0.01, (low + high) / 2, np.nan)
