"""Lazy frames whose rows can be swapped, so that a query written for a table can be run on any partition of it."""

import io
import uuid
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeAlias
from weakref import WeakValueDictionary

import polars as pl
from polars.io.plugins import register_io_source

Read: TypeAlias = Callable[[list[str] | None], pl.LazyFrame]
"""Takes the columns that are wanted, or None for all. It may give more."""

_SOURCES: "WeakValueDictionary[str, Source]" = WeakValueDictionary()


class Source:
    """A query's plan holds only the `token`, so it is small, and the same whatever the rows."""

    def __init__(self, read: Read) -> None:
        self.read, self.token = read, uuid.uuid4().hex
        _SOURCES[self.token] = self

    def frame(self, schema: pl.Schema) -> pl.LazyFrame:
        return register_io_source(partial(_scan, self.token), schema=schema)


def _scan(
    token: str, columns: list[str] | None, wanted: pl.Expr | None, most: int | None, _: int | None
) -> Iterator[pl.DataFrame]:
    rows = _SOURCES[token].read(columns).slice(0, most)
    rows = rows if wanted is None else rows.filter(wanted)
    if columns is not None:
        # By place, since Polars takes some names for patterns.
        places = {name: place for place, name in enumerate(rows.collect_schema())}
        rows = rows.select(pl.nth(*(places[name] for name in columns)))
    yield from rows.collect_batches()


def mentions(plan: bytes, token: str) -> bool:
    return token.encode() in plan


class Bound:
    """A query with each token's rows replaced. Its `rows` can be read for as long as it is held."""

    def __init__(self, plan: bytes, reads: Mapping[str, Read]) -> None:
        self._sources = {token: Source(read) for token, read in reads.items()}
        for token, source in self._sources.items():
            plan = plan.replace(token.encode(), source.token.encode())
        self.rows = pl.LazyFrame.deserialize(io.BytesIO(plan))

    def collect(self) -> pl.DataFrame:
        return self.rows.collect()


def to_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None, compression="zstd").getvalue()
