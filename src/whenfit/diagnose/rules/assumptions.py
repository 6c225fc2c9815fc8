"""Whether the shock behind each declared assumption is over, and whether the model would do better without it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.aggregate.summary import Sums
from whenfit.config.records import Assumption
from whenfit.config.words import number, percent
from whenfit.data.history import Scope
from whenfit.data.spans import bounds, members
from whenfit.diagnose.findings import Finding, Review
from whenfit.diagnose.performance.assessment import PerformanceAssessment, Say, shortest_window
from whenfit.diagnose.performance.control_limits import step_sd
from whenfit.diagnose.performance.timeline import Timeline, average, total
from whenfit.diagnose.rules.rule import RuleMatch, VerdictRule
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, count, fill_nan, last_true, median, pick, ratio, shifted
from whenfit.stats.periods import to_instant

_CLEAR, _WORTHWHILE = 3.5, 0.05
"""In standard errors; and as a share of the loss."""
_DEEP, _OVER = 4.0, 0.25


@dataclass(frozen=True)
class _Test:
    """By segment."""

    status: Array
    length: Array
    """How many periods ago the shock ended."""
    kept: Array
    dropped: Array
    say: Say


Carried = tuple[tuple[int, Assumption, Array], ...]
"""Each assumption in force, with its place among those declared and the segments that carry it."""


def in_force(declared: tuple[Assumption, ...], scope: Scope) -> Carried:
    return tuple(
        (place, each, carries)
        for place, each in enumerate(declared)
        if not (each.until and bounds(each, scope)[1] <= scope.as_of)
        and (carries := members(each, scope, "assumptions")).any()
    )


class Assumptions:
    def __init__(
        self, carried: Carried, evidence: Evidence, timeline: Timeline, reading: PerformanceAssessment
    ) -> None:
        self._evidence, self._timeline, self._reading = evidence, timeline, reading
        self._tests = [
            (each, carries, self._with_effect(each, evidence.effects[place]) if each.effect else self._by_level(each))
            for place, each, carries in carried
        ]

    def _since(self, assumption: Assumption) -> Array:
        start = bounds(assumption, self._evidence.scope)[0]
        return np.asarray(self._timeline.filled & (self._timeline.periods.edges[self._timeline.period + 1] > start))

    def _with_effect(self, assumption: Assumption, sums: Sums) -> _Test:
        """The shock ended where the run of periods begins in which the assumption has cost most."""
        timeline, rows = self._timeline, self._timeline.pack(sums["rows"])
        kept, dropped = (ratio(timeline.pack(sums[name]), rows) for name in ("kept", "dropped"))
        is_applied = self._since(assumption) & (timeline.pack(sums["applied"]) > 0)
        # As a share of both losses, so that no one period outweighs the rest.
        cost = np.where(is_applied, ratio(kept - dropped, kept + dropped), np.nan)
        length = np.argmax(np.cumsum(fill_nan(cost, -1e-9)[:, ::-1], axis=1), axis=1) + 1
        inside, shortest = timeline.last(length) & is_applied, shortest_window(self._evidence, timeline)
        costs, many = np.where(inside, cost, np.nan), inside.sum(axis=1)
        usual = average(cost, inside)
        spread = np.sqrt(
            ratio(total((costs - usual[:, None]) ** 2, inside) + 2 * fill_nan(step_sd(cost)) ** 2, many + 1)
        )
        is_sure = (usual * np.sqrt(many) >= _CLEAR * spread) & (many > shortest)
        lately = timeline.last(timeline.periods.rhythm.lasting) & is_applied
        stands = (average(cost, lately) < 0) & (lately.sum(axis=1) >= shortest)
        with_it, without = (
            average(loss, fill_nan(rows) * np.where(is_sure[:, None], inside, lately)) for loss in (kept, dropped)
        )
        is_stale = is_sure & (without < (1 - _WORTHWHILE) * with_it)
        is_off = ~is_applied[:, -1] & is_applied.any(axis=1)
        status = np.select([is_off, is_stale, stands], ["off", "retire", "needed"], "unknown")
        loss, onset = "log loss" if self._evidence.ranking else "MAE", timeline.onset(length)

        def say(s: int) -> str:
            both = f"{loss} would have been {number(without[s])} without it, against {number(with_it[s])}"
            return {
                "off": "it no longer changes the predictions",
                "retire": f"its shock ended around {timeline.periods.say(onset[s])}, and since then {both}",
                "needed": f"lately {both}",
            }.get(status[s], "the outcomes cannot yet show whether it helps")

        return _Test(status, length, with_it, without, say)

    def _by_level(self, assumption: Assumption) -> _Test:
        """With no effect logged, the shock is over once outcomes are back at their level from before it."""
        timeline, sums, rhythm = self._timeline, self._evidence.weighed, self._timeline.periods.rhythm
        level, in_force = timeline.pack(ratio(sums["actual"], sums["labelled"])), self._since(assumption)
        age = in_force.sum(axis=1)
        before = np.where(timeline.earlier(age) & timeline.last(age + rhythm.season), level, np.nan)
        # Each period against the same one of the last season before the assumption, where the log has it.
        calm = np.where(timeline.earlier(age + rhythm.lasting), level, np.nan)
        for _ in range(timeline.width // rhythm.season):
            calm = fill_nan(calm, timeline.a_season_ago(calm))
        usual = fill_nan(calm, median(before)[:, None])
        gaps = np.where(timeline.last(age + rhythm.lasting), level - usual, np.nan)
        gaps = median(np.stack([shifted(gaps, 2), shifted(gaps), gaps], axis=-1))
        early = np.where(timeline.last(age - 2 * rhythm.lasting), 0, fill_nan(gaps))
        deepest = np.argmax(np.abs(early), axis=1)
        depth = pick(early, deepest)
        is_shock = (np.abs(depth) > _DEEP * step_sd(before)) & (count(before) >= 4)
        length = timeline.width - last_true(ratio(gaps, depth[:, None]) > 2 * _OVER)
        is_back = ratio(average(level - usual, timeline.last(np.minimum(length, rhythm.lasting))), depth) < _OVER
        has_ended = is_shock & is_back & (length > shortest_window(self._evidence, timeline))
        leans = np.sign(average(self._reading.swing, timeline.last(length))) == -np.sign(depth)
        is_missing = np.any([miss.found for miss in (self._reading.off_level, *self._reading.drifted)], axis=0)
        status = np.select(
            [has_ended & leans & is_missing, has_ended, is_shock], ["retire", "ended", "needed"], "unknown"
        )
        onset, share = timeline.onset(length), ratio(np.abs(depth), np.abs(pick(usual, deepest)))

        def say(s: int) -> str:
            shock = f"a {'rise' if depth[s] > 0 else 'fall'} of {percent(share[s])}"
            ended = f"outcomes have been back from {shock} since {timeline.periods.say(onset[s])}"
            return {
                "retire": f"{ended}, yet predictions still run too {'high' if depth[s] > 0 else 'low'}",
                "ended": ended,
                "needed": f"outcomes are not yet back from {shock}",
            }.get(status[s], "the outcomes show no shock to follow; log its effect to test it")

        return _Test(status, length, np.full(len(status), np.nan), np.full(len(status), np.nan), say)

    def questions(self) -> list[VerdictRule]:
        def retire(name: str, carries: Array, test: _Test) -> RuleMatch:
            return RuleMatch(
                "stale_assumption",
                carries & (test.status == "retire"),
                lambda s: f'Retire the assumption "{name}": {test.say(s)}',
                since=self._timeline.onset(test.length),
            )

        answers = [retire(each.name, carries, test) for each, carries, test in self._tests]
        text = "Has a declared assumption outlived its shock?"
        return [VerdictRule(text, "respecify", answers, lambda s: "None is shown to have")] if answers else []

    def finding(self) -> Finding:
        def say(s: int) -> str:
            clauses = [f'"{each.name}": {test.say(s)}' for each, carries, test in self._tests if carries[s]]
            return f"It assumes {'; and '.join(clauses)}" if clauses else ""

        return Finding({}, say)

    def reviews(self) -> Iterator[Review]:
        scope, timeline = self._evidence.scope, self._timeline
        for each, carries, test in self._tests:
            is_due = each.review is not None and to_instant(each.review, scope.periods.timezone) <= scope.as_of
            onset = timeline.onset(test.length)
            for s in np.flatnonzero(carries).tolist():
                status = str(test.status[s])
                ended = scope.periods.labels[onset[s]] if status in ("retire", "ended") else None
                losses = (None if np.isnan(loss[s]) else float(f"{loss[s]:.4g}") for loss in (test.kept, test.dropped))
                yield Review(each.name, scope.segments["segment"][s], each.reason, status, ended, is_due, *losses)
