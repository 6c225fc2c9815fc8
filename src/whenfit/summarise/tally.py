"""The narrow pass: volumes, errors and delays by segment and period."""

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, logit
from whenfit.core.periods import DAY, Periods
from whenfit.core.summary import LAG_EDGES, Hours, Sums, Tally
from whenfit.core.view import Progress, Scope, View
from whenfit.summarise.batches import Totals, batches, place, segments_of

BUSY_ROWS_A_DAY = 100
# One wild row must not set the factor by which intervals widen.
_LONGEST_STRETCH = 20
_LARGEST = 1e100
_NARROW = ("segment", "time", "made", "prediction", "actual", "known", "trained", "lower", "upper", "decision")


def tally(view: View, progress: Progress | None) -> Tally:
    scope = view.scope
    segments = scope.shape[0]
    inputs, outcomes = Totals(*scope.shape), Totals(*scope.shape)
    lags, longest = Totals(segments, len(LAG_EDGES) + 1), Totals(segments)
    narrow = view.rows.select(pl.selectors.by_name(_NARROW, require_all=False))
    for batch in batches(narrow, view.size, "Counting outcomes", progress):
        _add_inputs(inputs, place(batch, "made", scope.periods), batch, scope)
        if batch["time"].to_numpy().max() >= scope.periods.edges[-1]:
            batch = batch.filter(pl.col("time") < scope.periods.edges[-1])
        _add_outcomes(outcomes, place(batch, "time", scope.periods), batch, scope)
        if "known" in batch.columns:
            arrived = batch.select("segment", lag=pl.col("known") - pl.col("time")).filter(
                batch["actual"].is_not_null()
            )
            segment, lag = segments_of(arrived), arrived["lag"].to_numpy()
            lags.add(segment * (len(LAG_EDGES) + 1) + np.searchsorted(LAG_EDGES, lag), lags=1.0)
            longest.lift("lag", segment, lag.astype(np.float64))
    nothing = np.zeros((segments, 1))
    return Tally(inputs.sums, outcomes.sums, lags.sums.get("lags", nothing), longest.sums.get("lag", nothing[:, 0]))


def tally_hours(view: View, rows: Array) -> Hours | None:
    """Hourly sums for segments that average `BUSY_ROWS_A_DAY`, given `rows` by segment."""
    scope = view.scope
    busy = np.flatnonzero(rows >= BUSY_ROWS_A_DAY * max((scope.log_end - scope.log_start) / DAY, 1))
    if scope.grain >= DAY / 2 or not len(busy):
        return None
    hours = Periods.spanning(scope.log_start, scope.log_end - 1, "hour", scope.periods.timezone)
    # Quiet segments share one last row, which is dropped.
    row_of = np.full(len(rows), len(busy))
    row_of[busy] = np.arange(len(busy))
    totals = Totals(len(busy) + 1, len(hours))
    for batch in batches(view.rows.select("segment", "made", "prediction")):
        cell = row_of[segments_of(batch)] * len(hours) + hours.index(batch["made"].to_numpy())
        prediction = _add_inputs(totals, cell, batch, scope)
        totals.add(cell, predicted=np.where(np.isfinite(prediction), prediction, 0))
    return Hours(busy, hours, {name: sums[:-1] for name, sums in totals.sums.items()})


def _add_inputs(totals: Totals, cell: Array, batch: pl.DataFrame, scope: Scope) -> Array:
    prediction = batch["prediction"].to_numpy()
    totals.add(cell, rows=1.0, unscored=~np.isfinite(prediction))
    if scope.threshold is not None:
        totals.add(cell, flagged=(prediction >= scope.threshold) & (prediction < np.inf))
    if "trained" in batch.columns:
        totals.lift("trained", cell, _trained(batch))
    return prediction


def _trained(batch: pl.DataFrame) -> Array:
    return batch["trained"].cast(pl.Float64).fill_null(-np.inf).to_numpy()


def scorable(batch: pl.DataFrame, scope: Scope) -> tuple[Array, Array]:
    """Which rows have a possible outcome, and which have a possible prediction as well."""
    prediction, actual = batch["prediction"].to_numpy(), batch["actual"].to_numpy()
    if scope.task == "classifier":
        possible = (actual == 0) | (actual == 1)
        return possible, possible & (prediction >= 0) & (prediction <= 1)
    possible = np.abs(actual) < _LARGEST
    return possible, possible & (np.abs(prediction) < _LARGEST)


def _add_outcomes(totals: Totals, cell: Array, batch: pl.DataFrame, scope: Scope) -> None:
    possible, labelled = scorable(batch, scope)
    arrived = ~np.isnan(batch["actual"].to_numpy())
    totals.add(cell, rows=1.0, waiting=~arrived, impossible=arrived & ~possible)
    if "trained" in batch.columns:
        totals.lift("trained", cell, _trained(batch))
    if not labelled.all():
        batch, cell = batch.filter(labelled), np.compress(labelled, cell)
    prediction, actual = batch["prediction"].to_numpy(), batch["actual"].to_numpy()
    error = actual - prediction
    totals.add(cell, labelled=1.0, actual=actual, error=error, squared_error=error * error)
    if scope.task == "classifier":
        chosen = batch["decision"].to_numpy() if "decision" in batch.columns else np.full(len(cell), np.nan)
        decided = np.where(np.isnan(chosen), prediction >= (scope.threshold or 0), chosen > 0)
        totals.add(cell, log_loss=log_loss(prediction, actual), decided=decided, hits=decided & (actual == 1))
        totals.add(cell, **calibration_sums(prediction, actual))
        return
    totals.add(
        cell,
        absolute_error=np.abs(error),
        absolute_actual=np.abs(actual),
        absolute_prediction=np.abs(prediction),
        zeros=actual == 0,
        negatives=actual < 0,
    )
    totals.lower("low", cell, actual)
    totals.lift("high", cell, actual)
    if "lower" in batch.columns:
        _add_intervals(totals, cell, batch["lower"].to_numpy(), batch["upper"].to_numpy(), prediction, actual)


def log_loss(score: Array, actual: Array) -> Array:
    return np.asarray(-np.log(np.maximum(np.abs(score + actual - 1), np.finfo(np.float64).eps)))


def calibration_sums(score: Array, actual: Array) -> Sums:
    """With the error, the gradient and curvature of log loss in an intercept and a slope on the logit."""
    odds, weight = logit(score), score * (1 - score)
    return {
        "error_logit": (actual - score) * odds,
        "weight": weight,
        "weight_logit": weight * odds,
        "weight_logit_squared": weight * odds * odds,
    }


def _add_intervals(totals: Totals, cell: Array, lower: Array, upper: Array, prediction: Array, actual: Array) -> None:
    usable = np.isfinite(lower) & np.isfinite(upper) & (lower <= upper)
    reversed_ends = lower > upper
    lower, upper = np.where(usable, lower, prediction), np.where(usable, upper, prediction)
    miss = np.abs(actual - prediction)
    reach = np.abs(np.where(actual > prediction, upper, lower) - prediction)
    totals.add(
        cell,
        intervals=usable,
        reversed_ends=reversed_ends,
        covered=usable & (actual >= lower) & (actual <= upper),
        width=upper - lower,
        stretch=usable * miss / np.maximum(reach, miss / _LONGEST_STRETCH + 1e-300),
    )


def tally_reference(view: View) -> Array:
    """By segment, the share of the reference's predictions that reach the threshold; unknown where it has none."""
    share = np.full(view.scope.shape[0], np.nan)
    if view.reference is None or view.scope.threshold is None or "prediction" not in view.reference.collect_schema():
        return share
    flagged = (pl.col("prediction").fill_nan(None) >= view.scope.threshold).mean()
    if "segment" not in view.reference.collect_schema():
        return np.full_like(share, view.reference.select(flagged).collect().to_numpy()[0, 0])
    shares = view.reference.group_by("segment").agg(flagged).collect()
    share[segments_of(shares)] = shares["prediction"].to_numpy()
    return share
