"""The result of `plan`."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from whenfit.core import words
from whenfit.core.arrays import Array
from whenfit.core.errors import InputError, suggest
from whenfit.core.findings import VERDICTS, Diagnosis, Finding, Funding, Incident, Review, remarks_of
from whenfit.core.metrics import Alarm
from whenfit.core.view import Scope
from whenfit.report.corrections import Corrections, corrections_of
from whenfit.report.explanation import COLOURS, Explanation
from whenfit.report.result import Result, plain
from whenfit.report.scope import describe, heading, with_values

if TYPE_CHECKING:
    from rich.console import RenderableType

_SHOWN = 10
_ADVICE = {
    "fix": "repair the feed; refits are blocked until then",
    "respecify": "change the model; refits will not cure this",
    "refit": "fit the same model on newer data",
    "recalibrate": "correct the level, which is cheaper than a refit",
    "widen": "widen the intervals; the centre is fine",
    "wait": "too little evidence to tell",
}
_HOLDS = {
    "steady": "steady",
    "one_off": "after a one-off",
    "input_shift": "with shifted inputs",
    "joint_shift": "with inputs that shifted together",
    "seasonal": "in season",
    "fading_shock": "after a fading shock",
    "declared_event": "around a declared event",
}
_IF_ASKED = ("proxy", "horizons", "classes")


@dataclass(frozen=True, repr=False, eq=False)
class Plan(Result):
    """A verdict and a spending decision for every segment. docs/plan.md defines the fields."""

    scope: Scope
    alarm: Alarm
    _diagnosis: Diagnosis
    _funding: Funding
    _flips: Finding
    _losses: Array
    """By segment and period: the mean loss of those that were judged."""
    _matured: Array

    @property
    def spent(self) -> float:
        return self._funding.spent

    @property
    def banked_after(self) -> float:
        return self._funding.banked_after

    @property
    def incidents(self) -> tuple[Incident, ...]:
        return self._diagnosis.incidents

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.scope.notes, *self._diagnosis.notes, *self._funding.notes)

    @property
    def assumptions(self) -> tuple[Review, ...]:
        return self._diagnosis.reviews

    @property
    def corrections(self) -> Corrections:
        """Those of every `recalibrate` and `widen`, to save or to pass to `whenfit.correct`."""
        return corrections_of(self.to_frame(), self.scope)

    def to_frame(self) -> pl.DataFrame:
        """One row for each segment."""
        rows = self.scope.segments.hstack(self._diagnosis.table).hstack(self._funding.table)
        absent = [pl.Series(name, [None] * len(rows), dtype=pl.Null) for name in _IF_ASKED if name not in rows.columns]
        return rows.hstack([*absent, *(column.alias(name) for name, column in self._flips.columns.items())])

    def to_dict(self) -> dict[str, Any]:
        incidents = [
            {**asdict(incident), "columns": list(incident.columns), "segments": list(incident.segments)}
            for incident in self.incidents
        ]
        return {
            **describe(self.scope),
            "notes": list(self.notes),
            "budget": self._funding.budget,
            "spent": self.spent,
            "banked_after": self.banked_after,
            "next_refit": self._funding.next_refit and asdict(self._funding.next_refit),
            "incidents": incidents,
            "assumptions": list(map(asdict, self.assumptions)),
            "alarm": asdict(self.alarm),
            "segments": with_values(self.to_frame()),
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Plan) and self.to_dict() == other.to_dict()

    def explain(self, segment: str) -> Explanation:
        """The questions that led to one segment's verdict, with their evidence."""
        names = self.scope.segments["segment"]
        place = names.index_of(segment)
        if place is None:
            known = words.listed(names.to_list(), most=10)
            raise InputError(
                "explain", f'there is no segment "{segment}".', f"{suggest(segment, names)}There are {known}."
            )
        findings = [*self._diagnosis.remarks(place), *remarks_of([self._flips])(place), *self._funding.remarks(place)]
        row, steps = with_values(self.to_frame()[place])[0], self._diagnosis.walk(place)
        return Explanation(self.scope, row, tuple(steps), tuple(findings))

    def __rich__(self) -> "RenderableType":
        from rich.console import Group

        frame = self.to_frame().sort("expected_gain", "segment", descending=[True, False], nulls_last=True)
        counts = Counter(frame["verdict"])
        summary = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if counts[verdict])
        parts: list[RenderableType] = [plain(f"{heading(self.scope)}: {summary}", "bold")]
        for verdict, advice in _ADVICE.items():
            if counts[verdict]:
                title = plain(f"{verdict.upper()} ", f"bold {COLOURS[verdict]}") + plain(advice, "dim")
                rows = self._incident_rows() if verdict == "fix" else _segment_rows(frame.filter(verdict=verdict))
                parts += [
                    "",
                    title,
                    _two_columns(list(rows), 3 if verdict == "wait" and counts["wait"] > 5 else _SHOWN),
                ]
        if counts["hold"]:
            causes = Counter(frame.filter(verdict="hold")["cause"])
            held = ", ".join(f"{causes[cause]:,} {phrase}" for cause, phrase in _HOLDS.items() if causes[cause])
            parts += ["", plain("HOLD ", "bold") + plain(f"{words.counted(counts['hold'], 'segment')}: {held}")]
        parts += [*self._reviews(), *self._alerts(frame), *self._spending(frame)]
        footer = [*(f"Note: {note}" for note in self.notes), "`whenfit explain SEGMENT` shows the evidence."]
        return Group(*parts, "", *(plain(line, "dim") for line in footer))

    def _reviews(self) -> list["RenderableType"]:
        """Assumptions to look at, short of those whose retirement is already a verdict."""
        due = defaultdict(list)
        for each in self.assumptions:
            if each.status == "ended" or (each.review_due and each.status != "retire"):
                due[each.name, "Its shock has ended" if each.status == "ended" else "Its review is due"].append(
                    each.segment
                )
        rows = [(name, f"{why} in {words.listed(segments)}.") for (name, why), segments in due.items()]
        return ["", plain("REVIEW ", "bold") + plain("declared assumptions", "dim"), _two_columns(rows, _SHOWN)] * bool(
            rows
        )

    def _alerts(self, frame: pl.DataFrame) -> list["RenderableType"]:
        alarm, alerted = self.alarm, frame.filter("alert")["segment"].to_list()
        if alarm.source == "default":
            return []
        caught = f", and caught {alarm.caught} of {alarm.incidents} past incidents" * bool(alarm.incidents)
        rule = f"at a PSI of {alarm.psi_threshold:g}, which has raised {alarm.alerts_per_month:g} a month{caught}"
        return [
            "",
            plain("DRIFT ALERTS ", "bold") + plain(f"{words.listed(alerted, most=8) or 'none'} ") + plain(rule, "dim"),
        ]

    def _spending(self, frame: pl.DataFrame) -> list["RenderableType"]:
        funding, unit = self._funding, self.scope.periods.unit
        funded = frame.filter("refit_now").sort("priority", "segment", descending=[True, False])
        if funding.budget is None and funded["segment"].sort().equals(frame.filter(verdict="refit")["segment"].sort()):
            return []

        def saves(gain: float | None) -> str:
            return "" if gain is None else f" Expected to save {words.number(gain)} of loss each {unit}."

        money = f"{words.number(funding.spent)} spent, {words.number(funding.banked_after)} banked"
        parts: list[RenderableType] = ["", plain("REFIT NOW ", "bold") + plain(money, "dim")]
        rows = [
            (row["segment"], row["funding_reason"] + saves(row["expected_gain"])) for row in funded.rows(named=True)
        ]
        if upcoming := funding.next_refit:
            more = f"{upcoming.model}, at a cost of {words.number(upcoming.cost)}.{saves(upcoming.expected_gain)}"
            return [*parts, _two_columns(rows, _SHOWN), plain(f"  One more refit would go to {more}", "dim")]
        return [*parts, _two_columns(rows, _SHOWN)]

    def _incident_rows(self) -> Iterator[tuple[str, str]]:
        for incident in self.incidents:
            columns = f" Columns: {words.listed(incident.columns, most=8)}." if len(incident.columns) > 1 else ""
            yield words.listed(incident.segments, most=3), incident.reason + columns


def _segment_rows(frame: pl.DataFrame) -> Iterator[tuple[str, str]]:
    for segment, reason, known_by, neighbours in frame.select(
        "segment", "reason", "known_by", "neighbours"
    ).iter_rows():
        borrow = f" Borrow from {words.listed(neighbours)}." if neighbours else ""
        yield segment, reason + borrow + (f" Known by {words.day(known_by)}." if known_by else "")


def _two_columns(rows: list[tuple[str, str]], most: int) -> "RenderableType":
    from rich.padding import Padding
    from rich.table import Table

    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", max_width=24, overflow="fold")
    table.add_column(overflow="fold")
    for row in rows[:most]:
        table.add_row(*map(plain, row))
    if rest := [name for name, _ in rows[most:]]:
        table.add_row(plain(f"{len(rest):,} more"), plain(words.listed(rest, most=12), "dim"))
    return Padding(table, (0, 0, 0, 2), expand=False)
