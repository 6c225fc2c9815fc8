"""The commands that read prediction logs: `plan`, `explain`, `monitor` and `demo`."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.output import Json, progress_bar, show
from whenfit.core.errors import InputError, suggest

FAILED_ON_VERDICT = 3
# Each flag is the keyword of the same name in the Python call, which checks its value.
_READING = {
    "labels": ("TABLE", "Outcomes, where the log lacks them."),
    "reference": ("TABLE", "Baseline rows for the inputs. Default: the log's early periods."),
    "config": ("FILE", "Settings. Default: ./whenfit.toml."),
    "as_of": ("TIME", "Hide whatever became known later. Default: the newest thing known."),
    "period": ("UNIT", "hour, day, week, month or quarter. Default: inferred."),
    "timezone": ("ZONE", "Places period edges and times that have no zone. Default: UTC."),
    "time": ("COLUMN", "When the prediction was made; for a forecast, the time it is about."),
    "prediction": ("COLUMN", "A probability, a value or a point forecast."),
    "segment": ("COLUMNS", "The columns that make a segment, with commas between."),
    "id": ("COLUMN", "Identifies a prediction, for joining outcomes."),
    "actual": ("COLUMN", "The outcome."),
    "actual_at": ("COLUMN", "When the outcome became known."),
    "label_delay": ("LENGTH", "How long outcomes take, such as 14d, where there is no --actual-at."),
    "trained_through": ("COLUMN", "The end of the model's training data. A change marks a refit."),
    "model_version": ("COLUMN", "Marks refits where there is no --trained-through."),
    "issued_at": ("COLUMN", "When a forecast was issued."),
    "lower": ("COLUMN", "The lower end of a forecast's interval."),
    "upper": ("COLUMN", "Its upper end."),
    "level": ("SHARE", "What the interval should cover. Default: 0.8."),
    "decision": ("COLUMN", "The decision that was served."),
    "weight": ("COLUMN", "Each row's worth, in the planner's losses."),
    "threshold": ("N", "A prediction at or above it is a yes. Default for classifiers: 0.5."),
    "positive": ("CLASS", "The outcome that a classifier scores."),
    "task": ("TASK", "classifier, regression or forecast. Default: inferred."),
    "features": ("COLUMNS", "The inputs to watch. Default: every column without a role."),
    "categorical": ("COLUMNS", "Numeric columns that hold codes."),
    "ignore": ("COLUMNS", "Columns to leave out."),
    "baseline_periods": ("N", "How many early periods are the baseline."),
    "date_format": ("FORMAT", "How dates are written, such as %d/%m/%Y."),
    "decimal": ("MARK", "The decimal mark, where a file leaves it unclear."),
    "encoding": ("NAME", "The encoding of a text file."),
}
_SPENDING = {
    "budget": ("N", "Refit cost earned each period. A refit costs 1 by default. Needs --period."),
    "banked": ("N", "What earlier periods left unspent."),
    "weights": ("PAIRS", "Each segment's worth, such as lisbon=3,porto=2. Default: 1."),
    "costs": ("PAIRS", "The cost of a refit, by segment or shared model, or one number for all."),
    "models": ("PAIRS", "Segments that share a model, such as lisbon=south,porto=south, or one name for all."),
    "max_age": ("LENGTH", "Refit any model this old first, such as 26w."),
    "cooldown": ("LENGTH", "Refit no model younger than this, such as 2w."),
}

Log = Annotated[
    str | None, typer.Argument(help="Predictions: a Parquet or CSV file, folder or glob. Default: from whenfit.toml.")
]


def _with_flags(flags: dict[str, tuple[str, str]]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Show Typer these flags in place of a command's `**settings`."""

    def declare(command: Callable[..., None]) -> Callable[..., None]:
        signature = inspect.signature(command)
        added = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=typer.Option(None, "--" + name.replace("_", "-"), metavar=metavar, help=text),
                annotation=str | None,
            )
            for name, (metavar, text) in flags.items()
        ]
        command.__dict__["__signature__"] = signature.replace(
            parameters=[*list(signature.parameters.values())[:-1], *added]
        )
        return command

    return declare


@_with_flags(_READING | _SPENDING)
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


@_with_flags(_READING | _SPENDING)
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


@_with_flags(_READING)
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
