"""Generated training data, and trainers that show what they were given."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

MONDAY = datetime(2024, 1, 1)


def week(number):
    return MONDAY + timedelta(weeks=number)


def instant(number):
    return int(week(number).replace(tzinfo=UTC).timestamp() * 1e6)


def series(levels, weeks=20, noise=1.0, seed=0):
    """Daily rows. `levels` gives each segment a number, or a function of the week."""
    rng, day = np.random.default_rng(seed), np.arange(7 * weeks)
    return pl.concat(
        pl.DataFrame(
            {
                "segment": name,
                "time": np.datetime64(MONDAY, "us") + day * np.timedelta64(1, "D"),
                "y": (level(day // 7) if callable(level) else level) + rng.normal(0, noise, len(day)),
            }
        )
        for name, level in levels.items()
    )


def step_at(number, before=100, after=150):
    return lambda weeks: np.where(weeks < number, before, after)


@dataclass
class Constant:
    value: float
    reach: float = 1.3

    def predict(self, rows):
        centre = np.full(len(rows), self.value)
        return {"prediction": centre, "lower": centre - self.reach, "upper": centre + self.reach}


@dataclass
class Mean:
    """The mean of the last week's outcomes."""

    calls: list = field(default_factory=list)

    def fit(self, rows, job):
        self.calls.append((rows, job))
        return Constant(rows["actual"].tail(7).mean())
