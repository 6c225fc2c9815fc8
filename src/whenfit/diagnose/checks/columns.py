"""Breaks in a feature or the prediction: nulls, frozen values and impossible scores."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.check import Break, facts_by_run
from whenfit.diagnose.checks.column_group import FEW_ROWS, ColumnCheck, ColumnGroup
from whenfit.diagnose.checks.step_rules import FROZEN, MORE_ROWS, ShareRule
from whenfit.diagnose.checks.values import is_sentinel
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, carried, fill_nan, highest, lowest, median, pick


@dataclass(frozen=True)
class Nulls(ColumnCheck):
    name = "nulls"
    step: ShareRule = MORE_ROWS

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        rows, missing = group.series.rows, group.series.rows - group.series.present
        if runs := group.context.share_steps(missing, rows, self.step):
            share, baseline = runs.shares(missing, rows)
            found = facts_by_run(facts.NullShare, runs, share=share, baseline=baseline)
            yield from group.breaks("null_prediction" if group.is_prediction else "null_feature", runs, found)


@dataclass(frozen=True)
class NeverScored(ColumnCheck):
    """A prediction that was null from the start takes no step."""

    name = "never_scored"

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        if not group.is_prediction:
            return
        empty = np.flatnonzero(group.series.present[:, 1:].sum(axis=1) == 0)
        has_begun = group.series.rows[empty, 1:].cumsum(axis=1) > 0
        runs = Runs.of(np.pad(has_begun, ((0, 0), (1, 0)))).among(empty)
        yield from group.breaks("null_prediction", runs, [facts.AlwaysNull()] * len(runs))


@dataclass(frozen=True)
class Saturation:
    """Trees rest on one leaf once the world has moved beyond all of them. Only a refit cures that."""

    range_margin: float = 0.05
    """Outcomes this far outside the recent predictions have left their range."""
    min_move: float = 0.5
    """In standard deviations: the prediction has gone after the outcomes, where a stuck job would stay put."""

    def explains(self, group: ColumnGroup, runs: Runs, value: Array) -> Array:
        moments, scope = group.series.moments, group.context.scope
        high = highest(runs.history(moments["high"], scope.periods.rhythm.lasting))
        low = lowest(runs.history(moments["low"], scope.periods.rhythm.lasting))
        at_first, since = np.exp(runs.settled(group.outcome_logs)), np.exp(runs.during(group.outcome_logs))
        is_outside = (at_first > (1 + self.range_margin) * high) | (at_first < (1 - self.range_margin) * low)
        has_inputs = (len(scope.columns) > 1) | (runs.before(group.series.present) >= FEW_ROWS)
        has_left = is_outside & (low > 0) & has_inputs & ~is_sentinel(value)
        usual, spread = runs.before(moments["mean"]), fill_nan(runs.before(moments["sd"]))
        is_closer = np.abs(since - value) < np.abs(since - usual)
        has_followed = (np.abs(value - usual) > self.min_move * spread) & is_closer
        return np.asarray(has_left | has_followed)


SATURATION = Saturation()


@dataclass(frozen=True)
class FrozenColumn(ColumnCheck):
    name = "frozen_column"
    step: ShareRule = FROZEN
    saturation: Saturation = SATURATION
    sunk_ratio: float = 0.25
    """A forecast that has sunk below this share of its usual size may come to rest at zero."""
    usual_repeats: float = 0.1
    """Trees have few values to give, so where a period has few rows they have repeated this often before."""

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        series, (most, present) = group.series, group.commonest
        if not (runs := group.context.share_steps(most, present, self.step)):
            return
        # A column such as the month is constant within a period, yet moves on.
        last_seen = carried(np.where(present[runs.row] > 0, np.arange(present.shape[1]), np.nan))
        last = pick(last_seen, runs.stop - 1).astype(np.intp)
        runs = runs.where(_commonest_value(group, runs, runs.start) == _commonest_value(group, runs, last))
        if group.is_prediction:
            runs = self._unless_at_rest(group, runs)
        value, baseline = _commonest_value(group, runs, runs.start), runs.before(group.commonest_share, present)
        if not series.column.numeric:
            value = pick(series.values[runs.row], value)
        found = facts_by_run(facts.StuckValue, runs, value=value, baseline=baseline)
        yield from group.breaks("constant_prediction" if group.is_prediction else "constant_feature", runs, found)

    def _unless_at_rest(self, group: ColumnGroup, runs: Runs) -> Runs:
        """A sound model, too, may give one value for a while."""
        size, (_, present) = np.abs(group.series.moments["mean"]), group.commonest
        has_sunk = size[runs.row, runs.start - 1] < self.sunk_ratio * median(size[runs.row])
        runs = runs.where(~has_sunk)
        runs = runs.where(~self.saturation.explains(group, runs, _commonest_value(group, runs, runs.start)))
        has_repeated = (runs.before(group.commonest_share) > self.usual_repeats) & (runs.before(present) < FEW_ROWS)
        return runs.where(~has_repeated)


def _commonest_value(group: ColumnGroup, runs: Runs, period: Array) -> Array:
    """For each run, in its given period. A category may have no name, so its bin stands for it."""
    series, (most, _) = group.series, group.commonest
    low, high = series.moments.get("low", most), series.moments.get("high", most)
    if not series.held.shape[1]:
        return pick(carried(low[runs.row]), period)
    bin_index = series.held[runs.row, :, period].argmax(axis=1)
    if not series.column.numeric:
        return np.asarray(bin_index)
    low, high = low[runs.row, period], high[runs.row, period]
    return np.where(low == high, low.astype(np.float32), pick(series.values[runs.row], bin_index))


@dataclass(frozen=True)
class ImpossibleScores(ColumnCheck):
    name = "impossible_scores"

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        if not group.is_prediction or group.context.scope.task != "classifier":
            return
        low, high = group.series.moments["low"], group.series.moments["high"]
        runs = Runs.of(carried(np.where(np.isnan(low), np.nan, (low < 0) | (high > 1))) == 1)
        runs = runs.where(runs.start > 0)
        found = facts_by_run(facts.ScoreOutOfRange, runs, value=np.where(high > 1, high, low)[runs.row, runs.start])
        yield from group.breaks("impossible_prediction", runs, found)
