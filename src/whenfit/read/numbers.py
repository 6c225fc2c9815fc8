"""Columns into numbers, without guessing where a spelling is ambiguous."""

from collections.abc import Iterable
from functools import cached_property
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


def _fits(text: pl.Expr, mark: str) -> pl.Expr:
    return text.str.contains(f"{_GROUPED.format(group=_OTHER[mark], mark=mark)}|{_PLAIN.format(mark=mark)}")


class Numbers:
    """Reads a table's columns as numbers. A column that does not show its decimal mark takes the table's."""

    def __init__(self, table: Table, columns: Iterable[str], mark: Mark | None = None) -> None:
        self._table, self._mark = table, mark
        self._texts = [column for column in dict.fromkeys(columns) if is_textual(table.schema[column])]
        # Most files hold plain numbers. Only the distinct values that are not pay for regular expressions.
        self._odd: dict[str, pl.DataFrame] = {}
        self._present: dict[str, int] = {}
        for text in table.frame.select(map(table.text, self._texts)).collect():
            odd = text.filter(text.cast(pl.Float64, strict=False).is_null()).drop_nulls()
            self._odd[text.name], self._present[text.name] = odd.alias("text").value_counts(name="len"), text.count()
        self._marks: dict[str, str | None] = {}

    def strays(self, column: str) -> pl.DataFrame:
        """Each `text` that is neither a number nor missing, and as `len` its number of rows."""
        text, mark = pl.col("text"), self._mark_of(column)
        odd = self._odd[column]
        return odd.filter(~is_missing(text), ~_fits(text, mark) if mark else True) if len(odd) else odd

    def count(self, column: str) -> int:
        """How many of a text column's values are numbers."""
        if self._mark_of(column) is None:
            return self._present[column] - int(self._odd[column]["len"].sum())
        return int(self._table.frame.select(self.lenient(column).count()).collect().item())

    def _mark_of(self, column: str) -> str | None:
        """None where the column's numbers are all plain."""
        if column not in self._marks:
            odd, text = self._odd[column], pl.col("text")
            dressed = (odd.filter(_fits(text, ".") | _fits(text, ",")) if len(odd) else odd)["text"]
            if self._mark == "," or len(dressed):
                self._marks[column] = self._mark or self._infer_mark(column, dressed)
            else:
                self._marks[column] = "," if self._hides_thousands(column) else None
        return self._marks[column]

    def _hides_thousands(self, column: str) -> bool:
        """Beside decimal commas, 1.234 is over a thousand, though it looks plain."""
        return self._mark is None and self._has_commas and not self._lead(column) and self._table_lead < 0

    @cached_property
    def _has_commas(self) -> bool:
        return any(odd.select(_fits(pl.col("text"), ",").any()).item() for odd in self._odd.values() if len(odd))

    @cached_property
    def _table_lead(self) -> int:
        return sum(map(self._lead, self._texts))

    def _lead(self, column: str) -> int:
        """How many more values can only have a decimal point than can only have a decimal comma."""
        text = self._table.text(column)
        lead = _fits(text, ".").cast(pl.Int64) - _fits(text, ",").cast(pl.Int64)
        return int(self._table.frame.select(lead.sum()).collect().item())

    def _infer_mark(self, column: str, dressed: pl.Series) -> str:
        if lead := self._lead(column) or self._table_lead:
            return "." if lead > 0 else ","
        unsure = dressed.filter(dressed.str.contains(",", literal=True)).sort()
        if unsure.is_empty():
            return "."
        raise InputError(
            self._table.name,
            f'"{unsure[0]}" in column "{column}" could have a decimal comma or a thousands separator.',
            'Say which mark is the decimal one: --decimal "," or --decimal ".".',
        )

    def lenient(self, column: str) -> pl.Expr:
        """The column as floats; null where a value is not a number."""
        if not is_textual(self._table.schema[column]):
            return pl.col(column).cast(pl.Float64)
        text = self._table.text(column)
        if mark := self._mark_of(column):
            bare = text.str.replace_all(f"[{_OTHER[mark]} '\u00a0\u202f]", "").str.replace(",", ".")
            text = pl.when(_fits(text, mark)).then(bare).otherwise(text)
        return text.cast(pl.Float64, strict=False)

    def strict(self, column: str, setting: str | None = None) -> pl.Expr:
        """The column as floats; an error where a value is neither a number nor missing."""
        dtype, name = self._table.schema[column], self._table.name
        repair = f"Check that --{setting.replace('_', '-')} names the right column" if setting else "Check the column"
        if is_textual(dtype):
            if len(strays := self.strays(column)):
                wrong = self._table.text(column).is_in(strays["text"].implode())
                refuse_rows(self._table, column, wrong, "a number", f"{repair}, or correct the value.")
        elif not (dtype.is_numeric() or dtype in (pl.Boolean, pl.Null)):
            raise InputError(name, f'column "{column}" holds {dtype}, not numbers.', f"{repair}.")
        return self.lenient(column)


def refuse_rows(table: Table, column: str, wrong: pl.Expr, wanted: str, repair: str) -> None:
    """Raise if any row is `wrong`, naming the first."""
    if not table.frame.select(wrong.any()).collect().item():
        return
    first = pl.col(column).filter(wrong).first().cast(pl.String)
    rows, row, value = table.frame.select(rows=wrong.sum(), row=pl.arg_where(wrong).min(), value=first).collect().row(0)
    others = f" Nor {'is' if rows == 2 else 'are'} {rows - 1:,} more." if rows > 1 else ""
    shown = "an empty value" if value is None else f'"{value[:60]}"'
    fault = f'{shown} in column "{column}", row {table.row_number(row):,}, is not {wanted}.{others}'
    raise InputError(table.name, fault, repair)
