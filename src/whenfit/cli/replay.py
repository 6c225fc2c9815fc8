"""The `backtest` command."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.flags import LOSS, READING, SPENDING, with_flags
from whenfit.cli.output import Html, Json, Title, progress_bar, save_page, show

_OF_TRAINING_DATA = (
    *("config", "as_of", "period", "timezone", "time", "segment", "actual", "actual_at", "label_delay", "level"),
    *("weight", "positive", "task", "features", "categorical", "ignore", "date_format", "decimal", "encoding"),
    "threshold",
)
TRAINING = {
    "trainer": ("CODE", "file.py:name or module:name. Default: the built-in forecaster."),
    "policy": ("NAME", "Your own policy as file.py:name, or a baseline's name. Default: whenfit."),
    "window": ("LENGTH", "How far back training rows reach, such as 26w. Default: a growing window."),
    "holdout": ("LENGTH", "The newest outcomes that the gate judges on. Default: two periods."),
    "promote": ("WAY", "refit (on all rows, once the recipe passes), holdout, shadow or always. Default: refit."),
}
_REPLAYING = {
    "policies": ("NAMES", "Which to replay beside whenfit and timer: names, file.py:name, usual or all."),
    "budget": ("N", "Refit cost earned each period. Needs --period. Default: that of a 12-period timer."),
    "budgets": ("N,N", "Other budgets to try, or none. Default: on a small history, a quarter and four times it."),
    "start": ("TIME", "When the first models are fitted."),
    "jobs": ("N", "How many models to train at once. Default: one for each core, up to 8."),
}
_TERMS = {name: SPENDING[name] for name in (*LOSS, "prices", "weights", "costs", "models", "max_age", "cooldown")}


@contextmanager
def prints_diverted() -> Iterator[None]:
    """What users' trainers and policies print goes to standard error, so that JSON stands alone."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


@with_flags(_REPLAYING | TRAINING | {name: READING[name] for name in _OF_TRAINING_DATA} | _TERMS)
def backtest(
    training: Annotated[
        str | None,
        typer.Argument(help="Training data, such as segment, time, y. Default: from whenfit.toml."),
    ] = None,
    as_json: Json = False,
    html: Html = None,
    title: Title = None,
    chart: Annotated[str | None, typer.Option(metavar="FILE", help="Draw loss against budget as SVG.")] = None,
    **settings: Any,
) -> None:
    """Replay history to compare whenfit with a timer and other refit policies."""
    with prints_diverted(), progress_bar() as progress:
        result = whenfit.backtest(training, progress=progress, **settings)
    show(result, as_json)
    save_page(result, html, title)
    if chart is not None:
        result.draw(chart)
    if result.failed:
        raise typer.Exit(1)


COMMANDS: tuple[Callable[..., None], ...] = (backtest,)
