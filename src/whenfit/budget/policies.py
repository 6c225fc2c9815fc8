"""whenfit's own policy: the refits that the plan funds, those that corrections hide from it, and whatever is free."""

from collections.abc import Iterator

from whenfit.budget.baselines import timer
from whenfit.core.decisions import Proposal
from whenfit.core.past import NO_ADVICE, Past

_RESERVE = 3
"""The periods of budget that stay in the bank for a shock."""


def follow_plan(past: Past) -> Iterator[Proposal]:
    funded = list(plan_refits(past))
    yield from funded
    if past.budget is not None:
        spent = sum(past.costs[each.segment] for each in funded)
        yield from _hidden_refits(past, past.money - spent - _RESERVE * past.budget)
    yield from free_remedies(past)


def _hidden_refits(past: Past, spare: float) -> Iterator[Proposal]:
    """A recalibration hides a model's decay from the plan, so spare money refits the oldest such models."""
    for name in timer(past):
        serving, advice = past.standings[name].serving, past.advice.get(name)
        if not serving or not advice or advice.refit_now or advice.blocked or advice.verdict == "respecify":
            continue
        is_recalibrated = (serving.correction.intercept, serving.correction.slope) != (0, 1)
        if is_recalibrated and past.ages[name] >= past.periods.rhythm.lasting - 0.5:
            if (spare := spare - past.costs[name]) < 0:
                return
            yield Proposal(name, "refit", "It leans on a recalibration, and there is budget to spare.", is_routine=True)


def corrected_timer(past: Past) -> Iterator[Proposal | str]:
    yield from timer(past)
    yield from free_remedies(past)


def plan_refits(past: Past) -> Iterator[Proposal]:
    for name, advice in sorted(past.advice.items(), key=lambda entry: -entry[1].priority):
        if advice.refit_now:
            yield Proposal(name, "refit", advice.reason)


def free_remedies(past: Past) -> Iterator[Proposal]:
    for name, standing in past.standings.items():
        advice = past.advice.get(name, NO_ADVICE)
        if standing.serving is None or advice.blocked:
            continue
        if standing.earlier and (advice.refit_now or advice.verdict in ("refit", "respecify")):
            yield Proposal(name, "restore", advice.reason, is_routine=True)
        yield Proposal(name, "recalibrate", advice.reason, is_routine=advice.verdict != "recalibrate")
        if advice.verdict == "widen" or standing.serving.correction.factor != 1:
            yield Proposal(name, "widen", advice.reason, is_routine=advice.verdict != "widen")
