"""Telling a shock from a lasting change, and finding what an old shock has left in a model."""

from dataclasses import replace

import numpy as np

from whenfit.core.arrays import Array, highest, known, last_true, median, pick, ratio, shifted
from whenfit.diagnose.normal import step_sd
from whenfit.diagnose.reading import Miss, Reading
from whenfit.diagnose.refits import Refits
from whenfit.diagnose.timeline import Timeline, average, total

_LEFT = (0.5, 0.3, 0.15, 0.05, 0.01, 1e-3, 1e-5)
"""The shares of a shock that may be left of it."""
_DECAYS = 7.0
_ABSORBED, _SHOCKING = 3.5, 3.0
"""In standard errors; and in one period's standard deviations."""


def find_decay(miss: Miss, timeline: Timeline) -> tuple[Array, Array]:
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
    excess, many = known(excess) * inside, np.maximum(inside.sum(axis=1), 1)
    # The squares that each shape explains: a step, a decay, and a decay that settles above zero.
    step = excess.sum(axis=1) ** 2 / many
    decay, settling = np.zeros((2, len(excess)))
    for left in _LEFT:
        curve = inside * left ** (np.maximum(age, 0) / np.maximum(many - 1, 1)[:, None])
        decay = np.fmax(decay, ratio(total(excess, curve) ** 2, total(curve, curve)))
        height = curve.sum(axis=1) / many
        curve = (curve - height[:, None]) * inside
        size = known(ratio(total(excess, curve), total(curve, curve)))
        stays = excess.sum(axis=1) / many - size * height > 0.2 * size
        settling = np.maximum(settling, stays * (step + size * total(excess, curve)))
    shrinks[miss.found] = decay - step > _DECAYS * noise
    fades[miss.found] = settling - decay < _DECAYS * noise
    return shrinks, shrinks & fades


def last_shock(miss: Miss, timeline: Timeline) -> Array:
    """The period that ended the last gross miss the other way, in the two seasons before this one began; or -1."""
    sizes = -ratio(miss.excess, step_sd(miss.excess)[:, None])
    sizes = np.stack([shifted(sizes, 2), shifted(sizes), sizes])
    is_gross = (sizes.min(axis=0) > _SHOCKING / 2) & (sizes.mean(axis=0) > _SHOCKING)
    place = last_true(is_gross & timeline.last(miss.length + 2 * timeline.periods.rhythm.season))
    return np.where(miss.found & (place >= 0), pick(timeline.period, np.maximum(place, 0)), -1)


def recognise_absorbed(reading: Reading, timeline: Timeline, refits: Refits) -> Reading:
    """Where a refit took in a one-off and the model has erred the other way since, that is the miss."""
    if not (reading.odd.any() and refits.within(np.array(timeline.width)).any()):
        return reading
    rhythm, noise = timeline.periods.rhythm, step_sd(reading.swing)
    found, length = np.zeros(len(noise), dtype=bool), np.ones(len(noise), dtype=np.intp)
    side, window, place = np.ones(len(noise)), np.zeros_like(reading.odd), np.arange(timeline.width)
    for sign in (1, -1):
        is_hot = reading.odd & (sign * reading.swing > 0)
        stop = last_true(is_hot) + 1
        start = last_true(~is_hot & (place < stop[:, None])) + 1
        refit = refits.first_to_see(start)
        since = timeline.width - np.maximum(refit, stop)
        usual = known(median(np.where(place < start[:, None], reading.swing, np.nan)))
        back = -sign * (reading.swing - usual[:, None])
        size, lately = (average(back, timeline.last(many)) for many in (since, np.maximum(since // 3, 2)))
        is_due = (stop > 0) & (refit <= stop + rhythm.lasting // 2) & (stop - start <= 2 * rhythm.lasting)
        # Errors that have grown throw up a run one way and then the other by chance.
        error = np.fmax(noise, step_sd(np.where(timeline.last(timeline.width - start + 4), back, np.nan)))
        is_clear = (since >= 2) & (size * np.sqrt(since) > _ABSORBED * error) & (lately > np.maximum(0.4 * size, noise))
        # A refit cannot take in more than there was; and one that outlives its window is no longer the cause.
        is_echo = size < 1.2 * average(-back, is_hot & (place >= start[:, None]))
        is_echo &= (since <= 2 * rhythm.lasting) | (refits.within(since - 1) < 2)
        chosen = (
            is_due
            & is_clear
            & is_echo
            & (-sign * median(np.where(timeline.last(since), reading.swing, np.nan)) > noise)
        )
        found, length, side = found | chosen, np.where(chosen, since, length), np.where(chosen, sign, side)
        window = np.where(chosen[:, None], is_hot & (place >= start[:, None]), window)

    def say(s: int) -> str:
        periods, first = timeline.periods, timeline.period[s, np.argmax(window[s])]
        return (
            f"A refit took in a one-off ({periods.count(window[s].sum())} from {periods.say(first)}), and predictions "
            f"have run too {'high' if side[s] > 0 else 'low'} for {periods.count(length[s])} since; refit without it"
        )

    absorbed = Miss("absorbed_one_off", found, length, -side[:, None] * reading.swing, say, tests_refits=False)

    def others(miss: Miss) -> Miss:
        return replace(miss, found=miss.found & ~found)

    return replace(
        reading,
        too_narrow=tuple(map(others, reading.too_narrow)),
        passing=reading.passing and others(reading.passing),
        off_level=others(reading.off_level),
        drifted=(absorbed, *map(others, reading.drifted)),
        is_young=reading.is_young & ~found,
    )
