"""The built-in forecaster: a recent level and a seasonal shape."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, known, median
from whenfit.core.periods import DAY, HOUR
from whenfit.core.trainer import Job, TrainerError

_SEASONS = (
    (85 * DAY, "M", 3, 4),
    (28 * DAY, "M", 1, 12),
    (6 * DAY, "W", 1, 1),
    (23 * HOUR, "D", 1, 7),
    (0, "h", 1, 168),
)
"""The least step between rows; the calendar unit and how many of it make a step; the steps in a cycle."""
_CYCLES = {4: 4, 12: 3, 1: 26, 7: 8, 168: 4}
"""By the steps in a cycle: how many cycles set the shape."""
_RECENT = {4: 2, 12: 3, 1: 4, 7: 14, 168: 168}
"""And how many steps set the level."""


@dataclass(frozen=True)
class SeasonalModel:
    unit: str
    stride: int
    shape: Array
    """The forecast at each step of the cycle, on the scale of the fit."""
    reach: float
    is_logarithmic: bool

    def predict(self, rows: pl.DataFrame) -> dict[str, Array]:
        bands = self.shape + np.array([[0], [-self.reach], [self.reach]])
        if self.is_logarithmic:
            bands = np.maximum(np.expm1(bands), 0)
        phase = _steps(rows["time"].to_numpy(), self.unit, self.stride) % len(self.shape)
        return dict(zip(("prediction", "lower", "upper"), bands[:, phase], strict=True))


class SeasonalForecaster:
    """Follows the week in daily and hourly rows, and the year in monthly and quarterly ones. It reads no features."""

    def fit(self, rows: pl.DataFrame, job: Job) -> SeasonalModel:
        if job.task == "classifier" or rows["segment"].n_unique() > 1:
            raise TrainerError("The built-in forecaster takes one series of amounts. Name a trainer for these rows.")
        time, actual = rows["time"].to_numpy(), rows["actual"].to_numpy()
        gaps = np.diff(time[-2000:]).astype(np.int64)
        gap = gaps[gaps > 0].min() if gaps.any() else 6 * DAY
        unit, stride, cycle = next(season[1:] for season in _SEASONS if gap >= season[0])
        steps, length = _steps(time, unit, stride), cycle * _CYCLES[cycle]
        start = steps.searchsorted(steps[-1] - length + 1)
        place, actual = steps[start:] - (steps[-1] - length + 1), actual[start:]
        is_logarithmic = bool(actual.min() >= 0 and actual.mean() >= 5)
        values = np.log1p(actual) if is_logarithmic else actual
        # Rows that share a step are averaged, and a step without any is unknown.
        counts = np.bincount(place, minlength=length)
        grid = (np.bincount(place, values, length) / np.where(counts, counts, np.nan)).reshape(-1, cycle)
        whole = grid[~np.isnan(grid).any(axis=1)]
        if len(whole) < 2:
            whole = grid[~np.isnan(grid).all(axis=1)]
        centres = np.nansum(whole, axis=1, keepdims=True) / np.isfinite(whole).sum(axis=1, keepdims=True)
        shape = known(median((whole - centres).T)) if counts.astype(bool).sum() >= 2 * cycle else np.zeros(cycle)
        adjusted = (grid - shape).ravel()[counts > 0]
        errors = np.sort(np.abs(values - shape[place % cycle] - adjusted.mean()))
        reach = float(errors[int(job.level * (len(errors) - 1) + 0.5)])
        level = adjusted[-_RECENT[cycle] :].mean()
        return SeasonalModel(unit, stride, level + np.roll(shape, (steps[-1] + 1) % cycle), reach, is_logarithmic)


def _steps(time: Array, unit: str, stride: int) -> Array:
    return np.asarray(time.astype(f"datetime64[{unit}]").astype(np.int64) // stride)
