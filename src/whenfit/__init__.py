"""Decide, per segment, whether to fix, wait, hold, widen, recalibrate, refit or respecify."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whenfit.core.errors import InputError as InputError

# Loaded on first use, so that `whenfit --help` does not pay for Polars and NumPy.
_HOMES = {
    "InputError": "core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whenfit' has no attribute {name!r}")
    return getattr(import_module(f"whenfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
