"""Features into numbers or categories."""

from dataclasses import dataclass

import polars as pl

from whenfit.core import words
from whenfit.core.errors import InputError
from whenfit.core.settings import Settings
from whenfit.core.view import Column
from whenfit.read.numbers import Numbers, is_missing, is_textual, text_of
from whenfit.read.roles import as_text
from whenfit.read.tables import Table

MOST_FEATURES = 5_000
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})\b"


@dataclass(frozen=True)
class Features:
    columns: tuple[Column, ...]
    values: dict[str, pl.Expr]
    notes: list[str]


def read_features(
    table: Table, names: tuple[str, ...], settings: Settings, numbers: Numbers, visible: pl.Expr
) -> Features:
    """Only `visible` rows decide a column's type, so that the future cannot."""
    if len(names) > MOST_FEATURES:
        fault = f"it has {len(names):,} features; the limit is {MOST_FEATURES:,}."
        raise InputError(table.name, fault, "List the ones to watch with --features.")
    declared = {table.require(name, "categorical") for name in settings.categorical}
    kinds = {name: "category" if name in declared else _kind_of(table.schema[name]) for name in names}
    notes = []
    if table.is_text:
        for name, census in _census(table, [name for name in names if name not in declared], numbers, visible).items():
            if 2 * census["dates"] > census["present"]:
                kinds[name] = "other"
            elif 2 * census["numbers"] >= census["present"] and not census["padded"]:
                kinds[name] = "number"
                if strays := census["present"] - census["numbers"]:
                    notes.append(f"{name} has {words.counted(strays, 'value')} that are not numbers, read as missing.")
    if skipped := [name for name in names if kinds[name] == "other"]:
        notes.append(f"Not monitored, as neither numbers nor categories: {words.listed(skipped)}.")
    kept = [name for name in names if kinds[name] != "other"]
    columns = tuple(Column(name, f"x{place}", kinds[name] == "number") for place, name in enumerate(kept))
    return Features(columns, {column.key: values_of(table, column.name, column, numbers) for column in columns}, notes)


def values_of(table: Table, name: str, column: Column, numbers: Numbers) -> pl.Expr:
    if column.numeric:
        return numbers.lenient(name) if is_textual(table.schema[name]) else numbers.strict(name)
    text = as_text(table, name)
    # Spreadsheets and pandas write TRUE and True for true.
    return text.replace(["TRUE", "True", "FALSE", "False"], ["true"] * 2 + ["false"] * 2) if table.is_text else text


def _kind_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric() or dtype == pl.Null:
        return "number"
    return "category" if is_textual(dtype) or dtype == pl.Boolean else "other"


def _census(table: Table, names: list[str], numbers: Numbers, visible: pl.Expr) -> dict[str, dict[str, int]]:
    def count(name: str) -> pl.Expr:
        is_number = numbers.lenient(name).is_not_null()
        others = text_of(name).filter(~is_number).drop_nulls()
        return pl.struct(
            numbers=is_number.sum(),
            present=is_number.sum() + (~is_missing(others)).sum(),
            dates=others.str.contains(_DATE).sum(),
            padded=text_of(name).str.contains(r"^0\d+$").sum(),
        ).alias(name)

    return table.frame.filter(visible).select(map(count, names)).collect().row(0, named=True) if names else {}
