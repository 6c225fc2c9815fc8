"""The equivalence limit: a threshold on a staleness score of one shared age is a timer."""

import math

from whenfit.allocation.exposure import staleness
from whenfit.allocation.roots import bracket_root
from whenfit.stats.arrays import Array


def score_at(weight: Array, rate: Array, age: float) -> float:
    """The weighted share of segments or sources expected to be stale."""
    return float((weight * staleness(rate, age)).sum() / weight.sum())


def highest_score(weight: Array, rate: Array) -> float:
    """What the score approaches with age: below 1 where some of the weight never changes."""
    return float(weight[rate > 0].sum() / weight.sum())


def age_at(weight: Array, rate: Array, threshold: float) -> float:
    """The age at which the score reaches a positive threshold; infinite where it never does."""
    if threshold >= highest_score(weight, rate):
        return math.inf
    guess = threshold * float(weight.sum() / (weight * rate).sum())
    return bracket_root(lambda age: score_at(weight, rate, age), threshold, guess)[1]
