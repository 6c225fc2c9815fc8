"""`whenfit.history`."""

from collections.abc import Sequence

from whenfit.api.arguments import FilePath
from whenfit.data.request import read_request
from whenfit.deploy.ledger.lookup import find_events
from whenfit.report.events import EventHistory


def history(
    segment: str | None = None,
    *,
    kinds: str | Sequence[str] = (),
    ledger: FilePath | None = None,
    config: FilePath | None = None,
) -> EventHistory:
    """Every recorded event, oldest first. A hold carries what came of it, once that is known.

    Args:
        segment: Only the events that concern this segment.
        kinds: Only these kinds, such as "promoted,rejected".
        ledger: A file, or a PostgreSQL URL. By default, that of the settings file.
        config: A settings file. By default `./whenfit.toml` serves, if there is one.

    Returns:
        An `EventHistory`, with its `events` as dicts and as `to_frame()`.

    Example:
        >>> import whenfit
        >>> _ = whenfit.override("madrid", reason="Prices are under review.", until="14d", ledger="example.db")
        >>> whenfit.history("madrid", ledger="example.db").to_frame().select("kind", "reason").row(-1)
        ('overridden', 'Prices are under review.')
    """
    request = read_request({"ledger": ledger}, config, needs=None)
    events, notes = find_events(request, segment, kinds)
    return EventHistory(events, notes, request.settings.timezone)
