"""All feed checks together: which segments are broken now, and which periods were."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.config.records import Accepted
from whenfit.diagnose.checks.columns import find_column_breaks
from whenfit.diagnose.checks.context import FeedContext, check_accepted
from whenfit.diagnose.checks.outcomes import OutcomeChecks
from whenfit.diagnose.checks.volume import find_volume_breaks
from whenfit.diagnose.runs import Break
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array

_EVENTFUL = ("volume_collapse", "absurd_outcomes")


@dataclass(frozen=True)
class Fault:
    """A break that has not ended, in one segment."""

    cause: str
    column: str | None
    since: int
    facts: object
    """What the check found: see `facts.py`."""


@dataclass(frozen=True)
class Feed:
    faults: Array
    """By segment, a tuple of faults with the likeliest root first."""
    broken: Array
    """By segment and period."""

    def take(self, segments: slice | Array) -> "Feed":
        return Feed(self.faults[segments], self.broken[segments])

    def columns(self, segment: int) -> list[str]:
        """Those that are broken now."""
        return list(dict.fromkeys(fault.column for fault in self.faults[segment] if fault.column))


def check_feed(evidence: Evidence, accept: tuple[Accepted, ...], events: Array) -> Feed:
    """`events` are segment-periods in which odd volumes and outcomes are expected."""
    scope, watch = evidence.scope, FeedContext(evidence.scope, accept)
    check_accepted(accept, scope)
    broken, faults = np.zeros(scope.shape, dtype=bool), np.empty(scope.shape[0], dtype=object)
    faults.fill(())
    features, prediction = {column.name for column in scope.columns[:-1]}, scope.columns[-1].name
    for found in _breaks(evidence, watch):
        runs, accepted = found.runs, watch.on(found.column).accepted
        kept = np.ones(len(runs), dtype=bool)
        if accepted is not None:
            kept = ~(runs.during(accepted.astype(np.float64)) > 0) & ~accepted[runs.row, runs.start]
        if found.cause in _EVENTFUL and events.any():
            is_ordinary = ~events & ~evidence.maturity.partial & (evidence.maturity.matured | (found.column is None))
            kept &= ~events[runs.row, runs.start] | (runs.count(is_ordinary) > 0)
        broken |= runs.where(kept).paint(scope.shape)
        for run in np.flatnonzero(kept & (runs.stop == scope.shape[1])).tolist():
            segment = int(runs.row[run])
            others = faults[segment]
            is_repeat = any(
                other.column == found.column and (found.column or other.cause == found.cause) for other in others
            )
            # A broken feature bends the prediction and makes rows look alike; neither is a fault of its own.
            is_echo = found.column == prediction or found.cause == "duplicate_rows"
            if not is_repeat and not (is_echo and any(other.column in features for other in others)):
                since = int(runs.start[run])
                faults[segment] = (*others, Fault(found.cause, found.column, since, found.facts[run]))
    return Feed(faults, broken)


def _breaks(evidence: Evidence, watch: FeedContext) -> Iterator[Break]:
    yield from find_column_breaks(evidence, watch)
    yield from find_volume_breaks(evidence, watch)
    yield from OutcomeChecks(evidence, watch.on(evidence.scope.actual)).breaks()
