"""Segments whose change rates are known."""

from dataclasses import dataclass

from whenfit.stats.arrays import Array

SMALLEST, LARGEST = 1e-30, 1e30
"""The range of every positive weight, rate, cost and budget, within which no product overflows."""


@dataclass(frozen=True)
class Fleet:
    """One entry per segment. Rates, limits and budgets share one unit of time, the period."""

    weight: Array
    rate: Array
    cost: Array
    fewest: Array
    """The least refits per period that a segment must get."""
    most: Array
    """The most that it may get; infinite where there is no limit."""

    def __len__(self) -> int:
        return len(self.weight)

    def spend(self, refits: Array) -> float:
        return float((self.cost * refits).sum())
