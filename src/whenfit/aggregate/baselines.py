"""Which periods are the baseline, and which are recent."""

import numpy as np

from whenfit.aggregate.summary import Baseline
from whenfit.config.settings import Settings
from whenfit.data.history import Scope
from whenfit.stats.arrays import Array


def choose_baseline(rows: Array, scope: Scope, settings: Settings) -> Baseline:
    """By default a third of a segment's periods with rows are early, up to a limit."""
    occupied, rhythm, wanted = rows > 0, scope.periods.rhythm, settings.baseline_periods
    many = wanted or np.clip(occupied.sum(axis=1, keepdims=True) // 3, 1, rhythm.baseline)
    width = wanted or {"rolling": rhythm.baseline}.get(settings.baseline, 3 if rhythm.season > 12 else 1)
    first = max(rhythm.season - width // 2, 1) if settings.baseline == "seasonal" else 1
    lags = None if settings.baseline == "early" else range(first, first + width)
    return Baseline(occupied & (occupied.cumsum(axis=1) <= many), lags)


def recent_periods(rows: Array, early: Array, scope: Scope) -> Array:
    """Each segment's last few periods with rows, short of its first ones."""
    to_come = (rows > 0)[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.asarray((rows > 0) & ~early & (to_come <= scope.periods.rhythm.lasting // 2))
