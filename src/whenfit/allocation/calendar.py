"""Rates into a list of refits that loads every period evenly."""

import numpy as np

from whenfit.allocation.fleet import Fleet
from whenfit.stats.arrays import Array

_GOLDEN = (5**0.5 - 1) / 2
_OUTSIZE = 4


def evenly_spaced(refits: Array, wait: Array, until: float) -> tuple[Array, Array]:
    """The segment and time of each refit before `until`. A segment's first comes after `wait` of its gap."""
    counts = np.maximum(np.ceil(refits * until - wait), 0).astype(np.intp) * (refits > 0)
    segment = np.repeat(np.arange(len(refits)), counts)
    turn = np.arange(len(segment)) - np.repeat(np.cumsum(counts) - counts, counts)
    return segment, (turn + wait[segment]) / refits[segment]


def level_calendar(fleet: Fleet, refits: Array, periods: int, age: Array) -> tuple[Array, Array]:
    """The segment and time, in periods, of each refit. `age` is in periods, or unknown.

    Refits are queued in the order in which they fall due and served at a steady pace, never above the
    budget's. So each period's load is within one refit's cost of that pace.
    """
    # Segments of similar rate get well-separated phases, so that they do not fall due together.
    phase = np.empty(len(fleet))
    phase[np.argsort(-refits, kind="stable")] = (np.arange(1, len(fleet) + 1) * _GOLDEN) % 1
    wait = np.where(np.isnan(age), phase, 1 - age * refits)
    # However overdue a segment is, one refit catches it up.
    segment, time = evenly_spaced(refits, np.maximum(wait, 0), periods)
    order = np.lexsort((wait[segment], time))
    segment, time = segment[order], time[order]

    # A refit that dwarfs both a period's budget and the usual refit would hold up the queue. It keeps its date.
    spend = fleet.spend(refits)
    ordinary = (fleet.cost <= spend) | (fleet.cost * refits.sum() <= _OUTSIZE * spend)
    queued = ordinary[segment]
    cost = fleet.cost[segment[queued]]
    pace = min(fleet.spend(refits * ordinary), cost.sum() / periods)
    time[queued] = (np.cumsum(cost) - cost / 2) / pace
    kept = np.argsort(time, kind="stable")[: np.count_nonzero(time < periods)]
    return segment[kept], time[kept]
