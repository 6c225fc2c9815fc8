"""Outcomes of any task that do not come, do not match, or cannot be."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.check import Break, Check, facts_by_run
from whenfit.diagnose.checks.context import FeedContext
from whenfit.diagnose.checks.step_rules import MORE_ROWS, ShareFall, ShareRule
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, last_true, ratio
from whenfit.stats.periods import DAY

_FEWER_ARRIVE = ShareFall(min_fall=0.35, at_once=2, seasonal=False)
"""In the share of due outcomes that arrived: down by 35% for two periods, or by 70% for one."""


@dataclass(frozen=True)
class StoppedOutcomes(Check):
    name = "stopped_outcomes"
    step: ShareRule = _FEWER_ARRIVE
    continuing_ratio: float = 0.8
    """A class that keeps this much of its rate still arrives, so the other may be merely slow."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        runs, is_one_class, is_slow = self._falls(context)
        if not (runs := runs.where(~is_slow)):
            return
        maturity = context.evidence.maturity
        share, baseline = runs.shares(context.outcomes.arrived, _due(context))
        delay = maturity.lag if maturity.arrivals is None else maturity.arrivals.overall
        found = facts_by_run(
            facts.ArrivedShare,
            runs,
            share=share,
            baseline=baseline,
            usual_delay_days=delay[runs.row] / DAY,
            is_one_class=is_one_class[~is_slow],
        )
        yield Break("outcomes_stopped", context.scope.actual, runs, found)

    def slow_periods(self, context: FeedContext) -> Array:
        """The segment-periods in which one class is merely slower than it was."""
        runs, _, is_slow = self._falls(context)
        return runs.where(is_slow).paint(context.scope.shape)

    def _falls(self, context: FeedContext) -> tuple[Runs, Array, Array]:
        """The runs; whether each is of one class alone; and whether that class may yet come."""
        evidence, due = context.evidence, _due(context)
        runs = context.on_outcomes.share_steps(context.outcomes.arrived * evidence.maturity.due, due, self.step)
        is_one_class = np.zeros(len(runs), dtype=bool)
        if runs and evidence.ranking:
            for of_class in context.outcomes.classes:
                share, baseline = runs.shares(of_class, due)
                is_one_class |= share > self.continuing_ratio * baseline
        return runs, is_one_class, is_one_class & (runs.count(due > 0) <= context.scope.periods.rhythm.lasting)


def _due(context: FeedContext) -> Array:
    return np.asarray(context.outcomes.sums["rows"] * context.evidence.maturity.due)


@dataclass(frozen=True)
class UnmatchedOutcomes(Check):
    """Labels that miss their rows may always have done so, which no step would show."""

    name = "unmatched_outcomes"
    min_unmatched: float = 0.5
    max_matched: float = 0.5
    """Most labels find no prediction while most predictions find no label. Either alone may be by design."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        scope = context.scope
        if scope.unmatched <= self.min_unmatched:
            return
        rows, arrived = context.outcomes.sums["rows"], context.outcomes.arrived
        age = last_true(arrived > 0).max() - np.arange(scope.shape[1])
        is_recent = (age >= 0) & (age < scope.periods.rhythm.lasting) & context.evidence.maturity.due
        share = ratio((arrived * is_recent).sum(axis=1), (rows * is_recent).sum(axis=1))
        if runs := Runs.of((share < self.max_matched)[:, None] & (rows.cumsum(axis=1) > 0)):
            found = facts_by_run(facts.MatchedShare, runs, share=share[runs.row], unmatched_labels=scope.unmatched)
            yield Break("unmatched_outcomes", scope.actual, runs, found)


@dataclass(frozen=True)
class ImpossibleOutcomes(Check):
    name = "impossible_outcomes"
    step: ShareRule = MORE_ROWS

    def run(self, context: FeedContext) -> Iterator[Break]:
        kind: facts.InvalidKind = "not_binary" if context.scope.task == "classifier" else "infinite"
        return find_invalid(context, kind, context.outcomes.sums["impossible"], context.outcomes.arrived, self.step)


def find_invalid(
    context: FeedContext, kind: facts.InvalidKind, invalid: Array, rows: Array, step: ShareRule
) -> Iterator[Break]:
    """Steps in the share of outcomes that are of this `kind`."""
    if runs := context.on_outcomes.share_steps(invalid, rows, step):
        share, baseline = runs.shares(invalid, rows)
        found = facts_by_run(facts.InvalidShare, runs, kind=kind, share=share, baseline=baseline)
        yield Break("absurd_outcomes", context.scope.actual, runs, found)
