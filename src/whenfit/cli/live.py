"""The commands that change what is served."""

from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.flags import CONFIG, PLANNING, Flag, Log, flags_for, with_flags
from whenfit.cli.output import Html, Json, Title, progress_bar, save_page, show
from whenfit.cli.replay import prints_diverted

FAILED = 1

_LEDGER = flags_for("ledger") | CONFIG
_BY = {"by": Flag("NAME", "Who decided. Default: the login name.")}


@with_flags(flags_for("training", "Training", "Live runs") | PLANNING)
def apply(
    log: Log = None,
    as_json: Json = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what would be tried; train and write nothing.")
    ] = False,
    again: Annotated[bool, typer.Option("--again", help="Take another step in the same period.")] = False,
    claim: Annotated[bool, typer.Option("--claim", help="Make the ledger and the store this project's.")] = False,
    rewind: Annotated[bool, typer.Option("--rewind", help="Go back from a date that a stray row led to.")] = False,
    **settings: Any,
) -> None:
    """Take this period's step: plan, train, gate and promote. Exits with 1 on a failure, a loss or undone work."""
    with prints_diverted(), progress_bar() as progress:
        result = whenfit.apply(
            log, dry_run=dry_run, again=again, claim=claim, rewind=rewind, progress=progress, **settings
        )
    show(result, as_json)
    if not result.ok:
        raise typer.Exit(FAILED)


@with_flags(_LEDGER)
def history(
    segment: Annotated[str | None, typer.Argument(help="Only this segment's events, its holds included.")] = None,
    as_json: Json = False,
    kinds: Annotated[str, typer.Option(metavar="KINDS", help="Only these, such as promoted,rejected.")] = "",
    html: Html = None,
    title: Title = None,
    **options: Any,
) -> None:
    """Show what was decided and why, and what came of each hold."""
    result = whenfit.history(segment, kinds=kinds, **options)
    show(result, as_json)
    save_page(result, html, title)


@with_flags(_BY | flags_for("store") | _LEDGER)
def rollback(
    segment: Annotated[str, typer.Argument(help="A segment, as the plan names it.")],
    as_json: Json = False,
    to: Annotated[int | None, typer.Option(metavar="ID", help="Go back to this promotion instead.")] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    **options: Any,
) -> None:
    """Undo a segment's last promotion at once."""
    show(whenfit.rollback(segment, to=to, reason=reason, **options), as_json)


@with_flags(
    {"until": Flag("TIME", "When it expires: a date, or a length of time from now such as 14d.")} | _BY | _LEDGER
)
def override(
    segment: Annotated[str, typer.Argument(help='A segment, or "*" for all.')],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why.")],
    action: Annotated[
        str, typer.Argument(help="hold stops all changes, refit asks for one, clear ends either.")
    ] = "hold",
    as_json: Json = False,
    **options: Any,
) -> None:
    """Record a person's decision, with a reason and an expiry."""
    options["action"] = action  # The call checks it.
    show(whenfit.override(segment, reason=reason, **options), as_json)
