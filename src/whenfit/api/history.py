"""`whenfit.history`."""

import os
from collections.abc import Sequence

from whenfit.config.errors import InputError, suggest
from whenfit.config.values import EVERY_OTHER
from whenfit.data.request import read_request
from whenfit.deploy.ledger.events import KINDS
from whenfit.deploy.ledger.ledger import Ledger
from whenfit.deploy.ledger.ownership import check_ledger
from whenfit.deploy.ledger.recall import model_of
from whenfit.report.events import EventHistory


def history(
    segment: str | None = None,
    *,
    kinds: str | Sequence[str] = (),
    ledger: str | os.PathLike[str] | None = None,
    config: str | os.PathLike[str] | None = None,
) -> EventHistory:
    """Every recorded event, oldest first. A hold carries what came of it, once that is known.

    Args:
        segment: Only the events that concern this segment.
        kinds: Only these kinds, such as "promoted,rejected".
        ledger: A file, or a PostgreSQL URL. By default, that of the settings file.
        config: A settings file. By default `./whenfit.toml` serves, if there is one.
    """
    request = read_request({"ledger": ledger}, config, needs=None)
    wanted = (
        [kind.strip() for kind in kinds.split(",") if kind.strip()] if isinstance(kinds, str) else list(kinds or ())
    )
    for kind in sorted(set(wanted) - set(KINDS)):
        raise InputError("--kinds", f'"{kind}" is not a kind.', f"{suggest(kind, KINDS)}There are {', '.join(KINDS)}.")
    book = Ledger(request.loop.ledger)
    check_ledger(request, book)
    names = () if segment is None else {str(segment), model_of(str(segment), request.settings), EVERY_OTHER}
    events = book.read(kinds=wanted, segments=names)
    reviews = [event for event in events if event["kind"] == "reviewed"]
    if not reviews and any(event["kind"] == "held" for event in events):
        reviews = book.read(kinds=["reviewed"])
    after = {each["hold"]: each for review in reviews for each in review["holds"]}
    for event in events:
        if event["kind"] == "held":
            found = after.get(event["id"], {})
            event |= {"outcome": found.get("outcome"), "loss_after": found.get("loss")}
    notes = () if events else (f"The ledger {book.name} has no such events.",)
    return EventHistory(events, notes, request.settings.timezone)
