"""The `backtest` command."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
