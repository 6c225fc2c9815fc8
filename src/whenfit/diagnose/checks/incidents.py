"""The segments' faults, grouped by the broken feed behind them."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from whenfit.data.history import Scope
from whenfit.diagnose.checks.feed import Fault, Feed

_Key = tuple[str, str | None]
"""A cause and a column."""


@dataclass(frozen=True)
class FaultGroup:
    """The facts of one incident."""

    columns: tuple[str, ...]
    segments: tuple[str, ...]
    first: Fault
    """The fault that began earliest."""
    first_segment: str


def group_faults(feed: Feed, scope: Scope) -> tuple[FaultGroup, ...]:
    """Faults belong together if they share a cause and a column, or hit one segment's features at one time."""
    parents: dict[_Key, _Key] = {}
    features = {column.name for column in scope.columns[:-1]}

    def root(fault: Fault) -> _Key:
        key = fault.cause, fault.column
        while key in parents:
            key = parents[key]
        return key

    faults = {segment: feed.faults[segment] for segment in np.flatnonzero(feed.faults).tolist()}
    for in_segment in faults.values():
        in_features = sorted((fault for fault in in_segment if fault.column in features), key=lambda fault: fault.since)
        for one, other in pairwise(in_features):
            if other.since - one.since <= 1 and root(one) != root(other):
                parents[root(other)] = root(one)
    members = defaultdict(list)
    for segment, in_segment in faults.items():
        for fault in in_segment:
            members[root(fault)].append((segment, fault))
    groups = [_group(each, scope) for each in members.values()]
    labels = scope.periods.labels
    return tuple(sorted(groups, key=lambda group: (-len(group.segments), labels[group.first.since], group.columns)))


def _group(members: list[tuple[int, Fault]], scope: Scope) -> FaultGroup:
    names = scope.segments["segment"]
    first_segment, first = min(members, key=lambda member: member[1].since)
    columns = tuple(dict.fromkeys(fault.column for _, fault in members if fault.column))
    segments = tuple(names.gather(list(dict.fromkeys(segment for segment, _ in members))))
    return FaultGroup(columns, segments, first, names[first_segment])
