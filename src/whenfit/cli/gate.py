"""The `gate` command."""

from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.flags import Flag, flags_for, with_flags
from whenfit.cli.output import Html, Json, Title, save_page, show

REJECTED = 3

_GATING = {
    "incumbent": Flag("COLUMN", "The predictions of the model that serves now."),
    "candidate": Flag("COLUMN", "The predictions of the model that would replace it."),
    "time": Flag("COLUMN", "Each row's time, so that the interval allows for correlation."),
    "after": Flag("TIME", "Judge only later rows: give the end of both models' training data."),
    **flags_for("The rule"),
    **flags_for("actual", "segment", "weight", "Judging", "timezone", "Formats"),
    "threshold": Flag(
        "N", "A prediction at or above it is a yes. The candidate must keep making such decisions.", "Judging"
    ),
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
