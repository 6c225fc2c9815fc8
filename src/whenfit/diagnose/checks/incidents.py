"""The segments' faults, grouped by the broken feed behind them."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from whenfit.config import words
from whenfit.data.history import Scope
from whenfit.diagnose.checks.feed import Fault, Feed
from whenfit.diagnose.findings import Incident


def find_incidents(feed: Feed, scope: Scope) -> tuple[Incident, ...]:
    """Faults belong together if they share a cause and a column, or hit one segment's features at one time."""
    parents: dict[tuple[str, str | None], tuple[str, str | None]] = {}
    features = {column.name for column in scope.columns[:-1]}

    def root(fault: Fault) -> tuple[str, str | None]:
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
    groups = defaultdict(list)
    for segment, in_segment in faults.items():
        for fault in in_segment:
            groups[root(fault)].append((segment, fault))
    names, incidents = scope.segments["segment"], []
    for group in groups.values():
        where, first = min(group, key=lambda entry: entry[1].since)
        columns = tuple(dict.fromkeys(fault.column for _, fault in group if fault.column))
        segments = tuple(names.gather(list(dict.fromkeys(segment for segment, _ in group))))
        reason = f"{first.reason}."
        if others := [name for name in segments if name != names[where]]:
            reason = f"In {names[where]}: {reason} Also in {words.listed(others, most=3)}."
        incidents.append(Incident(first.cause, columns, segments, scope.periods.labels[first.since], reason))
    return tuple(sorted(incidents, key=lambda incident: (-len(incident.segments), incident.since, incident.columns)))
