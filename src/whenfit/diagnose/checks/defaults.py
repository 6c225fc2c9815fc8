"""One value that takes over a column's rows, as a default or an imputed value does."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.check import Break, facts_by_run
from whenfit.diagnose.checks.column_group import ColumnCheck, ColumnGroup
from whenfit.diagnose.checks.columns import SATURATION, Saturation
from whenfit.diagnose.checks.step_rules import ShareRise, ShareRule
from whenfit.diagnose.checks.values import is_sentinel
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, highest, median, quantile, ratio

_TAKEOVER = ShareRise(min_rise=0.12, min_odds_ratio=4, max_normal=0.5, at_once=2)
"""12 more rows of every 100 for two periods, or 24 for one, in a value that was a minority."""


@dataclass(frozen=True)
class _GrowingValue:
    """A number that has gained rows. Arrays are by run."""

    runs: Runs
    """Their rows are those of the column's series."""
    value: Array
    share: Array
    baseline: Array
    others: Array
    """The shares of the other repeated values, by value and run."""
    others_before: Array

    @property
    def rise(self) -> Array:
        return np.asarray(self.share - self.baseline)


@dataclass(frozen=True)
class DefaultValue(ColumnCheck):
    """Whenever the population moves, some rounded or discrete value gains. A default stands alone."""

    name = "default_value"
    step: ShareRule = _TAKEOVER
    saturation: Saturation = SATURATION
    max_usual_share: float = 0.5
    """A value that has mostly filled more than this has only come back."""
    unseen_share: float = 0.001
    """A sentinel that was rarer than this is new to the column."""
    max_repeated_share: float = 0.4
    """A column is continuous if repeated values fill less than this of its other rows."""

    imputed_times: float = 3
    """An imputed value gains this many times the share of any other."""
    imputed_rise: float = 0.15
    imputed_rows: int = 10
    """In fewer rows, a rounded value repeats by chance."""

    count_levels: int = 3
    level_share: float = 0.02
    """A column is a count if it has `count_levels` other values, each with more than this share."""
    max_rest_shift: float = 0.3
    """In standard deviations. A default leaves the other rows as they were, where a real shift moves them too."""
    count_rise: float = 0.2
    ordinary_count_rise: float = 0.3
    """A count's values are common anyway, so one must gain more, and more still if it is no sentinel."""

    burst_quantile: float = 0.9
    burst_ratio: float = 0.4
    burst_share: float = 0.2
    """A column has bursts if its commonest value has often reached this, or `burst_ratio` of today's share."""
    longest_burst: int = 3
    """Group bookings and batch jobs come as bursts of like rows. A default must outlast these periods."""

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        series = group.series
        followed, periods = series.held.shape[1:]
        if not followed:
            return
        held = series.held if series.column.numeric else series.held * series.is_placeholder[..., None]
        # Here a run's row is one followed value of one row of the series.
        if not (runs := group.context.share_steps(held.reshape(-1, periods), series.present, self.step)):
            return
        share = ratio(held, series.present[:, None]).reshape(-1, periods)
        if series.column.numeric:
            runs = runs.where(self._is_default(group, runs, share))
        row, place = np.divmod(runs.row, followed)
        value = series.values[row, place]
        found = facts_by_run(
            facts.DefaultShare, runs, value=value, share=runs.during(share), baseline=runs.before(share)
        )
        yield from group.breaks("default_value", Runs(row, runs.start, runs.stop), found)

    def _is_default(self, group: ColumnGroup, runs: Runs, share: Array) -> Array:
        gain = _measure_gain(group, runs, share)
        is_continuous = gain.others_before.sum(axis=0) < self.max_repeated_share * (1 - gain.baseline)
        in_count = self._takes_from_count(group, gain)
        as_sentinel = is_continuous | (gain.baseline < self.unseen_share) | in_count
        as_imputed = is_continuous & self._towers(group, gain)
        as_level = in_count & (gain.baseline > self.level_share) & (gain.rise > self.ordinary_count_rise)
        as_ordinary = (as_imputed | as_level) & ~(is_continuous & self._is_burst(group, gain))
        is_new = ~(median(runs.history(share)) > self.max_usual_share)
        if group.is_prediction:
            is_new &= ~self.saturation.explains(group, gain.runs, gain.value)
        stands_alone = np.where(is_sentinel(gain.value), as_sentinel, as_ordinary)
        return np.asarray(stands_alone & is_new & group.was_varied(gain.runs))

    def _towers(self, group: ColumnGroup, gain: _GrowingValue) -> Array:
        runner_up = np.fmax(highest(gain.others.T), gain.runs.before(group.commonest_share))
        has_rows = gain.share * gain.runs.settled(group.series.present) >= self.imputed_rows
        return np.asarray((gain.rise > self.imputed_times * runner_up) & has_rows & (gain.rise > self.imputed_rise))

    def _takes_from_count(self, group: ColumnGroup, gain: _GrowingValue) -> Array:
        mean, sd = group.series.moments["mean"], group.series.moments["sd"]
        rest_now = ratio(gain.runs.settled(mean) - gain.value * gain.share, 1 - gain.share)
        rest_before = ratio(gain.runs.before(mean) - gain.value * gain.baseline, 1 - gain.baseline)
        spares_rest = ~(np.abs(rest_now - rest_before) > self.max_rest_shift * gain.runs.before(sd))
        is_count = (gain.others_before > self.level_share).sum(axis=0) >= self.count_levels
        return np.asarray(is_count & spares_rest & (gain.rise > self.count_rise))

    def _is_burst(self, group: ColumnGroup, gain: _GrowingValue) -> Array:
        past_bursts = quantile(gain.runs.history(group.commonest_share), self.burst_quantile)
        has_bursts = past_bursts > np.minimum(self.burst_ratio * gain.share, self.burst_share)
        return np.asarray(has_bursts & (gain.runs.length <= self.longest_burst))


def _measure_gain(group: ColumnGroup, runs: Runs, share: Array) -> _GrowingValue:
    series, followed = group.series, group.series.held.shape[1]
    row, place = np.divmod(runs.row, followed)
    in_series = Runs(row, runs.start, runs.stop)
    by_value, is_other = ratio(series.held.swapaxes(0, 1), series.present), np.arange(followed)[:, None] != place
    return _GrowingValue(
        in_series,
        value=series.values[row, place],
        share=runs.settled(share),
        baseline=runs.before(share),
        others=is_other * [in_series.settled(each) for each in by_value],
        others_before=is_other * [in_series.before(each) for each in by_value],
    )
