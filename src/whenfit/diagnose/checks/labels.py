"""Breaks in a classifier's outcomes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.arrivals import StoppedOutcomes
from whenfit.diagnose.checks.check import Break, Check, facts_by_run
from whenfit.diagnose.checks.context import FeedContext
from whenfit.diagnose.checks.step_rules import ShareRule, ShareToNone
from whenfit.stats.arrays import ratio

_CHANCE_AUC = 0.5
_VANISHING = ShareToNone(max_ratio=0.02, seasonal=False)
"""A base rate may really fall a long way, but not to a fiftieth."""
_STOPPED = StoppedOutcomes()
"""This check says where a class is only late."""


@dataclass(frozen=True)
class VanishedClass(Check):
    name = "vanished_class"
    step: ShareRule = _VANISHING
    stopped: StoppedOutcomes = _STOPPED

    def run(self, context: FeedContext) -> Iterator[Break]:
        if context.scope.task != "classifier":
            return
        due = context.outcomes.labelled * context.evidence.maturity.matured * ~self.stopped.slow_periods(context)
        for is_positive, of_class in zip((True, False), context.outcomes.classes, strict=True):
            if runs := context.on_outcomes.share_steps(of_class * (due > 0), due, self.step):
                _, baseline = runs.shares(of_class, due)
                found = facts_by_run(facts.AbsentClass, runs, is_positive=is_positive, baseline=baseline)
                yield Break("absurd_outcomes", context.scope.actual, runs, found)


@dataclass(frozen=True)
class SwappedLabels(Check):
    """Swapped labels mirror both the ranking and the base rate. A changed world seldom does."""

    name = "swapped_labels"
    standard_errors: float = 3
    """The AUC is this far below chance."""
    auc_slack: float = 0.06
    rate_slack: float = 0.08
    """Each figure is this close to one minus what it was."""
    min_baseline_auc: float = 0.6
    min_imbalance: float = 0.1
    """An AUC or a base rate near a half is its own mirror image, which proves nothing."""

    def run(self, context: FeedContext) -> Iterator[Break]:
        if (ranking := context.evidence.ranking) is None:
            return
        outcomes = context.outcomes
        rates = ratio(outcomes.sums["actual"], outcomes.labelled)
        # That of the Mann-Whitney statistic, where scores say nothing.
        standard_error = np.sqrt(ratio(1, 12 * outcomes.labelled * rates * (1 - rates)))
        if not (runs := outcomes.until_sound(ranking.auc < _CHANCE_AUC - self.standard_errors * standard_error)):
            return
        auc, baseline_auc = runs.during(ranking.auc), runs.before(ranking.auc)
        rate, baseline_rate = runs.during(rates), runs.before(rates)
        mirrors_auc = (np.abs(baseline_auc + auc - 1) < self.auc_slack) & (baseline_auc > self.min_baseline_auc)
        is_imbalanced = np.abs(baseline_rate - 0.5) > self.min_imbalance
        kept = mirrors_auc & is_imbalanced & (np.abs(baseline_rate + rate - 1) < self.rate_slack)
        runs = runs.where(kept)
        found = facts_by_run(
            facts.MirroredLabels,
            runs,
            auc=auc[kept],
            baseline_auc=baseline_auc[kept],
            rate=rate[kept],
            baseline_rate=baseline_rate[kept],
        )
        yield Break("absurd_outcomes", context.scope.actual, runs, found)
