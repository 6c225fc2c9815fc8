"""What a wrong prediction costs. `plan`, `gate`, `backtest` and `apply` all judge by one `Loss`."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeAlias

import numpy as np
import polars as pl

from whenfit.config.errors import InputError
from whenfit.stats.arrays import Array

Link: TypeAlias = Literal["value", "logit"]
"""The scale on which predictions are corrected: as they are, or as the logits of probabilities."""

SPARSE = 0.4
"""The share of zeros from which outcomes count as sparse. At a half, zeros have the least absolute error."""
_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Served:
    """One model's predictions for some rows."""

    prediction: Array
    lower: Array | None = None
    upper: Array | None = None

    @classmethod
    def from_frame(cls, rows: pl.DataFrame) -> "Served":
        """From its `prediction`, and any `lower` and `upper`."""
        return cls(*(rows[part].to_numpy() for part in ("prediction", "lower", "upper") if part in rows.columns))

    def where(self, rows: Array | slice) -> "Served":
        if self.lower is None or self.upper is None:
            return Served(self.prediction[rows])
        return Served(self.prediction[rows], self.lower[rows], self.upper[rows])


class Loss(ABC):
    """The cost of each row. Lower is better, and zero is the least."""

    name: ClassVar[str]
    is_money: ClassVar[bool] = False

    @property
    def link(self) -> Link:
        return "value"

    @property
    def material(self) -> float:
        """The share of this loss that is worth acting on. Most of a classifier's loss is chance, so less counts."""
        return 0.01 if self.link == "logit" else 0.1

    @abstractmethod
    def __call__(self, prediction: Array, actual: Array) -> Array:
        """By row, for point predictions. The two arrays broadcast."""

    def of(self, served: Served, actual: Array) -> Array:
        """By row, with the intervals where this loss scores them."""
        return self(served.prediction, actual)

    def known(self, served: Served, actual: Array) -> Array:
        """Like `of`, but unknown without an outcome or a usable prediction."""
        prediction = served.prediction
        is_usable = (prediction >= 0) & (prediction <= 1) if self.link == "logit" else np.isfinite(prediction)
        is_usable = is_usable & ~np.isnan(actual)
        if is_usable.all():
            return self.of(served, actual)
        # A user's function is never shown a missing value.
        parts = (part if part is None else np.where(is_usable, part, 0.5) for part in (served.lower, served.upper))
        losses = self.of(Served(np.where(is_usable, prediction, 0.5), *parts), np.where(is_usable, actual, 1.0))
        return np.where(is_usable, losses, np.nan)

    def suited_to(self, zero_share: float) -> "Loss":
        """The loss for one segment, given the share of its outcomes that are zero."""
        return self


@dataclass(frozen=True)
class Absolute(Loss):
    name = "absolute"
    is_default: bool = False
    """The user did not ask for it, so it gives way on sparse outcomes."""

    def __call__(self, prediction: Array, actual: Array) -> Array:
        return np.asarray(np.abs(actual - prediction))

    def suited_to(self, zero_share: float) -> Loss:
        return Squared() if self.is_default and zero_share >= SPARSE else self


@dataclass(frozen=True)
class Squared(Loss):
    name = "squared"

    def __call__(self, prediction: Array, actual: Array) -> Array:
        return np.asarray(np.square(actual - prediction))


@dataclass(frozen=True)
class Pinball(Loss):
    """For a prediction that is meant to be this quantile."""

    name = "pinball"
    quantile: float = 0.5

    def __call__(self, prediction: Array, actual: Array) -> Array:
        error = actual - prediction
        return np.asarray(np.maximum(self.quantile * error, (self.quantile - 1) * error))


@dataclass(frozen=True)
class Interval(Loss):
    """The weighted interval score of Bracher et al. (2021). Without an interval it is the absolute error."""

    name = "interval"
    level: float = 0.8
    is_default: bool = False

    def __call__(self, prediction: Array, actual: Array) -> Array:
        return Absolute()(prediction, actual)

    def of(self, served: Served, actual: Array) -> Array:
        error = self(served.prediction, actual)
        if served.lower is None or served.upper is None:
            return error
        tail = (1 - self.level) / 2
        ends = Pinball(tail)(served.lower, actual) + Pinball(1 - tail)(served.upper, actual)
        return np.asarray((error / 2 + ends) / 1.5)

    def suited_to(self, zero_share: float) -> Loss:
        return Squared() if self.is_default and zero_share >= SPARSE else self


class _OfProbabilities(Loss):
    @property
    def link(self) -> Link:
        return "logit"


@dataclass(frozen=True)
class Log(_OfProbabilities):
    name = "log"

    def __call__(self, prediction: Array, actual: Array) -> Array:
        return np.asarray(-np.log(np.maximum(np.abs(prediction + actual - 1), _LEAST_PROBABILITY)))


@dataclass(frozen=True)
class Brier(_OfProbabilities):
    name = "brier"

    def __call__(self, prediction: Array, actual: Array) -> Array:
        return Squared()(prediction, actual)


@dataclass(frozen=True)
class DecisionCost(_OfProbabilities):
    """The cost of the decisions that a threshold makes."""

    name = "cost"
    is_money = True
    false_positive: float
    false_negative: float
    threshold: float

    @staticmethod
    def break_even(false_positive: float, false_negative: float) -> float:
        """The true probability at which a yes and a no cost the same."""
        return false_positive / (false_positive + false_negative)

    def __call__(self, prediction: Array, actual: Array) -> Array:
        return np.where(prediction >= self.threshold, self.false_positive * (1 - actual), self.false_negative * actual)


@dataclass(frozen=True)
class Custom(Loss):
    """A user's `function(actual, prediction)`, in scikit-learn's order, which gives each row's loss."""

    name = "custom"
    function: Callable[[Array, Array], Any]
    on: Link = "value"

    @property
    def link(self) -> Link:
        return self.on

    def __call__(self, prediction: Array, actual: Array) -> Array:
        prediction, actual = np.broadcast_arrays(prediction, actual)
        repair = "Give a function of two arrays, actual and prediction, that returns one loss for each row."
        try:
            losses = np.asarray(self.function(actual.flatten(), prediction.flatten()), dtype=np.float64)
        except Exception as error:
            raise InputError("loss", f"it raised {type(error).__name__}: {error}", repair) from error
        if losses.shape != (actual.size,):
            raise InputError("loss", f"it returned values of shape {losses.shape} for {actual.size:,} rows.", repair)
        if ((losses < 0) | (np.isnan(losses) & np.isfinite(prediction + actual).ravel())).any():
            raise InputError("loss", "it returned a negative or missing loss.", "Make zero the least that it returns.")
        return losses.reshape(actual.shape)
