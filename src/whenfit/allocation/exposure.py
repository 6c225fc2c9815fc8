"""What staleness costs when changes arrive as a Poisson process.

A segment with change rate r is stale at age a with probability 1 - exp(-ra). Throughout, `drift` is
ra: the number of changes to expect in one gap between refits.
"""

import numpy as np
from numpy.typing import ArrayLike

from whenfit.stats.arrays import Array

# Below this drift the closed forms cancel, and their series are exact to rounding.
_SMALL = 1e-3
# Beyond this drift exp(-drift) is zero, and an infinite drift would give inf * 0.
LARGE_DRIFT = 800.0


def staleness(rate: ArrayLike, age: ArrayLike) -> Array:
    """The chance that something has changed since the last refit."""
    return np.asarray(-np.expm1(-np.multiply(rate, age)))


def exposure(weight: Array, rate: Array, refits: Array | float) -> Array:
    """Weight times the share of time spent stale, with `refits` evenly spaced refits per unit of time."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        drift = rate / refits
        series = drift * (1 / 2 - drift * (1 / 6 - drift * (1 / 24 - drift / 120)))
        share = np.where(drift < _SMALL, series, 1 + np.expm1(-drift) / drift)
    return np.where(rate > 0, weight * share, 0.0)


def refit_index(weight: ArrayLike, rate: ArrayLike, cost: ArrayLike, age: ArrayLike) -> Array:
    """Exposure saved per unit of cost by refitting at this age rather than later: refit the highest first.

    It rises with age from 0 to weight / (rate * cost), and is 0 where nothing ever changes. The
    arguments broadcast, an age may be infinite, and an unknown argument gives an unknown index.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        drift = np.minimum(np.multiply(rate, age), LARGE_DRIFT)
        series = drift**2 * (1 / 2 - drift * (1 / 3 - drift * (1 / 8 - drift / 30)))
        ripeness = np.where(drift < _SMALL, series, -np.expm1(-drift) - drift * np.exp(-drift))
        return np.where(np.equal(rate, 0), 0.0, np.multiply(weight, ripeness) / np.multiply(rate, cost))


def drift_at(ripeness: Array) -> Array:
    """The drift u at which the index reaches this share of its ceiling: 1 - (1 + u)exp(-u) = ripeness < 1.

    This is a branch of Lambert's W. Newton's method on u - ln(1 + u) = target, from a guess that is
    right at both extremes, gives it to about ten digits. SciPy's `lambertw` and `gammaincinv` take
    ten times as long, and nearly all of an allocation's time is spent here.
    """
    target = -np.log1p(-ripeness)
    guess = target + np.log1p(np.sqrt(2 * target) + target * (2 / 3))
    drift: Array = guess
    for _ in range(2):
        drift = drift - (drift - np.log1p(drift) - target) * (1 + 1 / drift)
    # For tiny drifts the guess is better than the rounding in a step.
    return np.asarray(np.where(guess < 1e-5, guess, drift))
