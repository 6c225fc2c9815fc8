"""Whether a series has left its normal range, since when, and whether it is still out."""

from dataclasses import dataclass, fields

import numpy as np

from whenfit.core.arrays import Array, count, highest, known, median, pick, quantile, ratio
from whenfit.diagnose.normal import Normal, learn_normal, step_sd
from whenfit.diagnose.timeline import Timeline, average

ALARM = 4.0
"""In standard errors. It allows for the choice among window lengths and for a fresh look every period."""
_ODD = 3.6
_ENDED = 4.0
"""The log likelihood ratio at which the newest periods show that a departure is over."""
_LEAST_HISTORY = 2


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


@dataclass(frozen=True)
class Window:
    """By segment: its last `length` periods against those before."""

    score: Array
    length: Array
    recent: Array
    normal: Array
    sd: Array
    is_material: Array
    is_over: Array
    is_seasonal: Array

    @property
    def found(self) -> Array:
        return np.asarray(self.stands_out & ~self.is_seasonal)

    @property
    def stands_out(self) -> Array:
        return np.asarray((self.score >= ALARM) & self.is_material & ~self.is_over)

    def or_else(self, other: "Window", keep: Array) -> "Window":
        return Window(*(np.where(keep, getattr(self, f.name), getattr(other, f.name)) for f in fields(self)))


@dataclass(frozen=True)
class Departure:
    window: Window
    odd: Array
    """Packed: single periods far outside the normal range, unless the same period was a season ago."""
    is_unprecedented: Array
    """The latest period is odd, and more so than this segment's tails explain."""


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
        best, odd = None, None
        for low, high in ((1, max(lasting - 2, 4)), (max(lasting - 1, 5), 3 * lasting), (3 * lasting + 1, np.inf)):
            allowed = np.where((lengths >= np.maximum(low, shortest[:, None])) & (lengths <= high), contrast, -np.inf)
            if best is not None and not np.isfinite(allowed).any():
                continue
            is_possible = np.isfinite(allowed.max(axis=1))
            length = np.where(is_possible, allowed.argmax(axis=1) + 1, 1)
            history = np.where(self._timeline.earlier(length), self._values, np.nan)
            normal = learn_normal(history, self._root_weight, self._sampling, np.multiply(self._series.matters, 0.1))
            window = self._judge(length, normal, is_possible)
            odd = odd or self._odd(normal, history)
            best = window if best is None else best.or_else(window, _merit(best) >= _merit(window))
        assert best is not None
        assert odd is not None
        return Departure(best, *odd)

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
        span = min(max(int(length.max()), 8), self._timeline.width)
        inside = self._timeline.last(length)[:, -span:]
        values, weight = np.where(inside, self._values[:, -span:], np.nan), self._weight[:, -span:] * inside
        # Errors that have grown make a run of one sign likelier.
        lately = np.where(self._timeline.last(np.maximum(length, 8))[:, -span:], self._values[:, -span:], np.nan)
        sd = np.fmax(normal.sd, np.where(length >= 6, 0.8, 0.6) * step_sd(lately))
        middle, reach = median(values)[:, None], ratio(3 * sd[:, None], self._root_weight[:, -span:])
        values = np.clip(values, middle - reach, middle + reach)
        recent = average(values, weight)
        direction = self._series.side or np.sign(recent)
        # A short window must be out in every period: one wild value is a one-off.
        least = -highest(-(values - normal.centre[:, None]) * np.reshape(direction, (-1, 1)))
        centre, centre_error = normal.centre, normal.error(normal.periods)
        if not self._series.side:
            # Models are built to be unbiased, so a usual bias that noise can explain is mostly taken for zero.
            belief = np.clip(1 - known(ratio(1.5 * centre_error, centre), 1) ** 2, 0, 1)
            centre, centre_error = centre * belief, centre_error * np.sqrt(np.maximum(belief, 0.3))
        effect = self._effect(recent, centre)
        effect = np.where(length <= 4, np.minimum(effect, 2 * least), effect)
        score = normal.score(effect, np.hypot(normal.error(weight.sum(axis=1), sd), centre_error))

        rest_level = (recent - effect * direction)[:, None]
        noise = 2 * (sd**2 * (1 + normal.correlation))[:, None]
        back = known(ratio(weight * ((values - recent[:, None]) ** 2 - (values - rest_level) ** 2), noise))
        newest = self._values[:, -span:]
        is_far_back = ((newest - rest_level) * np.reshape(direction, (-1, 1)) < 0.25 * effect[:, None])[:, -1]
        is_over = np.cumsum(back[:, ::-1], axis=1).max(axis=1) > _ENDED
        is_over |= is_far_back & (effect * self._root_weight[:, -1] > 5 * sd)
        then = np.where(inside, self._last_season[:, -span:], np.nan)
        is_seasonal = (count(then) >= 0.6 * length) & ((average(then, weight) - centre) * direction > 0.55 * effect)
        is_seasonal &= length <= self._timeline.periods.rhythm.season / 2
        score = np.where(is_possible, score, 0)
        return Window(
            score, length, recent, normal.centre, normal.sd, effect >= self._series.matters, is_over, is_seasonal
        )

    def _odd(self, normal: Normal, history: Array) -> tuple[Array, Array]:
        centre = normal.centre[:, None]
        effect = known(self._effect(self._values, centre))
        gap = effect * self._root_weight
        bar = normal.sd * np.sqrt(normal.freedom * np.expm1(_ODD**2 / normal.freedom))
        recurs = np.sign(self._values - centre) * (self._last_season - centre) > 0.55 * effect
        odd = (gap > bar[:, None]) & (effect >= 2 * np.reshape(self._series.matters, (-1, 1))) & ~recurs
        tail = np.sort(np.where(np.isnan(history), 0, gap), axis=1)
        second_worst = pick(tail, np.full(len(tail), max(tail.shape[1] - 2, 0)))
        return odd, odd[:, -1] & (gap[:, -1] > 1.5 * second_worst)


def _merit(window: Window) -> Array:
    return np.asarray(window.score + 100 * window.stands_out)
