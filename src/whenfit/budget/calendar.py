"""Rates into a list of refits that loads every period evenly."""

import numpy as np

from whenfit.core.arrays import Array
from whenfit.core.fleet import Fleet

_GOLDEN = (5**0.5 - 1) / 2


def evenly_spaced(refits: Array, wait: Array, until: float) -> tuple[Array, Array]:
    """The segment and time of each refit before `until`. A segment's first comes after `wait` of its gap."""
    counts = np.maximum(np.ceil(refits * until - wait), 0).astype(np.intp) * (refits > 0)
    segment = np.repeat(np.arange(len(refits)), counts)
    turn = np.arange(len(segment)) - np.repeat(np.cumsum(counts) - counts, counts)
    return segment, (turn + wait[segment]) / refits[segment]


def level_calendar(fleet: Fleet, refits: Array, periods: int, age: Array) -> tuple[Array, Array]:
    """The segment and time, in periods, of each refit.

    Refits are queued in the order in which they fall due and served at the steady pace of the budget,
    so the load of any period is within one refit's cost of the spend. `age` is in periods, or unknown.
    """
    pace = fleet.spend(refits)
    if pace == 0:
        return np.empty(0, np.intp), np.empty(0)
    # Segments of similar rate get well-separated phases, so that they do not fall due together.
    phase = np.empty(len(fleet))
    phase[np.argsort(-refits, kind="stable")] = (np.arange(1, len(fleet) + 1) * _GOLDEN) % 1
    wait = np.where(np.isnan(age), phase, 1 - age * refits)
    # However overdue a segment is, one refit catches it up.
    overdue = np.minimum(wait, 0)
    until = float(periods)
    segment, due = evenly_spaced(refits, wait - overdue, until)
    while fleet.cost[segment].sum() < pace * periods:
        until *= 2
        segment, due = evenly_spaced(refits, wait - overdue, until)
    queue = segment[np.lexsort((overdue[segment], due))]
    time = (np.cumsum(fleet.cost[queue]) - fleet.cost[queue] / 2) / pace
    return queue[time < periods], time[time < periods]
