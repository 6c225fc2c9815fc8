"""Declared events: periods that say nothing of the model, and that a refit should not take in."""

from dataclasses import dataclass

import numpy as np

from whenfit.config.records import Event
from whenfit.data.spans import bounds, covered
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, last_true


@dataclass(frozen=True)
class DeclaredEvents:
    """Arrays are by segment."""

    during: Array
    """By period too."""
    latest: Array
    """The name of its latest event; or empty."""
    paused_by: Array
    """The name of the event that holds up its refits; or empty."""
    is_recent: Array
    aftermath: int
    """For how many periods after its end an event counts as recent."""

    @classmethod
    def of(cls, declared: tuple[Event, ...], evidence: Evidence) -> "DeclaredEvents":
        scope = evidence.scope
        during = np.zeros(scope.shape, dtype=bool)
        latest, paused_by = np.full((2, scope.shape[0]), "", dtype=object)
        # Until an ordinary period has matured after it, an event is the last thing that a refit would see.
        newest = np.maximum(last_true(evidence.maturity.matured & ~evidence.maturity.partial), 0)
        for event in sorted(declared, key=lambda event: bounds(event, scope)[::-1]):
            touched = covered(event, scope, "events")
            during |= touched
            latest[touched.any(axis=1)] = event.name
            paused_by[event.skip_refit & (last_true(touched) >= newest)] = event.name
        aftermath = scope.periods.rhythm.lasting // 2
        return cls(during, latest, paused_by, last_true(during) >= np.maximum(newest - aftermath, 0), aftermath)

    def take(self, segments: slice) -> "DeclaredEvents":
        arrays = self.during, self.latest, self.paused_by, self.is_recent
        during, latest, paused_by, is_recent = (each[segments] for each in arrays)
        return DeclaredEvents(during, latest, paused_by, is_recent, self.aftermath)

    def is_just_before(self, period: Array) -> Array:
        last = last_true(self.during)
        return np.asarray((last >= 0) & (last < period) & (period <= last + self.aftermath + 1))
