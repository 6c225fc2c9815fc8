"""Fitting cheap corrections. Each is tried as it would have been set from earlier periods only."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from whenfit.act.gate import judge
from whenfit.act.models import serve
from whenfit.core.arrays import Array, logit
from whenfit.core.calibration import newton_step
from whenfit.core.correction import Correction, corrected
from whenfit.core.gate import GateRule, Holdout, Ruling
from whenfit.core.loss import Absolute, Interval, Served

_KEEP = np.array([0.0, 0.5, 0.8])
"""What a period counts for against the next one. The rate that has served best is used."""
_WITHIN_PERIOD = 0.75**7
"""At the quickest rate, what a period's first row counts for against its last."""
_SMALLEST, _LARGEST = 0.02, 50.0
_WORTH_A_CHANGE = {"value": 0.02, "logit": 0.002}
"""The least share of the loss that a correction must save."""


def recalibrate(
    raw: Served, installed: Correction, holdout: Holdout, batch: Array, rule: GateRule
) -> tuple[Correction, Ruling]:
    """What should now be installed. `batch` numbers the periods in which the outcomes arrived, ascending from 0."""
    weight = np.ones(len(batch)) if holdout.weight is None else holdout.weight
    on, fitted = ("logit", _on_logit) if holdout.loss.link == "logit" else ("value", _on_value)
    intercept, slope = fitted(raw.prediction, holdout.actual, weight, batch)
    tried = corrected(raw.prediction, on, intercept[:, batch], slope[:, batch])
    best = int(np.argmin([holdout.losses(Served(each)) @ weight for each in tried]))
    of_points = replace(holdout, loss=Absolute()) if isinstance(holdout.loss, Interval) else holdout
    ruling = _judge_later(Served(raw.prediction), Served(tried[best]), of_points, batch, rule)
    level = {"on": on, "intercept": intercept[best, -1], "slope": slope[best, -1]} if ruling.promote else {}
    return Correction.model_validate(level | {"factor": installed.factor}), ruling


def rewiden(
    raw: Served, installed: Correction, holdout: Holdout, batch: Array, rule: GateRule
) -> tuple[Correction, Ruling]:
    """Likewise, with the factor at which the intervals would have covered their level. It is never below 1."""
    bare = serve(raw, installed.model_copy(update={"factor": 1.0}))
    assert bare.lower is not None
    assert bare.upper is not None
    centre, miss = bare.prediction, holdout.actual - bare.prediction
    reach = np.abs(np.where(miss > 0, bare.upper, bare.lower) - centre)
    stretch = np.abs(miss) / np.maximum(reach, np.abs(miss) / _LARGEST + 1e-300)
    needed = (np.sort(stretch[:end])[int(holdout.level * end)] for end in np.cumsum(np.bincount(batch)))
    factors = np.maximum([1.0, *needed], 1)
    tried = Served(centre, *(centre + factors[batch] * (end - centre) for end in (bare.lower, bare.upper)))
    ruling = _judge_later(bare, tried, replace(holdout, loss=Interval(holdout.level)), batch, rule)
    return installed.model_copy(update={"factor": float(factors[-1]) if ruling.promote else 1.0}), ruling


def _judge_later(bare: Served, tried: Served, holdout: Holdout, batch: Array, rule: GateRule) -> Ruling:
    """The first period had nothing to be corrected from."""
    later = slice(int(batch.searchsorted(1)), None)
    rule = rule.model_copy(update={"margin": max(rule.margin, _WORTH_A_CHANGE[holdout.loss.link])})
    return judge(bare.where(later), tried.where(later), holdout.where(later), rule)


@lru_cache(64)
def _fading(periods: int) -> Array:
    ago = np.arange(periods + 1) - np.arange(1, periods + 1)[:, None]
    return np.asarray((ago >= 0) * _KEEP[:, None, None] ** np.maximum(ago, 0))


def _running(batch: Array, *values: Array) -> Array:
    """By value, rate and period: the fading sum of earlier periods. There is one more period than in `batch`."""
    sums = np.array([np.bincount(batch, each) for each in values])
    return np.asarray((sums @ _fading(sums.shape[1])).swapaxes(0, 1))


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
