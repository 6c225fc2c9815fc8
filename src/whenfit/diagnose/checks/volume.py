"""Breaks in the number of rows: a collapse, or copies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.data.history import Scope
from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.check import Break, Check, facts_by_run
from whenfit.diagnose.checks.context import FeedContext
from whenfit.diagnose.checks.step_rules import MORE_ROWS, CountFall, ShareRule, StepRule
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, count, fill_nan, highest, lowest, mean, median, pick, preceding, quantile, ratio
from whenfit.stats.periods import DAY, HOUR, Periods

_COLLAPSE = CountFall(min_fall=0.4, at_once=1.75, usual_wobble=0.05)
"""Down by 40% for two periods, or by 70% for one."""


@dataclass(frozen=True)
class VolumeCollapse(Check):
    """The series, `roots`, is the square root of each period's rows over those expected."""

    name = "volume_collapse"
    step: StepRule = _COLLAPSE
    expected_quantile: float = 0.7
    """Of the rows at the same hour or on the same weekday. It is above the median, which outages pull down."""
    min_cycles: int = 2
    """One week alone does not say what is usual on a Monday."""
    min_variance_ratio: float = 0.3
    """A forecast's rows come like clockwork, so their variance may be this much of that of random arrivals."""
    max_root_ratio: float = 0.85
    """Against the recent median. Bursts raise the level that is followed, and the return from one is no collapse."""
    usual_dip_quantile: float = 0.12
    """Nor is a depth to which the segment dips this often."""
    launch_share: float = 0.5
    """A history shorter than this much of a lasting miss may be a launch or a backfill, which is no norm."""
    outlasting_times: int = 2
    """A trickle that has outlasted a launch this many times is the segment's real volume."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        scope, rows = context.scope, context.evidence.inputs["rows"]
        has_begun = np.logical_or.accumulate(rows > 0, axis=1)
        is_whole = has_begun & ~context.evidence.maturity.partial & (scope.periods.edges[:-1] < scope.log_end)
        rows = np.where(is_whole, rows, np.nan)
        if not len(segments := np.flatnonzero(lowest(rows) < highest(rows))):
            return
        rows, lasting = rows[segments], scope.periods.rhythm.lasting
        expected = self._expected(rows, scope.periods)
        roots = np.sqrt(ratio(rows, expected))
        if not (runs := context.steps(roots, self._noise(rows, roots, expected, scope), self.step, segments)):
            return
        runs = runs.where(self._is_deep(runs, roots, lasting))
        runs = runs.where(~self._follows_launch(runs, roots, lasting) | (runs.during(rows) == 0))
        baseline = runs.before(roots**2) * runs.during(expected)
        found = facts_by_run(facts.LowVolume, runs, rows=runs.during(rows), baseline=baseline)
        yield Break("volume_collapse", None, runs.among(segments), found)

    def _expected(self, rows: Array, periods: Periods) -> Array:
        """Each segment's usual rows, at this hour or on this day of the week where periods are that short."""
        cycle = periods.rhythm.cycle
        if cycle == 1:
            return np.broadcast_to(mean(rows)[:, None], rows.shape)
        if periods.unit == "hour" and rows.shape[1] < self.min_cycles * cycle:
            cycle = DAY // HOUR
        padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % cycle)), constant_values=np.nan)
        by_place = padded.reshape(len(rows), -1, cycle).swapaxes(1, 2)
        usual = np.where(count(by_place) >= self.min_cycles, quantile(by_place, self.expected_quantile), np.nan)
        return np.tile(usual, padded.shape[1] // cycle)[:, : rows.shape[1]]

    def _noise(self, rows: Array, roots: Array, expected: Array, scope: Scope) -> Array:
        # The root of a Poisson count has a standard deviation of a half, so the difference of two has variance a half.
        poisson = ratio(0.5, np.sqrt(expected))
        variance_ratio = fill_nan(mean(np.diff(roots, axis=1) ** 2 * expected[:, 1:] * 2), 1)
        is_regular = (median(np.abs(np.diff(rows, axis=1))) == 0) & (median(rows) >= 1) & (scope.grain > 0)
        variance_ratio = np.where(is_regular, np.clip(variance_ratio, self.min_variance_ratio, 1), 1)
        return np.asarray(poisson * np.sqrt(variance_ratio)[:, None])

    def _is_deep(self, runs: Runs, roots: Array, lasting: int) -> Array:
        usual = median(preceding(roots[runs.row], lasting))
        root_ratio = ratio(runs.during(roots), pick(usual, runs.start))
        past_ratios = ratio(runs.history(roots), usual)
        has_history = count(past_ratios) >= lasting
        is_usual_dip = has_history & (quantile(past_ratios, self.usual_dip_quantile) < root_ratio)
        return np.asarray((root_ratio < self.max_root_ratio) & ~is_usual_dip)

    def _follows_launch(self, runs: Runs, roots: Array, lasting: int) -> Array:
        history = count(runs.history(roots))
        return np.asarray((history < self.launch_share * lasting) & (runs.length > self.outlasting_times * history + 1))


@dataclass(frozen=True)
class LastDayCollapse(Check):
    """A dropped integration shows in a day, long before it dents a week."""

    name = "last_day_collapse"
    max_ratio: float = 0.15
    """Of the fewest rows in the same hours of earlier weeks."""
    min_weeks: int = 2
    min_rows: int = 50
    """In each earlier week. A quieter segment may have an empty day by chance."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        scope, last_days = context.scope, context.evidence.last_days
        rows, earlier = last_days[:, -1], last_days[:, :-1]
        fewest = lowest(earlier)
        is_busy = (count(earlier) >= self.min_weeks) & (fewest >= self.min_rows)
        if not len(segments := np.flatnonzero(is_busy & (rows <= self.max_ratio * fewest))):
            return
        start = np.full(len(segments), scope.periods.index(np.array(scope.log_end - 1)))
        runs = Runs(segments, start, np.full_like(start, scope.shape[1]))
        found = facts_by_run(facts.QuietLastDay, runs, rows=rows[segments], fewest_before=fewest[segments])
        yield Break("volume_collapse", None, runs, found)


@dataclass(frozen=True)
class DuplicateRows(Check):
    name = "duplicate_rows"
    step: ShareRule = MORE_ROWS
    row_weight: int = 2
    """Copies are not a sample of anything, so even one says more than a sampled row would."""
    max_usual_share: float = 0.03
    """Where more rows look alike by chance, more traffic or a frozen column brings more look-alikes."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        copies, rows = context.evidence.copies["copies"], context.evidence.copies["rows"]
        if not (runs := context.share_steps(self.row_weight * copies, self.row_weight * rows, self.step)):
            return
        runs = runs.where(median(runs.history(ratio(copies, rows))) < self.max_usual_share)
        share, baseline = runs.shares(copies, rows)
        yield Break("duplicate_rows", None, runs, facts_by_run(facts.CopyShare, runs, share=share, baseline=baseline))
