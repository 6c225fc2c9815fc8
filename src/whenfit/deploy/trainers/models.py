"""Calling a user's trainer and model, whose faults must stay with their own segment."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import polars as pl

from whenfit.deploy.decisions import Fit
from whenfit.deploy.trainers.protocol import Model, Trainer, TrainerError
from whenfit.deploy.training import Training
from whenfit.stats.arrays import Array
from whenfit.stats.loss import Served

_PARTS = ("prediction", "lower", "upper")


class ModelProvider(Protocol):
    """Where a driver keeps its models."""

    def predict(self, fit: Fit, rows: Array) -> Served:
        """Uncorrected predictions for these of the segment's `Cases`, training the model first if it is new.

        Raises:
            TrainerError: If the trainer or the model fails.
        """

    def discard(self, fit: Fit) -> None:
        """Put aside a stored model, so that it is trained again if it is asked for."""


def train(trainer: Trainer, training: Training, fit: Fit) -> Model:
    rows = training.rows_for(fit)
    with _blamed_on("trainer"):
        model = trainer.fit(rows, training.job_for(fit))
    if not callable(getattr(model, "predict", None)):
        raise TrainerError(f"The trainer returned a {type(model).__name__}, which has no predict method.")
    return model


def predict(model: Model, inputs: pl.DataFrame) -> Served:
    with _blamed_on("model"):
        parts = [np.asarray(part, dtype=np.float64) for part in _parts(model.predict(inputs))]
    parts = [part[:, 0] if part.shape[1:] == (1,) else part for part in parts]
    for part in parts:
        if part.shape != (len(inputs),):
            raise TrainerError(f"The model returned values of shape {part.shape} for {len(inputs):,} rows.")
    return Served(*parts)


def _parts(answer: Any) -> list[Any]:
    names = answer.keys() if isinstance(answer, Mapping) else getattr(answer, "columns", None)
    if names is None:
        return [answer]
    if "prediction" not in names:
        raise TrainerError(f'The model returned no column "prediction", only {", ".join(map(str, names))}.')
    return [answer[name] for name in (_PARTS if "lower" in names and "upper" in names else _PARTS[:1])]


@contextmanager
def _blamed_on(culprit: str) -> Iterator[None]:
    try:
        yield
    except TrainerError:
        raise
    except (Exception, SystemExit, pl.exceptions.PanicException) as error:
        raise TrainerError(f"The {culprit} raised {type(error).__name__}: {str(error).strip()[:500]}") from error
