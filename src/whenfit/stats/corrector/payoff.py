"""What a correction has saved, segment by segment, and whether that is more than luck."""

from dataclasses import dataclass

import numpy as np

from whenfit.stats.arrays import Array, fill_nan, ratio
from whenfit.stats.corrector.rows import ScoredRows

_PAID = 1.0
"""In standard errors. Serving a correction that does not pay costs little, since its weights are then small."""
_MOST_DOUBT = 0.75
"""How far the bar rises for a segment where nothing has paid across its fleet, since some segments are always lucky."""
_WORTH_SERVING = 0.1
"""The least saving, as a share of what the loss calls material."""


@dataclass(frozen=True)
class Payoff:
    """By segment, over recent periods, the newest counting most."""

    gain: Array
    """Loss saved a period."""
    loss: Array
    """Loss a period without the correction."""
    deviate: Array
    """The gain in standard errors, from how it varies between periods."""
    fleet_deviate: float

    @property
    def share(self) -> Array:
        return fill_nan(ratio(self.gain, self.loss))

    @property
    def support(self) -> float:
        """What the evidence of the whole fleet adds to that of each segment, or takes from it."""
        return max(self.fleet_deviate - _PAID, -_MOST_DOUBT) * (len(self.gain) > 1)

    def has_paid(self, material: float) -> Array:
        return np.asarray((self.share > _WORTH_SERVING * material) & (self.deviate + self.support > _PAID))


class Scorecard:
    """Weighs each period in which a segment could have been corrected by its age, counted in such periods."""

    def __init__(self, rows: ScoredRows, before: Array, half_life: float, *, serving_only: bool = False) -> None:
        self._rows, self.before = rows, rows.by_step(before)
        is_scored = (rows.by_step(rows.weight) > 0) & rows.has_outcomes
        if serving_only:
            is_scored &= np.cumsum(rows.is_new_model, axis=0) == rows.is_new_model.sum(axis=0)
        later_periods: Array = np.cumsum(is_scored[::-1], axis=0)[::-1] - is_scored
        self._weight = is_scored * np.exp2(-later_periods / half_life)
        self._periods = np.maximum(self._weight.sum(axis=0), 1e-12)

    def saved(self, after: Array) -> Array:
        """By step and segment, given each row's loss."""
        return np.asarray(self.before - self._rows.by_step(after))

    def payoff(self, saved: Array) -> Payoff:
        parts = saved * self._weight
        together, overlap = parts.sum(axis=1), self._rows.overlap
        return Payoff(
            gain=parts.sum(axis=0) / self._periods,
            loss=(self.before * self._weight).sum(axis=0) / self._periods,
            deviate=fill_nan(ratio(parts.sum(axis=0), np.sqrt(overlap * np.square(parts).sum(axis=0)))),
            fleet_deviate=float(fill_nan(ratio(together.sum(), np.sqrt(overlap * together @ together)))),
        )
