"""Changes of units in a numeric feature: a factor, or an offset."""

from collections.abc import Iterator

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.context import FeedContext
from whenfit.diagnose.checks.steps import Rule
from whenfit.diagnose.runs import Found, Runs, facts_by_run
from whenfit.monitoring.metrics import ColumnSeries
from whenfit.stats.arrays import Array, count, fill_nan, highest, logarithm, lowest, median, ratio, shifted

_RESCALED = Rule(lambda logs, normal: np.abs(logs - normal) / np.log(1.45), wobble=lambda _: 0.08, side=0)
_MOVED = Rule(lambda means, normal: np.abs(means - normal) / 4.5, wobble=lambda _: 0.5, side=0)
FEW_ROWS, _SOME_ROWS = 5, 20
_LONGEST_LAG = 4
_CHANCE_PERIODS = 3


class UnitChecks:
    def __init__(self, track: ColumnSeries, watch: FeedContext, outcome_logs: Array) -> None:
        self._track, self._watch, self._outcome_logs = track, watch, outcome_logs

    def rescaled(self) -> Iterator[Found]:
        moments = self._track.moments
        logs, log_sd = moments["log_mean"], moments["log_sd"]
        noise = ratio(fill_nan(median(log_sd))[:, None], np.sqrt(moments["sized"]))
        if not (runs := self._watch.steps(logs, noise, _RESCALED)):
            return
        spread = logarithm(moments["sd"])
        step = runs.during(logs, moments["sized"]) - runs.before(logs, moments["sized"])
        size, widened = np.abs(step), (runs.during(spread) - runs.before(spread)) * np.sign(step)
        # New units scale the spread too. A modest factor counts only where it is far outside the column's range.
        is_large = (size > np.log(5)) & (widened > 0.5 * size)
        is_clear = (size > 2.5 * runs.before(log_sd)) & (np.abs(widened - size) < 0.1 + 0.3 * size)
        is_clear &= runs.before(moments["sized"]) >= _SOME_ROWS
        in_some_rows = widened > np.log(10)
        decades = np.abs(runs.settled(logs) - runs.before(logs)) / np.log(10)
        is_round = np.isnan(widened) & (decades > 1.5) & (np.abs(decades - decades.round()) < 0.25)
        # A lone value of a column that crosses zero comes close to it by chance.
        crosses_zero = ((lowest(moments["low"]) < 0) & (highest(moments["high"]) > 0))[runs.row]
        small_periods = np.where(
            step < 0, runs.stop - runs.start, runs.start - np.argmax(~np.isnan(logs), axis=1)[runs.row]
        )
        is_round &= ~crosses_zero | (small_periods > _CHANCE_PERIODS)
        # The few values of a column that is mostly zero come in bursts, each with a size of its own.
        is_sparse = runs.before(ratio(moments["sized"], self._track.present)) < 0.3
        kept = (is_large | is_clear | in_some_rows | is_round) & (~is_sparse | (size > np.log(30)))
        kept[kept] = ~self._follows_outcomes(runs.some(kept), logs)
        runs, step = runs.where(kept), step[kept]
        now, before = runs.during(logs), runs.before(logs)
        yield (
            "unit_change",
            runs,
            facts_by_run(facts.ScaleChange, runs, log_factor=step, size=np.exp(now), baseline=np.exp(before)),
        )

    def _follows_outcomes(self, runs: Runs, logs: Array) -> Array:
        """Last week's sales, as a feature, rise and fall with this week's. `logs` are those of the feature's size."""
        if not runs:
            return np.zeros(0, dtype=bool)
        step, outcomes = runs.settled(logs) - runs.before(logs), self._outcome_logs
        along = np.sign(step) * (runs.settled(outcomes) - runs.before(outcomes))
        # A lag takes its step a few periods after the outcome, so it is matched with each of those.
        follows = (along > np.maximum(0.4 * np.abs(step), 0.15)) & (np.abs(step) < np.log(50))
        # A young log has no level from before the outcome's own step, but a lag has the outcome's very size.
        follows |= np.abs(runs.during(logs - outcomes)) < 0.15
        for lag in range(_LONGEST_LAG + 1):
            gap = logs - shifted(outcomes, lag)
            usual = median(earlier := runs.history(gap))
            off = np.abs(runs.settled(gap) - usual) + 2 * median(np.abs(earlier - usual[:, None]))
            follows |= off < 0.6 * np.abs(step)
        return np.asarray(follows)

    def moved(self) -> Iterator[Found]:
        mean, sd, present = self._track.moments["mean"], self._track.moments["sd"], self._track.present
        yardstick = median(np.where(present >= FEW_ROWS, sd, np.nan))[:, None]
        if not (runs := self._watch.steps(ratio(mean, yardstick), ratio(1, np.sqrt(present)), _MOVED)):
            return
        gap, spread = np.abs(runs.settled(mean) - runs.before(mean)), runs.before(sd)
        is_far = (gap > 4 * spread) & (gap > 3 * runs.settled(sd)) & (spread > 0)
        runs, gap, spread = runs.some(is_far), gap[is_far], spread[is_far]
        # A counter or a clock moves this far every period.
        moves = np.abs(np.diff(mean[runs.row], axis=1))
        is_usual = (count(moves) >= 3) & (median(moves) > 0.2 * gap)
        # A few rows understate a spread, so a level that the column has held before needs a longer jump.
        earlier, level = runs.history(mean), runs.settled(mean)
        is_familiar = (runs.before(present) < _SOME_ROWS) & (level <= highest(earlier)) & (level >= lowest(earlier))
        is_usual |= is_familiar & (gap < 8 * spread)
        is_usual |= self._follows_outcomes(runs, logarithm(mean))
        runs = runs.where(~is_usual)
        now, before, spread = runs.settled(mean), runs.before(mean), runs.before(sd)
        yield (
            "unit_change",
            runs,
            facts_by_run(
                facts.MeanJump, runs, mean=now, baseline=before, standard_deviations=ratio(np.abs(now - before), spread)
            ),
        )
