"""Rules that share a budget among segments. Each gives refits per period, within the fleet's limits."""

import math
from collections.abc import Callable

import numpy as np

from whenfit.allocation.exposure import drift_at, exposure
from whenfit.allocation.fleet import Fleet
from whenfit.stats.arrays import Array, ratio

Rule = Callable[[Fleet, float], Array]

# The optimum takes some thirty array operations, which run faster on blocks that stay in cache.
_BLOCK = 8192
_ALMOST_ONE = 1 - 1e-16
_MOST_LOG_SCALE = 300.0
"""Within it, a scale's square neither overflows nor vanishes."""
_BUDGET_TOLERANCE, _SCALE_TOLERANCE = 1e-12, 1e-11
"""Relative. The second ends the search only where spending jumps across the budget."""
_MOST_STEPS = 500
"""Closing in on a jump takes more than SciPy allows by default."""


def optimal_refits(fleet: Fleet, budget: float) -> Array:
    """The least total exposure: every segment is refitted when its index reaches one shared price."""
    ceiling = _index_ceiling(fleet)

    def wanted(scale: float) -> Array:
        # This price makes `scale` the constant of the square-root law, where that law holds.
        price = 0.5 / scale**2
        refits = np.zeros(len(fleet))
        funded = np.flatnonzero(ceiling > price)
        for first in range(0, len(funded), _BLOCK):
            block = funded[first : first + _BLOCK]
            refits[block] = fleet.rate[block] / drift_at(np.clip(price / ceiling[block], 1e-300, _ALMOST_ONE))
        return refits

    return _fill(fleet, budget, _square_roots(fleet), wanted)


def square_root_refits(fleet: Fleet, budget: float) -> Array:
    """In proportion to sqrt(weight * rate / cost), which the optimum approaches as refits become frequent."""
    return _fill(fleet, budget, _square_roots(fleet))


def uniform_refits(fleet: Fleet, budget: float) -> Array:
    """The timer: one rate for all."""
    return _fill(fleet, budget, np.ones(len(fleet)))


def threshold_refits(fleet: Fleet, budget: float) -> Array:
    """The naive rule: refit when weight * staleness / cost reaches one shared threshold."""
    worth = fleet.weight / fleet.cost

    def wanted(scale: float) -> Array:
        stale = np.maximum(1 / scale / worth, 1e-300)
        return np.asarray(fleet.rate / -np.log1p(-np.minimum(stale, _ALMOST_ONE)) * (stale < 1))

    return _fill(fleet, budget, worth * fleet.rate, wanted)


def total_exposure(fleet: Fleet, refits: Array) -> float:
    return float(exposure(fleet.weight, fleet.rate, refits).sum())


def saving(exposed: float, by_timer: float) -> float:
    """The share of the timer's exposure that is avoided; nothing where the timer has none."""
    return 1 - exposed / by_timer if by_timer > 0 else 0.0


def price_of_uniformity(fleet: Fleet) -> float:
    """The saving in the limit of frequent refits and no limits. By Cauchy-Schwarz it is never negative."""
    risk = fleet.weight * fleet.rate
    return max(saving(float(np.sqrt(risk * fleet.cost).sum() ** 2), float(fleet.cost.sum() * risk.sum())), 0.0)


def _square_roots(fleet: Fleet) -> Array:
    return np.asarray(np.sqrt(fleet.weight * fleet.rate / fleet.cost))


def _index_ceiling(fleet: Fleet) -> Array:
    return np.where(fleet.rate > 0, ratio(fleet.weight, fleet.rate * fleet.cost), 0.0)


def _fill(fleet: Fleet, budget: float, shape: Array, wanted: Callable[[float], Array] | None = None) -> Array:
    """Find the scale at which `wanted(scale)`, or else `scale * shape`, spends the budget."""
    if fleet.spend(fleet.fewest) >= budget:
        return fleet.fewest
    fullest = np.where(shape > 0, fleet.most, fleet.fewest)
    if fleet.spend(fullest) <= budget:
        return fullest

    def allowed(scale: float) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return np.clip(wanted(scale) if wanted else scale * shape, fleet.fewest, fleet.most)

    low, high = _scales_around(lambda scale: fleet.spend(allowed(scale)) / budget)
    under = allowed(low)
    if low == high:
        return under
    # A segment on the edge of being funded leaps from nothing, so the budget is met by blending both sides.
    over = allowed(high)
    share = (budget - fleet.spend(under)) / (fleet.spend(over) - fleet.spend(under))
    return np.asarray(under + share * (over - under))


def _scales_around(share_spent: Callable[[float], float]) -> tuple[float, float]:
    """The scales on either side of a jump across the budget. One that meets it, or comes nearest, is given twice."""
    from scipy.optimize import brentq

    low, high = -_MOST_LOG_SCALE, _MOST_LOG_SCALE

    def miss(log_scale: float) -> float:
        """In logarithms, where spending is nearly a straight line. Each try narrows `low` and `high`."""
        nonlocal low, high
        excess = math.log(max(share_spent(math.exp(log_scale)), 1e-300))
        excess = 0.0 if abs(excess) <= _BUDGET_TOLERANCE else excess
        if excess <= 0:
            low = max(low, log_scale)
        if excess >= 0:
            high = min(high, log_scale)
        return excess

    if miss(high) > 0 and miss(low) < 0:
        brentq(miss, low, high, xtol=_SCALE_TOLERANCE, maxiter=_MOST_STEPS)
    return math.exp(low), math.exp(high)
