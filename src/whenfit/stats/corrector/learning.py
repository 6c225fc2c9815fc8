"""All that a plan has learnt of one prediction column, and which segments get their correction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whenfit.stats.arrays import Array, fill_nan, logit, mask, ratio
from whenfit.stats.corrector.corrector import Learnt
from whenfit.stats.corrector.rows import ScoredRows
from whenfit.stats.loss import Link


@dataclass(frozen=True)
class MeanLine:
    """By segment: a correction averaged over leads and calendar slots, and without the trees."""

    intercept: Array
    slope: Array
    level: Array
    """What it adds to a typical recent prediction, or to its logit."""
    factor: Array
    """What it multiplies that prediction by; unknown where amounts may be negative."""


@dataclass(frozen=True)
class Learning:
    learnt: Learnt
    rows: ScoredRows
    link: Link
    origin: int
    """The instant of the first step."""
    now: float
    """In periods since then."""
    ahead: float
    """The longest horizon, in periods."""
    trained: Array | None
    """By segment, what the serving model was trained through. None where corrections outlast refits."""
    stands_for: Array
    """By row, how many of the log's."""
    served: Array | None
    """By row, where the log has corrected predictions."""
    moves: Array
    """By segment: its predictions are corrected."""
    widens: Array
    """By segment: its intervals are made wider or narrower."""

    def serving(self, verdict: Array, material: float) -> "Learning":
        """With a correction wherever one has paid. A miss that the diagnosis has established needs less proof."""
        learnt, is_sound = self.learnt, verdict != "fix"
        has_miss = np.isin(verdict, ["refit", "respecify"])
        moves = (
            learnt.payoff.has_paid(material)
            | (has_miss & learnt.lately.has_paid(material))
            | (verdict == "recalibrate")
        )
        widens = np.zeros_like(moves)
        if widths := learnt.widths:
            widens = widths.payoff.has_paid(material) | widths.shares_fault | (verdict == "widen")
        return replace(self, moves=moves & is_sound & self.is_current, widens=widens & is_sound & learnt.has_outcomes)

    @property
    def is_current(self) -> Array:
        """By segment: the serving model has outcomes, about as fresh as those that the corrector was tried with."""
        learnt = self.learnt
        return np.asarray(learnt.has_outcomes & (self.now - learnt.newest <= 2 * learnt.far + learnt.lifetime))

    @property
    def is_replaced(self) -> Array:
        """By segment: all its outcomes are of earlier models."""
        return np.asarray(~self.learnt.has_outcomes & self.rows.is_new_model.any(axis=0))

    @cached_property
    def line(self) -> MeanLine:
        lines, rows = self.learnt.lines, self.rows
        intercept, slope = lines.intercept.mean(axis=(1, 2)), lines.slope.mean(axis=(1, 2))
        x, weight = logit(rows.prediction) if self.link == "logit" else rows.prediction, rows.weight * rows.is_latest
        typical = fill_nan(ratio(rows.by_segment(weight * x), rows.by_segment(weight)))
        level = intercept + (slope - 1) * typical
        return MeanLine(intercept, slope, level, mask(1 + ratio(level, typical), lines.is_positive))
