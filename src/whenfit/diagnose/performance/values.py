"""Reading the errors of forecasts and regressions."""

import math
from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from whenfit.config.words import counted, number, percent
from whenfit.diagnose.findings import Finding
from whenfit.diagnose.performance.assessment import Miss, PerformanceAssessment, Say, shortest_window
from whenfit.diagnose.performance.change_points import Series, Window, find_change_point
from whenfit.diagnose.performance.control_limits import in_threes, robust_sd, step_sd
from whenfit.diagnose.performance.intervals import IntervalCoverage
from whenfit.diagnose.performance.refits import Refits
from whenfit.diagnose.performance.scales import error_scale, smallest_bias
from whenfit.diagnose.performance.timeline import Length, Timeline, total
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, count, count_true, fill_nan, mask, mean, median, ratio, scatter

_GROSS_BIAS = 0.15
_LARGER = 1.2
_EXPLAINED = 0.1


class ValueReader:
    def __init__(self, evidence: Evidence, timeline: Timeline, refits: Refits) -> None:
        self._evidence, self._timeline, self._refits = evidence, timeline, refits
        self._rows = self._sum("labelled")
        self._weight = fill_nan(self._rows)
        self._error, self._size = self._mean("error"), self._mean("absolute_error")
        self._level = self._mean("absolute_prediction")
        self._scale = error_scale(self._error, self._size, self._level, timeline)
        self._bias, self._scaled_size = self._error / self._scale, self._size / self._scale
        self._within = self._variance_within()
        # The noise in one row, apart from any bias.
        self._noise = np.sqrt(self._within + fill_nan(step_sd(self._bias)) ** 2)
        # A prediction that is meant to be a high quantile should miss low.
        if evidence.scope.aim != 0.5:
            aimed = NormalDist().inv_cdf(evidence.scope.aim) * self._noise[:, None]
            self._bias, self._error = self._bias + aimed, self._error + aimed * self._scale
        self._intervals = IntervalCoverage(evidence, timeline)
        self._has_intervals = self._intervals.are_given
        self._year = np.minimum(timeline.many, 6 * timeline.periods.rhythm.lasting + 4)

    def _variance_within(self) -> Array:
        """Among the rows of one period."""
        variance = np.zeros(len(self._rows))
        if not (self._weight == self._timeline.filled).all():
            squares = np.maximum(self._sum("squared_error") - self._error**2 * self._rows, 0)
            variance = fill_nan(median(ratio(squares, self._rows - 1) / self._scale**2))
        if self._evidence.weighed["zeros"].any():
            # Small counts are mostly zero and look steady, but have at least Poisson's noise.
            poisson = fill_nan(median(np.minimum(self._level, 2) / self._scale**2))
            variance = np.maximum(variance, (mean(self._mean("zeros")) > 0.2) * poisson)
        return variance

    def _sum(self, name: str) -> Array:
        return self._timeline.pack(self._evidence.weighed[name])

    def _mean(self, name: str) -> Array:
        return ratio(self._sum(name), self._rows)

    def _over(self, values: Array, length: Length, skip: Length = 0) -> Array:
        return self._timeline.average(values, length, self._weight, skip=skip)

    def read(self) -> PerformanceAssessment:
        timeline, shortest = self._timeline, shortest_window(self._evidence, self._timeline)
        matters = smallest_bias(self._noise)
        gross = np.maximum(_GROSS_BIAS, 1.25 * self._noise)
        bias_series = Series(self._bias, self._within[:, None] / self._rows, 0, matters, gross, self._intervals.ahead)
        roots = self._size_roots()
        size_series = Series(roots, 0.15 / self._rows, 1, np.sqrt(_LARGER) - 1, overlap=self._intervals.ahead)
        size = find_change_point(size_series, timeline, np.where(self._rows[:, -1] < 5, shortest + 2, shortest))
        bias = find_change_point(bias_series, timeline, shortest, size.window.found)

        grown, inside = size.window, timeline.last(size.window.length * size.window.found)
        lean = self._lean(grown.length * grown.found)
        # Larger errors make a short run of one sign likely, so such a run must stand out against them too.
        times = np.maximum(fill_nan(ratio(grown.recent, grown.normal), 1) ** 2, 1)
        is_clear = (bias.window.length >= 6) | (2 * bias.window.length >= grown.length)
        is_clear |= np.abs(bias.window.recent) > 3 * times * bias.window.sd
        is_one_sided = (lean > np.where(bias.window.is_real | (grown.length < 8), 0.65, 0.8)) | (
            bias.window.found & is_clear & (self._lean(bias.window.length * bias.window.found) > 0.45)
        )
        # Errors that grew over a year ago are the new normal, unless intervals promise otherwise.
        is_recent = self._has_intervals | (grown.length <= self._year)
        typical = scatter(median(mask(roots[grown.found], inside[grown.found])), grown.found, len(roots))
        is_broad = typical > grown.normal + 0.5 * (grown.recent - grown.normal)
        has_grown = grown.found & ~is_one_sided & is_recent & is_broad
        explained = self._explained(inside) >= _EXPLAINED
        is_biased = bias.window.found & ~has_grown
        # Errors that are larger and all on one side are a bias, even where the test of their mean fell short.
        is_leaning = grown.found & is_one_sided & ~bias.window.stands_out & ~bias.window.is_over
        length = np.where(is_biased, bias.window.length, grown.length)
        is_biased |= is_leaning & (grown.length >= 6) & (lean > 0.8)
        is_standing = self._always_biased() & ~is_biased & ~has_grown
        length = np.where(is_standing, self._year, length)
        is_biased, is_standing = (each & self._has_missed_its_quantile(length) for each in (is_biased, is_standing))
        is_steady = ~is_biased & ~is_standing & ~has_grown
        too_narrow, factor = self._too_narrow(grown, has_grown & ~explained, is_steady, in_threes(bias.outliers))
        breach = self._intervals.breach(shortest) * (is_steady & ~too_narrow.found & ~self._refits.is_fresh())
        at_horizon, largest, horizons = self._intervals.by_horizon(is_steady & ~too_narrow.found & (breach == 0))
        shock_length = np.where(breach > 0, breach, length * ~is_steady)
        factor = np.select(
            [too_narrow.found, at_horizon.found], [factor, largest], self._intervals.factor(shock_length)
        )
        say_short = self._intervals.say(shock_length, factor)
        passing = Miss(
            "passing_shock", breach > 0, breach, roots, lambda s: f"In a shock that may pass, {say_short(s)}", False
        )
        biased = self._biased(is_biased | is_standing, length, is_standing)
        # A level that has been off by the same amount from the start has not drifted.
        first_year = mask(self._bias[is_standing], timeline.earlier(timeline.many - self._year // 2)[is_standing])
        at_first = ratio(
            scatter(median(first_year), is_standing, len(roots)), timeline.average(self._bias, length * is_standing)
        )
        is_constant = is_standing & (np.abs(at_first - 1) < 0.3) & (self._refits.within(self._year) < 2)
        return PerformanceAssessment(
            too_narrow=(too_narrow, at_horizon),
            passing=passing,
            off_level=_as_correctable(biased, is_constant),
            drifted=(
                replace(biased, found=biased.found & ~is_constant),
                Miss("changed_relationship", has_grown & explained, grown.length, roots - 1, self._say_grown(grown)),
            ),
            loss=roots,
            swing=self._bias,
            outliers=bias.outliers | (size.outliers & (self._rows >= 5)),
            is_young=bias.is_unprecedented | (size.is_unprecedented & (self._rows[:, -1] >= 5)) | is_leaning,
            is_seasonal=(bias.window.stands_out & bias.window.is_seasonal) | (grown.stands_out & grown.is_seasonal),
            say_normal=self._say_normal(),
            say_outlier=self._say_outlier(),
            smallest=bias.smallest * self._scale[:, -1],
            scale=self._scale,
            factor=factor,
            findings=(horizons, Finding({}, self._say_pinball())),
        )

    def _has_missed_its_quantile(self, length: Array) -> Array | bool:
        """Skewed outcomes have a mean above their median, so a quantile is judged by the share on each side too."""
        if not self._evidence.scope.quantiles:
            return True
        aim, rows = self._evidence.scope.aim, self._timeline.total(self._rows, length)
        above, below = (self._over(self._mean(side), length) for side in ("above", "below"))
        margin = np.minimum(3 * np.sqrt(ratio(1, rows)), 0.8) * np.sqrt(aim * (1 - aim))
        return np.asarray(
            (above > 1 - aim + np.minimum(margin, aim / 1.2)) | (below > aim + np.minimum(margin, (1 - aim) / 1.2))
        )

    def _lean(self, length: Array) -> Array:
        """The share of the errors' size that is bias: 1 where all have one sign."""
        bias, size = (self._timeline.average(each, length) for each in (self._bias, self._scaled_size))
        return ratio(np.abs(bias), size)

    def _size_roots(self) -> Array:
        """The square root of each period's error size, which is near normal, over the segment's early usual."""
        scale = self._scale
        if self._has_intervals.any():
            width = self._intervals.width
            # A model that widens its intervals as its errors grow has nothing to answer for.
            promised = np.fmax(width, 0.25 * (usual := median(width))[:, None])
            scale = np.where((self._has_intervals & (usual > 0))[:, None], promised, scale)
        roots = np.sqrt(self._size / scale)
        early = self._timeline.average(roots, self._timeline.width, skip=self._timeline.many // 2)
        return ratio(roots, fill_nan(early, 1)[:, None])

    def _always_biased(self) -> Array:
        """A bias as old as the log has no onset to find, so it must be large, or have outlived refits."""
        bias = mask(self._bias, self._timeline.last(self._year))[:, -max(self._year.max(), 1) :]
        middle = median(bias)
        same_side = ratio(count_true(bias * middle[:, None] > 0), count(bias))
        rows = np.flatnonzero((same_side >= 0.85) & (np.abs(middle) > 0.02))
        bias, middle, size = bias[rows], middle[rows], np.abs(middle[rows])
        noise = np.sqrt(self._within[rows] + robust_sd(bias - middle[:, None]) ** 2)
        is_sure = size * np.sqrt(self._weight[rows].sum(axis=1)) > 6 * noise
        # Skewed errors, as of intermittent demand, are mostly on one side yet centred.
        is_sure &= mean(bias) * np.sign(middle) > 0.6 * size
        is_current = median(self._bias[rows, -3:]) * np.sign(middle) > 0.3 * size
        is_large = (size > 2 * noise) & (size > 0.1)
        is_stubborn = (size > noise) & (self._refits.within(self._year)[rows] >= 2)
        return scatter(is_sure & is_current & (is_large | is_stubborn), rows, len(same_side))

    def _biased(self, found: Array, length: Array, is_standing: Array) -> Miss:
        timeline = self._timeline
        onset, inside, ever = timeline.onset(length), length * found, timeline.width * found
        now, level, size = (self._over(each, inside) for each in (self._error, self._level, self._size))
        before, level_before = (self._over(each, ever, skip=length) for each in (self._error, self._level))
        now_share, before_share = ratio(now, level), ratio(before, level_before)
        has_level = (level > 0.5 * size) & (self._over(self._mean("actual") - self._error, inside) > 0.99 * level)

        def say(s: int) -> str:
            amount, usual = (now_share[s], before_share[s]) if has_level[s] else (now[s], before[s])
            form = percent if has_level[s] else number
            clause = f"Outcomes have run {form(abs(amount))} {'above' if amount > 0 else 'below'} the predictions"
            if is_standing[s]:
                return f"{clause} throughout the last {timeline.periods.count(length[s])}"
            clause += f" for {timeline.periods.count(length[s])} since {timeline.periods.say(onset[s])}"
            if not abs(usual) > 0.1 * abs(amount):
                return f"{clause} (before, they were centred)"
            return f"{clause} (before, {form(abs(usual))} {'above' if usual > 0 else 'below'})"

        return Miss("bias", found, length, self._bias * np.sign(now)[:, None], say)

    def _explained(self, inside: Array) -> Array:
        """The share of the errors' variance that straight lines in the numeric columns explain, beyond chance."""
        share, chosen = np.zeros(len(inside)), self._timeline.unpack(inside, False)
        for link in self._evidence.links.values() if inside.any() else ():
            n, x, e, xx, ee, xe = (total(link[name], chosen) for name in ("n", "x", "e", "xx", "ee", "xe"))
            squared = ratio((n * xe - x * e) ** 2, (n * xx - x * x) * (n * ee - e * e))
            share += np.where(squared * n > 16, squared, 0)
        return share

    def _say_grown(self, grown: Window) -> Say:
        timeline = self._timeline
        now, onset = self._over(self._size, grown.length * grown.found), timeline.onset(grown.length)
        times = ratio(grown.recent, grown.normal) ** 2
        return lambda s: (
            f"Errors have been {times[s]:.1f} times their usual size (MAE {number(now[s])}) for "
            f"{timeline.periods.count(grown.length[s])} since {timeline.periods.say(onset[s])}"
        )

    def _too_narrow(self, grown: Window, has_grown: Array, is_steady: Array, episodes: Array) -> tuple[Miss, Array]:
        intervals, say_grown = self._intervals, self._say_grown(grown)
        factor, excess = ratio(grown.recent, grown.normal) ** 2, self._scaled_size

        def say_larger(s: int) -> str:
            return f"{say_grown(s)} but are centred; widen any margins by {factor[s]:.1f}"

        if not self._has_intervals.any():
            return Miss("larger_errors", has_grown, grown.length, excess, say_larger, tests_refits=False), factor
        is_standing, length = np.zeros_like(has_grown), grown.length
        for stretch in (self._year // 3 + 1, self._year // 2 + 1, self._year):
            is_short = intervals.fall_short(stretch, episodes)
            is_short &= self._lean(stretch * is_short) < 0.45
            is_standing, length = is_standing | is_short, np.where(is_short & ~has_grown, stretch, length)
        length = length * (has_grown | is_standing)
        covers, level = intervals.coverage(length), intervals.level
        found = (has_grown & ~(covers > level - min(0.1, 1 - level))) | (is_steady & is_standing)
        # A long window may owe its misses to a shock that is over.
        lately = intervals.factor(np.maximum(length // 3, np.minimum(length, self._timeline.periods.rhythm.lasting)))
        found &= ~(lately < _LARGER)
        factor = fill_nan(np.minimum(intervals.factor(length), 1.4 * lately), factor)
        say_short = intervals.say(length, factor)

        def say(s: int) -> str:
            return say_larger(s) if np.isnan(covers[s]) else f"Errors are centred, but {say_short(s)}"

        return Miss("narrow_intervals", found & (factor > 1.1), length, excess, say, tests_refits=False), factor

    def _say_pinball(self) -> Say:
        quantiles, lasting = self._evidence.scope.quantiles, self._timeline.periods.rhythm.lasting
        if not quantiles:
            return lambda s: ""
        loss = ratio(self._sum("pinball"), self._sum("quantiled"))
        now, before = self._over(loss, lasting), self._over(loss, self._year, skip=lasting)
        return lambda s: (
            f"Pinball loss over {counted(len(quantiles), 'quantile')} is {number(now[s])} in the last "
            f"{self._timeline.periods.count(lasting)} ({number(before[s])} before)"
        )

    def _say_normal(self) -> Say:
        timeline = self._timeline
        length = np.clip(timeline.many // 3, 1, timeline.periods.rhythm.lasting)
        now, bias, level = (self._over(each, length) for each in (self._size, self._error, self._level))
        usual, level_before = (self._over(each, self._year, skip=length) for each in (self._size, self._level))
        # Most of a fleet gets this sentence, and plain numbers are much quicker to write than NumPy's.
        figures = np.c_[now, usual, bias, ratio(level, level_before), length].tolist()

        def say(s: int) -> str:
            now, usual, bias, growth, length = figures[s]
            level = f", when predictions were {number(1 / growth)} times as large" if growth > 1.5 else ""
            before = "" if math.isnan(usual) else f" ({number(usual)} before{level})"
            return (
                f"MAE is {number(now)} over the last {timeline.periods.count(length)}{before}, "
                f"with outcomes {number(abs(bias))} {'above' if bias > 0 else 'below'} the predictions on average"
            )

        return say

    def _say_outlier(self) -> Callable[[int, int], str]:
        size = self._size
        return lambda s, place: f"MAE was {number(size[s, place])} against a usual {number(float(median(size[s])))}"


def _as_correctable(biased: Miss, found: Array) -> Miss:
    return replace(
        biased, cause="constant_bias", found=found, say=lambda s: f"{biased.say(s)}, as they have from the start"
    )
