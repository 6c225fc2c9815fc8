"""The one step that backtests and live runs share. The policy proposes; this enforces the budget and the vetoes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, get_args

from whenfit.act.work import Loop, carry_out
from whenfit.core.decisions import Action, Decision, Order, Proposal, Standing
from whenfit.core.errors import InputError, suggest
from whenfit.core.past import NO_ADVICE, Past, Policy

_ROUNDING = 1e-9
_NO_STANDING = Standing()
_ACTIONS: tuple[Action, ...] = get_args(Action)


@dataclass(frozen=True)
class Agenda:
    orders: tuple[Order, ...]
    deferred: tuple[Decision, ...]
    """Proposals that were refused, at no cost."""


def step(policy: Policy, past: Past, loop: Loop, each: Callable[..., Iterable[Any]] = map) -> list[Decision]:
    """Orders do not depend on one another, so `each` may run them side by side."""
    agenda = draw_up(policy, past, loop)
    done = each(lambda order: carry_out(order, past.standings.get(order.segment, _NO_STANDING), loop), agenda.orders)
    return [*agenda.deferred, *(decision for decisions in done for decision in decisions)]


def draw_up(policy: Policy, past: Past, loop: Loop) -> Agenda:
    """What will be tried. Nothing is trained, so this is also the dry run."""
    accepted: dict[str, list[Proposal]] = defaultdict(list)
    costs: dict[str, float] = {}
    deferred, money = [], past.money
    for proposal in _proposals(policy, past):
        name = proposal.segment
        cost = past.costs[name] if proposal.action == "refit" else 0.0
        veto = _veto(proposal, past, loop)
        if veto is None and cost > money + _ROUNDING:
            veto = "The budget does not reach it this period."
        if veto is None:
            accepted[name].append(proposal)
            costs[name], money = costs.get(name, 0.0) + cost, money - cost
        elif not proposal.is_routine:
            deferred.append(Decision("deferred", name, proposal.action, past.as_of, veto))
    for name in loop.training.cases:
        standing = past.standings.get(name, _NO_STANDING)
        if standing.shadow is not None and not past.advice.get(name, NO_ADVICE).blocked:
            accepted.setdefault(name, [])
        elif standing.serving is None and _veto(first := Proposal(name, reason="It has no model."), past, loop) is None:
            accepted[name] = [first]
    orders = (
        replace(
            _order(name, past),
            proposals=tuple(sorted(proposals, key=lambda proposal: _ACTIONS.index(proposal.action))),
            cost=costs.get(name, 0.0),
        )
        for name, proposals in accepted.items()
    )
    return Agenda(tuple(orders), tuple(deferred))


def _proposals(policy: Policy, past: Past) -> list[Proposal]:
    """Each action once for a segment. A segment without a model gets its first one free, whatever the policy says."""
    unique: dict[tuple[str, str], Proposal] = {}
    for each in policy(past):
        proposal = Proposal(each, is_routine=True) if isinstance(each, str) else each
        if not isinstance(proposal, Proposal) or proposal.action not in _ACTIONS:
            repair = f"Yield names of segments, or Proposal(name, action) with one of {', '.join(_ACTIONS)}."
            raise InputError("policy", f"it proposed {each!r}.", repair)
        if proposal.segment not in past.costs and proposal.segment not in past.standings:
            fault = f'it proposed "{proposal.segment}", which is no segment or shared model.'
            raise InputError("policy", fault, f"{suggest(proposal.segment, past.costs)}Use the names in past.ages.")
        if proposal.segment in past.ages and proposal.segment in past.costs:
            unique.setdefault((proposal.segment, proposal.action), proposal)
    return list(unique.values())


def _order(name: str, past: Past) -> Order:
    advice = past.advice.get(name, NO_ADVICE)
    return Order(name, past.as_of, (), 0.0, advice.exclude, advice.factor)


def _veto(proposal: Proposal, past: Past, loop: Loop) -> str | None:
    name, standing = proposal.segment, past.standings.get(proposal.segment, _NO_STANDING)
    if blocked := past.advice.get(name, NO_ADVICE).blocked:
        return blocked
    if name not in loop.training.cases:
        return "The training data has no rows for it."
    if proposal.action != "refit":
        return None
    if standing.shadow is not None:
        return "A candidate is still in shadow."
    if standing.tried_at is not None and past.as_of - standing.tried_at < max(loop.cooldown, 1):
        return "A refit was tried within the cooldown."
    order, needed = _order(name, past), loop.settings.gate.min_rows
    since = standing.serving.fit.known_by if standing.serving else None
    if standing.serving and loop.settings.promote in ("always", "shadow"):
        needed = 1
    if (new := len(loop.training.between(name, since, order.at, order.exclude))) < needed:
        return f"It has {new} of the {needed} new outcomes that a refit needs."
    return None
