"""Asking every segment the questions, and writing down the first yes."""

from dataclasses import replace

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, median
from whenfit.core.findings import Diagnosis, Step
from whenfit.core.metrics import Evidence
from whenfit.core.periods import Periods, on_clocks
from whenfit.core.settings import Accepted
from whenfit.core.words import counted, listed
from whenfit.diagnose.classifier import ClassifierReader
from whenfit.diagnose.feed import Feed, check_feed
from whenfit.diagnose.questions import Answer, Question
from whenfit.diagnose.reading import Reading
from whenfit.diagnose.refits import Refits
from whenfit.diagnose.remedies import Remedies
from whenfit.diagnose.timeline import Timeline
from whenfit.diagnose.values import ValueReader
from whenfit.diagnose.waiting import ask_for_evidence
from whenfit.diagnose.watch import Watch

_SHARED_SHOCK, _SHARED_SEGMENTS = 0.2, 5


def diagnose(evidence: Evidence, accept: tuple[Accepted, ...]) -> Diagnosis:
    scope = evidence.scope
    feed = check_feed(evidence, Watch(scope, accept))
    labelled, maturity = evidence.outcomes["labelled"], evidence.maturity
    # The first hour of a week does not stand for the week.
    is_sliver = maturity.partial & (labelled < 0.4 * median(np.where(labelled > 0, labelled, np.nan))[:, None])
    usable = maturity.matured & (labelled > 0) & ~is_sliver & ~feed.broken
    timeline = Timeline.of(usable, scope.periods)
    refits = Refits(evidence, timeline)
    if evidence.ranking is None:
        reading = ValueReader(evidence, timeline, refits).read()
    else:
        reading = ClassifierReader(evidence, evidence.ranking, timeline, refits).read()
    reading = replace(reading, odd=reading.odd & ~refits.cured(reading.odd))
    remedies = Remedies(evidence, timeline, reading, refits)
    questions = [
        _ask_of_feed(feed, evidence),
        ask_for_evidence(evidence, timeline, reading, remedies.has_miss, remedies.is_replaced),
        *remedies.questions(),
    ]
    # An odd period is a one-off only once it is over, and only if it is no part of a lasting miss.
    one_offs = reading.odd & timeline.earlier(remedies.length) & ~timeline.last(np.where(reading.is_young, 2, 0))
    excluded = feed.broken | timeline.unpack(one_offs, False)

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

    table = _tabulate(questions, reading, excluded, evidence)
    is_spike = (table["cause"] == "young_miss").to_numpy() & (reading.odd[:, -2:].sum(axis=1) == 1)
    # A shock that much of a fleet shares is not one segment's unexplained spike.
    is_spike &= is_spike.sum() < max(_SHARED_SEGMENTS, _SHARED_SHOCK * len(is_spike))
    has_drifted = table["cause"].is_in(["changed_relationship", "ranking_lost"]).to_numpy()
    since = np.where(remedies.has_miss, timeline.onset(remedies.length), scope.shape[1])
    return Diagnosis(table, feed.incidents, feed.notes, usable, is_spike, since, has_drifted, walk)


def _ask_of_feed(feed: Feed, evidence: Evidence) -> Question:
    scope = evidence.scope
    cause, since = np.full(scope.shape[0], "", dtype=object), np.zeros(scope.shape[0], dtype=np.intp)
    for segment, faults in feed.faults.items():
        cause[segment], since[segment] = faults[0].cause, faults[0].since

    def columns(s: int) -> list[str]:
        return list(dict.fromkeys(fault.column for fault in feed.faults[s] if fault.column))

    def say(s: int) -> str:
        first, *rest = feed.faults[s]
        others = list(dict.fromkeys(fault.column or "the row count" for fault in rest))
        return first.reason.removesuffix(".") + (f"; also broken: {listed(others)}" if others else "")

    def say_sound(s: int) -> str:
        past = int(feed.broken[s].sum())
        features = f", {counted(len(scope.columns) - 1, 'feature')}" if len(scope.columns) > 1 else ""
        checked = f"No break in volume{features}, predictions or outcomes is under way"
        return checked + (f"; an earlier one spoilt {scope.periods.count(past)}" if past else "")

    answers = [Answer(name, cause == name, say, since, columns=columns) for name in sorted(set(cause) - {""})]
    return Question("Is a feed broken?", "fix", answers, say_sound)


def _tabulate(questions: list[Question], reading: Reading, excluded: Array, evidence: Evidence) -> pl.DataFrame:
    scope = evidence.scope
    periods, segments = scope.periods, scope.shape[0]
    verdict, cause, reason = (np.full(segments, "", dtype=object) for _ in range(3))
    columns: list[list[str]] = [[] for _ in range(segments)]
    since, known_by = np.full(segments, np.nan), np.full(segments, np.nan)
    for question in questions:
        for answer in question.answers:
            chosen = np.flatnonzero(answer.applies & (verdict == ""))
            verdict[chosen], cause[chosen] = question.verdict, answer.cause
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
    unknown = np.full(segments, np.nan)
    intercept, slope = reading.correction or (unknown, unknown)
    table = pl.DataFrame(
        {
            "verdict": verdict.tolist(),
            "cause": cause.tolist(),
            "columns": pl.Series(columns, dtype=pl.List(pl.String)),
            "reason": reason.tolist(),
            "since": periods.starts.gather(pl.Series(since, nan_to_null=True).cast(pl.Int64)),
            "exclude": _lists_of_periods(excluded, periods),
            "known_by": on_clocks(pl.Series(known_by, nan_to_null=True).cast(pl.Int64), periods.timezone).dt.date(),
            "factor": unknown if reading.factor is None else np.where(verdict == "widen", reading.factor, np.nan),
            "intercept": intercept,
            "slope": slope,
        },
        nan_to_null=True,
    )
    correction = pl.when(pl.col("verdict") == "recalibrate").then(pl.struct(pl.col("intercept", "slope").round(4)))
    return table.with_columns(pl.col("factor").round(3), correction=correction).drop("intercept", "slope")


def _lists_of_periods(chosen: Array, periods: Periods) -> pl.Series:
    segment, period = np.nonzero(chosen)
    labels = pl.DataFrame({"segment": segment, "period": pl.Series(periods.labels).gather(period)})
    lists = labels.group_by("segment", maintain_order=True).agg("period")
    everyone = pl.DataFrame({"segment": np.arange(len(chosen))})
    return everyone.join(lists, on="segment", how="left", maintain_order="left")["period"].fill_null([])
