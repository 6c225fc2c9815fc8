"""What the monitors hand to the diagnosis."""

from dataclasses import dataclass

import numpy as np

from whenfit.core.arrays import Array, carried
from whenfit.core.summary import Scores, Sums
from whenfit.core.view import Column, Scope


@dataclass(frozen=True)
class Maturity:
    """By segment and period, but for `lag`, which is by segment."""

    lag: Array
    """How long 95% of outcomes take."""
    partial: Array
    """Only part of the period lies in the log."""
    matured: Array
    """The period's outcomes are due."""


@dataclass(frozen=True)
class Track:
    """One column through time. The last axis starts with the reference, empty if there is none, then the periods."""

    column: Column
    rows: Array
    present: Array
    held: Array
    """Rows by segment, followed value and period. The values are categories, or numbers that repeat."""
    values: Array
    """By segment, the followed values."""
    is_placeholder: Array
    moments: Sums
    """For numbers: `mean`, `sd`, `low`, `high`, and the `sized` (not zero) rows' `log_mean` and `log_sd`."""
    psi: Array
    """By segment and period, with no entry for the reference; unknown where noise could explain it."""


@dataclass(frozen=True)
class Ranking:
    """By segment and period."""

    auc: Array
    promised_auc: Array
    """The AUC that the same scores would reach if they were true probabilities."""
    calibration_error: Array
    scores: Scores


@dataclass(frozen=True)
class Evidence:
    scope: Scope
    inputs: Sums
    outcomes: Sums
    maturity: Maturity
    tracks: tuple[Track, ...]
    copies: Sums
    last_days: Array
    """Rows by segment in the last 24 hours and the same hours of earlier weeks, oldest first; unknown if quiet."""
    ranking: Ranking | None
    links: dict[str, Sums]


def trained_through(sums: Sums) -> Array:
    """By segment and period, the end of the newest serving model's training data."""
    trained = sums.get("trained", np.full(sums["rows"].shape, -np.inf))
    return carried(np.where(np.isfinite(trained), trained, np.nan))
