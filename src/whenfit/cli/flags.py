"""The flags of the commands that read prediction logs."""

import inspect
from collections.abc import Callable
from typing import Annotated

import typer

# Each flag is the keyword of the same name in the Python call, which checks its value.
READING = {
    "labels": ("TABLE", "Outcomes, where the log lacks them."),
    "reference": ("TABLE", "Baseline rows for the inputs. Default: the log's early periods."),
    "config": ("FILE", "Settings. Default: ./whenfit.toml."),
    "cache": ("DIR", "Save summaries here, so that the next run reads only what is new."),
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
    "weight": ("COLUMN", "Each row's worth, in metrics, verdicts and the planner's losses."),
    "proxy": ("COLUMN", "A fast stand-in for the outcome."),
    "proxy_delay": ("LENGTH", "How long the proxy takes. Default: known at once."),
    "pool": ("COLUMN", "The group that a segment borrows strength from."),
    "uncorrected": ("COLUMN", "The model's own output, where the prediction was corrected."),
    "adjacency": ("TABLE", "Which segments lie next to which: the columns segment and neighbour."),
    "classes": ("PAIRS", "Each class's probability column, such as cat=p_cat,dog=p_dog,fox=p_fox."),
    "quantiles": ("PAIRS", "Each quantile's column, such as 0.1=p10,0.9=p90. Default: columns named like q0.1."),
    "threshold": ("N", "A prediction at or above it is a yes. Default for classifiers: 0.5."),
    "positive": ("CLASS", "The outcome that a classifier scores."),
    "task": ("TASK", "classifier, regression or forecast. Default: inferred."),
    "features": ("COLUMNS", "The inputs to watch. Default: every column without a role."),
    "categorical": ("COLUMNS", "Numeric columns that hold codes."),
    "ignore": ("COLUMNS", "Columns to leave out."),
    "baseline": ("KIND", "Compare inputs with the early, the rolling or the seasonal periods. Default: early."),
    "baseline_periods": ("N", "How many periods are the baseline."),
    "psi_threshold": ("N", "The PSI that raises a drift alert. Default: 0.25."),
    "alerts_per_month": ("N", "Set that threshold so that the log would have raised this many."),
    "layout": ("NAME", "nixtla, prophet, nannyml, hubverse, sagemaker or none. Default: recognised."),
    "date_format": ("FORMAT", "How times are written, such as %d/%m/%Y, or steps."),
    "decimal": ("MARK", "The decimal mark, where a file leaves it unclear."),
    "encoding": ("NAME", "The encoding of a text file."),
}
LOSS = {
    "loss": ("NAME", "log, brier, absolute, squared, pinball, interval or file.py:name. Default: suits the data."),
    "error_costs": ("PAIRS", "What wrong decisions cost, such as false_positive=1,false_negative=13."),
}
SPENDING = {
    **LOSS,
    "budget": ("N", "Refit cost earned each period. A refit costs 1 by default. Needs --period."),
    "banked": ("N", "What earlier periods left unspent."),
    "can_correct": ("BOOL", "With false, corrections will not be served, so refits are worth more. Default: true."),
    "weights": ("PAIRS", "Each segment's worth, such as lisbon=3,porto=2. Default: 1."),
    "costs": ("PAIRS", "The cost of a refit, by segment or shared model, or one number for all."),
    "models": ("PAIRS", "Segments that share a model, such as lisbon=south,porto=south, or one name for all."),
    "max_age": ("LENGTH", "Refit any model this old first, such as 26w."),
    "prices": ("PAIRS", "Price each choice, such as loss=2,refit=500,respecify=20000."),
    "cooldown": ("LENGTH", "Refit no model younger than this, such as 2w."),
}

Log = Annotated[
    str | None,
    typer.Argument(
        help="Predictions: a file, folder, glob, s3:// address, URL#QUERY or spark:TABLE. Default: from whenfit.toml."
    ),
]


def with_flags(flags: dict[str, tuple[str, str]]) -> Callable[[Callable[..., None]], Callable[..., None]]:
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
