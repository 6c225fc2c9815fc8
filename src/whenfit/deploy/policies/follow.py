"""whenfit's own policy: the refits that the plan funds, and whatever is free."""

from collections.abc import Iterator

from whenfit.deploy.decisions import CORRECTING, Action, Proposal
from whenfit.deploy.policies.baselines import timer
from whenfit.deploy.policies.past import NO_ADVICE, Past


def follow_plan(past: Past) -> Iterator[Proposal]:
    yield from plan_refits(past)
    yield from free_remedies(past)


def corrected_timer(past: Past) -> Iterator[Proposal | str]:
    yield from timer(past)
    yield from free_remedies(past)


def plan_refits(past: Past) -> Iterator[Proposal]:
    for name, advice in sorted(past.advice.items(), key=lambda entry: -entry[1].priority):
        if advice.refit_now:
            yield Proposal(name, "refit", advice.reason)


def free_remedies(past: Past) -> Iterator[Proposal]:
    for name, deployment in past.standings.items():
        advice = past.advice.get(name, NO_ADVICE)
        if deployment.serving is None or advice.blocked:
            continue
        if deployment.earlier and (advice.refit_now or advice.verdict in ("refit", "respecify")):
            yield Proposal(name, "restore", advice.reason, is_routine=True)
        ruling = advice.offer.ruling
        is_notable = ruling is not None and (advice.verdict in CORRECTING or not ruling.promote)
        action: Action = "widen" if advice.offer.only_widens else "recalibrate"
        yield Proposal(name, action, advice.reason, is_routine=not is_notable)
