"""How often the gate promotes a candidate that is no better, and one that is, when errors are correlated in time."""

import numpy as np
from scipy import signal, stats

from whenfit.config.loop import GateRule
from whenfit.deploy.gate.holdout import Holdout
from whenfit.deploy.gate.judge import judge
from whenfit.stats.loss import Absolute, Log, Served

TRIALS = 2000


def wander(rng, persistence, *shape):
    """AR(1) series of unit variance, along the last axis."""
    shocks = rng.normal(size=(*shape[:-1], shape[-1] + 100))
    return signal.lfilter([np.sqrt(1 - persistence**2)], [1, -persistence], shocks)[..., 100:]


def values(rng, days, rows, persistence, saving):
    """Each model's error is its own AR(1) series by day, and with several rows a day, as much noise again."""
    errors = np.repeat(wander(rng, persistence, 2, days), rows, axis=1) + (rows > 1) * rng.normal(size=(2, days * rows))
    return errors[0], (1 - saving) * errors[1], np.zeros(days * rows), Absolute()


def classes(rng, days, rows, persistence, saving):
    """One outcome in ten is positive. Each model's log odds are off by its own AR(1) series and by noise."""
    odds = rng.normal(-2.5, 1, days * rows)
    old, new, _, _ = values(rng, days, rows, persistence, saving)
    actual = (rng.random(len(odds)) < stats.logistic.cdf(odds)).astype(float)
    return stats.logistic.cdf(odds + 0.5 * old), stats.logistic.cdf(odds + 0.5 * new), actual, Log()


def share_promoted(world, days, rows, persistence, saving, *, has_time=True):
    rng, time = np.random.default_rng(0), np.repeat(np.arange(days), rows) if has_time else None
    trials = (world(rng, days, rows, persistence, saving) for _ in range(TRIALS))
    return np.mean(
        [judge(Served(old), Served(new), Holdout(y, loss, time), GateRule()).promote for old, new, y, loss in trials]
    )


if __name__ == "__main__":
    print("| Holdout | Lag-1 correlation | No better: promoted | The same, ignoring time | 30% less error: promoted |")
    print("|---|---|---|---|---|")
    for world, days, rows in [
        (values, 14, 1),
        (values, 90, 1),
        (values, 365, 1),
        (values, 28, 200),
        (classes, 28, 200),
    ]:
        for persistence in (0, 0.5, 0.8, 0.95):
            case = world, days, rows, persistence
            shares = share_promoted(*case, 0), share_promoted(*case, 0, has_time=False), share_promoted(*case, 0.3)
            cells = [f"{world.__name__}, {days} days of {rows}", persistence, *(f"{share:.1%}" for share in shares)]
            print("|", " | ".join(map(str, cells)), "|", flush=True)
