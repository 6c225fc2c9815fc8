"""Telling a step from a slope and from noise. A feed breaks in a step; a season is a slope."""

import numpy as np

from whenfit.diagnose.checks.step_rules import StepRule
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, fill_nan, highest, lowest, within
from whenfit.stats.periods import Rhythm

_SUSPECT, _SURE = 2.5, 5.0
"""Standard errors at which a step is followed, and at which it is believed."""
_PRIOR_PERIODS = 2
"""The rule's wobble weighs as much as this much history."""
_MIN_WOBBLE_RATIO = 1 / 16
"""Of the rule's variance. A calm history must not make every small move a step."""
_NOISE_MARGIN = 2
"""Standard errors of sampling noise by which a value gets the benefit of the doubt."""
_SUDDEN_SHARE = 0.75
"""A step makes this much of its move within two periods. A slope does not."""
_MAX_GROWTH = 1.1
"""Later periods count for at most this much of the first jump, so a slope that carries on cannot add up to a step."""
_ENDED_SIZE = 0.5
"""A step has ended once it is surely below this much of the smallest that matters."""
_REPAIR_SHARE = 0.55
"""A sudden move back by this much of a step is its repair."""
_MAX_PULL = 4
"""In standard deviations, so that one wild period cannot drag the level."""
_LEVEL_GAIN = 0.45
"""How fast the level follows a series with no sampling noise: fast enough to keep up with a season."""
_EXACT_GAP = 7
"""A schedule with longer gaps may slip by a period, as months do."""


def find_steps(values: Array, noise: Array, rule: StepRule, rhythm: Rhythm, accepted: Array | None = None) -> Runs:
    """The runs in which each row stood apart from the periods before. Unknown periods do not end a run."""
    top, bottom = highest(values), lowest(values)
    rises, falls = rule.size(top, bottom) >= 1, rule.size(bottom, top) >= 1
    rows = np.flatnonzero({1: rises, -1: falls, 0: rises | falls}[rule.side] & (top > bottom))
    if not len(rows):
        return Runs.none()
    follower = _Follower((len(rows), values.shape[1]), rule, rhythm)
    by_period, variances = values[rows].T.copy(), fill_nan(noise[rows].T) ** 2
    for period in range(max(values.shape[1] - rhythm.memory, 0), values.shape[1]):
        if accepted is not None and accepted[rows, period].any():
            follower.restart(accepted[rows, period])
        follower.see(by_period[period], variances[period], period)
    runs = Runs.of(follower.broken)
    runs = runs.where(~_is_routine(runs, rhythm.cycle))
    if rule.seasonal and runs:
        runs = runs.where(~_recurs(runs, follower.suspected, rhythm.season))
    return runs.among(rows)


def _is_routine(runs: Runs, cycle: int) -> Array:
    """Steps that come at even gaps and last no longer than before, such as a market closed at weekends."""
    if len(runs) < 2:
        return np.zeros(len(runs), dtype=bool)
    gap, length = np.diff(runs.start), runs.length
    follows = (np.diff(runs.row) == 0) & (length[1:] <= length[:-1] + (gap > _EXACT_GAP))
    is_even = follows[1:] & follows[:-1] & (np.abs(np.diff(gap)) <= (gap[1:] > _EXACT_GAP))
    repeats = follows & (np.r_[False, is_even] | np.r_[is_even, False] | ((gap == cycle) & (cycle > 1)))
    return np.asarray(np.r_[False, repeats] | np.r_[repeats, False])


def _recurs(runs: Runs, suspected: Array, season: int) -> Array:
    def earlier(period: Array) -> Array:
        near = period[:, None] - season + np.arange(-1, 2)
        was = suspected[runs.row[:, None], np.clip(near, 0, None)] & (near >= 0) & (near < runs.start[:, None])
        return np.asarray(was.any(axis=1))

    return np.asarray(earlier(runs.start) & earlier(runs.stop - 1))


class _Follower:
    """Each row's normal level, learnt only from periods outside a step, and the step it is in."""

    def __init__(self, shape: tuple[int, int], rule: StepRule, rhythm: Rhythm) -> None:
        self.broken, self.suspected = np.zeros(shape, dtype=bool), np.zeros(shape, dtype=bool)
        self._rule, self._rhythm, rows = rule, rhythm, shape[0]
        self._level, self._level_variance, self._seen = np.zeros(rows), np.zeros(rows), np.zeros(rows)
        self._excess, self._last, self._before_last = np.zeros(rows), np.zeros(rows), np.zeros(rows)
        self._start, self._sign, self._length = np.zeros(rows, dtype=np.intp), np.zeros(rows), np.zeros(rows)
        self._first_jump, self._jumps, self._variances = np.zeros(rows), np.zeros(rows), np.zeros(rows)
        self._believed = np.zeros(rows, dtype=bool)

    def restart(self, chosen: Array) -> None:
        self._seen[chosen] = self._excess[chosen] = self._length[chosen] = 0
        self._believed[chosen] = False

    def see(self, value: Array, variance: Array, period: int) -> None:
        present = ~np.isnan(value)
        value = np.where(present, value, self._level)
        if self._length.any():
            self._end(value, present, np.sqrt(variance))
        jump, prior = value - self._level, np.square(self._rule.wobble(self._level))
        learnt = (_PRIOR_PERIODS * prior + self._excess) / (_PRIOR_PERIODS + self._seen)
        wobble = np.maximum(learnt, _MIN_WOBBLE_RATIO * prior)
        sd = np.sqrt(variance + self._level_variance + wobble)
        begins = present & (self._length == 0) & (self._seen > 0) & (np.abs(jump) > _SUSPECT * sd)
        if begins.any():
            recent_move = (value - self._before_last) * np.sign(jump)
            sudden = recent_move >= _SUDDEN_SHARE * np.abs(jump) - _NOISE_MARGIN * np.sqrt(variance)
            harmless = np.sign(jump) == -self._rule.side
            begins &= sudden & (np.where(harmless, self._rule.size(self._level, value), self._size(value)) >= 1)
            self._start[begins], self._sign[begins] = period, np.sign(jump[begins])
            self._first_jump[begins] = self._jumps[begins] = self._variances[begins] = 0
        inside = present & (begins | (self._length > 0))
        if inside.any():
            self._weigh(inside, np.abs(jump), variance, wobble, period)
        self.broken[:, period] = self._believed
        self.suspected[:, period] = (self._length > 0) & (self._sign != -self._rule.side)
        pull = np.where(self._seen > 0, within(jump, -_MAX_PULL * sd, _MAX_PULL * sd), jump)
        self._learn(present & ~inside, pull, variance, wobble)
        self._before_last = np.where(present, np.where(self._seen > 1, self._last, self._level), self._before_last)
        self._last = np.where(present, value, self._last)

    def _size(self, value: Array) -> Array:
        return self._rule.size(value, self._level)

    def _end(self, value: Array, present: Array, noise: Array) -> None:
        inside, height = present & (self._length > 0), self._jumps / np.maximum(self._length, 1)
        is_back = (value - self._level) * self._sign < self._rule.remaining * height
        is_back |= self._believed & (self._size(value + _NOISE_MARGIN * noise * self._sign) < _ENDED_SIZE)
        # A step that did no harm, or was never believed, becomes the new normal in time.
        moved_on = ~self._believed & (self._length >= self._rhythm.lasting)
        if self._rule.side == 0:
            # The season may have moved while the feed was broken, so a repair need not return to the old level.
            moved_on |= (self._length > 1) & ((self._last - value) * self._sign > _REPAIR_SHARE * height)
        self._level = np.where(inside & moved_on & ~is_back, value, self._level)
        ended = inside & (is_back | moved_on)
        self._length[ended], self._believed[ended] = 0, False
        self._last[ended] = self._before_last[ended] = self._level[ended]

    def _weigh(self, inside: Array, jump: Array, variance: Array, wobble: Array, period: int) -> None:
        self._length += inside
        self._first_jump = np.where(inside & (self._length <= 2), np.maximum(self._first_jump, jump), self._first_jump)
        self._jumps += inside * np.minimum(jump, _MAX_GROWTH * self._first_jump)
        self._variances += inside * variance
        length = np.maximum(self._length, 1)
        height = self._jumps / length
        sure = height > _SURE * np.sqrt(self._variances / length**2 + self._level_variance + wobble / np.sqrt(length))
        matters = self._size(self._level + self._sign * height) >= np.where(length > 1, 1, self._rule.at_once)
        now = inside & ~self._believed & sure & matters & (self._sign != -self._rule.side)
        self.broken[now, :period] |= np.arange(period) >= self._start[now, None]
        self._believed |= now

    def _learn(self, healthy: Array, jump: Array, variance: Array, wobble: Array) -> None:
        self._excess += (healthy & (self._seen > 0)) * (jump**2 - variance - self._level_variance)
        self._seen += healthy
        least_gain = _LEVEL_GAIN * np.sqrt(wobble / (wobble + variance))
        gain = healthy * np.maximum(1 / np.maximum(self._seen, 1), least_gain)
        self._level = self._level + gain * jump
        self._level_variance = (1 - gain) ** 2 * self._level_variance + gain**2 * variance
