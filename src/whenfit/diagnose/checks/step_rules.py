"""What counts as a step in a series: its direction, and the smallest one that matters."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from whenfit.stats.arrays import Array, logit, ratio, within


@dataclass(frozen=True, kw_only=True)
class StepRule(ABC):
    side: int
    """The harmful direction: 1, -1, or 0 for both."""
    usual_wobble: float
    """How much a series is expected to move beyond sampling noise, until its history tells."""
    at_once: float = 1.0
    """Steps of a smaller `size` must last two periods."""
    seasonal: bool = True
    """A step that came and went a year ago is a season."""
    remaining: float = 0.35
    """The share of a step below which it has ended."""

    @abstractmethod
    def size(self, value: Array, normal: Array) -> Array:
        """How far a value is from the normal one, in units of the smallest step that matters."""

    def wobble(self, normal: Array) -> Array | float:
        return self.usual_wobble


@dataclass(frozen=True, kw_only=True)
class Jump(StepRule):
    """A move either way."""

    side: int = 0
    min_jump: float

    def size(self, value: Array, normal: Array) -> Array:
        return np.asarray(np.abs(value - normal) / self.min_jump)


@dataclass(frozen=True, kw_only=True)
class CountFall(StepRule):
    """The series is the square root of a count, whose noise is then even."""

    side: int = -1
    min_fall: float
    """As a share of the normal count."""

    def size(self, value: Array, normal: Array) -> Array:
        return np.asarray((1 - ratio(np.maximum(value, 0), normal) ** 2) / self.min_fall)


@dataclass(frozen=True, kw_only=True)
class ShareRule(StepRule):
    """The series is a share on the arcsine scale, which runs from 0 to a right angle."""

    usual_wobble: float = 0.02
    wobble_slope: float = 0.25
    wobble_reach: float = 0.4
    """A share near none or all hardly moves. Wobble grows with the distance from either end, up to this far."""

    @abstractmethod
    def share_size(self, share: Array, normal: Array) -> Array:
        """As `size`, for plain shares."""

    def size(self, value: Array, normal: Array) -> Array:
        return self.share_size(np.sin(within(value, 0, np.pi / 2)) ** 2, np.sin(normal) ** 2)

    def wobble(self, normal: Array) -> Array:
        from_end = np.minimum(normal, np.pi / 2 - normal)
        return np.asarray(self.usual_wobble + self.wobble_slope * np.minimum(from_end, self.wobble_reach))


@dataclass(frozen=True, kw_only=True)
class ShareRise(ShareRule):
    side: int = 1
    min_rise: float
    min_odds_ratio: float | None = None
    max_normal: float | None = None

    def share_size(self, share: Array, normal: Array) -> Array:
        size = (share - normal) / self.min_rise
        if self.min_odds_ratio is not None:
            size *= logit(share) - logit(normal) > np.log(self.min_odds_ratio)
        if self.max_normal is not None:
            size *= normal < self.max_normal
        return np.asarray(size)


@dataclass(frozen=True, kw_only=True)
class ShareFall(ShareRule):
    side: int = -1
    min_fall: float
    """As a share of the normal share."""

    def share_size(self, share: Array, normal: Array) -> Array:
        return np.asarray((1 - ratio(share, normal)) / self.min_fall)


@dataclass(frozen=True, kw_only=True)
class ShareToAll(ShareRule):
    side: int = 1
    min_share: float
    max_normal: float

    def share_size(self, share: Array, normal: Array) -> Array:
        return 1.0 * ((share >= self.min_share) & (normal <= self.max_normal))


@dataclass(frozen=True, kw_only=True)
class ShareToNone(ShareRule):
    side: int = -1
    max_ratio: float
    """Of the normal share."""

    def share_size(self, share: Array, normal: Array) -> Array:
        return np.asarray(1.0 * (share <= self.max_ratio * normal))


MORE_ROWS = ShareRise(min_rise=0.08, at_once=2.5, seasonal=False)
"""A fault in 8 more rows of every 100 for two periods, or in 20 more for one."""
FROZEN = ShareToAll(min_share=0.98, max_normal=0.8, remaining=0.75)
"""One value fills nearly every row, where a fifth or more held others."""
