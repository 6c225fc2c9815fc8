"""Outcomes and decisions into numbers, where 1 is the positive class."""

import polars as pl

from whenfit.core import words
from whenfit.core.errors import InputError
from whenfit.core.settings import Settings
from whenfit.read.numbers import MISSING, Numbers, is_textual
from whenfit.read.roles import as_text
from whenfit.read.tables import Table

_TRUTHS = dict.fromkeys(["true", "yes", "y", "t", "1"], 1.0) | dict.fromkeys(["false", "no", "n", "f", "0"], 0.0)


def read_classes(table: Table, column: str, setting: str, settings: Settings, numbers: Numbers) -> pl.Expr:
    """`setting` is `actual` or `decision`. Outcomes that are amounts pass through as they are."""
    is_text = is_textual(table.schema[column])
    positive = None if settings.positive is None else str(settings.positive).strip().lower().removesuffix(".0")
    if positive is None and (not is_text or numbers.strays(column).is_empty()):
        return numbers.strict(column, setting).fill_nan(None)
    text = table.text(column) if is_text else as_text(table, column)
    distinct = table.frame.select(text.drop_nulls().unique()).collect().to_series()
    spellings = distinct.str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "$1")
    classes = set(spellings) - set(MISSING)
    if "none" in spellings and positive and positive not in _TRUTHS and classes <= {positive}:
        # Beside one named class, as in fraud and none, it is the other class.
        classes.add("none")
    meanings = _meanings(classes, positive, is_decision=setting == "decision")
    if meanings is not None:
        values = pl.Series([meanings.get(spelling) for spelling in spellings], dtype=pl.Float64)
        return text.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)
    if positive is None and table.frame.select(numbers.lenient(column).count()).collect().item():
        return numbers.strict(column, setting)
    held = f'column "{column}" holds {words.listed(sorted(classes), most=6)}'
    if setting == "decision":
        raise InputError(table.name, f"{held}.", "Write decisions as 1 and 0, or as the classes of the outcome.")
    if positive is not None:
        raise InputError(table.name, f'{held}, and never "{settings.positive}".', "Correct --positive.")
    raise InputError(table.name, f"{held}.", f"Name the positive class, the one scored: --positive {min(classes)}.")


def _meanings(classes: set[str], positive: str | None, *, is_decision: bool) -> dict[str, float] | None:
    if classes <= _TRUTHS.keys() and (positive is None or positive in _TRUTHS or is_decision):
        yes = 1.0 if positive is None or is_decision else _TRUTHS[positive]
        return {name: float(_TRUTHS[name] == yes) for name in classes}
    # One class alone may be a log whose first positive case is yet to come.
    if positive is not None and (positive in classes or len(classes) <= 1):
        return {name: float(name == positive) for name in classes}
    return None
