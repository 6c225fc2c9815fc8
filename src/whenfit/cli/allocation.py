"""The commands that work from known change rates: `allocate`, `equivalence` and `simulate`."""

import sys
from typing import Annotated, Any

import typer

from whenfit.cli.output import Json, show


def _option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


_TABLE = "A row per segment: segment, weight, rate (changes per period) and optionally cost."
_BUDGET = "Refit cost to spend per period. A refit costs 1 unless the table says otherwise."

MinRefits = Annotated[float | None, _option("The least refits per period for any segment.", "N")]
MaxRefits = Annotated[float | None, _option("The most refits per period for any segment.", "N")]
Changes = Annotated[
    str | None, _option("Estimate rates from a table of changes (segment, time) or checks (also changed).", "TABLE")
]
Since = Annotated[str | None, _option("When the watch for changes began; by default at the first row.", "TIME")]
Until = Annotated[str | None, _option("When it ended; by default at the last row.", "TIME")]
Period = Annotated[str | None, _option("The unit of time: hour, day, week, month or quarter.", "UNIT")]
Column = Annotated[str | None, _option("The table's own name for this column.", "COLUMN")]
Columns = Annotated[str | None, _option("The columns that make a segment, with commas between.", "COLUMNS")]
Zone = Annotated[str | None, _option("The zone of times that have none; UTC by default.", "ZONE")]
DateFormat = Annotated[str | None, _option("How dates are written, such as %d/%m/%Y.", "FORMAT")]
Decimal = Annotated[str | None, _option("The decimal mark, where the table leaves it unclear.", "MARK")]
Encoding = Annotated[str | None, _option("The encoding of a text file.", "NAME")]


def _keywords(context: typer.Context) -> dict[str, Any]:
    """Each flag is the keyword of the same name in the Python call."""
    return {name: value for name, value in context.params.items() if name != "as_json" and value is not None}


def allocate(
    context: typer.Context,
    table: Annotated[str, typer.Argument(help=_TABLE)],
    budget: Annotated[float, _option(_BUDGET, "N")],
    min_refits: MinRefits = None,
    max_refits: MaxRefits = None,
    period: Period = None,
    calendar: Annotated[int | None, _option("Give dates to the refits of this many periods.", "N")] = None,
    start: Annotated[str | None, _option("When the calendar starts; today by default.", "TIME")] = None,
    changes: Changes = None,
    since: Since = None,
    until: Until = None,
    segment: Columns = None,
    weight: Column = None,
    rate: Column = None,
    cost: Column = None,
    time: Column = None,
    timezone: Zone = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Share a refit budget among segments, and compare it with a timer."""
    from whenfit.run import allocate as run

    result = run.allocate(**_keywords(context))
    if as_json:
        result.write_json(sys.stdout.buffer)
    else:
        show(result, as_json)


def equivalence(
    context: typer.Context,
    table: Annotated[str, typer.Argument(help="A row per segment or source: weight, rate and optionally sensitivity.")],
    threshold: Annotated[float | None, _option("The score, from 0 to 1, that triggers a refit.", "SCORE")] = None,
    timer: Annotated[float | None, _option("Or the periods between refits, to find the threshold.", "N")] = None,
    period: Period = None,
    segment: Columns = None,
    weight: Column = None,
    rate: Column = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Find the timer that a staleness threshold equals, or the reverse."""
    from whenfit.run import equivalence as run

    show(run.equivalence(**_keywords(context)), as_json)


def simulate(
    context: typer.Context,
    table: Annotated[str | None, typer.Argument(help=_TABLE)] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Regenerate the paper's tables and figures.")] = False,
    budget: Annotated[float | None, _option(_BUDGET, "N")] = None,
    horizon: Annotated[float | None, _option("Periods scored in a run; by default 40 turns of the timer.", "N")] = None,
    runs: Annotated[int, typer.Option(help="How many independent runs.", metavar="N")] = 50,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.", metavar="N")] = 0,
    out: Annotated[str | None, _option("Write simulation.html and the figures to this folder.", "DIR")] = None,
    min_refits: MinRefits = None,
    max_refits: MaxRefits = None,
    period: Period = None,
    changes: Changes = None,
    since: Since = None,
    until: Until = None,
    segment: Columns = None,
    weight: Column = None,
    rate: Column = None,
    cost: Column = None,
    time: Column = None,
    timezone: Zone = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Play refit policies against random changes, on your table or the paper's."""
    from whenfit.core.words import printable
    from whenfit.run import simulate as run

    show(run.simulate(**_keywords(context)), as_json)
    if out is not None:
        typer.echo(f"Wrote simulation.html and three figures to {printable(out)}.", err=True)
