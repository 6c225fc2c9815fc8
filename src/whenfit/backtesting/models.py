"""A backtest's models. Each is trained once, for all policies, and kept only as its predictions."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeAlias

import numpy as np

from whenfit.deploy.decisions import Fit
from whenfit.deploy.trainers.models import predict, train
from whenfit.deploy.trainers.protocol import Model, Trainer, TrainerError
from whenfit.deploy.training import Training
from whenfit.stats.arrays import Array
from whenfit.stats.loss import Served

CachedPredictions: TypeAlias = tuple[int, Served] | str
"""A first row and the predictions from there on, or why there are none."""


class CachedModels:
    def __init__(self, trainer: Trainer, training: Training) -> None:
        self.make: Callable[[Fit], CachedPredictions] = partial(fit_and_predict, trainer, training)
        self.made: dict[Fit, CachedPredictions] = {}

    def predict(self, fit: Fit, rows: Array) -> Served:
        if (made := self.made.get(fit)) is None:
            made = self.made[fit] = self.make(fit)
        if isinstance(made, str):
            raise TrainerError(made)
        return made[1].where(rows - made[0])

    def discard(self, fit: Fit) -> None:
        """Nothing is stored, and the same rows would give the same model."""


def fit_and_predict(trainer: Trainer, training: Training, fit: Fit) -> CachedPredictions:
    """From the model's own last period on, which the gate also looks at."""
    cases = training.cases[fit.segment]
    first = cases.known_by(fit.known_by - training.scope.periods.rhythm.length)
    try:
        return first, _predict_ahead(train(trainer, training, fit), training, fit, np.arange(first, len(cases.time)))
    except TrainerError as error:
        return str(error)


def _predict_ahead(model: Model, training: Training, fit: Fit, rows: Array) -> Served:
    with suppress(TrainerError):
        return predict(model, training.inputs(fit.segment, rows))
    # A later row that the model cannot handle must not count against it until that row comes.
    sample = predict(model, training.inputs(fit.segment, training.newest(fit)))
    parts = np.full((1 if sample.lower is None else 3, len(rows)), np.nan)
    periods = training.cases[fit.segment].period[rows]
    for period in np.unique(periods):
        with suppress(TrainerError):
            served = predict(model, training.inputs(fit.segment, rows[periods == period]))
            for part, values in zip(parts, vars(served).values(), strict=False):
                part[periods == period] = values
    return Served(*parts)
