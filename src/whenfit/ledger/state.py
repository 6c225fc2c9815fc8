"""What the events add up to: the serving models, the bank, the overrides and the work still to do."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from whenfit.core.decisions import Decision, Fit, Order, Standing
from whenfit.core.periods import Periods
from whenfit.core.settings import EVERY_OTHER, Settings
from whenfit.ledger.events import Event, instant_of, to_decision, to_order, to_version
from whenfit.ledger.ledger import Ledger

_DECISIONS = ("promoted", "rejected", "shadowed", "failed")
_LASTING = (*_DECISIONS, "adopted", "rolled_back", "overridden")
"""The kinds that still matter once their step is over."""


class State:
    def __init__(self, ledger: Ledger) -> None:
        self.last_id = 0
        self.standings: dict[str, Standing] = {}
        self.files: dict[Fit, str] = {}
        """Each stored model's digest."""
        self.changes: defaultdict[str, list[Event]] = defaultdict(list)
        """By segment, every event that changed what serves."""
        self.served: defaultdict[str, list[Event]] = defaultdict(list)
        """The same, less what was rolled back. The last one serves."""
        self.step: Event | None = None
        """The newest `planned` event. It closes its step's plan, so only results follow it."""
        self._since_step: defaultdict[str | None, list[Event]] = defaultdict(list)
        self._overrides: dict[str, Event] = {}
        newest = ledger.last("planned")
        start = newest["id"] if newest else 0
        self.take(event for event in ledger.read(kinds=_LASTING) if event["id"] < start)
        self.take(ledger.read(after=start - 1))

    def take(self, events: Iterable[Event]) -> None:
        for event in events:
            kind, name = event["kind"], event["segment"]
            self.last_id = event["id"]
            if kind == "planned":
                self.step, self._since_step = event, defaultdict(list)
                continue
            self._since_step[name].append(event)
            if kind in _DECISIONS:
                self._decide(event)
            elif kind in ("adopted", "rolled_back"):
                self._return_to(event)
            elif kind == "overridden":
                if name == EVERY_OTHER and event["action"] == "clear":
                    self._overrides.clear()
                self._overrides[name] = event

    def _decide(self, event: Event) -> None:
        name, decision = event["segment"], to_decision(event)
        self.standings[name] = self.standings.get(name, Standing()).after(decision)
        if decision.version and event.get("file"):
            self.files[decision.version.fit] = event["file"]
        if decision.kind == "promoted":
            self.changes[name].append(event)
            self.served[name].append(event)
        if decision.action == "refit" and decision.kind != "failed" and self._is(name, "refit"):
            del self._overrides[name]

    def _return_to(self, event: Event) -> None:
        name, version = event["segment"], to_version(event)
        before = self.standings.get(name, Standing())
        after = before.after(Decision("promoted", name, "restore", 0, "", version=version))
        # The loop must not restore by itself what a person took away.
        self.standings[name] = replace(after, earlier=tuple(fit for fit in after.earlier if fit in before.earlier))
        wanted = event.get("to", event["id"])
        self.changes[name].append(event)
        target = next(each for each in self.changes[name] if each["id"] == wanted)
        self.served[name] = [*(each for each in self.served[name] if each["id"] < wanted), target]
        if target.get("file"):
            self.files[version.fit] = target["file"]

    def _is(self, name: str, action: str) -> bool:
        return name in self._overrides and self._overrides[name]["action"] == action

    def overrides(self, action: str, at: int) -> dict[str, str]:
        """By segment, the reason for each override of that action that is in force."""
        return {
            name: f"Overridden by {event['by']} until {event['until']}: {event['reason']}"
            for name, event in self._overrides.items()
            if event["action"] == action and at < instant_of(event["until"])
            if event["at"] is None or instant_of(event["at"]) <= at
        }

    def objection(self, name: str, at: int) -> str | None:
        """Why an order of the newest step may no longer be carried out."""
        if any(event["kind"] == "rolled_back" for event in self._since_step[name]):
            return "It was rolled back after this step was planned."
        held = self.overrides("hold", at)
        return held.get(name) or held.get(EVERY_OTHER)

    @property
    def bank(self) -> float:
        """What the newest step had, less what it has spent."""
        spent = sum(event["cost"] for name in list(self._since_step) for event in self._results(name))
        return max(self.step["money"] - spent, 0.0) if self.step and self.step["money"] is not None else 0.0

    def elapsed(self, at: int, periods: Periods) -> int:
        """How many periods have begun since the newest step; below zero if `at` is before it."""
        if self.step is None:
            return 1
        reached = instant_of(self.step["at"])
        return -1 if at < reached else len(Periods.spanning(reached, at, periods.unit, periods.timezone)) - 1

    def funded(self, settings: Settings, elapsed: int) -> Settings:
        """A plan adds one period's budget to what is banked, and a step may have earned none, or several."""
        if settings.budget is None or self.step is None:
            return settings
        return settings.model_copy(update={"banked": self.bank + settings.budget * (elapsed - 1)})

    @property
    def is_finished(self) -> bool:
        return self.step is None or any(event["kind"] == "finished" for event in self._since_step[None])

    def unstarted_orders(self) -> list[Order]:
        orders = self.step["orders"] if self.step and not self.is_finished else ()
        return [to_order(stored) for stored in orders if not self._results(stored["segment"])]

    def open_orders(self) -> Iterator[Order]:
        """The newest step's orders that have no result; then what failed, which is already paid for."""
        yield from self.unstarted_orders()
        for stored in self.step["orders"] if self.step else ():
            last = {event["action"]: event["kind"] for event in self._results(stored["segment"])}
            if again := [each for each in stored["proposals"] if last.get(each["action"]) == "failed"]:
                yield to_order({**stored, "proposals": again, "cost": 0.0})

    def _results(self, name: str | None) -> list[Event]:
        return [event for event in self._since_step[name] if event["kind"] in (*_DECISIONS, "deferred")]
