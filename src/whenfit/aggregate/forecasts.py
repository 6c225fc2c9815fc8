"""Sums that only some logs call for: by horizon, by quantile, and with an assumption taken out."""

import numpy as np

from whenfit.aggregate.batches import segments_of, worth_of
from whenfit.aggregate.outcomes import labelled_batches, log_loss, outcome_sums, pinball
from whenfit.aggregate.passes import Pass, Scan, narrow_columns
from whenfit.aggregate.summary import Sums
from whenfit.aggregate.totals import Places, Totals
from whenfit.data.history import History
from whenfit.stats.arrays import Array

_BY_HORIZON = ("labelled", "error", "absolute_error", "intervals", "covered", "stretch", "pinball", "quantiled")


def aggregate_horizons(history: History, recent: int) -> Sums:
    """By segment, band of horizons and each of the `recent` periods, which are led by one for all before them."""
    totals = Totals(Places.lately(history.scope, recent), len(history.scope.horizons))
    if history.scope.horizons:
        Pass(history, narrow_columns(history)).count(_aggregate_horizons, horizons=totals)
    return {name: each.swapaxes(1, 2) for name, each in totals.sums.items()}


def _aggregate_horizons(scan: Scan, named: dict[str, Totals]) -> None:
    scope, totals = scan.scope, named["horizons"]
    for batch in labelled_batches(scan):
        ahead = scope.periods.rhythm.ahead((batch["time"] - batch["made"]).to_numpy())
        band = np.maximum(np.searchsorted(scope.horizons, ahead, side="right") - 1, 0)
        sums = {name: each for name, each in outcome_sums(batch, scope).items() if name in _BY_HORIZON}
        totals.add(totals.places.of(batch) * len(scope.horizons) + band, worth_of(batch), **sums)


def aggregate_quantiles(history: History) -> Sums:
    """By segment and quantile."""
    totals = Totals(Places(history.scope.shape[:1]), len(history.scope.quantiles))
    if history.scope.quantiles:
        Pass(history, narrow_columns(history)).count(_aggregate_quantiles, quantiles=totals)
    return totals.sums


def _aggregate_quantiles(scan: Scan, totals: dict[str, Totals]) -> None:
    shares = scan.scope.quantiles
    for batch in labelled_batches(scan):
        actual = batch["actual"].to_numpy()
        for index, share in enumerate(shares):
            value = batch[f"quantile{index}"].to_numpy()
            given = np.isfinite(value)
            sums = {
                "labelled": given,
                "below": actual <= value,
                "pinball": np.where(given, pinball(value, actual, share), 0),
            }
            totals["quantiles"].add(segments_of(batch) * len(shares) + index, worth_of(batch), **sums)


def aggregate_effects(history: History) -> dict[int, Sums]:
    """For each assumption whose effect is logged, the loss `kept` with it and `dropped` without it."""
    totals = {
        name: Totals(Places.grid(history.scope)) for name in history.rows.collect_schema() if name.startswith("effect")
    }
    if totals:
        Pass(history, narrow_columns(history)).count(_aggregate_effects, **totals)
    return {int(name.removeprefix("effect")): each.sums for name, each in totals.items()}


def _aggregate_effects(scan: Scan, totals: dict[str, Totals]) -> None:
    def loss(prediction: Array, actual: Array) -> Array:
        is_score = scan.scope.task == "classifier"
        return log_loss(np.clip(prediction, 1e-6, 1 - 1e-6), actual) if is_score else np.abs(actual - prediction)

    for batch in labelled_batches(scan):
        prediction, actual = batch["prediction"].to_numpy(), batch["actual"].to_numpy()
        for name, each in totals.items():
            effect = np.nan_to_num(batch[name].to_numpy(), posinf=0, neginf=0)
            losses = {"kept": loss(prediction, actual), "dropped": loss(prediction - effect, actual)}
            each.add(each.places.of(batch), worth_of(batch), rows=1.0, applied=effect != 0, **losses)
