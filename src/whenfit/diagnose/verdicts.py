"""Asking every segment the questions, and writing down the first yes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from whenfit.aggregate.blocks import by_block
from whenfit.config.settings import Settings
from whenfit.data.history import Scope
from whenfit.diagnose.checks.feed import Feed, check_feed
from whenfit.diagnose.checks.gaps import find_null_gaps
from whenfit.diagnose.checks.incidents import group_faults
from whenfit.diagnose.events import DeclaredEvents
from whenfit.diagnose.findings import Diagnosis, Finding, Step, remarks_of
from whenfit.diagnose.losses import split_loss
from whenfit.diagnose.outlook import Estimates, blind_window
from whenfit.diagnose.performance.assessment import PerformanceAssessment
from whenfit.diagnose.performance.classifier import ClassifierReader
from whenfit.diagnose.performance.intervals import is_shared
from whenfit.diagnose.performance.pools import Pools
from whenfit.diagnose.performance.refits import Refits
from whenfit.diagnose.performance.shocks import recognise_absorbed
from whenfit.diagnose.performance.timeline import Timeline
from whenfit.diagnose.performance.values import ValueReader
from whenfit.diagnose.rules.assumptions import Assumptions, Carried, in_force
from whenfit.diagnose.rules.proxy import Proxy
from whenfit.diagnose.rules.remedies import Remedies
from whenfit.diagnose.rules.rule import RuleMatch, VerdictRule
from whenfit.diagnose.rules.waiting import ask_for_evidence
from whenfit.diagnose.shifts import Shifts
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, median
from whenfit.stats.frames import lists, structs, tidy
from whenfit.stats.periods import on_clocks
from whenfit.wording import feeds


def diagnose(evidence: Evidence, settings: Settings, *, keeps_decisions: bool = False) -> Diagnosis:
    """What needs the whole fleet in view is found here, and the rest a block of segments at a time.

    Where a classifier `keeps_decisions` at a threshold, scores that were never probabilities are no fault.
    """
    scope, events = evidence.scope, DeclaredEvents(settings.events, evidence)
    feed = by_block(check_feed, scope, evidence, settings.accept, events.during)
    labelled, maturity = evidence.weighed["labelled"], evidence.maturity
    # The first hour of a week does not stand for the week.
    is_sliver = maturity.partial & (labelled < 0.4 * median(np.where(labelled > 0, labelled, np.nan))[:, None])
    usable = maturity.matured & (labelled > 0) & ~is_sliver & ~feed.broken & ~events.during
    pools, carried = Pools(evidence, usable), in_force(settings.assumptions, scope)
    found = by_block(_judge, scope, evidence, usable, feed, events, pools, carried, keeps_decisions)
    neighbours = pools.finding((found.table["verdict"] == "respecify").to_numpy())
    return replace(
        found,
        table=found.table.with_columns(**neighbours.columns),
        incidents=tuple(feeds.describe_incident(group, scope) for group in group_faults(feed, scope)),
        notes=feeds.note_null_gaps(find_null_gaps(evidence, settings.accept, feed.broken), scope),
        remarks=lambda segment: found.remarks(segment) + remarks_of([neighbours])(segment),
    )


def _judge(
    evidence: Evidence,
    usable: Array,
    feed: Feed,
    events: DeclaredEvents,
    pools: Pools,
    carried: Carried,
    keeps_decisions: bool,
) -> Diagnosis:
    scope, is_sound = evidence.scope, ~feed.broken & ~events.during
    timeline = Timeline.of(usable, scope.periods)
    refits, shifts = Refits(evidence, timeline), Shifts(evidence)
    reading = _read(evidence, timeline, refits, keeps_decisions=keeps_decisions)
    remedies, estimates = Remedies(evidence, timeline, reading, refits, pools), Estimates(evidence, timeline, is_sound)
    assumptions = Assumptions(carried, evidence, timeline, reading)
    proxy = Proxy(evidence, timeline, is_sound, remedies.has_miss) if evidence.proxy else None
    questions = [
        ask_of_feed(feed, scope),
        *([proxy.question] if proxy else []),
        *assumptions.questions(),
        ask_for_evidence(evidence, timeline, reading, remedies, estimates),
        *remedies.questions(shifts, events),
    ]
    # An odd period is a one-off only once it is over, and only if it is no part of a lasting miss.
    one_offs = reading.outliers & timeline.earlier(remedies.length) & ~timeline.last(np.where(reading.is_young, 2, 0))
    is_one_off = timeline.unpack(one_offs, False)
    table = _tabulate(questions, ~is_sound | is_one_off, evidence)
    verdict, cause = table["verdict"].to_numpy(), table["cause"].to_numpy()
    findings = [
        _remedy(reading, verdict, cause, proxy),
        blind_window(evidence, timeline, reading),
        estimates.finding((verdict == "fix") | remedies.has_miss),
        *([proxy.finding()] if proxy else []),
        split_loss(evidence, timeline, reading, remedies.length),
        shifts.finding(),
        *reading.findings,
        assumptions.finding(),
    ]
    columns = {name: column for finding in findings for name, column in finding.columns.items()}

    def walk(segment: int) -> list[Step]:
        steps = []
        for question in questions:
            answer = next((answer for answer in question.answers if answer.applies[segment]), None)
            steps.append(
                Step(question.text, answer is not None, f"{(answer.say if answer else question.otherwise)(segment)}.")
            )
            if answer:
                break
        return steps

    is_spike = (cause == "young_miss") & (reading.outliers[:, -2:].sum(axis=1) == 1)
    # A shock that much of a fleet shares is not one segment's unexplained spike.
    is_spike &= not is_shared(is_spike)
    return Diagnosis(
        table=table.hstack([column.alias(name) for name, column in columns.items()]),
        incidents=(),
        notes=(),
        usable=usable,
        is_sound=is_sound,
        is_one_off=is_one_off,
        is_spike=is_spike,
        since=np.where(remedies.has_miss, timeline.onset(remedies.length), scope.shape[1]),
        has_drifted=np.isin(cause, ["changed_relationship", "ranking_lost", "absorbed_one_off"]),
        walk=walk,
        remarks=remarks_of(findings),
        reviews=tuple(assumptions.reviews()),
        paused_by=events.paused_by,
    )


def ask_of_feed(feed: Feed, scope: Scope) -> VerdictRule:
    cause, since = np.full(scope.shape[0], "", dtype=object), np.zeros(scope.shape[0], dtype=np.intp)
    for segment in np.flatnonzero(feed.faults).tolist():
        cause[segment], since[segment] = feed.faults[segment][0].cause, feed.faults[segment][0].since

    def say(segment: int) -> str:
        return feeds.describe_faults(feed.faults[segment], scope)

    def say_sound(segment: int) -> str:
        return feeds.describe_sound_feed(int(feed.broken[segment].sum()), scope)

    answers = [RuleMatch(name, cause == name, say, since, columns=feed.columns) for name in sorted(set(cause) - {""})]
    return VerdictRule(feeds.FEED_QUESTION, "fix", answers, say_sound)


def _read(evidence: Evidence, timeline: Timeline, refits: Refits, *, keeps_decisions: bool) -> PerformanceAssessment:
    if evidence.ranking is None:
        reading = recognise_absorbed(ValueReader(evidence, timeline, refits).read(), timeline, refits)
    else:
        reading = ClassifierReader(evidence, evidence.ranking, timeline, refits).read(keeps_decisions=keeps_decisions)
    return replace(reading, outliers=reading.outliers & ~refits.cured(reading.outliers, reading.swing))


def _remedy(reading: PerformanceAssessment, verdict: Array, cause: Array, proxy: Proxy | None) -> Finding:
    """The factor that goes with `widen`, and the correction that a proxy implies. The corrector gives the others."""
    unknown, is_provisional = np.full(len(verdict), np.nan), (cause == "proxy_level") | (cause == "proxy_drift")
    factor = unknown if reading.factor is None else np.where(verdict == "widen", reading.factor, np.nan)
    intercept = proxy.intercept if proxy else unknown
    correction = structs(cause == "proxy_level", intercept=intercept, slope=np.ones(len(cause)))
    return Finding(
        {"factor": tidy(factor), "correction": correction, "provisional": tidy(is_provisional)}, lambda s: ""
    )


def _tabulate(questions: list[VerdictRule], excluded: Array, evidence: Evidence) -> pl.DataFrame:
    scope = evidence.scope
    periods, segments = scope.periods, scope.shape[0]
    verdict, cause, reason = (np.full(segments, "", dtype=object) for _ in range(3))
    columns: list[Sequence[str]] = [()] * segments
    since, known_by = np.full(segments, np.nan), np.full(segments, np.nan)
    is_open = np.ones(segments, dtype=bool)
    for question in questions:
        for answer in question.answers:
            if not len(chosen := np.flatnonzero(answer.applies & is_open)):
                continue
            is_open[chosen] = False
            verdict[chosen], cause[chosen] = answer.verdict or question.verdict, answer.cause
            reason[chosen] = [f"{answer.say(segment)}." for segment in chosen.tolist()]
            if answer.since is not None:
                since[chosen] = answer.since[chosen]
            if answer.known_by is not None:
                known_by[chosen] = answer.known_by[chosen]
            if answer.columns is not None:
                for segment in chosen.tolist():
                    columns[segment] = answer.columns(segment)
            elif question.verdict not in ("hold", "wait"):
                for segment in chosen.tolist():
                    columns[segment] = [scope.columns[-1].name, scope.actual]
    many = np.fromiter(map(len, columns), dtype=np.intp)
    return pl.DataFrame(
        {
            "verdict": verdict.tolist(),
            "cause": cause.tolist(),
            "columns": lists(
                np.arange(many.max()) < many[:, None], pl.Series(list(chain.from_iterable(columns)), dtype=pl.String)
            ),
            "reason": reason.tolist(),
            "since": periods.starts.gather(pl.Series(since, nan_to_null=True).cast(pl.Int64)),
            "exclude": lists(excluded, pl.Series(periods.labels).gather(np.nonzero(excluded)[1])),
            "known_by": on_clocks(pl.Series(known_by, nan_to_null=True).cast(pl.Int64), periods.timezone).dt.date(),
        }
    )
