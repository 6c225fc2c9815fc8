"""How long a drop in a rate stays hidden, and what faster outcomes would save."""

from dataclasses import dataclass
from datetime import timedelta
from math import ceil, sqrt
from statistics import NormalDist

from pydantic import Field, NonNegativeFloat, PositiveFloat

from whenfit.config.errors import InputError
from whenfit.config.values import Duration, Frozen, Share

_DAYS_A_MONTH, _MONTHS_A_YEAR = 30, 12


@dataclass(frozen=True)
class Route:
    """One way of learning of a drop."""

    name: str
    cases: int
    cases_per_month: float
    days: int
    wrong_decisions: float | None
    """Made because of the drop before it is seen."""
    loss: float | None
    yearly_cost: float | None
    yearly_saving: float | None
    """Against waiting for the outcomes, net of its cost."""


class Drop(Frozen):
    before: float = Field(ge=0, le=1)
    after: float = Field(ge=0, le=1)
    cases_per_month: float = Field(ge=1e-6)
    label_delay: Duration
    alpha: Share = 0.05
    power: float = Field(0.8, ge=0.5, lt=1)
    decision_cost: NonNegativeFloat | None = None
    drops_per_year: PositiveFloat = 1
    proxy_correlation: float | None = Field(None, ge=0.001, le=1)
    proxy_delay: Duration = timedelta(0)
    label_cost: NonNegativeFloat | None = None
    sample_per_month: float | None = Field(None, ge=1e-6)
    sample_delay: Duration = timedelta(0)


def find_routes(drop: Drop) -> list[Route]:
    """By the outcomes themselves, and then by any proxy and any paid sample."""
    gap = abs(drop.before - drop.after)
    if gap < 1e-6:
        raise InputError("after", "it is the same as before.", "Give the rate after the drop that you want to see.")
    reach = NormalDist().inv_cdf(1 - drop.alpha / 2) + NormalDist().inv_cdf(drop.power)
    needed = max(reach**2 * (drop.before * (1 - drop.before) + drop.after * (1 - drop.after)) / gap**2, 1)
    wrong_a_day = gap * drop.cases_per_month / _DAYS_A_MONTH

    def days(cases: float, pace: float, delay: timedelta) -> int:
        return ceil(ceil(cases) * _DAYS_A_MONTH / pace + delay / timedelta(days=1) - 1e-9)

    slowest = days(needed, drop.cases_per_month, drop.label_delay)

    def route(name: str, cases: float, pace: float, delay: timedelta, yearly_cost: float | None) -> Route:
        # The outcomes go on arriving, so no route is worse than waiting for them.
        wrong = wrong_a_day * min(taken := days(cases, pace, delay), slowest)
        loss = None if drop.decision_cost is None else wrong * drop.decision_cost
        spared = (wrong_a_day * slowest - wrong) * drop.drops_per_year
        saving = (
            None if drop.decision_cost is None or yearly_cost is None else spared * drop.decision_cost - yearly_cost
        )
        return Route(name, ceil(cases), pace, taken, *(x and round(x, 2) for x in (wrong, loss, yearly_cost, saving)))

    routes = [route("outcomes", needed, drop.cases_per_month, drop.label_delay, 0)]
    if drop.proxy_correlation is not None:
        routes.append(route("proxy", needed / drop.proxy_correlation**2, drop.cases_per_month, drop.proxy_delay, 0))
    elif drop.proxy_delay:
        raise InputError("proxy_delay", "a proxy's worth depends on how well it tracks.", "Add --proxy-correlation.")
    if drop.sample_per_month or drop.label_cost is not None or drop.sample_delay:
        pace = min(drop.sample_per_month or _best_sample(drop, needed * gap), drop.cases_per_month)
        cost = None if drop.label_cost is None else _MONTHS_A_YEAR * pace * drop.label_cost
        routes.append(route("sample", needed, pace, drop.sample_delay, cost))
    return routes


def _best_sample(drop: Drop, wrong_in_sample: float) -> float:
    """Labels cost in proportion to the pace and wrong decisions in inverse proportion, so the best is a square root."""
    if not drop.label_cost or drop.decision_cost is None:
        return drop.cases_per_month
    at_stake = drop.drops_per_year * wrong_in_sample * drop.cases_per_month * drop.decision_cost
    return max(round(sqrt(at_stake / (_MONTHS_A_YEAR * drop.label_cost))), 1)
