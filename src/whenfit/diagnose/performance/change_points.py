"""Whether a series has left its normal range, since when, and whether it is still out."""

from dataclasses import dataclass, replace

import numpy as np

from whenfit.diagnose.performance.control_limits import ControlLimits, in_threes, learn_limits, step_sd
from whenfit.diagnose.performance.timeline import Timeline, average
from whenfit.stats.arrays import Array, count, fill_nan, lowest, mask, median, pick, quantiles, ratio, scatter, within

ALARM = 4.0
"""In standard errors. It allows for the choice among window lengths and for a fresh look every period."""
_OUTLIER_SCORE = 3.6
"""In standard deviations. Normal noise passes it about once in 3,000 periods."""
_SUSPECT_SCORE = 2.5
"""In standard errors: too little for an alarm, but enough for a gross miss, or to doubt that one is over."""
_ENDED = 4.0
"""The log likelihood ratio at which the newest periods show that a departure is over."""
_LEAST_HISTORY = 2
_POWER = 0.84
"""The normal deviate for a chance of four in five."""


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
    """These two are asked only of segments with a real window, and of those that the caller names."""

    @property
    def found(self) -> Array:
        return np.asarray(self.stands_out & ~self.is_seasonal)

    @property
    def stands_out(self) -> Array:
        return np.asarray(self.is_real & ~self.is_over)

    def or_else(self, other: "Window", keep: Array) -> "Window":
        return Window(
            score=np.where(keep, self.score, other.score),
            length=np.where(keep, self.length, other.length),
            recent=np.where(keep, self.recent, other.recent),
            normal=np.where(keep, self.normal, other.normal),
            sd=np.where(keep, self.sd, other.sd),
            is_real=np.where(keep, self.is_real, other.is_real),
            is_over=np.where(keep, self.is_over, other.is_over),
            is_seasonal=np.where(keep, self.is_seasonal, other.is_seasonal),
        )


@dataclass(frozen=True)
class ChangePoint:
    window: Window
    outliers: Array
    """Packed: single periods far outside the normal range, unless the same period was a season ago."""
    is_unprecedented: Array
    """The latest period is odd, and more so than this segment's tails explain."""
    smallest: Array
    """The least lasting departure that would be found four times in five."""


def find_change_point(series: Series, timeline: Timeline, shortest: Array, wanted: Array | bool = False) -> ChangePoint:
    return _Search(series, timeline).run(shortest, wanted)


@dataclass(frozen=True)
class _Trial:
    """The sharpest window in one band of lengths. Arrays are by segment."""

    window: Window
    contrast: Array
    length: Array
    """As it was judged. The window's own may be a little shorter."""
    normal: ControlLimits
    """With the noise of the window itself, where that is larger."""
    centre: Array
    effect: Array


class _Search:
    def __init__(self, series: Series, timeline: Timeline) -> None:
        self._series, self._timeline, self._values = series, timeline, series.values
        is_known = ~np.isnan(series.values)
        self._sampling = fill_nan(median(mask(series.sampling, is_known)))
        wobble = np.maximum(fill_nan(step_sd(series.values)) ** 2 - self._sampling, 0)[:, None]
        # A period with few rows counts for less.
        self._weight = np.minimum(fill_nan(ratio(self._sampling[:, None] + wobble, series.sampling + wobble), 1), 4)
        self._weight[~is_known] = 0
        self._root_weight = np.sqrt(self._weight)

    def _effect(self, recent: Array, normal: Array) -> Array:
        if self._series.side:
            return np.asarray((recent - normal) * self._series.side)
        # A model that got better is no alarm, so only the part that leads away from zero counts.
        return np.asarray(np.abs(recent) - np.maximum(normal * np.sign(recent), 0))

    def run(self, shortest: Array, wanted: Array | bool) -> ChangePoint:
        contrast, lasting, width = self._contrast(), self._timeline.periods.rhythm.lasting, self._timeline.width
        trials: list[_Trial] = []
        for low, high in ((1, max(lasting - 2, 4)), (max(lasting - 1, 5), 3 * lasting), (3 * lasting + 1, width)):
            sharpest, length = _sharpest(contrast, low, high, shortest)
            if trials and not np.isfinite(sharpest).any():
                continue
            history = np.where(self._timeline.earlier(length), self._values, np.nan)
            normal = learn_limits(history, self._root_weight, self._sampling, np.multiply(self._series.matters, 0.1))
            normal = normal.with_overlap(self._series.overlap)
            if not trials:
                outliers, smallest = self._find_outliers(normal, history), self._smallest(normal)
            # The sharpest onset may lie just short of this band.
            nearby = np.where(np.isfinite(sharpest), _sharpest(contrast, low - 3, high, shortest)[1], 1)
            trials.append(self._try(length, nearby, normal, sharpest))
        rows = np.flatnonzero(np.any([trial.window.is_real for trial in trials], axis=0) | wanted)
        best, passed = trials[0].window, np.full(len(contrast), -np.inf)
        merit = passed
        for trial in trials:
            window = self._follow_up(trial, rows) if len(rows) else trial.window
            # A longer window that only dilutes an episode which is over is over too.
            window = replace(window, is_over=window.is_over | (trial.contrast < passed))
            passed = np.where(window.is_over, np.maximum(passed, trial.contrast), passed)
            own_merit = np.where(window.stands_out, trial.contrast, -1 / np.maximum(window.score, 1e-9))
            best, merit = best.or_else(window, merit >= own_merit), np.maximum(merit, own_merit)
        return ChangePoint(best, *outliers, smallest)

    def _smallest(self, normal: ControlLimits) -> Array:
        lasting, periods = self._timeline.periods.rhythm.lasting, count(self._values)
        error = np.hypot(normal.error(np.full(len(periods), lasting)), normal.error(normal.periods))
        bar = error * np.sqrt(normal.freedom * np.expm1(ALARM**2 / normal.freedom))
        return np.where(periods >= 4, np.maximum(bar, self._series.matters) + _POWER * error, np.nan)

    def _contrast(self) -> Array:
        """For each length from 1, how sharply the last periods differ from the rest."""
        values, newest = self._values, median(self._values[:, -3:])
        low, high = quantiles(values, 0.03, 0.97)
        values = fill_nan(within(values, np.fmin(low, newest)[:, None], np.fmax(high, newest)[:, None]))
        sums = np.cumsum((values * self._weight)[:, ::-1], axis=1)
        weights = np.cumsum(self._weight[:, ::-1], axis=1)
        rest = np.maximum(weights[:, -1:] - weights, 0)
        effect = self._effect(ratio(sums, weights), ratio(sums[:, -1:] - sums, rest))
        lengths = np.arange(1, values.shape[1] + 1)
        has_history = count(self._values)[:, None] >= lengths + np.maximum(_LEAST_HISTORY, -(-lengths // 5))
        contrast = effect * np.sqrt(weights * rest)
        contrast[np.isnan(contrast) | ~has_history] = -np.inf
        return np.asarray(contrast)

    def _inside(self, length: Array, rows: Array | slice = slice(None)) -> tuple[Array, Array]:
        """The values and weights of these segments' last `length` periods, in as few places as hold them all."""
        span = min(int(length.max()), self._timeline.width)
        inside = np.arange(span, 0, -1) <= length[:, None]
        return mask(self._values[rows, -span:], inside), self._weight[rows, -span:] * inside

    def _try(self, length: Array, nearby: Array, normal: ControlLimits, contrast: Array) -> _Trial:
        series, rhythm, (values, weight) = self._series, self._timeline.periods.rhythm, self._inside(length)
        # Errors that have grown make a run of one sign likelier.
        lately = step_sd(self._inside(np.maximum(length, 8))[0])
        sd = np.fmax(normal.sd, np.where(length >= 6, 0.8, 0.6) * lately)
        middle, reach = median(values)[:, None], ratio(3 * sd[:, None], self._root_weight[:, -values.shape[1] :])
        recent = average(within(values, middle - reach, middle + reach), weight)

        centre, centre_error = normal.centre, normal.error(normal.periods)
        if not series.side:
            # Models are built to be unbiased, so a usual bias that noise can explain is mostly taken for zero.
            belief = np.clip(1 - fill_nan(ratio(1.5 * centre_error, centre), 1) ** 2, 0, 1)
            centre, centre_error = centre * belief, centre_error * np.sqrt(np.maximum(belief, 0.3))
        effect = self._effect(recent, centre)
        least = lowest((values - recent[:, None]) * self._direction(recent)) + effect
        # A short window must be out in every period: one wild value is a one-off.
        proven = np.where(length <= 4, np.minimum(effect, 2 * least), effect)
        error = np.hypot(normal.error(weight.sum(axis=1), None if series.side else sd), centre_error)
        score = np.where(np.isfinite(contrast), normal.score(proven, error), 0)
        # A gross miss in every period of a long window matters even in a segment that has seen worse.
        is_gross = (
            (effect >= series.gross) & (least >= effect / 2) & (length >= rhythm.lasting) & (score >= _SUSPECT_SCORE)
        )
        is_real, unasked = ((score >= ALARM) | is_gross) & (proven >= series.matters), np.zeros_like(is_gross)
        window = Window(score, nearby, recent, normal.centre, normal.sd, is_real, unasked, unasked)
        return _Trial(window, contrast, length, replace(normal, sd=sd), centre, effect)

    def _direction(self, recent: Array) -> Array:
        return np.reshape(self._series.side or np.sign(recent), (-1, 1))

    def _last_season(self, rows: Array) -> Array:
        return self._timeline.take(rows).a_season_ago(self._values[rows])

    def _follow_up(self, trial: _Trial, rows: Array) -> Window:
        """Whether these segments' windows are over, or came a season ago too."""
        length, effect, recent = trial.length[rows], trial.effect[rows], trial.window.recent[rows]
        (values, weight), direction = self._inside(length, rows), self._direction(recent)
        excess = (values - recent[:, None]) * direction + effect[:, None]
        is_over = _is_over(excess, weight, effect, length, trial.normal.take(rows))
        then = mask(self._last_season(rows), np.arange(self._timeline.width, 0, -1) <= length[:, None])
        then = (then[:, -values.shape[1] :] - trial.centre[rows, None]) * direction
        is_seasonal = (count(then) >= 0.6 * length) & (average(then, weight) > 0.55 * effect)
        is_seasonal &= length <= self._timeline.periods.rhythm.season / 2
        is_over, is_seasonal = (scatter(each, rows, len(self._values)) for each in (is_over, is_seasonal))
        return replace(trial.window, is_over=is_over, is_seasonal=is_seasonal)

    def _find_outliers(self, normal: ControlLimits, history: Array) -> tuple[Array, Array]:
        effect = fill_nan(self._effect(self._values, normal.centre[:, None]))
        gap = effect * self._root_weight
        bar = normal.sd * np.sqrt(normal.freedom * np.expm1(_OUTLIER_SCORE**2 / normal.freedom))
        is_far = (gap > bar[:, None]) & (effect >= 2 * np.reshape(self._series.matters, (-1, 1)))
        if not len(rows := np.flatnonzero(is_far.any(axis=1))):
            return is_far, is_far[:, -1]
        gap, centre = gap[rows], normal.centre[rows, None]
        recurs = np.sign(self._values[rows] - centre) * (self._last_season(rows) - centre) > 0.55 * effect[rows]
        outliers = is_far[rows] & ~recurs
        # Where lone periods are often far out, that is the segment's heavy tail.
        is_lone = ~np.isnan(history[rows]) & ~in_threes(outliers)
        tail = np.sort(np.pad(gap * is_lone, ((0, 0), (3, 0))), axis=1)
        outliers &= (gap > 1.6 * tail[:, -3:-2]) | in_threes(outliers)
        is_unprecedented = outliers[:, -1] & (gap[:, -1] > 1.5 * tail[:, -2])
        return scatter(outliers, rows, len(is_far)), scatter(is_unprecedented, rows, len(is_far))


def _sharpest(contrast: Array, low: int, high: int, shortest: Array) -> tuple[Array, Array]:
    """The highest contrast among lengths from `low` to `high`, and its length; 1 where there is none."""
    low = max(low, 1)
    band = contrast[:, low - 1 : high]
    if not band.size:
        return np.full(len(band), -np.inf), np.ones(len(band), dtype=np.intp)
    if shortest.max() > low:
        band = np.where(low + np.arange(band.shape[1]) >= shortest[:, None], band, -np.inf)
    sharpest = pick(band, place := band.argmax(axis=1))
    return sharpest, np.where(np.isfinite(sharpest), low + place, 1)


def _is_over(excess: Array, weight: Array, effect: Array, length: Array, normal: ControlLimits) -> Array:
    """Whether the newest periods of a window are back to normal, at once or by degrees."""
    age = np.arange(excess.shape[1], 0, -1)

    def newest(many: Array) -> tuple[Array, Array]:
        chosen = weight * (age <= many[:, None])
        return average(excess, chosen), normal.error(chosen.sum(axis=1))

    noise = 2 * normal.sd**2 * (1 + normal.correlation)
    for_normal = fill_nan(weight * (effect[:, None] - 2 * excess) * ratio(effect, noise)[:, None])
    has_ended = np.cumsum(for_normal[:, ::-1], axis=1).max(axis=1) > _ENDED
    has_ended |= (excess[:, -1] < effect / 4) & (effect * np.sqrt(weight[:, -1]) > 5 * normal.sd)
    third, _ = newest(np.maximum(length // 3, 3))
    half, half_error = newest((length + 1) // 2)
    first_half = average(excess, weight * (age > (length[:, None] + 1) // 2))
    has_faded = (first_half - half > 3 * half_error) & (half < _SUSPECT_SCORE * half_error)
    return np.asarray(has_ended | has_faded | (third < 0.35 * effect))
