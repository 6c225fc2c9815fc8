"""`whenfit.apply`."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext
from typing import Any

from whenfit.config import words
from whenfit.config.errors import InputError
from whenfit.data.history import Progress
from whenfit.data.request import read_request
from whenfit.data.sources.tables import Source
from whenfit.deploy.ledger.events import Event
from whenfit.deploy.ledger.ownership import check_ledger, check_store, claim_events, owner_of
from whenfit.deploy.ledger.recall import models_in
from whenfit.deploy.live.context import RunContext
from whenfit.deploy.live.executor import StepExecutor
from whenfit.deploy.live.journal import Journal
from whenfit.deploy.live.planned_events import intended, state_intent
from whenfit.deploy.live.worker import make_pool
from whenfit.report.events import Applied
from whenfit.stats.periods import to_iso

_PATIENCE = 600.0
"""Seconds to wait for another run, where there is no `run_limit`."""


def apply(
    log: Source | None = None,
    labels: Source | None = None,
    *,
    dry_run: bool = False,
    again: bool = False,
    claim: bool = False,
    rewind: bool = False,
    config: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Applied:
    """Take this period's step: plan, record the intent, train, gate, and promote or reject.

    Without `training` it only corrects: `load_corrections` gives what it installs, and refits are deferred.

    Running it again in the same period only finishes what was interrupted or failed. A failed segment does not
    raise, so check the result's `ok`.

    Args:
        log: Predictions, as for `plan`. Leave it out once, to fit the first models of a new project.
        labels: Outcomes, where the log lacks them.
        dry_run: Say what would be tried, without training or writing anything.
        again: Take another step in the same period, with what is left of the budget.
        claim: Make the ledger and the store this project's, after its settings file, outcome or data has changed.
        rewind: Take the step although the ledger has reached a later date, as a stray row may have made it do.
        config: A settings file. By default `./whenfit.toml` serves, unless `log` is a frame.
        progress: Called with the name of a stage and the share of it that is done.
        **settings: Those of `plan`, and `training`, `trainer`, `policy`, `gate`, `promote`, `holdout`, `window`,
            `jobs`, `store`, `ledger`, `fit_limit` and `run_limit`. docs/reference.md describes them.

    Raises:
        InputError: With the place, the fault and the repair.
        Failure: If the ledger or the store cannot be used. Whatever was recorded stands.
    """
    request = read_request({"log": log, "labels": labels, **settings}, config, needs=None)
    if request.log is None and request.training is None:
        repair = "Name a log to correct its models, and a table of features and outcomes with --training to refit them."
        raise InputError("whenfit", "no log and no training data was given.", repair)
    limit = request.loop.run_limit.total_seconds() if request.loop.run_limit else None
    deadline = time.monotonic() + (limit or math.inf)
    journal = Journal(request.loop)
    with (
        closing(make_pool(request.loop, request.folder)) as workers,
        nullcontext() if dry_run else journal.ledger.lock("run", limit or _PATIENCE),
    ):
        if not claim:
            check_ledger(request, journal.ledger)
            check_store(request, journal.store, is_used=False)
        with nullcontext() if dry_run else journal.writing():
            lost = journal.find_lost()
            if not dry_run:
                journal.publish(journal.state.serving.keys() - lost)
        context = RunContext(request, journal, progress, lost)
        if not claim:
            context.refuse_other_projects()
        context.refuse_other_times(may_go_back=rewind)
        is_due, expected = context.elapsed != 0 or again or claim or bool(lost), context.requested
        events = _open_step(context, journal, is_new_owner=claim) if is_due else []
        if is_due:
            workers.wait_until_ready()
            logged = models_in(context.history, request.settings) if context.history else set()
            for name in (context.loop.training.cases.keys() | logged) - journal.state.serving.keys():
                journal.checked_card(name)
        if dry_run:
            return _preview(context, journal, events)
        with journal.writing() as state:
            for saved in context.advised.files.values() if is_due else ():
                journal.store.put(saved.to_json().encode(), "corrections")
            journal.record(events)
            if state.owner and state.owner != journal.store.owner():
                journal.store.claim(state.owner)
        unfinished = StepExecutor(context, journal, workers, deadline).carry_out(progress)
    still_lost = journal.find_lost() if lost else lost
    notes = (*_notes(context, is_due, bool(journal.written)), *_notes_on_lost(lost, still_lost, journal))
    if unfinished:
        notes += (f"The time limit cut off {words.listed(unfinished)}. Run again to go on.",)
    zone, as_of = request.settings.timezone, to_iso(context.as_of)
    # A loss is an alarm even once it is made good, unless a person asked for that very repair.
    alarming = tuple(sorted(still_lost | (lost - expected)))
    return Applied(journal.written, notes, zone, as_of, False, journal.state.bank, tuple(unfinished), alarming)


def _open_step(context: RunContext, journal: Journal, *, is_new_owner: bool) -> list[Event]:
    state, at, owner = journal.state, to_iso(context.as_of), owner_of(context.request, context.history)
    events = claim_events(owner if is_new_owner else owner.filled_from(state.owner), state.owner, at)
    if context.elapsed < 0 and state.step:
        events.append({"kind": "rewound", "segment": None, "at": at, "reason": f"It had reached {state.step['at']}."})
        state.rewind(at)
    return [*events, *state_intent(context, journal)]


def _notes_on_lost(lost: frozenset[str], still_lost: frozenset[str], journal: Journal) -> Iterator[str]:
    if mended := sorted(lost - still_lost):
        yield f"{journal.store.name} had lost the models of {words.listed(mended)}. New ones now serve."
    if still_lost:
        yield f"{journal.store.name} has lost the models of {words.listed(sorted(still_lost))}, so none serves there."


def _preview(context: RunContext, journal: Journal, events: list[Event]) -> Applied:
    money, is_due = events[-1]["money"] if events else journal.state.bank, bool(events)
    events = events or [event for order in journal.state.open_orders() for event in intended(order)]
    left = max((money or 0) - sum(event["cost"] for event in events if event["kind"] == "intended"), 0.0)
    lost = context.lost
    notes = (*_notes(context, is_due, bool(events)), *_notes_on_lost(lost, lost, journal))
    return Applied(events, notes, context.periods.timezone, to_iso(context.as_of), True, left, (), tuple(sorted(lost)))


def _notes(context: RunContext, is_due: bool, has_work: bool) -> tuple[str, ...]:
    if not is_due:
        taken = f"This {context.periods.unit}'s step was already"
        return (f"{taken} planned, so this run resumes it." if has_work else f"{taken} taken. --again takes another.",)
    return tuple(dict.fromkeys(context.notes()))
