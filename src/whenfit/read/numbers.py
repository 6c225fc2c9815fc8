"""Columns into numbers, without guessing where a spelling is ambiguous."""

from collections.abc import Iterable
from typing import Literal

import polars as pl

from whenfit.core.errors import InputError
from whenfit.read.tables import Table

Mark = Literal[".", ","]

MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none", "nil", "-", "?", "\\n", "<na>", "nat"]
_GROUPED = r"^[-+]?[1-9]\d{{0,2}}(?:[{group} '\u00a0\u202f]\d{{3}})+(?:[{mark}]\d*)?$"
_PLAIN = r"^[-+]?\d*[{mark}]\d+(?:[eE][-+]?\d+)?$"
_OTHER = {".": ",", ",": "."}


def is_textual(dtype: pl.DataType) -> bool:
    return dtype == pl.String or isinstance(dtype, pl.Categorical | pl.Enum)


def is_missing(text: pl.Expr) -> pl.Expr:
    return text.is_null() | text.str.to_lowercase().is_in(MISSING)


def text_of(column: str) -> pl.Expr:
    return pl.col(column).cast(pl.String).str.strip_chars()


def _fits(text: pl.Expr, mark: str) -> pl.Expr:
    return text.str.contains(f"{_GROUPED.format(group=_OTHER[mark], mark=mark)}|{_PLAIN.format(mark=mark)}")


class Numbers:
    """Reads a table's columns as numbers, with one decimal mark for the whole table."""

    def __init__(self, table: Table, columns: Iterable[str], mark: Mark | None = None) -> None:
        self._table = table
        texts = [column for column in dict.fromkeys(columns) if is_textual(table.schema[column])]
        # Most files hold plain numbers. Only columns where those fail pay for the regular expressions.
        failures = table.frame.select(
            text_of(column).filter(text_of(column).cast(pl.Float64, strict=False).is_null()).unique().implode()
            for column in texts
        ).collect()
        self._dressed = {
            column
            for column in texts
            if failures[column][0].to_frame().select((_fits(pl.first(), ".") | _fits(pl.first(), ",")).any()).item()
        }
        self._mark = mark or self._infer_mark(texts)

    def _infer_mark(self, texts: list[str]) -> str:
        if not self._dressed:
            return "."

        def count(columns: Iterable[str], mark: str) -> int:
            sure = [(_fits(text_of(name), mark) & ~_fits(text_of(name), _OTHER[mark])).sum() for name in columns]
            return int(self._table.frame.select(pl.sum_horizontal(sure)).collect().item())

        for columns in (self._dressed, texts):
            points, commas = count(columns, "."), count(columns, ",")
            if points != commas:
                return "." if points > commas else ","
        column = min(self._dressed)
        unsure = self._table.frame.select(text_of(column)).filter(pl.first().str.contains(r"\d,\d")).head(1).collect()
        if unsure.is_empty():
            return "."
        raise InputError(
            self._table.name,
            f'"{unsure.item()}" in column "{column}" could have a decimal comma or a thousands separator.',
            'Say which mark is the decimal one: --decimal "," or --decimal ".".',
        )

    def lenient(self, column: str) -> pl.Expr:
        """The column as floats; null where a value is not a number."""
        dtype = self._table.schema[column]
        if not is_textual(dtype):
            return pl.col(column).cast(pl.Float64)
        text = text_of(column)
        if column in self._dressed or self._mark == ",":
            bare = text.str.replace_all(f"[{_OTHER[self._mark]} '\u00a0\u202f]", "").str.replace(",", ".")
            text = pl.when(_fits(text, self._mark)).then(bare).otherwise(text)
        return text.cast(pl.Float64, strict=False)

    def strict(self, column: str, setting: str | None = None) -> pl.Expr:
        """The column as floats; an error where a value is neither a number nor missing."""
        dtype, name = self._table.schema[column], self._table.name
        repair = f"Check that --{setting.replace('_', '-')} names the right column" if setting else "Check the column"
        if is_textual(dtype):
            wrong = self.lenient(column).is_null() & ~is_missing(text_of(column))
            refuse_rows(self._table, column, wrong, "a number", f"{repair}, or correct the value.")
        elif not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(name, f'column "{column}" holds {dtype}, not numbers.', f"{repair}.")
        return self.lenient(column)


def refuse_rows(table: Table, column: str, wrong: pl.Expr, wanted: str, repair: str) -> None:
    """Raise if any row is `wrong`, naming the first."""
    first = pl.col(column).filter(wrong).first().cast(pl.String)
    rows, row, value = table.frame.select(rows=wrong.sum(), row=wrong.arg_max(), value=first).collect().row(0)
    if rows:
        others = f" Nor are {rows - 1:,} more." if rows > 1 else ""
        shown = "an empty value" if value is None else f'"{value[:60]}"'
        raise InputError(table.name, f'{shown} in column "{column}", row {row + 1:,}, is not {wanted}.{others}', repair)
