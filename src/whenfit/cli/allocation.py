"""The commands that work from known change rates: `allocate`, `equivalence` and `simulate`."""

import sys
from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.flags import Flag, flags_for, with_flags
from whenfit.cli.output import Json, show
from whenfit.config.words import printable


def _option(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


_TABLE = "A row per segment: segment, weight, rate (changes per period) and optionally cost."
_BUDGET = "Refit cost to spend per period. A refit costs 1 unless the table says otherwise."
_COLUMN = Flag("COLUMN", "The table's own name for this column.", "Roles")
_OF_RATES = {
    "period": Flag("UNIT", "The unit of time: hour, day, week, month or quarter."),
    **dict.fromkeys(("weight", "rate"), _COLUMN),
    **flags_for("segment", "decimal", "encoding"),
}
_OF_FLEETS = {
    "changes": Flag("TABLE", "Estimate rates from a table of changes (segment, time) or checks (also changed)."),
    "since": Flag("TIME", "When the watch for changes began. Default: at the first row."),
    "until": Flag("TIME", "When it ended. Default: at the last row."),
    **_OF_RATES,
    **dict.fromkeys(("cost", "time"), _COLUMN),
    **flags_for("timezone", "date_format"),
}

MinRefits = Annotated[float | None, _option("The least refits per period for any segment.", "N")]
MaxRefits = Annotated[float | None, _option("The most refits per period for any segment.", "N")]


@with_flags({"start": Flag("TIME", "When the calendar starts. Default: today.")} | _OF_FLEETS)
def allocate(
    table: Annotated[str, typer.Argument(help=_TABLE)],
    budget: Annotated[float, _option(_BUDGET, "N")],
    as_json: Json = False,
    min_refits: MinRefits = None,
    max_refits: MaxRefits = None,
    calendar: Annotated[int | None, _option("Give dates to the refits of this many periods.", "N")] = None,
    **options: Any,
) -> None:
    """Share a refit budget among segments, and compare it with a timer."""
    options |= {"min_refits": min_refits, "max_refits": max_refits}
    result = whenfit.allocate(table, budget=budget, calendar=calendar, **options)
    if as_json:
        result.write_json(sys.stdout.buffer)
    else:
        show(result, as_json)


@with_flags(_OF_RATES)
def equivalence(
    table: Annotated[str, typer.Argument(help="A row per segment or source: weight, rate and optionally sensitivity.")],
    as_json: Json = False,
    threshold: Annotated[float | None, _option("The score, from 0 to 1, that triggers a refit.", "SCORE")] = None,
    timer: Annotated[float | None, _option("Or the periods between refits, to find the threshold.", "N")] = None,
    **options: Any,
) -> None:
    """Find the timer that a staleness threshold equals, or the reverse."""
    show(whenfit.equivalence(table, threshold=threshold, timer=timer, **options), as_json)


@with_flags(_OF_FLEETS)
def simulate(
    table: Annotated[str | None, typer.Argument(help=_TABLE)] = None,
    as_json: Json = False,
    paper: Annotated[bool, typer.Option("--paper", help="Regenerate the paper's tables and figures.")] = False,
    budget: Annotated[float | None, _option(_BUDGET, "N")] = None,
    horizon: Annotated[float | None, _option("Periods scored in a run; by default 40 turns of the timer.", "N")] = None,
    runs: Annotated[int, typer.Option(help="How many independent runs.", metavar="N")] = 50,
    seed: Annotated[int, typer.Option(help="The same seed gives the same result.", metavar="N")] = 0,
    out: Annotated[str | None, _option("Write simulation.html and the figures to this folder.", "DIR")] = None,
    min_refits: MinRefits = None,
    max_refits: MaxRefits = None,
    **options: Any,
) -> None:
    """Play refit policies against random changes, on your table or the paper's."""
    options |= {
        "paper": paper,
        "budget": budget,
        "horizon": horizon,
        "min_refits": min_refits,
        "max_refits": max_refits,
    }
    show(whenfit.simulate(table, runs=runs, seed=seed, out=out, **options), as_json)
    if out is not None:
        typer.echo(f"Wrote simulation.html and three figures to {printable(out)}.", err=True)
