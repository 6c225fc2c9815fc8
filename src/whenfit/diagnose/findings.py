"""What the diagnosis concludes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import polars as pl

from whenfit.stats.arrays import Array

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
class Finding:
    """Something learnt of every segment beside its verdict."""

    columns: dict[str, pl.Series]
    say: Callable[[int], str]
    """A clause for `explain`, with no full stop; empty where there is nothing to say."""


def remarks_of(findings: Sequence[Finding]) -> Callable[[int], list[str]]:
    return lambda segment: [f"{clause}." for finding in findings if (clause := finding.say(segment))]


@dataclass(frozen=True)
class Review:
    """How one declared assumption stands in one segment."""

    name: str
    segment: str
    reason: str
    status: str
    ended: str | None
    review_due: bool
    loss_with: float | None
    loss_without: float | None


@dataclass(frozen=True)
class Diagnosis:
    table: pl.DataFrame
    """By segment: `verdict`, `cause`, `columns`, `reason`, `since`, `exclude`, and the rest that docs/plan.md lists."""
    incidents: tuple[Incident, ...]
    notes: tuple[str, ...]
    usable: Array
    """The segment-periods with matured outcomes and no broken feed."""
    is_sound: Array
    """Those with no broken feed and no declared event."""
    is_one_off: Array
    is_spike: Array
    """By segment: the latest such period is far out, and the one before was not."""
    since: Array
    """By segment, the period in which its miss began; past the last where it has none."""
    has_drifted: Array
    """By segment: a refit offers its loss above the old level, which no correction would show."""
    walk: Callable[[int], list[Step]]
    remarks: Callable[[int], list[str]]
    reviews: tuple[Review, ...]
    paused_by: Array
    """By segment, the declared event that holds up its refits; or empty."""
