"""A correction as one line: what format 1 of the ledger and the store holds, and a summary of a newer one."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PositiveFloat

from whenfit.config.values import Frozen
from whenfit.stats.arrays import Array, logistic, logit


class Correction(Frozen):
    """Serves `slope * x + intercept`, where x is the prediction or its logit, with intervals `factor` times as wide."""

    on: Literal["value", "logit"] = "value"
    intercept: float = 0.0
    slope: float = 1.0
    factor: PositiveFloat = 1.0

    def apply(self, prediction: ArrayLike) -> Array:
        values = np.asarray(prediction, dtype=np.float64)
        if self.on == "value" or (self.intercept, self.slope) == (0, 1):
            return np.asarray(self.slope * values + self.intercept)
        return logistic(self.slope * logit(values) + self.intercept)
