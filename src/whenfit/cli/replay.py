"""The `backtest` command."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Annotated, Any

import typer

import whenfit
from whenfit.cli.flags import CONFIG, Flag, flags_for, with_flags
from whenfit.cli.output import Html, Json, Title, progress_bar, save_page, saving, show

_SETTINGS = flags_for(
    *("time", "segment", "actual", "actual_at", "weight", "Features", "Judging"),
    *("label_delay", "as_of", "period", "timezone", "weights", "costs", "models", "max_age", "cooldown", "prices"),
    *("date_format", "decimal", "encoding", "Training"),
)
_REPLAYING = {
    "policies": Flag("NAMES", "Which to replay beside whenfit and timer: names, file.py:name, usual or all."),
    "budget": Flag("N", "Refit cost earned each period. Needs --period. Default: that of a 12-period timer."),
    "budgets": Flag("N,N", "Other budgets to try, or none. Default: on a small history, a quarter and four times it."),
    "start": Flag("TIME", "When the first models are fitted."),
}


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


@with_flags(_REPLAYING | _SETTINGS | CONFIG)
def backtest(
    training: Annotated[
        str | None,
        typer.Argument(help="Training data, such as segment, time, y. Default: from whenfit.toml."),
    ] = None,
    as_json: Json = False,
    html: Html = None,
    title: Title = None,
    chart: Annotated[str | None, saving("FILE", "Draw loss against budget as SVG.")] = None,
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
