"""The even steps at which a series has its rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.deploy.trainers.protocol import Job, TrainerError
from whenfit.stats.arrays import Array
from whenfit.stats.periods import DAY, HOUR


@dataclass(frozen=True)
class Steps:
    unit: str
    """NumPy's name for it."""
    stride: int
    cycle: int
    """The steps in a week, or in a year where they are months."""

    def count(self, rows: pl.DataFrame) -> Array:
        """Each row's step since 1970."""
        return np.asarray(rows["time"].to_numpy().astype(f"datetime64[{self.unit}]").astype(np.int64) // self.stride)


_BY_LEAST_GAP = {
    85 * DAY: Steps("M", 3, 4),
    28 * DAY: Steps("M", 1, 12),
    6 * DAY: Steps("W", 1, 1),
    23 * HOUR: Steps("D", 1, 7),
    0: Steps("h", 1, 168),
}


def find_steps(rows: pl.DataFrame, job: Job) -> Steps:
    if job.task == "classifier" or rows["segment"].n_unique() > 1:
        raise TrainerError("A forecaster takes one series of amounts. Name another trainer for these rows.")
    gaps = np.diff(rows["time"].to_numpy()[-2000:]).astype(np.int64)
    gap = gaps[gaps > 0].min() if gaps.any() else 6 * DAY
    return next(steps for least, steps in _BY_LEAST_GAP.items() if gap >= least)


def on_grid(place: Array, values: Array, length: int) -> Array:
    """Rows that share a step are averaged, and a step without any is unknown."""
    counts = np.bincount(place, minlength=length)
    return np.asarray(np.bincount(place, values, length) / np.where(counts, counts, np.nan))
