"""Telling a shock from a lasting change, and finding what an old shock has left in a model."""

from dataclasses import replace

import numpy as np

from whenfit.core.arrays import Array, known, last_true, median, pick, ratio, shifted
from whenfit.diagnose.normal import step_sd
from whenfit.diagnose.reading import Miss, Reading
from whenfit.diagnose.refits import Refits
from whenfit.diagnose.timeline import Timeline, average

_FADED = 0.6
_ABSORBED, _SHOCKING = 3.5, 3.0
"""In standard errors; and in one period's standard deviations."""


def is_fading(miss: Miss, timeline: Timeline) -> Array:
    """Whether the miss has shrunk from each third of its span to the next. One that has settled is not fading."""
    third = np.maximum(miss.length // 3, 1)
    last, not_first = timeline.last(third), timeline.last(miss.length - third)
    parts = (timeline.last(miss.length) & ~not_first, not_first & ~last, last)
    first, middle, newest = (average(miss.excess, part) for part in parts)
    error = step_sd(miss.excess) * np.sqrt(2 / third)
    is_falling = (first > middle) & (middle - newest > np.maximum(0.7 * error, 0.1 * first))
    return np.asarray(miss.found & is_falling & (newest < _FADED * first) & (first - newest > 2.5 * error))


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
        is_clear = (since >= 2) & (size * np.sqrt(since) > _ABSORBED * noise) & (lately > np.maximum(0.4 * size, noise))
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
        off_level=others(reading.off_level),
        drifted=(absorbed, *map(others, reading.drifted)),
        is_young=reading.is_young & ~found,
    )
