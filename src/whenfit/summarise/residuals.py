"""The planner's pass: weighted residuals in the recent periods, each cut into parts."""

import numpy as np
import polars as pl

from whenfit.core.summary import Sums
from whenfit.core.view import Progress, View
from whenfit.summarise.batches import Totals, batches, segments_of
from whenfit.summarise.tally import calibration_sums, log_loss, scorable

PARTS = 7


def tally_residuals(view: View, progress: Progress | None) -> Sums:
    """Sums by segment, period and part of the period, for the last `rhythm.memory` periods."""
    scope, periods = view.scope, view.scope.periods
    first = max(len(periods) - periods.rhythm.memory, 0)
    parts = 1 if scope.task == "classifier" or scope.grain > periods.rhythm.length / 2 else PARTS
    totals = Totals(scope.shape[0], len(periods) - first, parts)
    worth = pl.col("weight") if "weight" in view.rows.collect_schema() else pl.lit(1.0)
    narrow = view.rows.select("segment", "time", "prediction", "actual", worth=worth)
    for batch in batches(narrow, view.size, "Weighing refits", progress):
        time = batch["time"].to_numpy()
        batch = batch.filter(scorable(batch, scope)[1] & (time >= periods.edges[first]) & (time < periods.edges[-1]))
        time, prediction, actual, weight = (batch[name].to_numpy() for name in batch.columns[1:])
        period = periods.index(time)
        start, length = periods.edges[period], np.diff(periods.edges)[period]
        # The small margin keeps a day in its own part in a week when the clocks change.
        part = np.minimum(((time - start) / length * parts + 0.05).astype(np.intp), parts - 1)
        cell = (segments_of(batch) * (len(periods) - first) + period - first) * parts + part
        error = actual - prediction
        if scope.task == "classifier":
            sums = {"loss": log_loss(prediction, actual), **calibration_sums(prediction, actual)}
        else:
            sums = {"loss": np.abs(error), "squared_error": error * error, "level": np.abs(prediction)}
        totals.add(cell, weight, worth=1.0, error=error, **sums)
    return totals.sums
