"""Sums that only some logs call for: by horizon, by quantile, and with an assumption taken out."""

import numpy as np

from whenfit.core.arrays import Array
from whenfit.core.summary import Sums
from whenfit.core.view import View
from whenfit.summarise.batches import Totals, place, segments_of, worth_of
from whenfit.summarise.tally import labelled_batches, log_loss, outcome_sums, pinball

_BY_HORIZON = ("labelled", "error", "absolute_error", "intervals", "covered", "stretch", "pinball", "quantiled")


def tally_horizons(view: View, recent: int) -> Sums:
    """By segment, band of horizons and each of the `recent` periods, which are led by one for all before them."""
    scope, periods = view.scope, view.scope.periods
    if not scope.horizons:
        return {}
    shape = (scope.shape[0], len(scope.horizons), recent + 1)
    totals = Totals(*shape)
    for batch in labelled_batches(view):
        time = batch["time"].to_numpy()
        band = np.searchsorted(scope.horizons, periods.rhythm.ahead(time - batch["made"].to_numpy()), side="right") - 1
        period = np.maximum(periods.index(time) - len(periods) + recent + 1, 0)
        sums = {name: each for name, each in outcome_sums(batch, scope).items() if name in _BY_HORIZON}
        totals.add(np.ravel_multi_index((segments_of(batch), band, period), shape), worth_of(batch), **sums)
    return totals.sums


def tally_quantiles(view: View) -> Sums:
    """By segment and quantile."""
    shares = view.scope.quantiles
    totals = Totals(view.scope.shape[0], len(shares))
    for batch in labelled_batches(view) if shares else ():
        actual = batch["actual"].to_numpy()
        for index, share in enumerate(shares):
            value = batch[f"quantile{index}"].to_numpy()
            given = np.isfinite(value)
            sums = {
                "labelled": given,
                "below": actual <= value,
                "pinball": np.where(given, pinball(value, actual, share), 0),
            }
            totals.add(segments_of(batch) * len(shares) + index, worth_of(batch), **sums)
    return totals.sums


def tally_effects(view: View) -> dict[int, Sums]:
    """For each assumption whose effect is logged, the loss `kept` with it and `dropped` without it."""
    scope, names = view.scope, view.rows.collect_schema().names()
    totals = {int(name.removeprefix("effect")): Totals(*scope.shape) for name in names if name.startswith("effect")}

    def loss(prediction: Array, actual: Array) -> Array:
        is_score = scope.task == "classifier"
        return log_loss(np.clip(prediction, 1e-6, 1 - 1e-6), actual) if is_score else np.abs(actual - prediction)

    for batch in labelled_batches(view) if totals else ():
        cell, (prediction, actual) = (
            place(batch, "time", scope.periods),
            batch.select("prediction", "actual").to_numpy().T,
        )
        for index, each in totals.items():
            effect = np.nan_to_num(batch[f"effect{index}"].to_numpy(), posinf=0, neginf=0)
            losses = {"kept": loss(prediction, actual), "dropped": loss(prediction - effect, actual)}
            each.add(cell, worth_of(batch), rows=1.0, applied=effect != 0, **losses)
    return {index: each.sums for index, each in totals.items()}
