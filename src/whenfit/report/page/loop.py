"""The sections of a page that show what the loop did: its history, a backtest, and the gate's rulings."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from whenfit.core.decisions import Decision
from whenfit.core.gate import Ruling
from whenfit.core.periods import to_iso
from whenfit.report.page.document import Section

if TYPE_CHECKING:
    from whenfit.report.backtest import Backtest

MOST_EVENTS = 2_000
KINDS = ("promoted", "rejected", "shadowed", "failed", "rolled_back", "overridden")
_FIGURES = ("incumbent_loss", "candidate_loss", "difference", "low", "high", "rows")
# A trainer's own message may hold paths or secrets.
_FAILED = "The attempt failed. `whenfit history` has the message."


def history_section(events: Iterable[Mapping[str, Any]]) -> Section:
    timeline = _timeline(events)
    said = ", ".join(f"{many:,} {kind.replace('_', ' ')}" for kind, many in timeline["kinds"].most_common())
    return Section("history", timeline, {"headline": said or "No change has been tried"})


def gate_section(rulings: Sequence[tuple[str, Ruling]], headline: str) -> Section:
    events = [
        _entry({"segment": name, "kind": "promoted" if each.promote else "rejected", "reason": each.reason}, vars(each))
        for name, each in rulings[:MOST_EVENTS]
    ]
    return Section("gate", {"count": len(rulings), "events": events}, {"headline": headline})


def backtest_section(backtest: "Backtest") -> Section:
    found = backtest.to_dict()
    replays = {
        name: _timeline(map(_as_event, decisions), MOST_EVENTS // (1 if place == 0 else 4))
        for place, (name, decisions) in enumerate(_replayed(backtest, [each["name"] for each in found["policies"]]))
    }
    return Section("backtest", found | {"replays": replays}, found)


def _replayed(backtest: "Backtest", names: list[str]) -> list[tuple[str, Sequence[Decision]]]:
    return [(name, backtest.decisions(name)) for name in names if name in backtest._replays]


def _as_event(decision: Decision) -> dict[str, Any]:
    return {**vars(decision), "at": to_iso(decision.at), "ruling": decision.ruling and vars(decision.ruling)}


def _timeline(events: Iterable[Mapping[str, Any]], most: int = MOST_EVENTS) -> dict[str, Any]:
    """The newest events that changed a model or tried to, and how many there were in all."""
    notable = [event for event in events if event["kind"] in KINDS]
    kinds = Counter(event["kind"] for event in notable)
    return {
        "count": len(notable),
        "kinds": kinds,
        "events": [_entry(event, event.get("ruling") or {}) for event in notable[-most:]],
    }


def _entry(event: Mapping[str, Any], ruling: Mapping[str, Any]) -> dict[str, Any]:
    figures = {name: ruling.get(name) for name in _FIGURES}
    return {
        "at": event.get("at") or event.get("recorded_at"),
        **{name: event.get(name) for name in ("kind", "segment", "action")},
        "reason": _FAILED if event["kind"] == "failed" else event.get("reason"),
        **{
            name: None if value is None or not math.isfinite(value) else float(f"{value:.6g}")
            for name, value in figures.items()
        },
    }
