"""The equivalence limit: a threshold on a staleness score of one shared age is a timer."""

import math

from whenfit.allocation.exposure import LARGE_DRIFT, staleness
from whenfit.stats.arrays import Array

_AGE_TOLERANCE = 1e-14
"""Relative, and close to rounding."""


def score_at(weight: Array, rate: Array, age: float) -> float:
    """The weighted share of segments or sources expected to be stale."""
    return float((weight * staleness(rate, age)).sum() / weight.sum())


def highest_score(weight: Array, rate: Array) -> float:
    """What the score approaches with age: below 1 where some of the weight never changes."""
    return float(weight[rate > 0].sum() / weight.sum())


def age_at(weight: Array, rate: Array, threshold: float) -> float:
    """The age at which the score reaches a positive threshold; infinite where it never does."""
    from scipy.optimize import brentq

    highest = highest_score(weight, rate)
    if threshold >= highest:
        return math.inf
    share = threshold / highest
    # By the first age not even the fastest segment is that stale. By the last, all that ever change are.
    first, last = share / float(rate.max()) / 2, LARGE_DRIFT / float(rate[rate > 0].min())
    at_last = score_at(weight, rate, last)

    def excess(log_age: float) -> float:
        return score_at(weight, rate, math.exp(log_age)) / at_last - share

    return math.exp(brentq(excess, math.log(first), math.log(last), xtol=_AGE_TOLERANCE))
