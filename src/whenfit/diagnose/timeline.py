"""Each segment's usable periods, packed to the right so that "the last eight" is one slice for all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from whenfit.core.arrays import Array, known, pick, ratio
from whenfit.core.periods import Periods


@dataclass(frozen=True)
class Timeline:
    periods: Periods
    period: Array
    """By segment and place, the period that it holds."""
    filled: Array

    @classmethod
    def of(cls, usable: Array, periods: Periods) -> "Timeline":
        width = int(np.clip(usable.sum(axis=1).max(), 1, periods.rhythm.memory))
        period = np.argsort(usable, axis=1, kind="stable")[:, -width:]
        return cls(periods, period, np.take_along_axis(usable, period, axis=1))

    @property
    def width(self) -> int:
        return int(self.period.shape[1])

    @cached_property
    def _flat(self) -> Array:
        return np.asarray(self.period + np.arange(len(self.period))[:, None] * len(self.periods))

    def only(self, segments: Array) -> "Timeline":
        return Timeline(self.periods, self.period[segments], self.filled[segments])

    def pack(self, by_period: Array) -> Array:
        packed = by_period.reshape(-1).take(self._flat).astype(np.float64, copy=False)
        packed[~self.filled] = np.nan
        return packed

    def unpack(self, packed: Array, empty: float = np.nan) -> Array:
        by_period = np.full((len(packed), len(self.periods)), empty, dtype=np.result_type(packed, empty))
        by_period.reshape(-1)[self._flat] = np.where(self.filled, packed, empty)
        return by_period

    def last(self, length: Array | int) -> Array:
        """Which places are among each segment's last `length`."""
        return np.asarray(self.filled & (np.arange(self.width, 0, -1) <= np.asarray(length)[..., None]))

    def earlier(self, length: Array) -> Array:
        return np.asarray(self.filled & ~self.last(length))

    def onset(self, length: Array) -> Array:
        """The first of each segment's last `length` periods."""
        return pick(self.period, self.width - np.clip(length, 1, np.maximum(self.filled.sum(axis=1), 1)))

    def a_season_ago(self, packed: Array) -> Array:
        source = self.period - self.periods.rhythm.season
        return np.where(source >= 0, np.take_along_axis(self.unpack(packed), np.maximum(source, 0), axis=1), np.nan)


def total(values: Array, chosen: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", known(values), chosen))


def average(values: Array, weights: Array) -> Array:
    """By segment. `weights` may be a mask."""
    is_unknown = np.isnan(values)
    if is_unknown.any():
        values, weights = np.where(is_unknown, 0, values), weights * ~is_unknown
    return ratio(np.einsum("ij,ij->i", values, weights), weights.sum(axis=1))
