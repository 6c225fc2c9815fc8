"""The columns of rows that are being served, as arrays.

A column that already has the right type is taken as it is, which keeps one row under a millisecond. Any other is read
as a log's would be.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from whenfit.core.arrays import Array
from whenfit.core.periods import on_clocks
from whenfit.core.settings import Settings
from whenfit.core.view import Column
from whenfit.read.features import values_of
from whenfit.read.intake import with_steps
from whenfit.read.numbers import Numbers
from whenfit.read.roles import MISSING_SEGMENT, WHOLE_LOG
from whenfit.read.tables import Source, Table, open_table
from whenfit.read.times import read_instants

_FEW_ROWS = 64
"""Up to this many, a loop in Python is quicker than a query."""
_MICROSECONDS = {"ms": 1000.0, "us": 1.0, "ns": 0.001}


class NewRows:
    def __init__(self, source: Source, name: str) -> None:
        self._name = name
        if isinstance(source, pl.DataFrame):
            self.frame = source
        else:
            self._table = open_table(source, name)
            self.frame = self._table.frame.collect()
        self._columns = {column.name: column for column in self.frame}

    @cached_property
    def _table(self) -> Table:
        return open_table(self.frame, self._name)

    def find(self, column: str) -> str | None:
        if column in self._columns:
            return column
        wanted = column.strip().lower()
        return next((name for name in self._columns if name.strip().lower() == wanted), None)

    def require(self, column: str) -> str:
        return self.find(column) or self._table.require(column)

    def _select(self, column: str, make: Callable[[Table, str], pl.Expr]) -> pl.Series:
        table = self._table
        return table.frame.with_columns(make(table, table.require(column)).alias("")).select("").collect().to_series()

    def numbers(self, column: str) -> Array | None:
        if (name := self.find(column)) is None:
            return None
        values = self._columns[name]
        if not (values.dtype.is_float() or values.dtype.is_integer()):
            values = self._select(name, lambda table, name: Numbers(table, [name]).strict(name))
        return values.to_numpy().astype(np.float64, copy=False)

    def texts(self, column: str) -> pl.Series:
        values = self._columns[self.require(column)]
        if values.dtype.is_integer():
            return values.cast(pl.String)
        if values.dtype == pl.String and not ("_table" in vars(self) and self._table.is_text):
            return values
        return self._select(
            column, lambda table, name: values_of(table, name, Column(name, name, False), Numbers(table, []))
        )

    def segments(self, columns: tuple[str, ...]) -> pl.Series:
        parts = [each.fill_null(MISSING_SEGMENT) if each.null_count() else each for each in map(self.texts, columns)]
        if len(parts) == 1:
            return parts[0]
        if len(self.frame) <= _FEW_ROWS:
            names = map("/".join, zip(*(part.to_list() for part in parts), strict=True))
            return pl.Series(list(names) if parts else [WHOLE_LOG] * len(self.frame), dtype=pl.String)
        return pl.select(
            pl.concat_str(parts, separator="/") if parts else pl.repeat(WHOLE_LOG, len(self.frame))
        ).to_series()

    def clock(self, column: str, settings: Callable[[], Settings], timezone: str) -> Array | None:
        """Microseconds since 1970 on the clocks of the zone, as floats."""
        if (name := self.find(column)) is None:
            return None
        values = self._columns[name]
        dtype = values.dtype
        if isinstance(dtype, pl.Datetime) and dtype.time_zone and (dtype.time_zone, timezone) != ("UTC", "UTC"):
            values = values.dt.convert_time_zone(timezone).dt.replace_time_zone(None)
        elif not isinstance(dtype, pl.Datetime | pl.Date):

            def instants(table: Table, name: str) -> pl.Expr:
                return read_instants(table, name, "time", with_steps(table, name, settings())[0])

            values = on_clocks(self._select(name, instants), timezone).dt.replace_time_zone(None)
        unit = _MICROSECONDS[values.dtype.time_unit] if isinstance(values.dtype, pl.Datetime) else 86_400_000_000.0
        return np.asarray(values.to_physical().to_numpy() * unit)


def look_up(texts: pl.Series, codes: dict[str, float]) -> Array:
    """NaN for a text that has no code."""
    if len(texts) <= _FEW_ROWS:
        return np.array([codes.get(text, np.nan) for text in texts.to_list()], dtype=np.float64)
    return texts.replace_strict(list(codes), list(codes.values()), default=None, return_dtype=pl.Float64).to_numpy()
