"""whenfit's own policy."""

from collections.abc import Iterator

from whenfit.core.decisions import Proposal
from whenfit.core.past import Past


def follow_plan(past: Past) -> Iterator[Proposal]:
    """The refits that the plan funds, and whatever is free."""
    for name, advice in sorted(past.advice.items(), key=lambda entry: -entry[1].priority):
        if advice.refit_now:
            yield Proposal(name, "refit", advice.reason)
    yield from free_remedies(past)


def free_remedies(past: Past) -> Iterator[Proposal]:
    for name, advice in past.advice.items():
        standing = past.standings.get(name)
        if standing is None or standing.serving is None or advice.blocked:
            continue
        if standing.earlier and (advice.refit_now or advice.verdict in ("refit", "respecify")):
            yield Proposal(name, "restore", advice.reason, is_routine=True)
        yield Proposal(name, "recalibrate", advice.reason, is_routine=advice.verdict != "recalibrate")
        if advice.verdict == "widen" or standing.serving.correction.factor != 1:
            yield Proposal(name, "widen", advice.reason, is_routine=advice.verdict != "widen")
