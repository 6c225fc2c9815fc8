"""A cheap change to what a model serves: a new level, wider intervals, or both."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat

from whenfit.core.arrays import Array, logistic, logit
from whenfit.core.settings import Frozen


class Correction(Frozen):
    """Serves `slope * x + intercept`, where x is the prediction or its logit, with intervals `factor` times as wide."""

    on: Literal["value", "logit"] = "value"
    intercept: float = 0.0
    slope: float = 1.0
    factor: PositiveFloat = 1.0

    def apply(self, prediction: ArrayLike) -> Array:
        return corrected(np.asarray(prediction, dtype=np.float64), self.on, self.intercept, self.slope)

    def apply_to_end(self, end: ArrayLike, prediction: ArrayLike) -> Array:
        """One end of an interval, or a quantile, given the uncorrected prediction that it surrounds."""
        end, prediction = (np.asarray(each, dtype=np.float64) for each in (end, prediction))
        return corrected_end(end, prediction, self.factor, self.on, self.intercept, self.slope)

    def then(self, later: "Correction") -> "Correction":
        """One correction that equals this followed by `later`, which was fitted to the corrected predictions."""
        return Correction(
            on="logit" if "logit" in (self.on, later.on) else "value",
            intercept=later.slope * self.intercept + later.intercept,
            slope=later.slope * self.slope,
            factor=later.factor * self.factor,
        )


def corrected(values: Array, on: str, intercept: Array | float, slope: Array | float) -> Array:
    if on == "value":
        return np.asarray(slope * values + intercept)
    return np.where((slope == 1) & (intercept == 0), values, logistic(slope * logit(values) + intercept))


def corrected_end(end: Array, prediction: Array, factor: Array | float, on: str, *line: Array | float) -> Array:
    centre = corrected(prediction, on, *line)
    return np.asarray(centre + factor * (corrected(end, on, *line) - centre))
