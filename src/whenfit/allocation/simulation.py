"""A discrete-event simulation: Poisson changes, refits, and the time spent stale between the two.

A world holds several independent runs. Each segment of each run is a lane, numbered run by run.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from whenfit.allocation.calendar import evenly_spaced
from whenfit.allocation.fleet import Fleet
from whenfit.stats.arrays import Array, ratio


@dataclass(frozen=True)
class Changes:
    lane: Array
    time: Array


@dataclass(frozen=True)
class World:
    """Every model is fresh at time 0. The first horizon is a warm-up, and only the second is scored."""

    fleets: Sequence[Fleet]
    """One per run, all of one size."""
    budget: float
    """Refit cost per unit of time, in each run."""
    horizon: float
    changes: Changes
    """In order of lane, then time."""
    seed: tuple[int, ...]

    @property
    def end(self) -> float:
        return 2 * self.horizon

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.fleets), len(self.fleets[0])

    def stacked(self, field: str) -> Array:
        """A field of the fleets, by run and segment."""
        return np.stack([getattr(fleet, field) for fleet in self.fleets])

    def random(self, stream: int) -> np.random.Generator:
        """Draws that are independent of the changes and of every other stream."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(stream,)))


Policy = Callable[[World], Changes]
"""Gives the refits from time 0 to the world's end."""


@dataclass(frozen=True)
class Outcome:
    """One entry per run, over the scored horizon."""

    exposure: Array
    """Weight times the share of time spent stale, summed over segments."""
    spent: Array

    def saving_over(self, timer: "Outcome") -> float:
        """The share of the timer's exposure avoided, over all runs together."""
        return float(1 - ratio(self.exposure.sum(), timer.exposure.sum()))

    def win_share(self, rival: "Outcome") -> float:
        return float(np.mean(self.exposure < rival.exposure))


def draw_world(fleets: Sequence[Fleet], budget: float, horizon: float, seed: tuple[int, ...]) -> World:
    random, end = np.random.default_rng(seed), 2 * horizon
    counts = random.poisson(np.concatenate([fleet.rate for fleet in fleets]) * end)
    lane = np.repeat(np.arange(len(counts)), counts)
    share = np.sort(lane + random.random(len(lane))) - lane
    return World(fleets, budget, horizon, Changes(lane, share * end), seed)


def compare(world: World, policies: Mapping[str, Policy]) -> dict[str, Outcome]:
    """Every policy meets the same changes."""
    return {name: score(world, policy(world)) for name, policy in policies.items()}


def score(world: World, refits: Changes) -> Outcome:
    """A lane is stale from the first change after a refit until the next refit."""
    (runs, segments), changes = world.shape, world.changes
    lanes = np.arange(runs * segments)

    def keyed(lane: Array, time: Array | float) -> Array:
        return np.asarray(lane * (2 * world.end) + time)

    # The end of the world closes every lane's last stale spell. A stable sort merges runs that are already in order.
    closings = np.sort(np.concatenate([keyed(refits.lane, refits.time), keyed(lanes, world.end)]), kind="stable")
    closed_by = np.searchsorted(closings, keyed(changes.lane, changes.time))
    first = np.diff(closed_by, prepend=-1) > 0
    lane = changes.lane[first]
    stale = closings[closed_by[first]] - keyed(lane, np.maximum(changes.time[first], world.horizon))
    exposed = world.stacked("weight").ravel()[lane] * np.maximum(stale, 0) / world.horizon
    paid = refits.lane[refits.time >= world.horizon]
    return Outcome(
        exposure=np.bincount(lane // segments, exposed, minlength=runs),
        spent=np.bincount(paid // segments, world.stacked("cost").ravel()[paid], minlength=runs),
    )


def at_rates(refits: Array) -> Policy:
    """Refit each lane at even gaps. `refits` is per unit of time, by run and segment or by segment."""

    def policy(world: World) -> Changes:
        rates = np.broadcast_to(refits, world.shape)
        # Systematic sampling: each phase is uniform, yet a run's count in the scored horizon is the exact total.
        owed = rates * world.horizon
        phase = world.random(0).random((len(rates), 1)) - (np.cumsum(owed, axis=1) - 2 * owed)
        return Changes(*evenly_spaced(rates.ravel(), phase.ravel() % 1, world.end))

    return policy


def by_priority(world: World, periods: int, priority: Callable[[int, Array], Array]) -> Changes:
    """At the start of each period, refit in order of priority while the budget earned so far lasts.

    There are `periods` in a horizon. `priority(period, age)` is called for each period in turn, with
    each model's age in units of time by run and segment. Only a positive priority is funded.
    """
    cost, length = world.stacked("cost"), world.horizon / periods
    refitted, credit = np.zeros(world.shape, np.intp), np.zeros((len(cost), 1))
    lanes, times = [], []
    for period in range(2 * periods):
        credit += world.budget * length
        wanted = priority(period, (period - refitted) * length)
        order = np.argsort(-wanted, axis=1, kind="stable")
        affordable = np.cumsum(np.take_along_axis(cost, order, axis=1), axis=1) <= credit * (1 + 1e-9)
        funded = np.zeros(world.shape, bool)
        np.put_along_axis(funded, order, affordable, axis=1)
        funded &= wanted > 0
        credit -= (cost * funded).sum(axis=1, keepdims=True)
        refitted[funded] = period
        lanes.append(np.flatnonzero(funded))
        times.append(np.full(len(lanes[-1]), world.horizon * (period / periods)))
    return Changes(np.concatenate(lanes), np.concatenate(times))


def changes_by_period(world: World, periods: int) -> Array:
    """Counts by run, segment and period, on the periods of `by_priority`: the truth behind a change signal."""
    period = np.minimum((world.changes.time / world.horizon * periods).astype(np.intp), 2 * periods - 1)
    counts = np.bincount(world.changes.lane * 2 * periods + period, minlength=np.prod(world.shape) * 2 * periods)
    return counts.reshape(*world.shape, 2 * periods)
