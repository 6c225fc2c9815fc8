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
    sound: Array
    """The segment-periods in which no feed was broken."""
    walk: Callable[[int], list[Step]]
