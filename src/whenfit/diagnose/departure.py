"""Whether a series has left its normal range, since when, and whether it is still out."""

from dataclasses import dataclass, fields, replace

import numpy as np

from whenfit.core.arrays import Array, count, highest, known, median, quantile, ratio
from whenfit.diagnose.normal import Normal, in_threes, learn_normal, step_sd
from whenfit.diagnose.timeline import Timeline, average

ALARM = 4.0
"""In standard errors. It allows for the choice among window lengths and for a fresh look every period."""
_ODD, _SUSPECT = 3.6, 2.5
_ENDED = 4.0
"""The log likelihood ratio at which the newest periods show that a departure is over."""
_LEAST_HISTORY = 2
_POWER = 0.84


@dataclass(frozen=True)
class Series:
    values: Array
    """Packed by a timeline."""
    sampling: Array
    """Each value's variance from the number of its rows, where that is known; else 0."""
    side: int
    """The harmful direction: 1, -1, or 0 for away from zero."""
    matters: Array | float
    """The smallest departure worth acting on."""
    gross: Array | float = np.inf
    """A departure that needs less proof."""
    overlap: float = 0
    """How many periods ahead the forecasts typically look. One surprise is then in that many periods' errors."""


@dataclass(frozen=True)
class Window:
    """By segment: its last `length` periods against those before."""

    score: Array
    length: Array
    recent: Array
    normal: Array
    sd: Array
    is_real: Array
    """Both material and more than noise."""
    is_over: Array
    is_seasonal: Array

    @property
    def found(self) -> Array:
        return np.asarray(self.stands_out & ~self.is_seasonal)

    @property
    def stands_out(self) -> Array:
        return np.asarray(self.is_real & ~self.is_over)

    def or_else(self, other: "Window", keep: Array) -> "Window":
        return Window(*(np.where(keep, getattr(self, f.name), getattr(other, f.name)) for f in fields(self)))


@dataclass(frozen=True)
class Departure:
    window: Window
    odd: Array
    """Packed: single periods far outside the normal range, unless the same period was a season ago."""
    is_unprecedented: Array
    """The latest period is odd, and more so than this segment's tails explain."""
    smallest: Array
    """The least lasting departure that would be found four times in five."""


def find_departure(series: Series, timeline: Timeline, shortest: Array) -> Departure:
    return _Search(series, timeline).run(shortest)


class _Search:
    def __init__(self, series: Series, timeline: Timeline) -> None:
        self._series, self._timeline, self._values = series, timeline, series.values
        self._sampling = known(median(np.where(np.isnan(series.values), np.nan, series.sampling)))
        wobble = np.maximum(known(step_sd(series.values)) ** 2 - self._sampling, 0)[:, None]
        # A period with few rows counts for less.
        weight = np.minimum(known(ratio(self._sampling[:, None] + wobble, series.sampling + wobble), 1), 4)
        self._weight = np.where(np.isnan(series.values), 0, weight)
        self._root_weight = np.sqrt(self._weight)
        self._last_season = timeline.a_season_ago(series.values)

    def _effect(self, recent: Array, normal: Array) -> Array:
        if self._series.side:
            return np.asarray((recent - normal) * self._series.side)
        # A model that got better is no alarm, so only the part that leads away from zero counts.
        return np.asarray(np.abs(recent) - np.maximum(normal * np.sign(recent), 0))

    def run(self, shortest: Array) -> Departure:
        contrast, lasting = self._contrast(), self._timeline.periods.rhythm.lasting
        lengths = np.arange(1, contrast.shape[1] + 1)
        best, odd, smallest = None, None, None
        passed = merit = np.full(len(contrast), -np.inf)
        for low, high in ((1, max(lasting - 2, 4)), (max(lasting - 1, 5), 3 * lasting), (3 * lasting + 1, np.inf)):
            allowed = np.where((lengths >= np.maximum(low, shortest[:, None])) & (lengths <= high), contrast, -np.inf)
            if best is not None and not np.isfinite(allowed).any():
                continue
            is_possible = np.isfinite(allowed.max(axis=1))
            length = np.where(is_possible, allowed.argmax(axis=1) + 1, 1)
            history = np.where(self._timeline.earlier(length), self._values, np.nan)
            normal = learn_normal(history, self._root_weight, self._sampling, np.multiply(self._series.matters, 0.1))
            normal = normal.with_overlap(self._series.overlap)
            window = self._judge(length, normal, is_possible)
            # The sharpest onset may lie just short of this band.
            nearby = np.where(
                (lengths >= np.maximum(low - 3, shortest[:, None])) & (lengths <= high), contrast, -np.inf
            )
            window = replace(window, length=np.where(is_possible, nearby.argmax(axis=1) + 1, 1))
            # A longer window that only dilutes an episode which is over is over too.
            window = replace(window, is_over=window.is_over | (allowed.max(axis=1) < passed))
            passed = np.where(window.is_over, np.maximum(passed, allowed.max(axis=1)), passed)
            if odd is None:
                odd, smallest = self._odd(normal, history), self._smallest(normal)
            own_merit = np.where(window.stands_out, allowed.max(axis=1), -1 / np.maximum(window.score, 1e-9))
            best = window if best is None else best.or_else(window, merit >= own_merit)
            merit = np.maximum(merit, own_merit)
        assert best is not None
        assert odd is not None
        assert smallest is not None
        return Departure(best, *odd, smallest)

    def _smallest(self, normal: Normal) -> Array:
        lasting, periods = self._timeline.periods.rhythm.lasting, count(self._values)
        error = np.hypot(normal.error(np.full(len(periods), lasting)), normal.error(normal.periods))
        bar = error * np.sqrt(normal.freedom * np.expm1(ALARM**2 / normal.freedom))
        return np.where(periods >= 4, np.maximum(bar, self._series.matters) + _POWER * error, np.nan)

    def _contrast(self) -> Array:
        """For each length from 1, how sharply the last periods differ from the rest."""
        values, newest = self._values, median(self._values[:, -3:])
        low, high = np.fmin(quantile(values, 0.03), newest), np.fmax(quantile(values, 0.97), newest)
        sums = np.cumsum((known(np.clip(values, low[:, None], high[:, None])) * self._weight)[:, ::-1], axis=1)
        weights = np.cumsum(self._weight[:, ::-1], axis=1)
        rest = np.maximum(weights[:, -1:] - weights, 0)
        effect = self._effect(ratio(sums, weights), ratio(sums[:, -1:] - sums, rest))
        lengths = np.arange(1, values.shape[1] + 1)
        has_history = count(values)[:, None] - lengths >= np.maximum(_LEAST_HISTORY, lengths / 5)
        return np.where(has_history, known(effect * np.sqrt(weights * rest), -np.inf), -np.inf)

    def _judge(self, length: Array, normal: Normal, is_possible: Array) -> Window:
        series, rhythm = self._series, self._timeline.periods.rhythm
        span = min(max(int(length.max()), 8), self._timeline.width)
        age, raw = np.arange(span, 0, -1), self._values[:, -span:]
        inside = age <= length[:, None]
        weight = self._weight[:, -span:] * inside
        # Errors that have grown make a run of one sign likelier.
        lately = step_sd(np.where(age <= np.maximum(length, 8)[:, None], raw, np.nan))
        sd = np.fmax(normal.sd, np.where(length >= 6, 0.8, 0.6) * lately)
        values = np.where(inside, raw, np.nan)
        middle, reach = median(values)[:, None], ratio(3 * sd[:, None], self._root_weight[:, -span:])
        recent = average(np.clip(values, middle - reach, middle + reach), weight)

        centre, centre_error = normal.centre, normal.error(normal.periods)
        if not series.side:
            # Models are built to be unbiased, so a usual bias that noise can explain is mostly taken for zero.
            belief = np.clip(1 - known(ratio(1.5 * centre_error, centre), 1) ** 2, 0, 1)
            centre, centre_error = centre * belief, centre_error * np.sqrt(np.maximum(belief, 0.3))
        effect, direction = self._effect(recent, centre), np.reshape(series.side or np.sign(recent), (-1, 1))
        excess = (values - recent[:, None]) * direction + effect[:, None]
        least = -highest(-excess)
        # A short window must be out in every period: one wild value is a one-off.
        proven = np.where(length <= 4, np.minimum(effect, 2 * least), effect)
        error = np.hypot(normal.error(weight.sum(axis=1), None if series.side else sd), centre_error)
        score = np.where(is_possible, normal.score(proven, error), 0)
        # A gross miss in every period of a long window matters even in a segment that has seen worse.
        is_gross = (effect >= series.gross) & (least >= effect / 2) & (length >= rhythm.lasting) & (score >= _SUSPECT)

        then = np.where(inside, self._last_season[:, -span:] - centre[:, None], np.nan) * direction
        is_seasonal = (count(then) >= 0.6 * length) & (average(then, weight) > 0.55 * effect)
        return Window(
            score=score,
            length=length,
            recent=recent,
            normal=normal.centre,
            sd=normal.sd,
            is_real=((score >= ALARM) | is_gross) & (proven >= series.matters),
            is_over=_is_over(excess, weight, effect, length, replace(normal, sd=sd)),
            is_seasonal=is_seasonal & (length <= rhythm.season / 2),
        )

    def _odd(self, normal: Normal, history: Array) -> tuple[Array, Array]:
        centre = normal.centre[:, None]
        effect = known(self._effect(self._values, centre))
        gap = effect * self._root_weight
        bar = normal.sd * np.sqrt(normal.freedom * np.expm1(_ODD**2 / normal.freedom))
        recurs = np.sign(self._values - centre) * (self._last_season - centre) > 0.55 * effect
        odd = (gap > bar[:, None]) & (effect >= 2 * np.reshape(self._series.matters, (-1, 1))) & ~recurs
        # Where lone periods are often far out, that is the segment's heavy tail.
        is_lone = ~np.isnan(history) & ~in_threes(odd)
        tail = np.sort(np.pad(gap * is_lone, ((0, 0), (3, 0))), axis=1)
        odd &= (gap > 1.6 * tail[:, -3:-2]) | in_threes(odd)
        return odd, odd[:, -1] & (gap[:, -1] > 1.5 * tail[:, -2])


def _is_over(excess: Array, weight: Array, effect: Array, length: Array, normal: Normal) -> Array:
    """Whether the newest periods of a window are back to normal, at once or by degrees."""
    age = np.arange(excess.shape[1], 0, -1)

    def newest(many: Array) -> tuple[Array, Array]:
        chosen = weight * (age <= many[:, None])
        return average(excess, chosen), normal.error(chosen.sum(axis=1))

    noise = 2 * normal.sd**2 * (1 + normal.correlation)
    for_normal = known(weight * (effect[:, None] - 2 * excess) * ratio(effect, noise)[:, None])
    has_ended = np.cumsum(for_normal[:, ::-1], axis=1).max(axis=1) > _ENDED
    has_ended |= (excess[:, -1] < effect / 4) & (effect * np.sqrt(weight[:, -1]) > 5 * normal.sd)
    third, _ = newest(np.maximum(length // 3, 3))
    half, half_error = newest((length + 1) // 2)
    first_half = average(excess, weight * (age > (length[:, None] + 1) // 2))
    has_faded = (first_half - half > 3 * half_error) & (half < _SUSPECT * half_error)
    return np.asarray(has_ended | has_faded | (third < 0.35 * effect))
