"""Decide, per segment, whether to fix, wait, hold, widen, recalibrate, refit or respecify."""

# __init__.pyi lists the public names, as in Scientific Python's SPEC 1. Each is loaded on first use, so that
# `whenfit --help` does not pay for Polars and NumPy.

import ast
import pkgutil
from functools import cache
from importlib import import_module


@cache
def _homes() -> dict[str, str]:
    """The module that defines each public name."""
    stub = ast.parse(pkgutil.get_data(__name__, "__init__.pyi"))
    return {name.name: line.module for line in stub.body for name in line.names}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return list(_homes())
    if name not in _homes():
        raise AttributeError(f"module 'whenfit' has no attribute {name!r}")
    return getattr(import_module(_homes()[name]), name)


def __dir__() -> list[str]:
    return sorted(_homes())
