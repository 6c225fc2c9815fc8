"""What whenfit asks of the code that fits models. docs/trainers.md describes it."""

from dataclasses import dataclass
from typing import Any, Protocol

import polars as pl

from whenfit.config.errors import Failure
from whenfit.config.settings import Period, Task


@dataclass(frozen=True)
class Job:
    """What a trainer is told beside its rows."""

    segment: str
    """The segment, or the shared model, to fit."""
    task: Task
    period: Period
    features: tuple[str, ...] = ()
    level: float = 0.8
    """What an interval should cover."""
    exclude: tuple[str, ...] = ()
    """The starts of the periods that were left out of the rows."""
    factor: float = 1.0
    """How much the plan would widen this segment's intervals, or a Bayesian model its priors."""


class Model(Protocol):
    """What a trainer returns."""

    def predict(self, rows: pl.DataFrame, /) -> Any:
        """One number for each row, or a frame or mapping with `prediction` and perhaps `lower` and `upper`."""


class Trainer(Protocol):
    """What fits a model for one segment."""

    def fit(self, rows: pl.DataFrame, job: Job, /) -> Model:
        """A new model from `segment`, `time`, `actual`, any `weight` and the features, in order of time."""


class TrainerError(Failure):
    """A user's trainer or model failed."""
