"""Running a pass over a view, whole or partition by partition.

A partition is counted as a small log of its own segments and periods, by the same code as a whole one. What it gives
therefore depends on nothing else in the log, which is what lets a cache keep it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from whenfit.aggregate.batches import stream
from whenfit.aggregate.totals import Places, Totals, merge_totals
from whenfit.config.errors import Failure
from whenfit.data.engine import Merge, Named, Partition
from whenfit.data.history import History, Progress, Scope, segment_code, trained_by
from whenfit.stats.arrays import Array
from whenfit.stats.periods import Periods


@dataclass(frozen=True)
class BySegment:
    """An array, or a dataclass of them, with a row for each segment or one for all."""

    value: Any


@dataclass(frozen=True)
class ByCell:
    value: Array | None
    serves: Callable[[Array, Array], bool] | None = None
    """Whether the value that a partition was first given will do in place of today's."""


@dataclass(frozen=True)
class Scan:
    """What a pass reads."""

    scope: Scope
    rows: pl.LazyFrame
    size: int = 1
    stage: str = ""
    progress: Progress | None = None
    is_held: bool = False

    def batches(self, *columns: str | pl.Expr) -> Iterator[pl.DataFrame]:
        rows, done = self.rows.select(columns) if columns else self.rows, 0
        for batch in stream(rows, is_held=self.is_held):
            yield batch
            done += len(batch)
            if self.progress:
                self.progress(self.stage, done / self.size)


Make: TypeAlias = Callable[..., Named]
"""Takes a `Scan`, the names of the results that are wanted, and what the pass was given."""


class Pass:
    """Over some `columns` of a view. A value that is `given` under the name of one result affects that one alone."""

    def __init__(
        self, history: History, columns: Sequence[str], stage: str = "", progress: Progress | None = None, **given: Any
    ) -> None:
        self._history, self._given = history, given
        self._columns = list(dict.fromkeys(["segment", *columns]))
        self._stage, self._progress = stage, progress

    def count(self, count: Callable[..., None], **totals: Totals) -> None:
        """`count` takes a `Scan`, then the totals to add to and what was given, by name."""
        if self._history.split is None:
            count(self._scan(), totals, **self._whole())
            return
        kinds = {name: (each.places.periods is not None, each.inner) for name, each in totals.items()}
        for name, part in self._partitions(partial(_count, count, kinds), count.__name__, list(totals), merge_totals):
            totals[name].absorb(part, is_huge=self._history.size >= 2**32)

    def collect(self, make: Callable[..., pl.DataFrame], *, is_saved: bool = True) -> pl.DataFrame:
        """What `make` gives for a `Scan` and what was given: a frame with `segment`, and maybe `period` or `about`."""
        if self._history.split is None:
            return make(self._scan(), **self._whole())
        parts = self._partitions(partial(_collect, make), make.__name__ if is_saved else None, [""], None)
        return pl.concat((part for _, part in parts), rechunk=True)

    def _scan(self) -> Scan:
        history = self._history
        return Scan(
            history.scope,
            history.rows.select(self._columns),
            history.size,
            self._stage,
            self._progress,
            history.is_held,
        )

    def _whole(self) -> dict[str, Any]:
        return {
            name: each.value if isinstance(each, BySegment | ByCell) else each for name, each in self._given.items()
        }

    def _partitions(self, make: Make, title: str | None, names: list[str], merge: Merge | None) -> Named:
        split, scope = self._history.split, self._history.scope
        assert split is not None
        rows, refits = split.having(self._columns), split.refits if "trained" in self._columns else None
        wanted = {*self._columns, "name", "made", "time", *(() if refits is None else ["version"])}
        bare = _bare(scope, scope.segments["segment"], scope.periods)
        # Runs that differ in these keep their results side by side.
        fixed = [
            scope.periods.unit,
            *(each for each in self._given.values() if not isinstance(each, BySegment | ByCell)),
        ]
        title = title and f"{title} {fixed}"
        work = _Work(bare, self._columns, refits, self._given, make, title, names)
        if self._progress:
            self._progress(self._stage, 0)
        return split.engine.each(rows, [name for name in rows.collect_schema() if name in wanted], work, merge)


@dataclass(frozen=True)
class _Work:
    """It is sent to where the partitions are."""

    scope: Scope
    columns: list[str]
    refits: pl.DataFrame | None
    given: Mapping[str, Any]
    make: Make
    title: str | None
    """None where the results are not to be saved."""
    names: list[str]

    def __call__(self, partition: Partition) -> Named:
        extent = partition.summary("extent", lambda: _extent(partition.rows()))
        if extent.is_empty():
            return
        segments, periods = self._locate(extent)
        edges = self.scope.periods.edges[periods.start : periods.stop + 1]
        scope = _bare(self.scope, extent["name"], replace(self.scope.periods, edges=edges))
        given = {name: _share(each, segments, periods, partition) for name, each in self.given.items()}
        refits = self.refits
        if refits is not None:
            is_own = pl.col("name").is_in(extent["name"].implode()) & (pl.col("since") <= extent["last_made"].max())
            refits = refits.filter(is_own).sort("name", "since", *refits.columns)

        def make(names: list[str]) -> Named:
            rows = partition.rows().with_columns(segment_code(extent["name"]))
            rows = rows if refits is None else rows.with_columns(trained_by(refits, extent["name"]))
            return self.make(Scan(scope, rows.select(self.columns)), names, **given)

        shared = {name: each for name, each in given.items() if name not in self.names}
        own = {name: given.get(name) for name in self.names}
        for name, part in (
            partition.remembered(self.title, (scope, refits, shared), own, make) if self.title else make([""])
        ):
            yield name, _placed(part, segments, periods.start)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.scope.segments["segment"])}

    def _locate(self, extent: pl.DataFrame) -> tuple[Array, slice]:
        periods, codes = self.scope.periods, self._codes
        segments = np.array([codes.get(name, -1) for name in extent["name"].to_list()])
        first, last_made, last = (periods.index(extent[name].to_numpy()) for name in ("first", "last_made", "last"))
        if segments.min() < 0 or last_made.max() >= len(periods):
            raise Failure("The log changed while it was being read. Run again, on rows that stay as they are.")
        return segments, slice(max(int(first.min()), 0), min(int(last.max()) + 1, len(periods)))


def _placed(part: pl.DataFrame, segments: Array, first_period: int) -> pl.DataFrame:
    """From a partition's own segments and periods to those of the log."""
    part = part.clone()
    for place, name in enumerate(part.columns):
        if name in ("segment", "period", "about"):
            own = part.to_series(place).to_numpy()
            part.replace_column(place, pl.Series(name, segments[own] if name == "segment" else own + first_period))
    return part


def _extent(rows: pl.LazyFrame) -> pl.DataFrame:
    first, last = pl.min_horizontal("made", "time").min(), pl.max_horizontal("made", "time").max()
    return rows.group_by("name").agg(first=first, last=last, last_made=pl.max("made")).collect().sort("name")


def _bare(scope: Scope, names: pl.Series, periods: Periods) -> Scope:
    """Without what changes as a log grows."""
    return replace(
        scope,
        **dict.fromkeys(["as_of", "log_end", "log_start", "grain", "ahead", "unmatched"], 0),  # type: ignore[arg-type]
        periods=Periods(periods.unit, periods.timezone, periods.edges),
        segments=names.to_frame("segment"),
        notes=(),
        pools=None,
        adjacent=np.zeros(0),
    )


def _share(given: Any, segments: Array, periods: slice, partition: Partition) -> Any:
    if not isinstance(given, ByCell):
        return _rows_of(given.value, segments) if isinstance(given, BySegment) else given
    if given.value is None:
        return None
    own = given.value[segments, periods]
    if given.serves is None:
        return own
    first = partition.summary(given.serves.__name__, lambda: pl.DataFrame({"value": own})).to_series().to_numpy()
    return first if first.shape == own.shape and given.serves(first, own) else own


def _rows_of(value: Any, segments: Array) -> Any:
    if isinstance(value, np.ndarray):
        return value if len(value) == 1 else value[segments]
    if is_dataclass(value):
        return type(value)(*(_rows_of(getattr(value, each.name), segments) for each in fields(value)))  # type: ignore[misc]
    return value


def _count(
    count: Callable[..., None],
    kinds: Mapping[str, tuple[bool, tuple[int, ...]]],
    scan: Scan,
    names: list[str],
    **given: Any,
) -> Named:
    places = {True: Places.grid(scan.scope), False: Places(scan.scope.shape[:1])}
    # Totals that were given nothing of their own are always counted together.
    needed = [name for name in kinds if name in names or name not in given]
    totals = {name: Totals(places[kinds[name][0]], *kinds[name][1]) for name in needed}
    count(scan, totals, **given)
    return ((name, totals.pop(name).to_frame()) for name in names)


def _collect(make: Callable[..., pl.DataFrame], scan: Scan, names: list[str], **given: Any) -> Named:
    return [("", make(scan, **given))]


def narrow_columns(history: History) -> list[str]:
    return history.narrow().collect_schema().names()
