"""The best refit schedule for someone who knows the future."""

import numpy as np

from whenfit.stats.arrays import Array

_HALVINGS = 30


def best_schedule(loss: Array, cost: Array, money: float) -> Array:
    """Which periods each model is refitted in, for no more than `money` in all.

    `loss[model, vintage, period]` is that of the model fitted at the start of period `vintage`, and infinite where
    there is none. The first fit is free. The schedule is the best for what it spends, which may be a little less.
    """
    before = np.cumsum(np.triu(loss), axis=2)
    low, high = 0.0, float(np.where(np.isfinite(loss), loss, 0).max(axis=1).sum(axis=1).max() / cost.min()) + 1
    schedule = _at_price(before, high * cost)
    for _ in range(_HALVINGS):
        # Prices span many orders of magnitude.
        price = np.sqrt(max(low, high * 1e-12) * high)
        tried = _at_price(before, price * cost)
        if tried.sum(axis=1) @ cost <= money + 1e-9:
            high, schedule = price, tried
        else:
            low = price
    return schedule


def _at_price(served_until: Array, price: Array) -> Array:
    """`served_until[model, vintage, period]` is the loss of keeping a vintage to the end of that period."""
    models, periods, _ = served_until.shape
    everyone = np.arange(models)
    start, last_refit = np.zeros((models, periods + 1)), np.zeros((models, periods), dtype=np.intp)
    for period in range(periods):
        totals = start[:, : period + 1] + served_until[:, : period + 1, period]
        last_refit[:, period] = totals.argmin(axis=1)
        start[:, period + 1] = totals[everyone, last_refit[:, period]] + price
    schedule, refit = np.zeros((models, periods), dtype=bool), np.full(models, periods)
    while refit.any():
        refit = last_refit[everyone, np.maximum(refit - 1, 0)]
        schedule[everyone, refit] = refit > 0
    return schedule
