"""The `gate` command."""

from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.flags import LOSS, READING, with_flags
from whenfit.cli.output import Html, Json, Title, save_page, show

REJECTED = 3

_GATING = {
    "incumbent": ("COLUMN", "The predictions of the model that serves now."),
    "candidate": ("COLUMN", "The predictions of the model that would replace it."),
    "time": ("COLUMN", "Each row's time, so that the interval allows for correlation."),
    **{name: READING[name] for name in ("actual", "segment", "positive", "task", "level", "layout")},
    "weight": ("COLUMN", "Each row's worth."),
    "after": ("TIME", "Judge only later rows: give the end of both models' training data."),
    **LOSS,
    "threshold": ("N", "A prediction at or above it is a yes. The candidate must keep making such decisions."),
    "confidence": ("SHARE", "How sure the saving must be. Default: 0.95."),
    "margin": ("SHARE", "Of the incumbent's loss, what must be saved; below 0, what may be added. Default: 0."),
    "tolerance": ("SHARE", "How much worse a segment, the ranking or the calibration may get. Default: 0.1."),
    "min_rows": ("N", "Fewer outcomes never pass. Default: 5."),
    "timezone": ("ZONE", "Places times that have no zone. Default: UTC."),
    **{name: READING[name] for name in ("date_format", "decimal", "encoding")},
}


@with_flags(_GATING)
def gate(
    table: Annotated[str, typer.Argument(help="Rows with incumbent, candidate and actual; perhaps segment and time.")],
    as_json: Json = False,
    shared: Annotated[bool, typer.Option("--shared", help="One model serves all segments: rule once.")] = False,
    html: Html = None,
    title: Title = None,
    **options: Any,
) -> None:
    """Say whether a candidate should replace the incumbent. Exits with 3 if any is rejected."""
    result = whenfit.gate(table, shared=shared, **options)
    show(result, as_json)
    save_page(result, html, title)
    if not result.promote:
        raise typer.Exit(REJECTED)
