"""Each file is a partition, and what a query gives for it is saved.

A result is found again by the query's own plan and a mark of the file, so none can outlive what it was made from.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import starmap
from pathlib import Path

import numpy as np
import polars as pl

from whenfit.data.engine import Engine, Merge, Named, Partition
from whenfit.data.engines.sources import Query, Read, masked_number, named_table
from whenfit.data.engines.store import CacheStore, digest

_KEPT_BYTES = 10**9
_PACKAGES = ("config", "stats", "data", "aggregate")
"""Those whose code makes what is saved."""


@dataclass(frozen=True)
class _CachedTable:
    name: str
    partitions: Sequence[str]
    """Their names. Tables with the same ones can meet in a query."""
    marks: Sequence[str]
    read: Callable[[int], pl.LazyFrame]
    made_by: Sequence[Query] = ()
    """The queries that make it from other tables."""


@dataclass
class _CachedTables:
    """Apart from the engine, so that no source holds the engine and it closes as soon as it is dropped."""

    all: list[_CachedTable] = field(default_factory=list)
    kept_bytes: int = 0

    def among(self, query: Query) -> list[_CachedTable]:
        return [table for table in self.all if table.name in query.tables]

    def bound(self, query: Query, partition: int) -> pl.LazyFrame:
        return query.bind({table.name: partial(_read, table, partition) for table in self.among(query)})

    def lineage(self, query: Query) -> list[Query]:
        return [query, *(each for table in self.among(query) for each in table.made_by)]

    def collected(self, query: Query, held: dict[int, pl.DataFrame], partition: int) -> pl.LazyFrame:
        if partition in held:
            return held[partition].lazy()
        rows = self.bound(query, partition).collect()
        if self.kept_bytes < _KEPT_BYTES:
            held[partition], self.kept_bytes = rows, self.kept_bytes + int(rows.estimated_size())
        return rows.lazy()


def _read(table: _CachedTable, partition: int, _: list[str] | None) -> pl.LazyFrame:
    return table.read(partition)


class _Saved(Partition):
    def __init__(
        self, store: CacheStore, query: str, name: str, mark: str, bind: Callable[[], pl.LazyFrame] = pl.LazyFrame
    ) -> None:
        self._store, self._query, self._name, self.mark = store, query, name, mark
        self._bound = cache(bind)

    def rows(self) -> pl.LazyFrame:
        return self._bound()

    def remembered(
        self, title: str, given: object, own: Mapping[str, object], make: Callable[[list[str]], Named]
    ) -> Named:
        mark, lacking = digest(self.mark, given), {}
        for name, each in own.items():
            key = f"{self._query} {title} {name}", self._name, digest(mark, each)
            if (saved := self._store.get(*key)) is None:
                lacking[name] = key
            else:
                yield name, saved
        for name, made in make(list(lacking)) if lacking else ():
            self._store.put(*lacking[name], made)
            yield name, made


class Cache(Engine):
    is_split = True

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._store, self._tables = CacheStore(Path(folder).expanduser()), _CachedTables()
        self._uncut: dict[str, bool] = {}
        """By partition: all that `as_of` has been compared with there is earlier, so its value makes no difference."""

    def facts(self, files: Mapping[str, object], make: Callable[[str], pl.DataFrame]) -> dict[str, pl.DataFrame]:
        """What must be known of each file before any query, by its name and mark."""
        found = {
            name: _Saved(self._store, _code(), name, digest(mark)).summary("facts", partial(make, name))
            for name, mark in files.items()
        }
        self._store.save()
        return found

    def open(
        self, home: str, files: Mapping[str, object], read: Callable[[str], pl.LazyFrame], schema: pl.Schema
    ) -> pl.LazyFrame:
        """A table of these files, given by name and mark."""
        self._store.prune(home, names := list(files))
        marks = [*map(digest, files.values())]
        return self._add(lambda _: pl.concat(map(read, names)), schema, names, marks, lambda place: read(names[place]))

    def adopt(self, home: str, rows: pl.DataFrame) -> pl.LazyFrame:
        """A table that is not files is one partition, known by its content."""
        return self.open(home, {home: rows}, lambda _: rows.lazy(), rows.schema)

    def gather(self, query: pl.LazyFrame, merge: Merge | None = None) -> pl.DataFrame:
        found = pl.concat(self._by_partition(query), how="vertical_relaxed", rechunk=True)
        return found if merge is None else merge(found)

    def _by_partition(self, query: pl.LazyFrame) -> list[pl.DataFrame]:
        def result(partition: Partition) -> Named:
            return [("", partition.summary("result", lambda: partition.rows().collect()))]

        return [found for _, found in self.each(query, (), result)]

    def each(
        self, rows: pl.LazyFrame, columns: Sequence[str], work: Callable[[Partition], Named], merge: Merge | None = None
    ) -> Iterator[tuple[str, pl.DataFrame]]:
        for partition in self._partitions(rows) or [Partition(rows)]:
            yield from work(partition)
        self._store.save()

    def _partitions(self, rows: pl.LazyFrame) -> Iterator[_Saved] | None:
        """None where the `rows` come from no table of the cache."""
        query = Query(rows)
        if not (tables := self._tables.among(query)):
            return None
        shapes = [each.shape() for each in self._tables.lineage(query)]
        key = digest(_code(), [shape for shape, _ in shapes])
        cuts = [as_of for _, numbers in shapes for as_of in numbers]

        def saved(partition: int, name: str) -> _Saved:
            mark = digest([table.marks[partition] for table in tables], [] if self._uncut.get(name) else cuts)
            return _Saved(self._store, key, name, mark, partial(self._tables.bound, query, partition))

        return starmap(saved, enumerate(tables[0].partitions))

    def judge(self, query: pl.LazyFrame, decide: Callable[[pl.DataFrame], pl.DataFrame]) -> pl.DataFrame:
        sizes = self._by_partition(query.select(pl.len()))
        holders = [
            partition for partition, size in zip(self._partitions(query) or (), sizes, strict=True) if size.item()
        ]
        if not holders:
            return decide(pl.DataFrame(schema=query.collect_schema()))

        def make(_: list[str]) -> Named:
            return [("", decide(pl.concat(partition.rows().collect() for partition in holders)))]

        ((_, found),) = holders[0].remembered("judged", [partition.mark for partition in holders], {"": None}, make)
        return found

    def forget(self) -> None:
        self._store.forget()

    def cut(self, as_of: int, rows: pl.LazyFrame, instants: pl.Expr) -> pl.Expr:
        query = rows.select(instants.max())
        for table in self._tables.among(Query(query))[:1]:
            for name, latest in zip(table.partitions, self._by_partition(query), strict=True):
                self._uncut[name] = self._uncut.get(name, True) and (latest.item() is None or latest.item() < as_of)
        return masked_number(as_of)

    def kept(self, query: pl.LazyFrame) -> pl.LazyFrame:
        made_by = self._tables.lineage(own := Query(query))
        tables = self._tables.among(own)
        marks = [digest(each) for each in zip(*(table.marks for table in tables), strict=True)]
        read = partial(_CachedTables(tables).collected, own, {})
        return self._add(lambda _: query, query.collect_schema(), tables[0].partitions, marks, read, made_by)

    def paired(self, rows: pl.LazyFrame, labels: pl.LazyFrame, on: Sequence[str]) -> tuple[pl.LazyFrame, pl.LazyFrame]:
        """A file's labels are marked by their content, so only those that arrive for it make it be read again."""
        key, query = pl.struct(on).hash().alias("key"), Query(labels)
        partitions = self._tables.among(Query(rows))[0].partitions
        keys = _numbered(self._by_partition(rows.select(key.unique())), "partition")
        given = self._by_partition(labels.select(key, content=pl.struct(pl.all()).hash()))
        matches = (
            _numbered([each.with_row_index() for each in given], "file").join(keys, on="key").drop("key").collect()
        )
        contents = np.zeros(len(partitions), dtype=np.uint64)
        np.add.at(contents, matches["partition"].to_numpy(), matches["content"].to_numpy())
        read_file = partial(_CachedTables(self._tables.among(query)).collected, query, {})
        empty = pl.LazyFrame(schema=labels.collect_schema())

        @cache
        def read(partition: int) -> pl.LazyFrame:
            own = matches.filter(partition=partition).sort("file", "index").partition_by("file")
            return pl.concat([empty, *(read_file(each["file"][0]).collect()[each["index"]].lazy() for each in own)])

        return rows, self._add(lambda _: labels, labels.collect_schema(), partitions, [*map(str, contents)], read)

    def _add(
        self,
        read_whole: Read,
        schema: pl.Schema,
        partitions: Sequence[str],
        marks: Sequence[str],
        read: Callable[[int], pl.LazyFrame],
        made_by: Sequence[Query] = (),
    ) -> pl.LazyFrame:
        name = f"table {len(self._tables.all)}"
        self._tables.all.append(_CachedTable(name, partitions, marks, read, made_by))
        return named_table(name, read_whole, schema)


def _numbered(frames: Sequence[pl.DataFrame], name: str) -> pl.LazyFrame:
    return pl.concat(
        frame.with_columns(pl.lit(place, pl.UInt32).alias(name)) for place, frame in enumerate(frames)
    ).lazy()


@cache
def _code() -> str:
    """Results made by other code are never used."""
    package = Path(__file__).parents[2]
    files = (file for part in _PACKAGES for file in sorted((package / part).rglob("*.py")))
    return digest(pl.__version__, np.__version__, [file.read_bytes() for file in files])
