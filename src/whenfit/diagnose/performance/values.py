"""Assessing the errors of forecasts and regressions."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from whenfit.diagnose.facts import Facts
from whenfit.diagnose.findings import Finding
from whenfit.diagnose.performance.assessment import Miss, PerformanceAssessment, shortest_window
from whenfit.diagnose.performance.change_points import Series, Window, find_change_point
from whenfit.diagnose.performance.control_limits import in_threes, robust_sd, step_sd
from whenfit.diagnose.performance.intervals import IntervalCoverage
from whenfit.diagnose.performance.refits import Refits
from whenfit.diagnose.performance.scales import error_scale, smallest_bias
from whenfit.diagnose.performance.timeline import Length, Timeline, total
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, count, count_true, fill_nan, mask, mean, median, ratio, scatter

_GROSS_BIAS = 0.15
"""As a share of the level. A bias this large matters even in a segment that has seen worse."""
_MIN_ERROR_GROWTH = 1.2
"""Times the usual size. Smaller growth is not worth acting on."""
_MIN_WIDENING = 1.1
_MIN_EXPLAINED = 0.1
"""Where the features explain this share of the errors' variance, larger errors are a changed relationship."""
_FEW_ROWS = 5
"""With fewer, the size of one period's errors is too noisy to make an outlier."""
_CENTRED, _LEANING, _ONE_SIDED = 0.45, 0.65, 0.8
"""Grades of the share of the errors' size that is bias."""


class RegressionAssessor:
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
        self._year = np.minimum(timeline.n_periods, 6 * timeline.periods.rhythm.lasting + 4)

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

    def assess(self) -> PerformanceAssessment:
        timeline, shortest = self._timeline, shortest_window(self._evidence, self._timeline)
        matters = smallest_bias(self._noise)
        gross = np.maximum(_GROSS_BIAS, 1.25 * self._noise)
        bias_series = Series(self._bias, self._within[:, None] / self._rows, 0, matters, gross, self._intervals.ahead)
        roots = self._size_roots()
        size_series = Series(roots, 0.15 / self._rows, 1, np.sqrt(_MIN_ERROR_GROWTH) - 1, overlap=self._intervals.ahead)
        size = find_change_point(size_series, timeline, np.where(self._rows[:, -1] < _FEW_ROWS, shortest + 2, shortest))
        bias = find_change_point(bias_series, timeline, shortest, size.window.found)

        grown, inside = size.window, timeline.last(size.window.length * size.window.found)
        lean = self._lean(grown.length * grown.found)
        # Larger errors make a short run of one sign likely, so such a run must stand out against them too.
        times = np.maximum(fill_nan(ratio(grown.recent, grown.normal), 1) ** 2, 1)
        is_clear = (bias.window.length >= 6) | (2 * bias.window.length >= grown.length)
        is_clear |= np.abs(bias.window.recent) > 3 * times * bias.window.sd
        is_one_sided = (lean > np.where(bias.window.is_real | (grown.length < 8), _LEANING, _ONE_SIDED)) | (
            bias.window.found & is_clear & (self._lean(bias.window.length * bias.window.found) > _CENTRED)
        )
        # Errors that grew over a year ago are the new normal, unless intervals promise otherwise.
        is_recent = self._has_intervals | (grown.length <= self._year)
        typical = scatter(median(mask(roots[grown.found], inside[grown.found])), grown.found, len(roots))
        is_broad = typical > grown.normal + 0.5 * (grown.recent - grown.normal)
        has_grown = grown.found & ~is_one_sided & is_recent & is_broad
        explained = self._explained(inside) >= _MIN_EXPLAINED
        is_biased = bias.window.found & ~has_grown
        # Errors that are larger and all on one side are a bias, even where the test of their mean fell short.
        is_leaning = grown.found & is_one_sided & ~bias.window.stands_out & ~bias.window.is_over
        length = np.where(is_biased, bias.window.length, grown.length)
        is_biased |= is_leaning & (grown.length >= 6) & (lean > _ONE_SIDED)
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
        shock = Facts.of("passing_shock", shortfall=self._intervals.shortfall(shock_length, factor))
        passing = Miss("passing_shock", breach > 0, breach, roots, shock, tests_refits=False)
        biased = self._biased(is_biased | is_standing, length, is_standing)
        # A level that has been off by the same amount from the start has not drifted.
        first_year = mask(self._bias[is_standing], timeline.earlier(timeline.n_periods - self._year // 2)[is_standing])
        at_first = ratio(
            scatter(median(first_year), is_standing, len(roots)), timeline.average(self._bias, length * is_standing)
        )
        is_constant = is_standing & (np.abs(at_first - 1) < 0.3) & (self._refits.within(self._year) < 2)
        outliers = bias.outliers | (size.outliers & (self._rows >= _FEW_ROWS))
        is_young = bias.is_unprecedented | (size.is_unprecedented & (self._rows[:, -1] >= _FEW_ROWS)) | is_leaning
        return PerformanceAssessment(
            too_narrow=(too_narrow, at_horizon),
            passing=passing,
            off_level=replace(
                biased, cause="constant_bias", found=is_constant, facts=Facts.of("constant_bias", bias=biased.facts)
            ),
            drifted=(
                replace(biased, found=biased.found & ~is_constant),
                Miss("changed_relationship", has_grown & explained, grown.length, roots - 1, self._growth_facts(grown)),
            ),
            loss=roots,
            swing=self._bias,
            outliers=outliers,
            is_young=is_young,
            is_seasonal=(bias.window.stands_out & bias.window.is_seasonal) | (grown.stands_out & grown.is_seasonal),
            summary=self._summary(),
            by_period=self._by_period(outliers.any(axis=1) | is_young),
            smallest=bias.smallest * self._scale[:, -1],
            scale=self._scale,
            factor=factor,
            findings=(horizons, self._pinball()),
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
        early = self._timeline.average(roots, self._timeline.width, skip=self._timeline.n_periods // 2)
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
        has_level = (level > 0.5 * size) & (self._over(self._mean("actual") - self._error, inside) > 0.99 * level)
        facts = Facts.of(
            "bias",
            now=np.where(has_level, ratio(now, level), now),
            before=np.where(has_level, ratio(before, level_before), before),
            is_share=has_level,
            is_standing=is_standing,
            length=length,
            onset=onset,
        )
        return Miss("bias", found, length, self._bias * np.sign(now)[:, None], facts)

    def _explained(self, inside: Array) -> Array:
        """The share of the errors' variance that straight lines in the numeric columns explain, beyond chance."""
        share, chosen = np.zeros(len(inside)), self._timeline.unpack(inside, False)
        for link in self._evidence.links.values() if inside.any() else ():
            n, x, e, xx, ee, xe = (total(link[name], chosen) for name in ("n", "x", "e", "xx", "ee", "xe"))
            squared = ratio((n * xe - x * e) ** 2, (n * xx - x * x) * (n * ee - e * e))
            share += np.where(squared * n > 16, squared, 0)
        return share

    def _growth_facts(self, grown: Window) -> Facts:
        mae, onset = self._over(self._size, grown.length * grown.found), self._timeline.onset(grown.length)
        times = ratio(grown.recent, grown.normal) ** 2
        return Facts.of("error_growth", times=times, mae=mae, length=grown.length, onset=onset)

    def _too_narrow(self, grown: Window, has_grown: Array, is_steady: Array, episodes: Array) -> tuple[Miss, Array]:
        intervals, growth = self._intervals, self._growth_facts(grown)
        factor, excess = ratio(grown.recent, grown.normal) ** 2, self._scaled_size
        if not self._has_intervals.any():
            facts = Facts.of("larger_errors", growth=growth, factor=factor)
            return Miss("larger_errors", has_grown, grown.length, excess, facts, tests_refits=False), factor
        is_standing, length = np.zeros_like(has_grown), grown.length
        for stretch in (self._year // 3 + 1, self._year // 2 + 1, self._year):
            is_short = intervals.fall_short(stretch, episodes)
            is_short &= self._lean(stretch * is_short) < _CENTRED
            is_standing, length = is_standing | is_short, np.where(is_short & ~has_grown, stretch, length)
        length = length * (has_grown | is_standing)
        covers, level = intervals.coverage(length), intervals.level
        found = (has_grown & ~(covers > level - min(0.1, 1 - level))) | (is_steady & is_standing)
        # A long window may owe its misses to a shock that is over.
        lately = intervals.factor(np.maximum(length // 3, np.minimum(length, self._timeline.periods.rhythm.lasting)))
        found &= ~(lately < _MIN_ERROR_GROWTH)
        factor = fill_nan(np.minimum(intervals.factor(length), 1.4 * lately), factor)
        facts = Facts.of(
            "narrow_intervals",
            has_intervals=~np.isnan(covers),
            shortfall=intervals.shortfall(length, factor),
            larger=Facts.of("larger_errors", growth=growth, factor=factor),
        )
        found &= factor > _MIN_WIDENING
        return Miss("narrow_intervals", found, length, excess, facts, tests_refits=False), factor

    def _pinball(self) -> Finding:
        if not self._evidence.scope.quantiles:
            return Finding()
        lasting, loss = self._timeline.periods.rhythm.lasting, ratio(self._sum("pinball"), self._sum("quantiled"))
        now, before = self._over(loss, lasting), self._over(loss, self._year, skip=lasting)
        facts = Facts.of("pinball_loss", now=now, before=before, length=lasting)
        return Finding(remarks=(facts.about(np.ones(len(now), dtype=bool)),))

    def _summary(self) -> Facts:
        timeline = self._timeline
        length = np.clip(timeline.n_periods // 3, 1, timeline.periods.rhythm.lasting)
        mae, bias, level = (self._over(each, length) for each in (self._size, self._error, self._level))
        mae_before, level_before = (self._over(each, self._year, skip=length) for each in (self._size, self._level))
        growth = ratio(level, level_before)
        return Facts.of("error_summary", mae=mae, mae_before=mae_before, bias=bias, growth=growth, length=length)

    def _by_period(self, wanted: Array) -> Facts:
        return Facts.of("error_outlier", mae=self._size, usual=scatter(median(self._size[wanted]), wanted, len(wanted)))
