"""Telling a shock from a lasting change, and finding what an old shock has left in a model."""

from dataclasses import dataclass, replace

import numpy as np

from whenfit.diagnose.facts import Facts
from whenfit.diagnose.performance.assessment import Miss, PerformanceAssessment
from whenfit.diagnose.performance.control_limits import robust_sd, step_sd
from whenfit.diagnose.performance.refits import Refits
from whenfit.diagnose.performance.timeline import Timeline, average, total
from whenfit.stats.arrays import Array, fill_nan, highest, last_true, median, pick, ratio, scatter, shifted

_LEFT = (0.5, 0.3, 0.15, 0.05, 0.01, 1e-3, 1e-5)
"""The shares of a shock that may be left of it."""
_DECAYS = 7.0
"""How much more a decay must explain than a step, in noise variances: about a 1% chance."""
_ABSORBED, _SHOCKING = 3.5, 3.0
"""In standard errors; and in one period's standard deviations."""


def find_decay(miss: Miss, timeline: Timeline, ahead: float) -> tuple[Array, Array]:
    """Whether, since it came on, the miss is much better told as a decay than as a step; and as one to nothing."""
    (shrinks, fades), excess = np.zeros((2, len(miss.found)), dtype=bool), miss.excess[miss.found]
    noise, place = step_sd(excess) ** 2, np.arange(timeline.width)
    # The miss that was found may be the tail of a shock that began earlier.
    is_calm = ~(excess + shifted(excess) > np.sqrt(noise)[:, None]) & (
        place < timeline.width - miss.length[miss.found, None]
    )
    calm = last_true(is_calm)
    excess = np.where(place > calm[:, None], excess, np.nan)[:, calm.min() + 1 :]
    onset = np.argmax(excess >= 0.5 * highest(excess)[:, None], axis=1)
    age = np.arange(excess.shape[1]) - onset[:, None]
    inside = (age >= 0) & ~np.isnan(excess)
    excess, many = fill_nan(excess) * inside, np.maximum(inside.sum(axis=1), 1)
    # The squares that each shape explains: a step, a decay, and a decay that settles above zero.
    step = excess.sum(axis=1) ** 2 / many
    decay, settling = np.zeros((2, len(excess)))
    for left in _LEFT:
        curve = inside * left ** (np.maximum(age, 0) / np.maximum(many - 1, 1)[:, None])
        decay = np.fmax(decay, ratio(total(excess, curve) ** 2, total(curve, curve)))
        height = curve.sum(axis=1) / many
        curve = (curve - height[:, None]) * inside
        size = fill_nan(ratio(total(excess, curve), total(curve, curve)))
        stays = excess.sum(axis=1) / many - size * height > 0.2 * size
        settling = np.maximum(settling, stays * (step + size * total(excess, curve)))
    # A miss that wanders, as one far ahead does, falls for a while by chance.
    unexplained = (total(excess, excess) - np.maximum(decay, settling)) / np.maximum(many - 2, 1)
    noise = np.maximum(noise, unexplained * (many > 2 * timeline.periods.rhythm.lasting)) * (1 + ahead)
    shrinks[miss.found] = decay - step > _DECAYS * noise
    fades[miss.found] = settling - decay < _DECAYS * noise
    return shrinks, shrinks & fades


def last_shock(miss: Miss, timeline: Timeline) -> Array:
    """The period that ended the last gross miss the other way, in the two seasons before this one began; or -1."""
    ended, found = np.full(len(miss.found), -1), miss.found
    timeline, excess, length = timeline.take(found), miss.excess[found], miss.length[found]
    before = np.where(timeline.earlier(length), excess, np.nan)
    sizes = -ratio(excess, np.fmax(step_sd(excess), robust_sd(before - median(before)[:, None]))[:, None])
    sizes = np.stack([shifted(sizes, 2), shifted(sizes), sizes])
    is_gross = (sizes.min(axis=0) > _SHOCKING / 2) & (sizes.mean(axis=0) > _SHOCKING)
    place = last_true(is_gross & timeline.last(length + 2 * timeline.periods.rhythm.season))
    ended[found] = np.where(place >= 0, pick(timeline.period, np.maximum(place, 0)), -1)
    return ended


@dataclass(frozen=True)
class _Echo:
    """A run of errors the other way, after a refit saw a one-off. Arrays are by segment."""

    one_off: Array
    is_on: Array
    length: Array
    is_over: Array
    calm: Array
    """The periods since it ended."""


def _find_echo(swing: Array, outliers: Array, timeline: Timeline, refits: Refits) -> _Echo:
    """Of the last one-off in which `swing` was high."""
    lasting, width, noise = timeline.periods.rhythm.lasting, timeline.width, step_sd(swing)
    place, is_hot = np.arange(width), outliers & (swing > 0)
    stop = last_true(is_hot) + 1
    start = last_true(~is_hot & (place < stop[:, None])) + 1
    one_off, refit = is_hot & (place >= start[:, None]), refits.first_to_see(start)
    first, usual = np.maximum(refit, stop)[:, None], fill_nan(median(np.where(place < start[:, None], swing, np.nan)))
    back = np.minimum(usual, 0)[:, None] - swing
    # Errors that have grown throw up a run one way and then the other by chance.
    error = np.fmax(noise, step_sd(np.where(place >= start[:, None] - 4, swing, np.nan)))
    is_due = (stop > 0) & (refit <= stop + lasting // 2) & (stop - start <= 2 * lasting)

    # It begins once the one-off is wholly over, which may be a little after its odd periods.
    to_now = fill_nan(back)[:, ::-1].cumsum(axis=1)[:, ::-1] / np.sqrt(width - place)
    to_now = np.where((place >= first) & (place <= first + 0.75 * lasting) & (place < width - 1), to_now, 0)
    length = width - np.argmax(to_now, axis=1)
    size, lately = (average(back, timeline.last(many)) for many in (length, np.maximum(length // 3, 2)))
    is_on = (
        is_due & (to_now.max(axis=1) > _ABSORBED * error) & (size > noise) & (lately > np.maximum(0.4 * size, noise))
    )
    # An echo is there from the start. A miss that follows a calm spell is a new change.
    opening = np.maximum(length // 2, 1)
    at_first = timeline.average(back, length, skip=length - opening)
    is_on &= ~((at_first < 0.3 * size) & ((size - at_first) * np.sqrt(opening) > _ABSORBED * noise))
    # A refit cannot take in more than there was; and a miss that outlives refit after refit has another cause.
    is_on &= (size < 1.2 * average(-back, one_off)) & ((length <= 2 * lasting) | (refits.within(length - 1) < 2))

    so_far = (fill_nan(back) * (place >= first)).cumsum(axis=1) / np.sqrt(np.maximum(place - first + 1, 1))
    calm = width - 1 - np.argmax(so_far, axis=1)
    is_calm = average(np.abs(back), timeline.last(calm)) < 1.3 * noise
    is_over = (
        is_due
        & ~is_on
        & (so_far.max(axis=1) > _ABSORBED * error)
        & is_calm
        & (width - first[:, 0] - calm <= 2 * lasting)
    )
    return _Echo(one_off, is_on, length, is_over, calm)


def recognise_absorbed(performance: PerformanceAssessment, timeline: Timeline, refits: Refits) -> PerformanceAssessment:
    """Where a refit took in a one-off and the model has erred the other way since, that is the miss."""
    rows = np.flatnonzero(performance.outliers.any(axis=1) & (refits.within(np.array(timeline.width)) > 0))
    if not len(rows):
        return performance
    among = performance.outliers[rows], timeline.take(rows), refits.take(rows)
    high, low = (_find_echo(sign * performance.swing[rows], *among) for sign in (1, -1))
    is_high = high.is_on | (high.is_over & ~low.is_on)

    def everyone(values: Array) -> Array:
        return scatter(values, rows, len(performance.outliers))

    found, is_over = everyone(high.is_on | low.is_on), everyone(high.is_over | low.is_over)
    length, calm = (everyone(np.where(is_high, *each)) for each in ((high.length, low.length), (high.calm, low.calm)))
    window, side = everyone(np.where(is_high[:, None], high.one_off, low.one_off)), everyone(np.where(is_high, 1, -1))

    facts = Facts.of(
        "absorbed_one_off",
        one_off_length=window.sum(axis=1),
        one_off_onset=pick(timeline.period, np.argmax(window, axis=1)),
        is_high=side > 0,
        length=length,
    )
    absorbed = Miss("absorbed_one_off", found, length, -side[:, None] * performance.swing, facts, tests_refits=False)

    def others(miss: Miss) -> Miss:
        return replace(miss, found=miss.found & ~found & ~(is_over & (miss.length > calm)))

    return replace(
        performance,
        too_narrow=tuple(map(others, performance.too_narrow)),
        passing=performance.passing and others(performance.passing),
        off_level=others(performance.off_level),
        drifted=(absorbed, *map(others, performance.drifted)),
        is_young=performance.is_young & ~found,
    )
