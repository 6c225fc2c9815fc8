"""Refit policies played on the segments of a user's table."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from whenfit.allocation import experiments
from whenfit.allocation.amounts import Layout, check_amount, check_count
from whenfit.allocation.evidence import ChangeLog, find_rates
from whenfit.allocation.fleet import Fleet
from whenfit.allocation.fleet_table import FleetTable
from whenfit.allocation.optimum import square_root_refits, total_exposure
from whenfit.allocation.simulation import Outcome, at_rates, compare, draw_world
from whenfit.config.errors import InputError, flag
from whenfit.data.sources.tables import Source
from whenfit.stats.arrays import ratio

MOST_RUNS = 1000
MOST_EVENTS_IN_A_RUN, MOST_EVENTS = 10_000_000, 200_000_000
_TIMER_TURNS = 40


@dataclass(frozen=True)
class FleetTrial:
    fleet: Fleet
    budget: float
    horizon: float
    """The periods that a run is scored over."""
    notes: list[str]


def check_simulation(
    runs: int, seed: int, *, paper: bool, table: Source, of_table: Mapping[str, Any]
) -> tuple[int, int]:
    """The runs and the seed. `of_table` are the options that the paper's fleets have no use for."""
    runs, seed = check_count("runs", runs, 1, MOST_RUNS), check_count("seed", seed, 0, 2**32 - 1)
    if paper == (table is not None):
        raise InputError("simulate", "it needs a table or the paper's fleets.", "Give one of a table and --paper.")
    for name, value in of_table.items():
        if paper and value is not None:
            raise InputError(flag(name), "it does not apply to --paper.", "Leave it out, or give a table instead.")
    return runs, seed


def read_trial(
    table: Source,
    layout: Layout,
    changes: ChangeLog,
    budget: float | None,
    horizon: float | None,
    min_refits: float | None,
    max_refits: float | None,
) -> FleetTrial:
    if budget is None:
        raise InputError("simulate", "a table needs a budget.", "Give the refit cost per period with --budget.")
    budget = check_amount("budget", budget, positive=True)
    source = FleetTable(table, layout)
    rate, notes = find_rates(source, changes, layout)
    fleet = source.fleet(rate, budget, min_refits, max_refits)
    if not (fleet.weight * fleet.rate).any():
        raise InputError(source.name, "no segment has both a weight and a rate.", "Give one a positive value of each.")
    turns = _TIMER_TURNS * float(fleet.cost.sum()) / budget
    horizon = turns if horizon is None else check_amount("horizon", horizon, positive=True)
    return FleetTrial(fleet, budget, horizon, notes + source.notes())


def play_policies(trial: FleetTrial, runs: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """How each policy did, and the optimum's expected saving at each error in the rates."""
    fleet, budget, horizon = trial.fleet, trial.budget, trial.horizon
    rates = {name: rule(fleet, budget) for name, rule in experiments.RULES.items()}
    rates["square_root"] = square_root_refits(fleet, budget)
    # Solving again under noise costs about as much per segment as twenty events.
    events = 2 * horizon * (fleet.rate.sum() + max(refits.sum() for refits in rates.values())) + 20 * len(fleet)
    if events > MOST_EVENTS_IN_A_RUN or events * runs > MOST_EVENTS:
        fault = (
            f"a run would take {events:,.0f} events. "
            f"The limits are {MOST_EVENTS_IN_A_RUN:,} in one run and {MOST_EVENTS:,} in all."
        )
        raise InputError("simulate", fault, "Lower --horizon or --runs, or use allocate for the expected figures.")

    policies = {name: at_rates(refits) for name, refits in rates.items()}
    # One run at a time keeps memory flat.
    played = [compare(draw_world([fleet], budget, horizon, (seed, run)), policies) for run in range(runs)]
    outcomes = {
        name: Outcome(*np.concatenate([(run[name].exposure, run[name].spent) for run in played], axis=1))
        for name in policies
    }
    timer = outcomes["timer"]
    table = pl.DataFrame(
        {
            "name": name,
            "spent": float(outcome.spent.mean() / horizon),
            "exposure": float(outcome.exposure.mean()),
            "expected_exposure": total_exposure(fleet, rates[name]),
            "saving": outcome.saving_over(timer),
            "sd": float(ratio((outcome.exposure - timer.exposure).std(), timer.exposure.mean())),
            "win_share": outcome.win_share(timer),
        }
        for name, outcome in outcomes.items()
    ).fill_nan(None)
    noise = pl.DataFrame(
        {"noise": noise, "saving": experiments.expected_saving([fleet] * (runs if noise else 1), budget, noise, seed)}
        for noise in experiments.NOISES
    )
    return table, noise
