"""The commands that read prediction logs: `plan`, `explain`, `monitor` and `demo`."""

from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.flags import READING, SPENDING, Log, with_flags
from whenfit.cli.output import Json, progress_bar, show
from whenfit.core.errors import InputError, suggest

FAILED_ON_VERDICT = 3


@with_flags(READING | SPENDING)
def plan(
    log: Log = None,
    as_json: Json = False,
    fail_on: Annotated[str, typer.Option(metavar="VERDICTS", help="Exit with 3 if any of these occurs.")] = "",
    **settings: Any,
) -> None:
    """Say what each segment needs: fix, wait, hold, widen, recalibrate, refit or respecify."""
    from whenfit.core.findings import VERDICTS

    failing = {verdict.strip().lower() for verdict in fail_on.split(",")} - {""}
    for verdict in sorted(failing - set(VERDICTS)):
        repair = f"{suggest(verdict, VERDICTS)}The verdicts are {', '.join(VERDICTS)}."
        raise InputError("--fail-on", f'"{verdict}" is not a verdict.', repair)
    with progress_bar() as progress:
        result = whenfit.plan(log, progress=progress, **settings)
    show(result, as_json)
    if failing & set(result.to_frame()["verdict"]):
        raise typer.Exit(FAILED_ON_VERDICT)


@with_flags(READING | SPENDING)
def explain(
    name: Annotated[str, typer.Argument(metavar="SEGMENT", help="A segment, as the plan names it.")],
    log: Log = None,
    as_json: Json = False,
    **settings: Any,
) -> None:
    """Walk through the questions behind one segment's verdict."""
    with progress_bar() as progress:
        result = whenfit.explain(name, log, progress=progress, **settings)
    show(result, as_json)


@with_flags(READING)
def monitor(
    log: Log = None,
    as_json: Json = False,
    out: Annotated[str | None, typer.Option(metavar="DIR", help="Save the tables here as Parquet files.")] = None,
    **settings: Any,
) -> None:
    """Measure volume, inputs, scores and performance, by segment and period."""
    with progress_bar() as progress:
        result = whenfit.monitor(log, progress=progress, **settings)
    if out is not None:
        result.write(out)
    show(result, as_json)


def demo(
    out: Annotated[str, typer.Option(metavar="DIR", help="Where to write the project.")] = "whenfit-demo",
    as_json: Json = False,
) -> None:
    """Generate an example project in which every verdict appears, and plan it."""
    show(whenfit.demo(out=out), as_json)
    typer.echo(f"\nThis data is generated. To explore it, go to {out} and run: whenfit explain lisbon", err=as_json)
