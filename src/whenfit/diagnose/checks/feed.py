"""All feed checks together: which segments are broken now, and which periods were."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.config import words
from whenfit.config.settings import Accepted
from whenfit.data.history import Scope
from whenfit.diagnose.checks.columns import find_column_breaks
from whenfit.diagnose.checks.context import FeedContext, check_accepted
from whenfit.diagnose.checks.outcomes import OutcomeChecks
from whenfit.diagnose.checks.volume import find_volume_breaks
from whenfit.diagnose.rules.rule import RuleMatch, VerdictRule
from whenfit.diagnose.runs import Break
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, last_true, mean, ratio

_NOTED_GAP = 0.02
_EVENTFUL = ("volume_collapse", "absurd_outcomes")


@dataclass(frozen=True)
class Fault:
    """A break that has not ended, in one segment."""

    cause: str
    column: str | None
    since: int
    reason: str
    """With no full stop."""


@dataclass(frozen=True)
class Feed:
    faults: Array
    """By segment, a tuple of faults with the likeliest root first."""
    broken: Array
    """By segment and period."""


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
                reason = found.describe(run, scope.periods.say(since))
                faults[segment] = (*others, Fault(found.cause, found.column, since, reason))
    return Feed(faults, broken)


def _breaks(evidence: Evidence, watch: FeedContext) -> Iterator[Break]:
    yield from find_column_breaks(evidence, watch)
    yield from find_volume_breaks(evidence, watch)
    yield from OutcomeChecks(evidence, watch.on(evidence.scope.actual)).breaks()


def ask_of_feed(feed: Feed, scope: Scope) -> VerdictRule:
    cause, since = np.full(scope.shape[0], "", dtype=object), np.zeros(scope.shape[0], dtype=np.intp)
    for segment in np.flatnonzero(feed.faults).tolist():
        cause[segment], since[segment] = feed.faults[segment][0].cause, feed.faults[segment][0].since

    def columns(s: int) -> list[str]:
        return list(dict.fromkeys(fault.column for fault in feed.faults[s] if fault.column))

    def say(s: int) -> str:
        first, *rest = feed.faults[s]
        others = list(dict.fromkeys(fault.column or "the row count" for fault in rest))
        return str(first.reason) + (f"; also broken: {words.listed(others)}" if others else "")

    def say_sound(s: int) -> str:
        past = int(feed.broken[s].sum())
        features = f", {words.counted(len(scope.columns) - 1, 'feature')}" if len(scope.columns) > 1 else ""
        checked = f"No break in volume{features}, predictions or outcomes is under way"
        return checked + (f"; an earlier one spoilt {scope.periods.count(past)}" if past else "")

    answers = [RuleMatch(name, cause == name, say, since, columns=columns) for name in sorted(set(cause) - {""})]
    return VerdictRule("Is a feed broken?", "fix", answers, say_sound)


def note_small_gaps(evidence: Evidence, accept: tuple[Accepted, ...], broken: Array) -> Iterator[str]:
    """Nulls too few or too brief to block a refit."""
    latest = int(np.flatnonzero(evidence.inputs["rows"].any(axis=0))[-1])
    gaps = []
    for track in evidence.tracks:
        rows, present = track.rows[:, : latest + 2], track.present[:, : latest + 2]
        lacking = np.flatnonzero((rows[:, -1] - present[:, -1] >= 10) & ~broken[:, latest])
        share = ratio(rows[lacking] - present[lacking], rows[lacking])
        if (accepted := FeedContext(evidence.scope, accept, (track.column.name,)).accepted) is not None:
            share[np.arange(latest + 2) <= last_true(accepted[lacking])[:, None]] = np.nan
        is_gap = share[:, -1] >= 5 * mean(share[:, :-1]) + _NOTED_GAP
        if is_gap.any():
            gaps.append(f"{track.column.name} ({words.percent(share[is_gap, -1].max())})")
    if gaps:
        unit = evidence.scope.periods.unit
        yield f"More nulls than usual in the latest {unit}, too few to block refits: {words.listed(gaps)}."
