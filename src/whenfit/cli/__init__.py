"""The `whenfit` command. Heavy imports wait inside the commands, so that `--help` is quick."""

import sys

import typer

from whenfit.cli import allocation, live, logs, replay, start
from whenfit.core.errors import Failure, InputError
from whenfit.core.words import printable

app = typer.Typer(
    help="Read prediction logs and late outcomes, and say what each segment needs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (logs.demo, start.init, logs.plan, logs.explain, logs.monitor, logs.latency):
    app.command()(command)
for command in (*replay.COMMANDS, *live.COMMANDS):
    app.command()(command)
for command in (allocation.allocate, allocation.equivalence, allocation.simulate):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="whenfit")
    except InputError as error:
        print(printable(f"{error.place}: {error.fault}"), printable(error.repair), sep="\n", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("whenfit ran out of memory. Use fewer segments or features, or a longer --period.", file=sys.stderr)
        sys.exit(1)
    except Failure as error:
        print(*map(printable, str(error).splitlines()), sep="\n", file=sys.stderr)
        sys.exit(1)
