"""`whenfit.override`."""

from datetime import date, timedelta
from typing import Literal

from whenfit.api.arguments import FilePath
from whenfit.data.request import read_request
from whenfit.deploy.live.override import record_override
from whenfit.report.events import EventHistory


def override(
    segment: str,
    action: Literal["hold", "refit", "clear"] = "hold",
    *,
    reason: str,
    until: str | date | timedelta | None = None,
    by: str | None = None,
    ledger: FilePath | None = None,
    config: FilePath | None = None,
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

    Returns:
        An `EventHistory` with the one event that was recorded.

    Example:
        >>> import whenfit
        >>> held = whenfit.override("madrid", reason="Under review.", until="2030-01-01", ledger="example.db")
        >>> held.events[0]["until"]
        '2030-01-01T00:00:00Z'
    """
    request = read_request({"ledger": ledger}, config, needs=None)
    events, notes = record_override(request, segment, action, reason, until, by)
    return EventHistory(events, notes, request.settings.timezone)
