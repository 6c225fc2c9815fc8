"""Nixtla's statsforecast models as trainers."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from whenfit.deploy.trainers.protocol import Job
from whenfit.deploy.trainers.steps import Steps, find_steps, on_grid
from whenfit.stats.arrays import Array


@dataclass(frozen=True)
class StatsForecastModel:
    fitted: Any
    steps: Steps
    last: int
    level: int | None
    """As a percentage, where the model gives intervals."""

    def predict(self, rows: pl.DataFrame) -> dict[str, Array]:
        """Rows from before the end of the training data get the first forecast for their place in the cycle."""
        ahead = self.steps.count(rows) - self.last - 1
        ahead = np.where(ahead < 0, ahead % self.steps.cycle, ahead)
        forecast = self.fitted.predict(h=int(ahead.max()) + 1, level=self.level and [self.level])
        names = {"prediction": "mean", "lower": f"lo-{self.level}", "upper": f"hi-{self.level}"}
        return {ours: np.asarray(forecast[theirs])[ahead] for ours, theirs in names.items() if theirs in forecast}


@dataclass(frozen=True)
class StatsForecastTrainer:
    """Fits a copy of `model`, such as `AutoETS(season_length=7)`. Gaps are bridged, and features are not used."""

    model: Any

    def fit(self, rows: pl.DataFrame, job: Job) -> StatsForecastModel:
        steps = find_steps(rows, job)
        step = steps.count(rows)
        series = on_grid(step - step[0], rows["actual"].to_numpy(), step[-1] - step[0] + 1)
        # From the same place in neighbouring cycles where there is one, so that a gap keeps its season.
        for part in (*(series[phase :: steps.cycle] for phase in range(steps.cycle)), series):
            if (is_gap := np.isnan(part)).any() and not is_gap.all():
                part[is_gap] = np.interp(np.flatnonzero(is_gap), np.flatnonzero(~is_gap), part[~is_gap])
        fitted, level = deepcopy(self.model).fit(series), round(100 * job.level)
        try:
            fitted.predict(h=1, level=[level])
        except Exception:  # Models without intervals of their own raise a plain Exception.
            return StatsForecastModel(fitted, steps, int(step[-1]), None)
        return StatsForecastModel(fitted, steps, int(step[-1]), level)
