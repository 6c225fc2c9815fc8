"""Outcome sums into performance metrics, by segment and period."""

import numpy as np

from whenfit.core.arrays import Array, logistic, ratio
from whenfit.core.metrics import Ranking
from whenfit.core.summary import Scores, Sums
from whenfit.monitoring.histograms import auc

_CALIBRATION_BINS = 8
_CELLS_AT_ONCE = 2_000
METRICS = (
    *("auc", "precision", "recall", "log_loss", "brier", "calibration_error"),
    *("mae", "rmse", "wape", "bias", "coverage", "mean_actual", "mean_prediction"),
)


def rank(scores: Scores) -> Ranking:
    cells, chances = scores.cells, logistic(scores.logits)
    results = np.empty((3, len(cells)))
    for start in range(0, len(cells), _CELLS_AT_ONCE):
        part = slice(start, start + _CELLS_AT_ONCE)
        negatives, positives = scores.counts[part].astype(np.float64).swapaxes(0, 1)
        rows = negatives + positives
        expected = rows * chances[cells.segment[part]]
        gaps = (positives - expected).reshape(len(rows), _CALIBRATION_BINS, -1).sum(axis=2)
        error = np.abs(gaps).sum(axis=1) / rows.sum(axis=1)
        results[:, part] = auc(negatives, positives), auc(rows - expected, expected), error
    return Ranking(cells.spread(results[0]), cells.spread(results[1]), cells.spread(results[2]), scores)


def measure_performance(sums: Sums, ranking: Ranking | None) -> dict[str, Array]:
    """Every one of `METRICS`; those that do not apply to the task are unknown."""
    labelled = sums["labelled"]
    metrics = {
        "bias": ratio(-sums["error"], labelled),
        "mean_actual": ratio(sums["actual"], labelled),
        "mean_prediction": ratio(sums["actual"] - sums["error"], labelled),
    }
    if ranking is None:
        metrics["mae"] = ratio(sums["absolute_error"], labelled)
        metrics["rmse"] = np.sqrt(ratio(sums["squared_error"], labelled))
        metrics["wape"] = ratio(sums["absolute_error"], sums["absolute_actual"])
    else:
        metrics["auc"], metrics["calibration_error"] = ranking.auc, ranking.calibration_error
        metrics["precision"] = ratio(sums["hits"], sums["decided"])
        metrics["recall"] = ratio(sums["hits"], sums["actual"])
        metrics["log_loss"] = ratio(sums["log_loss"], labelled)
        metrics["brier"] = ratio(sums["squared_error"], labelled)
    if "intervals" in sums:
        metrics["coverage"] = ratio(sums["covered"], sums["intervals"])
    unknown = np.full(labelled.shape, np.nan)
    return {name: metrics.get(name, unknown) for name in METRICS}
