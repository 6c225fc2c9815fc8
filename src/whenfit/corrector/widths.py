"""Factors for the two sides of an interval, so that it covers what it promises: wider or narrower.

Each segment's misses are followed in units of its own intervals, and the fleet's recent quantiles of those scaled
misses set the two ends, as in normalised conformal prediction. Quantiles on one side share its factor, so none cross.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from whenfit.core.arrays import Array, known, ratio
from whenfit.core.loss import Interval, Served
from whenfit.corrector.payoff import Payoff, Scorecard
from whenfit.corrector.rows import Intervals, ScoredRows

_HALF_LIVES = (0.07, 0.25, 1.0)
"""Of the size of a segment's misses, in multiples of `Rhythm.lasting`. Each takes the one that did best."""
_SHAPE_HALF_LIFE = 3.0
_PRIOR_ROWS, _SHAPE_PRIOR_ROWS = 2.0, 30.0
"""How far a segment's size is drawn toward the fleet's, and the fleet's shape toward the normal one."""
_LONGEST_STRETCH = 10.0
"""One wild row must not set a factor."""
_NARROWEST, _WIDEST = 0.1, 20.0
_EDGES = np.sinh(np.linspace(-3.5, 3.5, 281))
_MEAN_SIZE = np.sqrt(2 / np.pi)
"""Of a standard normal variable."""


@dataclass(frozen=True)
class Widths:
    factors: Array
    """By segment, band of horizons and side."""
    payoff: Payoff
    """In interval score."""


def adapt_widths(rows: ScoredRows, intervals: Intervals, centre: Array, growth: Array) -> Widths:
    """`centre` is each row's corrected prediction, and `growth` the factor by which that alone scales its interval."""
    reach = np.array([rows.prediction - intervals.lower, intervals.upper - rows.prediction]) * growth
    is_given = np.isfinite(reach).all(axis=0) & (reach >= 0).all(axis=0) & (reach.sum(axis=0) > 0)
    reach, miss, weight = np.where(is_given, reach, 0), rows.actual - centre, rows.weight * is_given
    stretch = miss / np.maximum(np.where(miss > 0, reach[1], reach[0]), np.abs(miss) / _LONGEST_STRETCH + 1e-300)
    score, place = Interval(intervals.level), rows.cell * intervals.bands + intervals.band

    def losses(lower: Array | float, upper: Array | float) -> Array:
        served = Served(centre, centre - lower * reach[0], centre + upper * reach[1])
        return np.asarray(weight * score.of(served, rows.actual))

    card, found = Scorecard(rows, losses(1, 1), rows.rhythm.lasting), []
    for half_life in _HALF_LIVES:
        size = _sizes(rows, intervals, np.abs(stretch), weight, half_life * rows.rhythm.lasting)
        shape = _shape(rows, intervals.level, stretch / size.take(place), weight * rows.has_outcomes.take(rows.cell))
        factors = np.clip(size[..., None] * shape[:, None, None], _NARROWEST, _WIDEST)
        factors[~rows.has_outcomes] = 1
        found.append((factors[-1].copy(), card.saved(losses(*factors.reshape(-1, 2)[place].T))))
    best = np.argmax([card.payoff(saved).gain for _, saved in found], axis=0)
    factors, saved = zip(*found, strict=True)
    return Widths(np.choose(best[:, None, None], factors), card.payoff(np.choose(best, saved)))


def _sizes(rows: ScoredRows, intervals: Intervals, stretch: Array, weight: Array, half_life: float) -> Array:
    """By step, segment and band: the factor that would be right if the misses were normal and centred."""
    usual = _MEAN_SIZE / NormalDist().inv_cdf((1 + intervals.level) / 2)
    weight = weight / np.maximum(rows.by_step(weight) / np.maximum(rows.by_step(weight > 0), 1), 1e-300).take(rows.cell)
    total, many = rows.running(half_life, weight * stretch / usual, weight, part=intervals.band, parts=intervals.bands)
    fleet = (total.sum(axis=1, keepdims=True) + _PRIOR_ROWS) / (many.sum(axis=1, keepdims=True) + _PRIOR_ROWS)
    return np.asarray(np.maximum((total + _PRIOR_ROWS * fleet) / (many + _PRIOR_ROWS), _NARROWEST))


def _shape(rows: ScoredRows, level: float, scaled: Array, weight: Array) -> Array:
    """By step and side: the multiple of the size that would have left out the promised share of recent misses."""
    bins, steps = len(_EDGES) + 1, rows.now + 1
    counts = np.bincount(rows.available * bins + np.searchsorted(_EDGES, scaled), weight > 0, steps * bins)
    ago = np.arange(steps)[:, None] - np.arange(steps)
    fading = (ago >= 0) * np.exp2(-np.abs(ago) / (_SHAPE_HALF_LIFE * rows.rhythm.lasting))
    below = np.cumsum(fading @ counts.reshape(steps, bins), axis=1)
    normal = NormalDist(0, 1 / NormalDist().inv_cdf((1 + level) / 2))
    prior = _SHAPE_PRIOR_ROWS * np.array([normal.cdf(edge) for edge in _EDGES])
    shares = known(ratio(below[:, :-1] + prior, below[:, -1:] + _SHAPE_PRIOR_ROWS))
    return np.array([np.interp([(1 - level) / 2, (1 + level) / 2], each, _EDGES) * [-1, 1] for each in shares])
