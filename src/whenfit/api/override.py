"""`whenfit.override`."""

import getpass
import os
from datetime import UTC, date, datetime, timedelta

from pydantic import TypeAdapter, ValidationError

from whenfit.allocation.amounts import check_instant
from whenfit.config.errors import InputError, suggest
from whenfit.config.values import EVERY_OTHER, Duration
from whenfit.data.request import read_request
from whenfit.deploy.ledger.events import instant_of
from whenfit.deploy.ledger.ownership import check_ledger, claim_events, owner_of
from whenfit.deploy.ledger.recall import model_of
from whenfit.deploy.live.journal import Journal
from whenfit.report.events import EventHistory
from whenfit.stats.periods import to_instant, to_iso


def override(
    segment: str,
    action: str = "hold",
    *,
    reason: str,
    until: str | date | timedelta | None = None,
    by: str | None = None,
    ledger: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
) -> EventHistory:
    """Record a person's decision, which outranks the policy until it expires.

    Args:
        segment: Its name, or "*" to hold or clear them all.
        action: `hold` stops every change. `refit` puts one refit first in line, where the budget, the gate and a
            broken feed still apply. `clear` ends an override early.
        reason: Why, for whoever reads the history.
        until: A date or time, or a length of time from now, such as "14d". It is compared with each run's `as_of`.
        by: Who decided. By default, the login name.
        ledger: A file, or a PostgreSQL URL. By default, that of the settings file.
        config: A settings file. By default `./whenfit.toml` serves, if there is one.
    """
    if action not in ("hold", "refit", "clear"):
        raise InputError("override", f'"{action}" is not an action.', "Give hold, refit or clear.")
    if segment == EVERY_OTHER and action == "refit":
        raise InputError("override", "a refit is asked for one segment at a time.", "Name the segment.")
    request = read_request({"ledger": ledger}, config, needs=None)
    name = segment if segment == EVERY_OTHER else model_of(str(segment), request.settings)
    end = None if action == "clear" else _expiry(until, request.settings.timezone)
    event = {"kind": "overridden", "segment": name, "action": action, **signed(reason, by)}
    journal = Journal(request.loop)
    with journal.writing() as state:
        check_ledger(request, journal.ledger)
        if state.names and name not in (*state.names, EVERY_OTHER):
            repair = f"{suggest(name, state.names)}`whenfit history` shows the names."
            raise InputError(journal.ledger.name, f'it knows no segment "{segment}".', repair)
        reached = state.step and state.step["at"]
        if reached and end is not None and end <= instant_of(reached):
            raise InputError("--until", f"the loop has already reached {reached}.", "Give a later time.")
        # A new ledger is this project's from its first event.
        claim = claim_events(owner_of(request), None, None) if request.file and not state.last_id else []
        journal.record([*claim, {**event, "at": reached, "until": None if end is None else to_iso(end)}])
    notes = [] if reached else [f"The ledger {journal.ledger.name} has no step yet, so the name was not checked."]
    if action == "refit":
        notes.append("It takes effect at the next period's step, or now with `whenfit apply --again`.")
    return EventHistory(journal.written[-1:], tuple(notes), request.settings.timezone)


def signed(reason: str, by: str | None) -> dict[str, str]:
    if not isinstance(reason, str) or not reason.strip():
        raise InputError("--reason", "it is empty.", "Say why, for whoever reads the history.")
    try:
        return {"reason": reason.strip(), "by": by or getpass.getuser()}
    except (KeyError, OSError):
        raise InputError("--by", "this account has no login name.", "Say who decided with --by.") from None


def _expiry(until: str | date | timedelta | None, timezone: str) -> int:
    if until is None:
        raise InputError("--until", "an override needs an expiry.", "Give a date, or a length of time such as 14d.")
    try:
        end: datetime = datetime.now(UTC).replace(microsecond=0) + TypeAdapter(Duration).validate_python(until)
    except ValidationError:
        end = check_instant("until", until)
    return to_instant(end, timezone)
