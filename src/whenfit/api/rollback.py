"""`whenfit.rollback`."""

from whenfit.api.arguments import FilePath
from whenfit.data.request import read_request
from whenfit.deploy.live.rollback import roll_back
from whenfit.report.events import EventHistory


def rollback(
    segment: str,
    *,
    to: int | None = None,
    reason: str | None = None,
    by: str | None = None,
    store: FilePath | None = None,
    ledger: FilePath | None = None,
    config: FilePath | None = None,
) -> EventHistory:
    """Undo a segment's last promotion at once, without a gate. It does not wait for a running `apply`.

    Args:
        segment: Its name, as the plan writes it.
        to: The id of an earlier promotion, to go back to that version instead.
        reason: Why, for whoever reads the history.
        by: Who decided. By default, the login name.
        store: A folder, or `mlflow:NAME`. By default, that of the settings file.
        ledger: A file, or a PostgreSQL URL. By default, that of the settings file.
        config: A settings file. By default `./whenfit.toml` serves, if there is one.

    Returns:
        An `EventHistory` with the event that was recorded.

    Example:
        >>> import whenfit
        >>> _ = whenfit.demo(out="demo")
        >>> _ = whenfit.apply(config="demo/whenfit.toml")
        >>> whenfit.rollback("madrid", reason="Too slow.", config="demo/whenfit.toml").events[0]["kind"]
        'rolled_back'
    """
    request = read_request({"store": store, "ledger": ledger}, config, needs=None)
    events, notes = roll_back(request, segment, to, reason, by)
    return EventHistory(events, notes, request.settings.timezone)
