"""Declared events: periods that say nothing of the model, and that a refit should not take in."""

import numpy as np

from whenfit.config.records import Event
from whenfit.data.spans import bounds, covered
from whenfit.diagnose.rules.rule import RuleMatch
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, last_true


class DeclaredEvents:
    def __init__(self, declared: tuple[Event, ...], evidence: Evidence) -> None:
        scope, self._periods = evidence.scope, evidence.scope.periods
        self.during = np.zeros(scope.shape, dtype=bool)
        self.latest, self.paused_by = np.full((2, scope.shape[0]), "", dtype=object)
        # Until an ordinary period has matured after it, an event is the last thing that a refit would see.
        newest = np.maximum(last_true(evidence.maturity.matured & ~evidence.maturity.partial), 0)
        for event in sorted(declared, key=lambda event: bounds(event, scope)[::-1]):
            touched = covered(event, scope, "events")
            self.during |= touched
            self.latest[touched.any(axis=1)] = event.name
            self.paused_by[event.skip_refit & (last_true(touched) >= newest)] = event.name
        self._is_recent = last_true(self.during) >= np.maximum(newest - self._periods.rhythm.lasting // 2, 0)

    def is_just_before(self, period: Array) -> Array:
        last = last_true(self.during)
        return np.asarray((last >= 0) & (last < period) & (period <= last + self._periods.rhythm.lasting // 2 + 1))

    def answer(self) -> RuleMatch:
        return RuleMatch("declared_event", self._is_recent, lambda s: f'The periods of "{self.latest[s]}" are left out')
