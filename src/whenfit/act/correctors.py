"""Fitting cheap corrections. Each is tried as it would have been set from earlier periods only."""

from dataclasses import dataclass

import numpy as np

from whenfit.act.gate import row_losses
from whenfit.core.arrays import Array, logit
from whenfit.core.calibration import newton_step
from whenfit.core.correction import Correction, corrected
from whenfit.core.gate import Holdout, Served

_KEEP = np.array([0.0, 0.5, 0.8])
"""What a period counts for against the next one. The rate that has served best is used."""
_WITHIN_PERIOD = 0.75**7
_SMALLEST, _LARGEST = 0.02, 50.0


@dataclass(frozen=True)
class Trial:
    served: Served
    """Each row corrected from the periods before its own. The first period is as it was."""
    correction: Correction
    """From all the periods."""


def recalibrate(raw: Served, holdout: Holdout, batch: Array) -> Trial:
    """`batch` numbers the periods in which the rows' outcomes arrived, from 0 and ascending."""
    weight = np.ones(len(batch)) if holdout.weight is None else holdout.weight
    on, fitted = ("logit", _on_logit) if holdout.loss == "log" else ("value", _on_value)
    intercept, slope = fitted(raw.prediction, holdout.actual, weight, batch)
    tried = corrected(raw.prediction, on, intercept[:, batch], slope[:, batch])
    best = int(np.argmin(row_losses(Served(tried), holdout.actual, holdout.loss) @ weight))
    correction = Correction(on=on, intercept=intercept[best, -1], slope=slope[best, -1])  # type: ignore[arg-type]
    return Trial(Served(tried[best]), correction)


def widen(raw: Served, holdout: Holdout, batch: Array) -> Trial:
    """The factor at which the intervals would have covered their level. It never narrows them."""
    assert raw.lower is not None
    assert raw.upper is not None
    centre, miss = raw.prediction, holdout.actual - raw.prediction
    reach = np.abs(np.where(miss > 0, raw.upper, raw.lower) - centre)
    stretch = np.abs(miss) / np.maximum(reach, np.abs(miss) / _LARGEST + 1e-300)
    ends = np.cumsum(np.bincount(batch))
    factors = np.array([1.0, *(max(np.sort(stretch[:end])[int(holdout.level * end)], 1.0) for end in ends)])
    lower, upper = (centre + factors[batch] * (end - centre) for end in (raw.lower, raw.upper))
    return Trial(Served(centre, lower, upper), Correction(factor=factors[-1]))


def _running(batch: Array, *values: Array) -> Array:
    """By value, rate and period: the fading sum of earlier periods. There is one more period than in `batch`."""
    sums = np.array([np.bincount(batch, each) for each in values])
    ago = np.arange(sums.shape[1] + 1) - np.arange(1, sums.shape[1] + 1)[:, None]
    fading = (ago >= 0) * _KEEP[:, None, None] ** np.maximum(ago, 0)
    return np.asarray((sums @ fading).swapaxes(0, 1))


def _on_value(prediction: Array, actual: Array, weight: Array, batch: Array) -> tuple[Array, Array]:
    error, sizes = actual - prediction, np.bincount(batch)
    newest_first = (np.cumsum(sizes)[batch] - np.arange(len(batch))) / sizes[batch]
    # Where predictions are small beside their errors, or change sign, the correction is a shift and not a factor.
    is_shift = prediction.min() <= 0 or (prediction.sum() < 3 * np.abs(error).sum() and actual.min() <= 0)
    base = weight if is_shift else weight * prediction
    late = _WITHIN_PERIOD**newest_first
    sums = _running(batch, weight * error, base, late * weight * error, late * base)
    sums[:2, 0] = sums[2:, 0]
    change = sums[0] / np.where(sums[1] > 0, sums[1], np.inf)
    if is_shift:
        return change, np.ones_like(change)
    return np.zeros_like(change), np.clip(1 + change, _SMALLEST, _LARGEST)


def _on_logit(score: Array, actual: Array, weight: Array, batch: Array) -> tuple[Array, Array]:
    """One Newton step on log loss, with a ridge toward no correction."""
    odds, error, bend = logit(score), weight * (actual - score), weight * score * (1 - score)
    up, tilt, a, b, c = _running(batch, error, error * odds, bend, bend * odds, bend * odds**2)
    ridge = 5 * weight.mean() + 1e-12
    a, c = 1.05 * a + ridge, 1.05 * c + 4 * ridge
    intercept, slope = newton_step(up, tilt, a, b, c)
    return np.clip(intercept, -3, 3), 1 + np.clip(slope, -0.8, 2)
