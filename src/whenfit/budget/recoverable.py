"""The loss that newer data would have recovered since the last refit, from what the corrector's levels saved.

Noise earns nothing, and neither does the first period of a spike, since each level was set before it.
"""

from dataclasses import dataclass

import numpy as np

from whenfit.stats.arrays import Array

_NEWEST = 0.4
"""The share of the newest period in the pace."""
_FORGETTING = 0.9
"""What is kept of the total after a period in which a level did not pay."""


@dataclass(frozen=True)
class RecoverableLoss:
    """By segment and period, as known at the end of that period."""

    total: Array
    """Since the last refit."""
    pace: Array
    """A period, of late."""


def recoverable_loss(gains: Array, is_scored: Array, is_new_model: Array) -> RecoverableLoss:
    """A one-sided CUSUM for each level. `gains` is by level, period and segment, and the rest by segment and period."""
    totals, paces = np.zeros((2, len(gains), len(is_scored)))
    total, pace = np.empty((2, *is_scored.T.shape))
    for period, (counts, fresh) in enumerate(zip(is_scored.T, is_new_model.T, strict=True)):
        totals[:, fresh] = paces[:, fresh] = 0
        gain = gains[:, period]
        totals = np.maximum(np.where(gain < 0, _FORGETTING * totals, totals) + gain, 0)
        paces += counts * _NEWEST * (gain - paces)
        total[period], pace[period] = totals.mean(axis=0), paces.max(axis=0)
    return RecoverableLoss(total.T, np.maximum(pace.T, 0))
