"""The fleet by segment and period, graded for error and for drift."""

import numpy as np
import polars as pl

from whenfit.diagnose.charts.data import DRIFT_GRADES, EMPTY, ERROR_GRADES, LEFT_OUT, UNJUDGED, USUAL, Maps
from whenfit.diagnose.findings import Diagnosis
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, carried, count, fill_nan, median, ratio

_LEAST_PERIODS = 4
_BEYOND_NOISE = 3.0
"""In median steps from one period to the next, each of which is about a standard deviation."""


def usual_level(loss: Array, usable: Array, since: Array) -> Array:
    """By segment, the median before its miss began; or over all its periods, where too few came before."""
    judged = np.where(usable, loss, np.nan)
    before = np.where(np.arange(loss.shape[1]) < since[:, None], judged, np.nan)
    judged = np.where(count(before)[:, None] >= _LEAST_PERIODS, before, judged)
    return np.where(count(judged) >= _LEAST_PERIODS, median(judged), np.nan)


def relative_loss(evidence: list[Evidence]) -> Array:
    """Log loss; or error as a share of the level, so that a busy season does not read as a bad one."""
    sums = evidence[0].weighed
    if evidence[0].ranking:
        return ratio(np.sum([each.weighed["log_loss"] for each in evidence], axis=0), sums["labelled"])
    level = np.maximum(sums["absolute_actual"], sums["absolute_prediction"])
    return np.where(sums["labelled"] > 0, fill_nan(ratio(sums["absolute_error"], level)), np.nan)


def grade_fleet(evidence: list[Evidence], diagnosis: Diagnosis) -> Maps:
    first, loss = evidence[0], relative_loss(evidence)
    usual = usual_level(loss, diagnosis.usable, diagnosis.since)[:, None]
    judged = np.where(diagnosis.usable, loss, np.nan)
    noise = median(np.abs(judged[:, 1:] - carried(judged)[:, :-1]))[:, None]
    grade = np.digitize(fill_nan(ratio(loss, usual), np.inf), ERROR_GRADES) * (loss > usual + _BEYOND_NOISE * noise)
    has_enough = (diagnosis.table["cause"] != "few_outcomes").to_numpy()[:, None]
    is_judged = first.maturity.matured & ~np.isnan(loss + usual) & has_enough
    left_out = _excluded(diagnosis.table, first)
    has_psi = np.any([~np.isnan(each.comparison.psi) for each in first.column_series if each.comparison], axis=0)
    has_psi = np.reshape(has_psi, (-1, 1)) & ~first.maturity.partial
    return Maps(
        error=_cells(first.outcomes["rows"], is_judged & (diagnosis.usable | left_out), grade, left_out),
        drift=_cells(first.inputs["rows"], has_psi, np.digitize(fill_nan(first.psi), DRIFT_GRADES), left_out),
    )


def _cells(rows: Array, is_judged: Array, grade: Array, left_out: Array) -> Array:
    cells = np.where(rows > 0, np.where(is_judged, USUAL + grade, UNJUDGED), EMPTY) + LEFT_OUT * left_out
    return np.asarray(cells, dtype=np.uint8)


def _excluded(table: pl.DataFrame, evidence: Evidence) -> Array:
    pairs = table.select("exclude").with_row_index().filter(pl.col("exclude").list.len() > 0).explode("exclude")
    excluded = np.zeros(evidence.scope.shape, dtype=bool)
    period = np.searchsorted(evidence.scope.periods.labels, pairs["exclude"].to_list())
    excluded[pairs["index"].to_numpy(), period] = True
    return excluded
