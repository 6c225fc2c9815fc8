"""Change rates from evidence, shrunk toward the fleet. With no evidence in any segment they are unknown."""

import numpy as np
from numpy.typing import ArrayLike

from whenfit.stats.arrays import Array, fill_nan, ratio

# A few segments can agree by chance, so the fleet never counts for more changes than this.
_MOST_BORROWED_CHANGES = 20.0


def rates_from_events(changes: ArrayLike, watched: ArrayLike) -> Array:
    """Rates from counts of changes, none of them missed, and the time for which each segment was watched.

    Each is the posterior mean under a gamma prior whose mean and spread are the fleet's, by moments.
    """
    counts, times = np.broadcast_arrays(np.asarray(changes, float), np.asarray(watched, float))
    seen = times > 0
    if not seen.any():
        return np.full(counts.shape, np.nan)
    counts, times = np.where(seen, counts, 0.0), np.where(seen, times, 0.0)
    total = times.sum()
    # A fleet that has yet to show a change is slow, not frozen.
    fleet = max(counts.sum(), 0.5) / total
    beyond_chance = np.sum((counts - fleet * times)[seen] ** 2 / times[seen]) - (seen.sum() - 1) * fleet
    leverage = total - np.sum(times**2) / total
    variance = beyond_chance / leverage if seen.sum() > 1 and leverage > 0 else 0.0
    borrowed = fleet**2 / max(variance, fleet**2 / _MOST_BORROWED_CHANGES)
    return np.asarray((counts + borrowed) / (times + borrowed / fleet))


def rates_from_checks(checks: ArrayLike, changes: ArrayLike, interval: ArrayLike = 1.0) -> Array:
    """Rates from `checks` looks, `interval` apart, of which `changes` found that something had changed.

    A check cannot tell one change from several, so a segment's own rate is
    -ln((checks - changes + 0.5) / (checks + 0.5)) / interval. A segment with no checks gets the fleet's.
    """
    looks, found = np.asarray(checks, float), np.asarray(changes, float)
    own = -np.log1p(-found / (looks + 0.5)) / interval
    return _pooled(found, own, looks * interval)


def rates_from_gaps(segment: Array, gap: Array, changed: Array, segments: int) -> Array:
    """`rates_from_checks` for uneven checks: one entry per check, with the time since the one before it."""

    def total(values: Array, among: Array | slice = slice(None)) -> Array:
        return np.bincount(segment[among], values, minlength=segments)

    watched, found = total(gap), total(changed)
    # Half an extra quiet check keeps the rate finite where every check found a change.
    quiet = total(gap * ~changed) + fill_nan(ratio(watched / 2, total(np.ones_like(gap))), 1.0)
    gaps, owner = gap[changed], segment[changed]
    own = found / (quiet + total(gaps, changed) / 2)
    # The likelihood equation is convex and this start is below its root, so Newton's method climbs to it.
    for _ in range(100):
        drift = np.clip(own[owner] * gaps, 1e-6, 700)
        share = drift / np.expm1(drift)
        slope = total(gaps * share * (1 - share - drift) / drift, changed) - quiet
        step = (own * quiet - total(share, changed)) / slope
        own = own + step
        if (np.abs(step) <= 1e-10 * own).all():
            break
    return _pooled(found, own, watched)


def _pooled(found: Array, own: Array, watched: Array) -> Array:
    # After a change, the rest of the gap says nothing. found / own is the time that did count.
    return rates_from_events(found, np.where(found > 0, ratio(found, own), watched))
