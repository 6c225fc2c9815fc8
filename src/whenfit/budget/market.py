"""The price of a refit, and what the money buys at it. Priorities are recoverable loss for each unit of cost."""

import numpy as np

from whenfit.stats.arrays import Array, pick

_PRICE_MEMORY = 26
_EAGERNESS = 0.015
"""How much the price falls for each period's budget that would be left in the bank."""
_WORTH_SAVING_FOR, _SAVING_PERIODS = 2.0, 6
_ROUNDING = 1e-9


def going_price(priorities: Array, cost: Array, budget: float) -> float:
    """The median, over recent periods, of the priority of the last refit that a period's budget would have bought."""
    recent = priorities[:, -_PRICE_MEMORY:].T
    order = np.argsort(-recent, axis=1)
    last = np.minimum((np.cumsum(cost[order], axis=1) < budget - _ROUNDING).sum(axis=1), len(cost) - 1)
    return float(np.median(pick(recent, pick(order, last))))


def buy(
    priority: Array,
    cost: Array,
    wanted: Array,
    at_any_price: Array,
    price: float,
    budget: float,
    banked: float,
) -> tuple[Array, Array]:
    """Which models are funded, and which were passed over for the price rather than for want of money."""
    order = np.argsort(-priority, kind="stable")
    money, funded, too_dear = budget + banked, np.zeros(len(cost), dtype=bool), np.zeros(len(cost), dtype=bool)
    saving_for = 0.0
    for model in order[wanted[order]].tolist():
        left = money - cost[model]
        if left < -_ROUNDING:
            # Cheap refits must not starve a dear one that is far better and soon within reach.
            if -left <= _SAVING_PERIODS * budget:
                saving_for = max(saving_for, priority[model])
        elif not at_any_price[model] and budget > 0 and priority[model] <= price * np.exp(-_EAGERNESS * left / budget):
            too_dear[model] = True
        elif _WORTH_SAVING_FOR * priority[model] >= saving_for:
            funded[model], money = True, left
    return funded, too_dear
