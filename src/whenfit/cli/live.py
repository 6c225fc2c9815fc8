"""The commands that change what is served."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
