"""What the funding concludes."""

from dataclasses import dataclass

import polars as pl

from whenfit.budget.prices import ChoiceCosts


@dataclass(frozen=True)
class NextRefit:
    """What one more refit would buy."""

    model: str
    cost: float
    expected_gain: float | None


@dataclass(frozen=True)
class Gain:
    """Loss saved each period."""

    loss: float
    """In the loss's own units."""
    share: float
    """Of the uncorrected loss."""
    money: float | None
    """Where the loss has a price."""


@dataclass(frozen=True)
class Gains:
    """Over the whole fleet. None where no outcome shows it."""

    corrections: Gain | None
    refits: Gain | None
    """What the funded ones add."""
    served: Gain | None
    """What the corrections in the log really saved."""


@dataclass(frozen=True)
class Funding:
    table: pl.DataFrame
    """By segment: `refit_now`, `funding`, `funding_reason`, `expected_gain` and what they rest on."""
    shared_models: pl.DataFrame
    """One decision for each model that serves several segments."""
    gains: Gains
    budget: float | None
    spent: float
    banked_after: float
    next_refit: NextRefit | None
    notes: tuple[str, ...]
    choice_costs: ChoiceCosts
