"""The figures behind a conclusion, as plain data. `whenfit.wording` turns them into sentences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from whenfit.stats.arrays import Array


@dataclass(frozen=True)
class Facts:
    """`kind` names a sentence in `whenfit.wording`, and `values` are that sentence's arguments.

    An array has a row for each segment. Other facts, or a list of them, become clauses. Anything else holds for all.
    """

    kind: str
    values: Mapping[str, Any]

    @classmethod
    def of(cls, kind: str, /, **values: Any) -> "Facts":
        return cls(kind, values)

    def take(self, segments: Array | slice) -> "Facts":
        return Facts(self.kind, {name: _take(value, segments) for name, value in self.values.items()})

    def about(self, chosen: ArrayLike) -> "Observation":
        """A copy for the `chosen` segments alone, which lets go of the arrays that the figures were cut from."""
        segments = np.flatnonzero(chosen)
        return Observation(segments, self.take(segments))


def _take(value: Any, segments: Array | slice) -> Any:
    if isinstance(value, list):
        return [facts.take(segments) for facts in value]
    if isinstance(value, Facts):
        return value.take(segments)
    return value[segments] if isinstance(value, np.ndarray) else value


@dataclass(frozen=True)
class Observation:
    """Facts that hold for some segments."""

    segments: Array
    """Ascending, one for each row of the facts."""
    facts: Facts

    def only(self, chosen: Array) -> Self:
        """`chosen` is a mask of all segments."""
        rows = np.flatnonzero(chosen[self.segments])
        return replace(self, segments=self.segments[rows], facts=self.facts.take(rows))

    def row_of(self, segment: int) -> int | None:
        row = int(self.segments.searchsorted(segment))
        return row if row < len(self.segments) and self.segments[row] == segment else None


ObservationT = TypeVar("ObservationT", bound=Observation)


def ragged(items: Iterable[tuple[int, Iterable[object]]], segments: int) -> Array:
    """By segment, a tuple of its items; empty for those that are not given."""
    tuples = np.empty(segments, dtype=object)
    tuples.fill(())
    for segment, own in items:
        tuples[segment] = tuple(own)
    return tuples
