"""Results to standard output, progress to standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from whenfit.cli.flags import SAVING

if TYPE_CHECKING:
    from whenfit.report.result import Paged, Result

_PATIENCE = 1.0

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON and nothing else.")]


def saving(placeholder: str, help: str) -> Any:
    """A flag that says what to save, or how."""
    return typer.Option(metavar=placeholder, help=help, rich_help_panel=SAVING)


Html = Annotated[str | None, saving("FILE", "Save a page that works offline.")]
Title = Annotated[str | None, saving("TEXT", "The project's name in what is saved.")]


def show(result: "Result", as_json: bool) -> None:
    if as_json:
        sys.stdout.writelines(result._json())
        print()
        return
    from rich.console import Console

    Console(width=None if sys.stdout.isatty() else 110).print(result)


def save_page(result: "Paged", path: str | None, title: str | None) -> None:
    if path is not None:
        result.to_html(path, title=title)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """A callback taking a stage and the share done. The bar appears only on a terminal, after a second."""
    if not sys.stderr.isatty():
        yield None
        return
    from threading import Timer

    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task = bar.add_task("Reading", total=1)
    timer = Timer(_PATIENCE, bar.start)
    timer.start()
    try:
        yield lambda stage, share: bar.update(task, description=stage, completed=share)
    finally:
        timer.cancel()
        timer.join()
        bar.stop()
