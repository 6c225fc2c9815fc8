"""What the diagnosis concludes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import polars as pl

from whenfit.core.arrays import Array

Verdict = Literal["fix", "respecify", "refit", "recalibrate", "widen", "wait", "hold"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
"""Most pressing first."""


@dataclass(frozen=True)
class Incident:
    """One broken feed, however many segments and columns show it."""

    cause: str
    columns: tuple[str, ...]
    segments: tuple[str, ...]
    since: str
    reason: str


@dataclass(frozen=True)
class Step:
    """One question on the way to a segment's verdict."""

    question: str
    answer: bool
    evidence: str


@dataclass(frozen=True)
class Diagnosis:
    table: pl.DataFrame
    """By segment: `verdict`, `cause`, `columns`, `reason`, `since`, `exclude`, `known_by`, `factor`, `correction`."""
    incidents: tuple[Incident, ...]
    notes: tuple[str, ...]
    usable: Array
    """The segment-periods with matured outcomes and no broken feed."""
    is_spike: Array
    """By segment: the latest such period is far out, and the one before was not."""
    since: Array
    """By segment, the period in which its miss began; past the last where it has none."""
    has_drifted: Array
    """By segment: its relationship changed, which no correction of the level mends."""
    walk: Callable[[int], list[Step]]


@dataclass(frozen=True)
class NextRefit:
    """What one more refit would buy."""

    model: str
    cost: float
    expected_gain: float | None


@dataclass(frozen=True)
class Funding:
    table: pl.DataFrame
    """By segment: `refit_now`, `funding`, `funding_reason`, `expected_gain` and what they rest on."""
    budget: float | None
    spent: float
    banked_after: float
    next_refit: NextRefit | None
    notes: tuple[str, ...]
