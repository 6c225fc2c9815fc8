"""The questions that lead to a verdict, in the order in which they are asked."""

from collections.abc import Callable
from dataclasses import dataclass

from whenfit.diagnose.findings import Verdict
from whenfit.diagnose.performance.assessment import Say
from whenfit.stats.arrays import Array


@dataclass(frozen=True)
class RuleMatch:
    """One way to answer yes. Arrays are by segment."""

    cause: str
    applies: Array
    say: Say
    since: Array | None = None
    """A period."""
    known_by: Array | None = None
    """An instant."""
    columns: Callable[[int], list[str]] | None = None
    verdict: Verdict | None = None
    """Where it is not the question's."""


@dataclass(frozen=True)
class VerdictRule:
    text: str
    verdict: Verdict
    answers: list[RuleMatch]
    """The first that applies is given."""
    otherwise: Say
