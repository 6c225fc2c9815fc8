"""Queries whose tables can be swapped, so that one written for a table can be run on any partition of it.

Polars has no placeholders, but it pickles the Python objects in a plan that it serialises. So a table is pickled as its
name alone, and takes the rows that `Query.bind` gives it as the plan is loaded.
"""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import polars as pl
from polars.io.plugins import register_io_source

T = TypeVar("T")
Read: TypeAlias = Callable[[list[str] | None], pl.LazyFrame]
"""Takes the columns that are wanted, or None for all. It may give more."""

_TABLES: ContextVar[dict[str, Read]] = ContextVar("tables")
"""Those of the plan that this thread is serialising or loading, by name."""
_MASKED: ContextVar[list[int] | None] = ContextVar("masked", default=None)
"""While this thread takes a query's shape, the numbers that it has left out."""


def named_table(name: str, read: Read, schema: pl.Schema) -> pl.LazyFrame:
    """The rows that `read` gives, until others are bound to the name. No two tables of a query may share one."""
    return register_io_source(partial(_scan, _NamedTable(name, read)), schema=schema)


def masked_number(value: int) -> pl.Expr:
    """A literal that `Query.shape` leaves out."""
    number = pl.lit(0, pl.Int64).map_batches(_MaskedNumber(value), return_dtype=pl.Int64, is_elementwise=True)
    # Its first use notes its type inside it, which would change the shape of every query that holds it.
    pl.select(number)
    return number


class Query:
    """A lazy frame, split into a `plan` that is small and the same whatever the rows, and the `tables` it reads."""

    def __init__(self, rows: pl.LazyFrame) -> None:
        self._rows, self.tables = rows, dict[str, Read]()
        with _setting(_TABLES, self.tables):
            self.plan = rows.serialize()

    def bind(self, tables: Mapping[str, Read]) -> pl.LazyFrame:
        """The same query on other rows."""
        return load_plan(self.plan, tables)

    def shape(self) -> tuple[bytes, list[int]]:
        """Bytes that are equal for queries that differ only in their masked numbers, and those numbers."""
        numbers: list[int] = []
        with _setting(_TABLES, {}), _setting(_MASKED, numbers):
            return self._rows.serialize(), numbers


def load_plan(plan: bytes, tables: Mapping[str, Read]) -> pl.LazyFrame:
    with _setting(_TABLES, dict(tables)):
        return pl.LazyFrame.deserialize(io.BytesIO(plan))


@dataclass(frozen=True)
class _NamedTable:
    name: str
    read: Read

    def __reduce__(self) -> tuple[Any, ...]:
        _TABLES.get()[self.name] = self.read
        return _bound_table, (self.name,)


def _bound_table(name: str) -> _NamedTable:
    return _NamedTable(name, _TABLES.get()[name])


@dataclass(frozen=True)
class _MaskedNumber:
    value: int

    def __call__(self, zeros: pl.Series) -> pl.Series:
        return zeros + self.value

    def __reduce__(self) -> tuple[Any, ...]:
        if (numbers := _MASKED.get()) is None:
            return _MaskedNumber, (self.value,)
        numbers.append(self.value)
        return _MaskedNumber, (0,)


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    before = variable.set(value)
    try:
        yield
    finally:
        variable.reset(before)


def _scan(
    table: _NamedTable, columns: list[str] | None, wanted: pl.Expr | None, most: int | None, _: int | None
) -> Iterator[pl.DataFrame]:
    rows = table.read(columns).slice(0, most)
    rows = rows if wanted is None else rows.filter(wanted)
    if columns is not None:
        # By place, since Polars takes some names for patterns.
        places = {name: place for place, name in enumerate(rows.collect_schema())}
        rows = rows.select(pl.nth(*(places[name] for name in columns)))
    yield from rows.collect_batches()


def to_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None, compression="zstd").getvalue()
