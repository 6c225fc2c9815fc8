"""A verdict rule, and how an ordered list of them decides each segment."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from whenfit.data.history import Scope
from whenfit.diagnose.facts import Facts
from whenfit.diagnose.findings import RuleResult, Verdict
from whenfit.stats.arrays import Array
from whenfit.stats.frames import lists
from whenfit.stats.periods import on_clocks


@dataclass(frozen=True)
class RuleMatch:
    """One way in which a rule can apply. Arrays are by segment."""

    cause: str
    applies: Array
    facts: Facts
    since: Array | None = None
    """A period."""
    known_by: Array | None = None
    """An instant."""
    columns: Array | tuple[str, ...] | None = None
    """Those at fault, as a tuple for each segment or one for all. An action's default is the prediction and outcome."""
    verdict: Verdict | None = None
    """Where it is not the rule's."""


@dataclass(frozen=True)
class VerdictRule:
    name: str
    verdict: Verdict
    matches: list[RuleMatch]
    """The first that applies is given."""
    otherwise: Facts
    """Why none does."""


def apply_rules(rules: list[VerdictRule], excluded: Array, scope: Scope) -> tuple[pl.DataFrame, list[RuleResult]]:
    """Each segment's first match, and the results of the rules that led there. `excluded` is by segment and period."""
    periods, size = scope.periods, scope.shape[0]
    verdict, cause = np.full((2, size), "", dtype=object)
    columns: list[Sequence[str]] = [()] * size
    since, known_by = np.full((2, size), np.nan)
    is_open, results = np.ones(size, dtype=bool), []
    for rule in rules:
        for match in rule.matches:
            if not len(chosen := np.flatnonzero(match.applies & is_open)):
                continue
            is_open[chosen] = False
            results.append(RuleResult(chosen, match.facts.take(chosen), rule.name, matched=True))
            verdict[chosen], cause[chosen] = match.verdict or rule.verdict, match.cause
            if match.since is not None:
                since[chosen] = match.since[chosen]
            if match.known_by is not None:
                known_by[chosen] = match.known_by[chosen]
            at_fault = match.columns
            if at_fault is None and rule.verdict not in ("hold", "wait"):
                at_fault = (scope.columns[-1].name, scope.actual)
            if at_fault is not None:
                for segment in chosen.tolist():
                    columns[segment] = at_fault if isinstance(at_fault, tuple) else at_fault[segment]
        if len(passed := np.flatnonzero(is_open)):
            results.append(RuleResult(passed, rule.otherwise.take(passed), rule.name, matched=False))
    column_counts = np.fromiter(map(len, columns), dtype=np.intp)
    column_names = pl.Series(list(chain.from_iterable(columns)), dtype=pl.String)
    table = {
        "verdict": verdict.tolist(),
        "cause": cause.tolist(),
        "columns": lists(np.arange(column_counts.max()) < column_counts[:, None], column_names),
        "since": periods.starts.gather(pl.Series(since, nan_to_null=True).cast(pl.Int64)),
        "exclude": lists(excluded, pl.Series(periods.labels).gather(np.nonzero(excluded)[1])),
        "known_by": on_clocks(pl.Series(known_by, nan_to_null=True).cast(pl.Int64), periods.timezone).dt.date(),
    }
    return pl.DataFrame(table), results
