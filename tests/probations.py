"""Many segments, each of whose refits yields a candidate with a known multiple of the incumbent's error."""

from dataclasses import dataclass

import numpy as np
from histories import MONDAY, series
from scipy import signal
from steps import Fleet

from whenfit import Proposal

_WEEKS, _REFIT_AT = 16, 12


@dataclass
class Erring:
    errors: np.ndarray

    def predict(self, rows):
        return 100 + self.errors[(rows["time"] - MONDAY).dt.total_days().to_numpy()]


def trial(error, persistence, segments):
    """The shares of candidates that are promoted and that serve four weeks later, and the raw error served until then.

    The two models' errors are independent AR(1) series. Real ones move together, which makes the choice easier.
    """
    shocks = np.random.default_rng(0).normal(size=(2, segments, 7 * _WEEKS + 100))
    old, new = signal.lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks)[..., 100:]
    names = [str(place) for place in range(segments)]

    def trainer(rows, job):
        return Erring(old[int(job.segment)] if len(rows) <= 28 else error * new[int(job.segment)])

    fleet = Fleet(series(dict.fromkeys(names, 100), weeks=_WEEKS, noise=0), trainer)
    first = {name: fleet.serving(name) for name in names}
    is_new, corrections = [], [Proposal(name, "recalibrate", is_routine=True) for name in names]
    for week in range(_REFIT_AT, _WEEKS + 1):
        fleet.step(week, *(names if week == _REFIT_AT else corrections))
        is_new.append([fleet.serving(name).fit != first[name].fit for name in names])
    later = slice(7 * _REFIT_AT, None)
    served = np.where(np.repeat(is_new[:-1], 7, axis=0).T, error * new[:, later], old[:, later])
    return np.mean(is_new[0]), np.mean(is_new[-1]), np.abs(served).mean() / np.abs(old[:, later]).mean()
