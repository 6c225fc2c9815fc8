"""Changes of units in a numeric feature: a factor, or an offset."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.check import Break, facts_by_run
from whenfit.diagnose.checks.column_group import FEW_ROWS, ColumnCheck, ColumnGroup
from whenfit.diagnose.checks.step_rules import Jump, StepRule
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, count, fill_nan, highest, logarithm, lowest, median, ratio, shifted

_SOME_ROWS = 20
"""Fewer in a period understate a spread."""
_FACTOR = Jump(min_jump=np.log(1.45), usual_wobble=0.08)
"""Low enough to catch miles for kilometres."""
_OFFSET = Jump(min_jump=4.5, usual_wobble=0.5)
"""In the column's usual standard deviations."""


@dataclass(frozen=True)
class LaggedOutcome:
    """Last week's sales, as a feature, rise and fall with this week's. Steps and gaps are in logarithms."""

    min_step: float = 0.15
    min_step_ratio: float = 0.4
    """The outcomes stepped the same way, by `min_step` and by this much of the feature's step."""
    max_factor: float = 50
    """A larger step in the feature is more than the outcomes' move can explain."""
    same_size: float = 0.15
    """A young log has no level from before the outcome's own step, but a lag is this close to the outcome's size."""
    longest_lag: int = 4
    """A lag takes its step a few periods after the outcome, so it is matched with each of those."""
    gap_margin: float = 2
    max_gap_change: float = 0.6
    """A lag's gap to the outcome changes by less than this much of its step, with `gap_margin` deviations to spare."""

    def explains(self, group: ColumnGroup, runs: Runs, logs: Array) -> Array:
        """`logs` are those of the feature's size."""
        if not runs:
            return np.zeros(0, dtype=bool)
        outcomes, step = group.outcome_logs, runs.step(logs)
        size, along = np.abs(step), np.sign(step) * runs.step(outcomes)
        follows = (along > np.maximum(self.min_step_ratio * size, self.min_step)) & (size < np.log(self.max_factor))
        follows |= np.abs(runs.during(logs - outcomes)) < self.same_size
        for lag in range(self.longest_lag + 1):
            gap = logs - shifted(outcomes, lag)
            usual = median(earlier := runs.history(gap))
            deviation = median(np.abs(earlier - usual[:, None]))
            follows |= np.abs(runs.settled(gap) - usual) + self.gap_margin * deviation < self.max_gap_change * size
        return np.asarray(follows)


@dataclass(frozen=True)
class RescaledFeature(ColumnCheck):
    """New units scale a feature's size and its spread alike. Steps are in logarithms."""

    name = "rescaled_feature"
    step: StepRule = _FACTOR
    lagged_outcome: LaggedOutcome = LaggedOutcome()

    large_factor: float = 5
    min_widening: float = 0.5
    """A `large_factor` counts if the spread follows it by this much."""

    clear_deviations: float = 2.5
    """A modest factor counts only this far outside the column's range, and only if the spread follows it closely."""
    widening_slack: float = 0.1
    widening_slack_ratio: float = 0.3
    """Closely is within `widening_slack`, plus this much of the step."""

    mixed_widening: float = 10
    """Where only some rows have new units, the size moves little but the spread grows this many times."""

    min_decades: float = 1.5
    decade_slack: float = 0.25
    """With one row a period there is no spread, so the factor must be this near to 100, 1,000 or so on."""
    chance_periods: int = 3
    """A lone value of a column that crosses zero may stay close to it for this long by chance."""

    sparse_share: float = 0.3
    sparse_factor: float = 30
    """The few values of a column that is mostly zero come in bursts, each with a size of its own, so it needs this."""

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        if not group.is_numeric_feature:
            return
        moments = group.series.moments
        logs, nonzero = moments["log_mean"], moments["sized"]
        noise = ratio(fill_nan(median(moments["log_sd"]))[:, None], np.sqrt(nonzero))
        if not (runs := group.context.steps(logs, noise, self.step)):
            return
        step = runs.during(logs, nonzero) - runs.before(logs, nonzero)
        kept = self._has_new_scale(group, runs, step)
        kept[kept] = ~self.lagged_outcome.explains(group, runs.some(kept), logs)
        runs = runs.where(kept)
        size, baseline = np.exp(runs.during(logs)), np.exp(runs.before(logs))
        found = facts_by_run(facts.ScaleChange, runs, log_factor=step[kept], size=size, baseline=baseline)
        yield from group.breaks("unit_change", runs, found)

    def _has_new_scale(self, group: ColumnGroup, runs: Runs, step: Array) -> Array:
        moments, size = group.series.moments, np.abs(step)
        spread = logarithm(moments["sd"])
        widening = (runs.during(spread) - runs.before(spread)) * np.sign(step)
        is_large = (size > np.log(self.large_factor)) & (widening > self.min_widening * size)
        is_clear = (
            (size > self.clear_deviations * runs.before(moments["log_sd"]))
            & (np.abs(widening - size) < self.widening_slack + self.widening_slack_ratio * size)
            & (runs.before(moments["sized"]) >= _SOME_ROWS)
        )
        is_mixed = widening > np.log(self.mixed_widening)
        is_round = np.isnan(widening) & self._is_power_of_ten(group, runs, step)
        is_sparse = runs.before(ratio(moments["sized"], group.series.present)) < self.sparse_share
        is_beyond_bursts = ~is_sparse | (size > np.log(self.sparse_factor))
        return np.asarray((is_large | is_clear | is_mixed | is_round) & is_beyond_bursts)

    def _is_power_of_ten(self, group: ColumnGroup, runs: Runs, step: Array) -> Array:
        moments, logs = group.series.moments, group.series.moments["log_mean"]
        decades = np.abs(runs.step(logs)) / np.log(10)
        is_round = (decades > self.min_decades) & (np.abs(decades - decades.round()) < self.decade_slack)
        crosses_zero = ((lowest(moments["low"]) < 0) & (highest(moments["high"]) > 0))[runs.row]
        periods_before = runs.start - np.argmax(~np.isnan(logs), axis=1)[runs.row]
        small_periods = np.where(step < 0, runs.length, periods_before)
        return np.asarray(is_round & (~crosses_zero | (small_periods > self.chance_periods)))


@dataclass(frozen=True)
class OffsetFeature(ColumnCheck):
    """The mean jumps by many standard deviations, as from Celsius to Kelvin."""

    name = "offset_feature"
    step: StepRule = _OFFSET
    lagged_outcome: LaggedOutcome = LaggedOutcome()
    old_deviations: float = 4
    new_deviations: float = 3
    """The jump is this many standard deviations from before and after it, so old and new values hardly overlap."""
    min_moves: int = 3
    counter_move: float = 0.2
    """A counter or a clock moves this much of the jump every period. It takes `min_moves` to tell."""
    familiar_deviations: float = 8
    """A few rows understate a spread, so a level that the column has held before needs this longer jump."""

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        if not group.is_numeric_feature:
            return
        mean, sd, present = group.series.moments["mean"], group.series.moments["sd"], group.series.present
        usual_sd = median(np.where(present >= FEW_ROWS, sd, np.nan))[:, None]
        if not (runs := group.context.steps(ratio(mean, usual_sd), ratio(1, np.sqrt(present)), self.step)):
            return
        jump, spread = np.abs(runs.step(mean)), runs.before(sd)
        is_far = (jump > self.old_deviations * spread) & (jump > self.new_deviations * runs.settled(sd)) & (spread > 0)
        runs = runs.some(is_far)
        runs = runs.where(~self._is_usual(group, runs, jump[is_far], spread[is_far]))
        level, baseline = runs.settled(mean), runs.before(mean)
        deviations = ratio(np.abs(level - baseline), runs.before(sd))
        found = facts_by_run(facts.MeanJump, runs, mean=level, baseline=baseline, standard_deviations=deviations)
        yield from group.breaks("unit_change", runs, found)

    def _is_usual(self, group: ColumnGroup, runs: Runs, jump: Array, spread: Array) -> Array:
        mean = group.series.moments["mean"]
        moves = np.abs(np.diff(mean[runs.row], axis=1))
        is_counter = (count(moves) >= self.min_moves) & (median(moves) > self.counter_move * jump)
        earlier, level = runs.history(mean), runs.settled(mean)
        was_held = (level <= highest(earlier)) & (level >= lowest(earlier))
        has_few_rows = runs.before(group.series.present) < _SOME_ROWS
        is_familiar = was_held & has_few_rows & (jump < self.familiar_deviations * spread)
        return np.asarray(is_counter | is_familiar | self.lagged_outcome.explains(group, runs, logarithm(mean)))
