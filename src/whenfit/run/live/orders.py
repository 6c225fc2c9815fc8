"""Working through the open orders of a live step."""

import time
from dataclasses import replace

from whenfit.act.bench import Assignment, kept_fit
from whenfit.core.decisions import Action, Decision, Fit, Order, Standing
from whenfit.core.errors import Failure
from whenfit.core.gate import Served
from whenfit.core.trainer import TrainerError
from whenfit.core.view import Progress
from whenfit.ledger.events import Event, to_json
from whenfit.run.live.journal import Journal
from whenfit.run.live.situation import Situation
from whenfit.run.live.worker import InProcess, Worker
from whenfit.run.serving import describe_inputs

_BATCH_SECONDS = 1.0
"""A refit is recorded at once. Corrections are cheaper to repeat than to record one by one."""


class Work:
    """The open orders of the newest step. A result is recorded only after its models are stored."""

    def __init__(self, situation: Situation, journal: Journal, worker: Worker | InProcess, deadline: float) -> None:
        self._situation, self._journal, self._worker, self._deadline = situation, journal, worker, deadline
        self._state, self._recorded_at = journal.state, time.monotonic()
        self._pending: list[tuple[Order, list[Event]]] = []

    def carry_out(self, progress: Progress | None) -> list[str]:
        """Returns the segments that the time limit left undone."""
        orders = [self._with_todays_exclusions(order) for order in self._state.open_orders()]
        logged = self._logged_predictions(orders)
        for done, order in enumerate(orders):
            if progress:
                progress("Training and gating", done / len(orders))
            is_dear = _action(order) == "refit"
            if is_dear or time.monotonic() - self._recorded_at > _BATCH_SECONDS:
                self._record()
            try:
                self._pending.append((order, self._cancelled(order) or self._attempt(order, logged.get(order.segment))))
            except TimeoutError:
                self._record()
                return [each.segment for each in orders[done:]]
            if is_dear:
                self._record()
        self._record()
        with self._journal.writing() as state:
            if state.step and not state.is_finished:
                self._journal.record([{"kind": "finished", "segment": None, "at": state.step["at"]}])
        return []

    def _record(self) -> None:
        if any(events for _, events in self._pending):
            with self._journal.writing():
                self._journal.record([event for each in self._pending for event in self._unless_overruled(*each)])
        self._pending, self._recorded_at = [], time.monotonic()

    def _with_todays_exclusions(self, order: Order) -> Order:
        advice = self._situation.advice.get(order.segment)
        return replace(order, exclude=tuple(sorted({*order.exclude, *advice.exclude}))) if advice else order

    def _standing(self, order: Order) -> Standing:
        return self._state.standings.get(order.segment, Standing())

    def _logged_predictions(self, orders: list[Order]) -> dict[str, Served]:
        names = [
            order.segment
            for order in orders
            if (standing := self._standing(order)).serving and standing.serving.fit.is_logged
            if standing.shadow or _action(order) == "refit"
        ]
        if not names or self._situation.logged is None:
            return {}
        cases = self._situation.loop.training.cases
        return self._situation.logged.predictions({name: cases[name] for name in names if name in cases})

    def _cancelled(self, order: Order) -> list[Event]:
        """A resumed order meets today's log: its feed may have broken since."""
        advice, serving = self._situation.advice.get(order.segment), self._standing(order).serving
        reason = self._state.objection(order.segment, order.at) or (advice and advice.blocked)
        training = self._situation.loop.training
        if not reason and (order.segment not in training.cases or not training.fit_at(order.segment, order.at)):
            reason = "The training data has no outcomes for it."
        if not reason and serving and self._situation.plan is None:
            reason = "There is no log by which to check its feed."
        return [to_json(Decision("deferred", order.segment, _action(order), order.at, reason))] if reason else []

    def _attempt(self, order: Order, logged: Served | None) -> list[Event]:
        """Raises `TimeoutError` if the run's own time is up, which leaves the order open and unpaid."""
        loop, standing, store = self._situation.loop, self._standing(order), self._journal.store
        limit, left = loop.settings.fit_limit.total_seconds(), self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        own = replace(loop.training, cases={order.segment: loop.training.cases[order.segment]})
        # The trainer and the policy may be objects that cannot be sent, and the worker needs neither again.
        loop = replace(loop, training=own, settings=loop.settings.model_copy(update={"trainer": None, "policy": None}))
        inputs = describe_inputs(own, self._situation.request.settings)
        try:
            files = {fit: self._state.files[fit] for fit in _needed(order, standing)}
            stored = {fit: self._fetch(file) for fit, file in files.items()}
            decisions, made = self._worker.run(
                Assignment(order, standing, loop, stored, logged, inputs), min(limit, left)
            )
            files |= {fit: store.put(data) for fit, data in made.items()}
        except (TimeoutError, Failure) as error:
            is_late = isinstance(error, TimeoutError)
            if is_late and left < limit:
                raise
            reason = f"It was stopped at the fit_limit of {limit:g} seconds." if is_late else str(error)
            return [to_json(Decision("failed", order.segment, _action(order), order.at, reason, order.cost))]
        return [{**to_json(each), "file": files[fit] if (fit := kept_fit(each)) else None} for each in decisions]

    def _fetch(self, file: str) -> bytes | TrainerError:
        try:
            return self._journal.store.get(file)
        except Failure as error:
            return TrainerError(str(error))

    def _unless_overruled(self, order: Order, events: list[Event]) -> list[Event]:
        """A person may have stepped in during the training. It is still paid for."""
        if reason := self._state.objection(order.segment, order.at):
            return [{**each, "kind": "deferred", "reason": reason} if each.get("file") else each for each in events]
        return events


def _action(order: Order) -> Action:
    """The one that stands for the whole order."""
    actions = [proposal.action for proposal in order.proposals]
    return "refit" if "refit" in actions or not actions else actions[0]


def _needed(order: Order, standing: Standing) -> list[Fit]:
    fits = [version.fit for version in (standing.serving, standing.shadow) if version]
    if any(proposal.action == "restore" for proposal in order.proposals):
        fits += standing.earlier
    return [fit for fit in fits if not fit.is_logged]
