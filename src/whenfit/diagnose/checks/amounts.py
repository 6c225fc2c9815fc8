"""Breaks in a forecast's or a regression's outcomes. A fall is real unless it is to a sentinel or to other units."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.arrivals import find_invalid
from whenfit.diagnose.checks.check import Break, Check, facts_by_run
from whenfit.diagnose.checks.context import FeedContext
from whenfit.diagnose.checks.step_rules import FROZEN, ShareRise, ShareRule
from whenfit.diagnose.checks.values import is_sentinel
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, fill_nan, logarithm, median, ratio, shifted

_UNHEARD_OF = ShareRise(min_rise=0.15, max_normal=0.02, at_once=2)
"""15 more rows of every 100 for two periods, or 30 for one, where there were hardly any."""


@dataclass(frozen=True)
class RescaledOutcomes(Check):
    """The series, `decades`, is the base-10 logarithm of the outcomes' size over the predictions'."""

    name = "rescaled_outcomes"
    min_decades: float = 0.8
    max_baseline_decades: float = 0.4
    """The two sides are nearly ten times apart, where they had been of like size."""
    min_rise: int = 1
    min_fall: int = 2
    """In decades. Demand does fall to a tenth, so a fall needs a hundredth, and to be that exactly."""
    slack: float = 0.02
    run_wobbles: float = 2
    step_wobbles: float = 3
    """Exactly is within `slack` and so many usual moves: fewer for the run's mean than for its one first period."""
    max_wobble: float = 0.1
    """In a series that moves more than this each period, any step is near some power of ten."""
    max_other_move: float = 0.25
    """New units move one side and leave the other. In a real upheaval both move."""
    closure_factor: float = 10
    """A model fitted on a closure predicts what the outcomes then were, to within this factor."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        if context.scope.task == "classifier":
            return
        outcomes = context.outcomes
        decades = logarithm(ratio(outcomes.sums["absolute_actual"], outcomes.sums["absolute_prediction"])) / np.log(10)
        if not (runs := outcomes.until_sound(np.abs(decades) > self.min_decades)):
            return
        size, predicted_logs = (
            ratio(outcomes.sums["absolute_actual"], outcomes.labelled),
            logarithm(outcomes.predicted_size),
        )
        outcome_move, prediction_move = moves = np.abs([runs.step(logarithm(size)), runs.step(predicted_logs)])
        is_one_sided = moves.min(axis=0) < self.max_other_move * moves.max(axis=0)
        power = runs.step(decades).round()
        lately = runs.history(size, context.scope.periods.rhythm.lasting)
        was_as_low = (lately < self.closure_factor * np.exp(runs.settled(predicted_logs))[:, None]).any(axis=1)
        echoes_closure = was_as_low & (power >= self.min_fall) & (prediction_move > outcome_move)
        kept = self._is_power_of_ten(runs, decades, power) & is_one_sided & ~echoes_closure
        runs, outcome_moved = runs.where(kept), (outcome_move > prediction_move)[kept]
        found = facts_by_run(facts.ScaleMismatch, runs, factor=10 ** runs.during(decades), outcome_moved=outcome_moved)
        yield Break("unit_change", context.scope.actual, runs, found)

    def _is_power_of_ten(self, runs: Runs, decades: Array, power: Array) -> Array:
        baseline, wobble = runs.before(decades), median(np.abs(np.diff(decades[runs.row], axis=1)))
        is_exact = (
            (np.abs(runs.during(decades) - baseline - power) < self.slack + self.run_wobbles * wobble)
            & (np.abs(runs.step(decades) - power) < self.slack + self.step_wobbles * wobble)
            & (wobble < self.max_wobble)
        )
        is_large = (power >= self.min_rise) | (power <= -self.min_fall)
        return np.asarray(is_exact & is_large & (np.abs(baseline) < self.max_baseline_decades))


@dataclass(frozen=True)
class ExtremeOutcomes(Check):
    name = "extreme_outcomes"
    factor: float = 30
    """Times both the record and the prediction, which leaves room for a real surge."""
    sentinel_factor: float = 2
    """Nines such as 9999 are suspect much sooner."""
    min_history: int = 4
    """Fewer periods set no record worth the name."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        if context.scope.task == "classifier":
            return
        outcomes, expected = context.outcomes, context.outcomes.predicted_size
        extremes = np.where(outcomes.high > -outcomes.low, outcomes.high, outcomes.low)
        is_absurd = np.abs(extremes) > self.sentinel_factor * expected
        if not len(rows := np.flatnonzero(is_absurd.any(axis=1))):
            return
        peak = np.abs(extremes[rows])
        logs, is_nines = logarithm(peak), is_sentinel(peak) & (peak > 1)
        history = shifted(np.cumsum(~np.isnan(logs), axis=1))
        typical = np.exp(ratio(shifted(np.cumsum(fill_nan(logs), axis=1)), history))
        # The record counts only values that were plausible themselves.
        is_plausible = ~(peak > self.factor * typical) & ~is_nines
        records = shifted(np.fmax.accumulate(np.where(is_plausible, peak, np.nan), axis=1))
        bound = np.where(is_nines, self.sentinel_factor, self.factor) * np.fmax(records, expected[rows])
        is_absurd[rows] = (history >= self.min_history) & (peak > bound)
        if runs := outcomes.until_sound(is_absurd):
            value, record = extremes[runs.row, runs.start], records[np.searchsorted(rows, runs.row), runs.start]
            found = facts_by_run(facts.ExtremeValue, runs, value=value, record=record)
            yield Break("absurd_outcomes", context.scope.actual, runs, found)


@dataclass(frozen=True)
class ZeroOutcomes(Check):
    name = "zero_outcomes"
    step: ShareRule = _UNHEARD_OF
    min_rest_ratio: float = 0.6
    """Real demand that falls to zero in some rows is below this much of the prediction in the others too."""
    telling_rows: int = 20
    """So many other rows at their usual level show the zeros to be blanks, whatever the model's error."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        outcomes = context.outcomes
        if context.scope.task == "classifier" or not (zeros := outcomes.sums["zeros"]).any():
            return
        others = outcomes.labelled - zeros
        rest_is_low = ratio(outcomes.sums["absolute_actual"], others) < self.min_rest_ratio * outcomes.predicted_size
        is_blank = ~rest_is_low & (outcomes.expects_far_more | (others >= self.telling_rows))
        yield from find_invalid(context, "zero", zeros * is_blank, outcomes.labelled, self.step)


@dataclass(frozen=True)
class NegativeOutcomes(Check):
    name = "negative_outcomes"
    step: ShareRule = _UNHEARD_OF

    def run(self, context: FeedContext) -> Iterator[Break]:
        outcomes = context.outcomes
        if context.scope.task == "classifier" or not (negatives := outcomes.sums["negatives"]).any():
            return
        is_suspect = outcomes.expects_far_more | is_sentinel(outcomes.low)
        yield from find_invalid(context, "negative", negatives * is_suspect, outcomes.labelled, self.step)


@dataclass(frozen=True)
class FrozenOutcomes(Check):
    """Several forecasts may share one outcome, so a period counts only if it repeats the one before."""

    name = "frozen_outcomes"
    step: ShareRule = FROZEN
    max_rows: int = 3
    """For the same reason, a period weighs as this many rows at most, or as one where it has one time."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        scope, outcomes = context.scope, context.outcomes
        if scope.task == "classifier" or not outcomes.is_repeat.any():
            return
        has_one_time = scope.grain > scope.periods.rhythm.length / 2
        weight = np.minimum(outcomes.labelled, 1 if has_one_time else self.max_rows) * outcomes.expects_far_more
        if runs := context.on_outcomes.share_steps(weight * outcomes.is_repeat, weight, self.step):
            found = facts_by_run(facts.StuckOutcome, runs, value=outcomes.low[runs.row, runs.start])
            yield Break("absurd_outcomes", scope.actual, runs, found)


@dataclass(frozen=True)
class ReversedIntervals(Check):
    name = "reversed_intervals"
    min_share: float = 0.5
    """Quantiles that were fitted apart cross in a few rows. Swapped columns cross in most."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        outcomes = context.outcomes
        if context.scope.task == "classifier" or "reversed_ends" not in outcomes.sums:
            return
        if runs := outcomes.until_sound(outcomes.sums["reversed_ends"] > self.min_share * outcomes.labelled):
            yield Break("impossible_prediction", None, runs, [facts.ReversedEnds()] * len(runs))
