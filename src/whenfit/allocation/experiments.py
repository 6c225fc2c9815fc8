"""The experiments of the differential-refresh paper, on its kind of fleet or on any other."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from whenfit.allocation import optimum as allocation
from whenfit.allocation.exposure import refit_index
from whenfit.allocation.fleet import Fleet
from whenfit.allocation.optimum import Rule, optimal_refits, total_exposure, uniform_refits
from whenfit.allocation.simulation import (
    Changes,
    Policy,
    World,
    at_rates,
    by_priority,
    changes_by_period,
    compare,
    draw_world,
)
from whenfit.stats.arrays import Array

# The paper does not give its profiles. These three settings are the only ones calibrated to its tables.
SPREADS = {"low": 0.08, "moderate": 0.425, "high": 0.58, "extreme": 0.9}
"""The standard deviation of log weight and of log rate."""
DRIFTS = {"sparse": 1.0, "moderate": 0.25, "frequent": 0.02}
"""The mean rate times the timer's interval."""
HORIZON = 10.0
"""The mean rate times the simulated time."""

SEGMENTS = 40
REALIZED_ROWS = [(level, refreshes) for level in ("moderate", "high") for refreshes in (10, 20, 40)]
NOISY_LEVELS = ("moderate", "high", "extreme")
NOISES = (0.0, 0.1, 0.25, 0.5)
PERIODS = 200
"""How often in a horizon a policy that ranks segments gets to act."""
RULES: dict[str, Rule] = {
    "timer": uniform_refits,
    "optimal": optimal_refits,
    "naive": allocation.threshold_refits,
}
_PROFILES, _CHANGES, _NOISE = range(3)

Row = dict[str, Any]


def draw_fleets(level: str, runs: int, seed: int) -> list[Fleet]:
    """Lognormal weights and rates, each with mean 1. Levels share their draws and differ in spread alone."""
    draws = np.exp(SPREADS[level] * np.random.default_rng((seed, _PROFILES)).standard_normal((runs, 2, SEGMENTS)))
    draws /= draws.mean(axis=-1, keepdims=True)
    ones = np.ones(SEGMENTS)
    return [Fleet(weight, rate, ones, ones * 0, ones * np.inf) for weight, rate in draws]


def budget_named(name: str) -> float:
    return SEGMENTS / DRIFTS[name]


def expected_saving(fleets: Sequence[Fleet], budget: float, noise: float = 0.0, seed: int = 0) -> float:
    """The optimum's mean saving over the timer, when each rate it is given is off by a factor in 1 ± `noise`."""
    random = np.random.default_rng((seed, _NOISE))

    def saving(fleet: Fleet) -> float:
        believed = replace(fleet, rate=fleet.rate * (1 + noise * random.uniform(-1, 1, len(fleet))))
        exposed = total_exposure(fleet, optimal_refits(believed, budget))
        return allocation.saving(exposed, total_exposure(fleet, uniform_refits(fleet, budget)))

    return float(np.mean([saving(fleet) for fleet in fleets]))


def analytical_table(runs: int, seed: int) -> Iterator[Row]:
    for level in SPREADS:
        for name in DRIFTS:
            saving = expected_saving(draw_fleets(level, runs, seed), budget_named(name))
            yield {"heterogeneity": level, "budget": name, "saving": saving}


def noise_table(runs: int, seed: int) -> Iterator[Row]:
    for level in NOISY_LEVELS:
        for noise in NOISES:
            saving = expected_saving(draw_fleets(level, runs, seed), budget_named("moderate"), noise, seed)
            yield {"heterogeneity": level, "noise": noise, "saving": saving}


def paper_world(level: str, refreshes: int, runs: int, seed: int) -> World:
    """The world of one row of Table 2, where the timer refits every segment `refreshes` times in a horizon."""
    return draw_world(draw_fleets(level, runs, seed), SEGMENTS * refreshes / HORIZON, HORIZON, (seed, _CHANGES))


def following(rule: Rule) -> Policy:
    return lambda world: at_rates(np.stack([rule(fleet, world.budget) for fleet in world.fleets]))(world)


def highest_index_first(world: World) -> Changes:
    """The optimum without solving for it."""
    weight, rate, cost = (world.stacked(field) for field in ("weight", "rate", "cost"))

    def priority(_period: int, age: Array) -> Array:
        return refit_index(weight, rate, cost, age)

    return by_priority(world, PERIODS, priority)


def watching_a_signal(world: World) -> Changes:
    """Sees, after each period, a reading with unit noise that is one higher while the model is stale."""
    weight, rate, cost = (world.stacked(field) for field in ("weight", "rate", "cost"))
    changed, random = changes_by_period(world, PERIODS) > 0, world.random(1)
    length = world.horizon / PERIODS
    is_stale, belief = np.zeros(world.shape, bool), np.zeros(world.shape)

    def priority(period: int, age: Array) -> Array:
        nonlocal is_stale, belief
        if period:
            has_served = age > 1.5 * length
            is_stale = (is_stale & has_served) | changed[..., period - 1]
            prior = 1 - (1 - belief * has_served) * np.exp(-rate * length)
            odds = np.exp(is_stale + random.standard_normal(world.shape) - 0.5)
            belief = prior * odds / (prior * odds + 1 - prior)
        # A refit of a stale model buys fresh time until the next change.
        return np.asarray(weight * belief / (rate * cost))

    return by_priority(world, PERIODS, priority)


RIVALS: dict[str, Policy] = {"index": highest_index_first, "signal": watching_a_signal}
"""Policies that Table 2 reports beside the paper's."""


def realized_table(runs: int, seed: int, rivals: Mapping[str, Policy] = RIVALS) -> Iterator[Row]:
    policies = {name: following(rule) for name, rule in RULES.items()} | dict(rivals)
    for level, refreshes in REALIZED_ROWS:
        outcomes = compare(paper_world(level, refreshes, runs, seed), policies)
        timer = outcomes.pop("timer")
        savings = {name: outcome.saving_over(timer) for name, outcome in outcomes.items()}
        wins = outcomes["optimal"].win_share(timer)
        yield {"heterogeneity": level, "refreshes": refreshes, **savings, "win_share": wins}
