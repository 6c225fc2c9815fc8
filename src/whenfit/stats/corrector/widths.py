"""Factors for the two sides of an interval, so that it covers what it promises: wider or narrower.

Two things set them. A segment's own misses do, quickly, where both sides agree that its errors have grown or shrunk.
What is left, such as skew or a shock on one side, moves the fleet's two ends a little at each step, as in adaptive
conformal inference (Gibbs and Candès, 2021). Quantiles on one side share its factor, so none cross.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from whenfit.stats.arrays import Array, fill_nan, ratio, within
from whenfit.stats.corrector.payoff import Payoff, Scorecard
from whenfit.stats.corrector.rows import Intervals, ScoredRows
from whenfit.stats.loss import Interval, Served

_HALF_LIVES = (0.25, 1.0)
"""Of the size of a segment's misses, in multiples of `Rhythm.lasting`."""
_PRIOR_ROWS = 2.0
"""How far a segment's size is drawn toward the fleet's."""
_LOPSIDED = 1.25
"""The size goes no further from 1 than this many times what its milder side shows."""
_LEARNING_RATE = 0.8
"""The change in an end's log factor for each unit of coverage that it lacks, over `Rhythm.lasting` periods."""
_MEMORY = 8.0
"""The half-life of the evidence, in the same multiples. An interval earns its width in rare periods."""
_TELLING_ROWS = 10.0
"""A step with this many outcomes moves the ends half as far as plenty would."""
_CLEARLY_BETTER = 2.0
"""In standard errors. Following a segment's own size is a larger bet than the fleet's slow ends, so it needs more."""
_CLEAR_COVERAGE, _COVERAGE_GAP, _MOST = 3.0, 0.02, 0.75
"""A fleet shares a fault where coverage is this many standard errors and this far off, in this share of it."""
_HARM = 1.0
"""In standard errors: the rise in the fleet's score from which better coverage is not worth having."""
_LONGEST_STRETCH = 10.0
"""One wild row must not set a factor."""
_NARROWEST = 0.1
_MEAN_SIZE = np.sqrt(2 / np.pi)
"""Of a standard normal variable."""


@dataclass(frozen=True)
class Widths:
    factors: Array
    """By segment, band of horizons and side."""
    payoff: Payoff
    """In interval score."""
    shares_fault: Array
    """By segment: its intervals miss their level on the same side as those of most of the fleet."""


def adapt_widths(rows: ScoredRows, intervals: Intervals, centre: Array, growth: Array, is_narrow: Array) -> Widths:
    """`centre` is each row's corrected prediction, and `growth` the factor by which that alone scales its interval.

    A segment whose errors are known to have outgrown its intervals (`is_narrow`) follows its own size wherever
    that has done better at all.
    """
    reach = np.array([rows.prediction - intervals.lower, intervals.upper - rows.prediction]) * growth
    is_given = np.isfinite(reach).all(axis=0) & (reach >= 0).all(axis=0) & (reach.sum(axis=0) > 0)
    reach, miss, weight = np.where(is_given, reach, 0), rows.actual - centre, rows.weight * is_given
    stretch = miss / np.maximum(np.where(miss > 0, reach[1], reach[0]), np.abs(miss) / _LONGEST_STRETCH + 1e-300)
    score, place = Interval(intervals.level), rows.cell * intervals.bands + intervals.band

    def losses(lower: Array | float, upper: Array | float) -> Array:
        served = Served(centre, centre - lower * reach[0], centre + upper * reach[1])
        return np.asarray(weight * score.of(served, rows.actual))

    card, factors, saved = Scorecard(rows, losses(1, 1), _MEMORY * rows.rhythm.lasting), [], []
    stakes = _stakes(rows, weight * reach.sum(axis=0))
    own = (_sizes(rows, intervals, stretch, is_given, each * rows.rhythm.lasting) for each in _HALF_LIVES)
    for size in (np.ones((*rows.is_new_model.shape, intervals.bands)), *own):
        ends = _ends(rows, intervals.level, stretch / size.take(place), is_given, stakes)
        by_step = size[..., None] * ends[:, None, None]
        factors.append(by_step[-1].copy())
        saved.append(card.saved(losses(*by_step.reshape(-1, 2)[place].T)))
    gains = [card.payoff(each - saved[0]) for each in saved[1:]]
    is_trusted = [is_narrow | (each.deviate > _CLEARLY_BETTER) for each in gains]
    claims = (np.where(trusted, each.gain, -np.inf) for trusted, each in zip(is_trusted, gains, strict=True))
    best = np.argmax([np.zeros(rows.segments), *claims], axis=0)
    shares_fault = _shares_fault(rows, intervals.level, stretch, stakes[rows.available] * is_given)
    payoff = card.payoff(np.choose(best, saved))
    return Widths(np.choose(best[:, None, None], factors), payoff, shares_fault & (payoff.fleet_deviate > -_HARM))


def _stakes(rows: ScoredRows, width: Array) -> Array:
    """By step, the size of the intervals whose outcomes arrive, against the largest of late.

    So a quiet season does not undo what a busy one taught.
    """
    total, many = (np.bincount(rows.available, each, rows.now + 1) for each in (width, width > 0))
    size, fading = fill_nan(ratio(total, many)), np.exp2(np.arange(len(total)) / (_MEMORY * rows.rhythm.lasting))
    return fill_nan(ratio(size * fading, np.maximum.accumulate(size * fading)))


def _shares_fault(rows: ScoredRows, level: float, stretch: Array, stakes: Array) -> Array:
    """A score is won in a few periods, and may take years to show a gain that the misses show at once."""
    tail, many = (1 - level) / 2, rows.by_segment(stakes)
    noise, is_shared = np.sqrt(tail * (1 - tail) * (stakes @ stakes) * rows.overlap), np.zeros(rows.segments, bool)
    for is_outside in (stretch < -1, stretch > 1):
        excess = rows.by_segment((is_outside - tail) * stakes)
        is_alike = excess * excess.sum() > 0
        is_off = abs(excess.sum()) > max(_CLEAR_COVERAGE * noise, _COVERAGE_GAP * many.sum())
        is_shared |= is_alike & is_off & (is_alike.sum() >= _MOST * np.count_nonzero(many))
    return is_shared


def _sizes(rows: ScoredRows, intervals: Intervals, stretch: Array, is_given: Array, half_life: float) -> Array:
    """By step, segment and band: the factor that would be right if the misses were normal and centred."""
    usual = _MEAN_SIZE / NormalDist().inv_cdf((1 + intervals.level) / 2) / 2
    sides = np.maximum(-stretch, 0) * is_given / usual, np.maximum(stretch, 0) * is_given / usual
    *totals, many = rows.running(half_life, *sides, is_given, part=intervals.band, parts=intervals.bands)

    def shrunk(total: Array) -> Array:
        fleet = (total.sum(axis=1, keepdims=True) + _PRIOR_ROWS) / (many.sum(axis=1, keepdims=True) + _PRIOR_ROWS)
        return np.asarray((total + _PRIOR_ROWS * fleet) / (many + _PRIOR_ROWS))

    below, above = map(shrunk, totals)
    least = within(np.maximum(below, above) / _LOPSIDED, _NARROWEST, 1)
    size = within((below + above) / 2, least, np.maximum(np.minimum(below, above) * _LOPSIDED, 1))
    return np.where(rows.has_outcomes[..., None], size, 1)


def _ends(rows: ScoredRows, level: float, scaled: Array, is_given: Array, stakes: Array) -> Array:
    """By step and side, the fleet's factors."""
    factors, log_factor, tail = np.ones((rows.now + 1, 2)), np.zeros(2), (1 - level) / 2
    for step, arrived in enumerate(rows.arriving):
        arrived = arrived[is_given[arrived]]
        # Judged by today's factors, or outcomes that come late would go on pushing after the miss is mended.
        outside = np.count_nonzero(scaled[arrived] * [[-1], [1]] > np.exp(log_factor)[:, None], axis=1)
        lacking = fill_nan(ratio(outside - tail * len(arrived), len(arrived) + _TELLING_ROWS))
        log_factor += _LEARNING_RATE / rows.rhythm.lasting * lacking * stakes[step]
        factors[step] = np.exp(log_factor)
    return factors
