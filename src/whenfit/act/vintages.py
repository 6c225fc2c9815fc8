"""A backtest's models. Each is trained once, for all policies, and kept only as its predictions."""

from contextlib import suppress

import numpy as np

from whenfit.act.models import pick, predict, train
from whenfit.core.arrays import Array
from whenfit.core.decisions import Fit
from whenfit.core.gate import Served
from whenfit.core.trainer import Model, Trainer, TrainerError
from whenfit.core.training import Training


class Vintages:
    def __init__(self, trainer: Trainer, training: Training) -> None:
        self._trainer, self._training = trainer, training
        self._made: dict[Fit, tuple[int, Served] | str] = {}

    def __len__(self) -> int:
        return len(self._made)

    def take(self, other: "Vintages") -> None:
        self._made |= other._made

    def predict(self, fit: Fit, rows: Array) -> Served:
        if fit not in self._made:
            self._make(fit)
        if isinstance(made := self._made[fit], str):
            raise TrainerError(made)
        return pick(made[1], rows - made[0])

    def _make(self, fit: Fit) -> None:
        # From its own last period on, which the gate also looks at.
        cases = self._training.cases[fit.segment]
        first = cases.known_by(fit.known_by - self._training.periods.rhythm.length)
        rows = np.arange(first, len(cases.time))
        try:
            self._made[fit] = first, self._predict_ahead(train(self._trainer, self._training, fit), fit, rows)
        except TrainerError as error:
            self._made[fit] = str(error)

    def _predict_ahead(self, model: Model, fit: Fit, rows: Array) -> Served:
        with suppress(TrainerError):
            return predict(model, self._training.inputs(fit.segment, rows))
        # A later row that the model cannot handle must not count against it until that row comes.
        cases, newest = self._training.cases[fit.segment], self._training.newest(fit)
        sample = predict(model, self._training.inputs(fit.segment, newest))
        parts = np.full((1 if sample.lower is None else 3, len(rows)), np.nan)
        for period in np.unique(cases.period[rows]):
            chosen = cases.period[rows] == period
            with suppress(TrainerError):
                served = predict(model, self._training.inputs(fit.segment, rows[chosen]))
                for part, values in zip(parts, vars(served).values(), strict=False):
                    part[chosen] = values
        return Served(*parts)
