"""`whenfit.simulate`."""

import os
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from whenfit.allocation import experiments
from whenfit.allocation.amounts import Layout, check_amount, check_count
from whenfit.allocation.equivalence import age_at, highest_score, score_at
from whenfit.allocation.evidence import ChangeLog, find_rates
from whenfit.allocation.fleet import Fleet
from whenfit.allocation.fleet_table import FleetTable
from whenfit.allocation.optimum import optimal_refits, square_root_refits, total_exposure
from whenfit.allocation.simulation import Outcome, at_rates, compare, draw_world
from whenfit.config.errors import InputError, flag
from whenfit.data.sources.tables import Source
from whenfit.report import published
from whenfit.report.figures import Figures
from whenfit.report.simulation import FleetSimulation, PaperSimulation, Simulation
from whenfit.stats.arrays import ratio

MOST_RUNS = 1000
MOST_EVENTS_IN_A_RUN, MOST_EVENTS = 10_000_000, 200_000_000
_TIMER_TURNS = 40
_MOST_POINTS = 1000


def simulate(
    table: Source | None = None,
    *,
    paper: bool = False,
    budget: float | None = None,
    horizon: float | None = None,
    runs: int = 50,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
    min_refits: float | None = None,
    max_refits: float | None = None,
    changes: Source | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    **reading: Any,
) -> Simulation:
    """Play refit policies against the same random changes, and measure how much weight each leaves stale.

    Give a `table` and a `budget` as for `allocate`, whose options apply, or `paper=True` for the
    paper's tables and figures. Each of the `runs` is scored over `horizon` periods, by default forty
    turns of the timer. `out` is a folder for the figures and a page.
    """
    runs, seed = check_count("runs", runs, 1, MOST_RUNS), check_count("seed", seed, 0, 2**32 - 1)
    if paper == (table is not None):
        raise InputError("simulate", "it needs a table or the paper's fleets.", "Give one of a table and --paper.")
    result: Simulation
    if paper:
        limits = {"min_refits": min_refits, "max_refits": max_refits}
        watch = {"changes": changes, "since": since, "until": until}
        for name, value in {"budget": budget, "horizon": horizon, **limits, **watch, **reading}.items():
            if value is not None:
                raise InputError(flag(name), "it does not apply to --paper.", "Leave it out, or give a table instead.")
        result = _simulate_paper(runs, seed)
    else:
        if budget is None:
            raise InputError("simulate", "a table needs a budget.", "Give the refit cost per period with --budget.")
        budget, layout = check_amount("budget", budget, positive=True), Layout.of(reading)
        source = FleetTable(table, layout)
        rate, notes = find_rates(source, ChangeLog(changes, since, until), layout)
        fleet = source.fleet(rate, budget, min_refits, max_refits)
        if not (fleet.weight * fleet.rate).any():
            raise InputError(
                source.name, "no segment has both a weight and a rate.", "Give one a positive value of each."
            )
        turns = _TIMER_TURNS * float(fleet.cost.sum()) / budget
        horizon = turns if horizon is None else check_amount("horizon", horizon, positive=True)
        result = _simulate_fleet(fleet, budget, horizon, runs, seed, notes + source.notes())
    if out is not None:
        result.write(out)
    return result


def _simulate_paper(runs: int, seed: int) -> PaperSimulation:
    realized = published.beside(pl.DataFrame(experiments.realized_table(runs, seed)), published.REALIZED)
    savings = pl.concat(
        realized.group_by(group="heterogeneity", maintain_order=True).agg(
            policy=pl.lit(policy),
            saving=pl.mean(policy),
            sd=pl.std(policy),
            published=pl.mean(f"published_{policy}"),
        )
        for policy in ("optimal", "naive")
    )
    varied, typical = (experiments.draw_fleets(level, 1, seed)[0] for level in ("extreme", "moderate"))
    six = Fleet(**{field: values[:6] for field, values in vars(varied).items()})
    return PaperSimulation(
        seed=seed,
        runs=runs,
        analytical=published.beside(pl.DataFrame(experiments.analytical_table(runs, seed)), published.ANALYTICAL),
        realized=realized,
        noise=published.beside(pl.DataFrame(experiments.noise_table(runs, seed)), published.NOISE),
        figures=Figures(*_score_curve(six), *_law_points(typical, experiments.budget_named("frequent")), savings),
        calibrated={
            "spreads": dict(experiments.SPREADS),
            "drifts": dict(experiments.DRIFTS),
            "horizon": experiments.HORIZON,
        },
    )


def _simulate_fleet(fleet: Fleet, budget: float, horizon: float, runs: int, seed: int, notes: list[str]) -> Simulation:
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
    savings = table.filter(pl.col("name") != "timer").select("saving", "sd", group=pl.lit("this fleet"), policy="name")
    noise = pl.DataFrame(
        {"noise": noise, "saving": experiments.expected_saving([fleet] * (runs if noise else 1), budget, noise, seed)}
        for noise in experiments.NOISES
    )
    figures = Figures(*_score_curve(fleet), *_law_points(fleet, budget), savings)
    return FleetSimulation(seed, runs, noise, figures, budget, horizon, table, notes)


def _score_curve(fleet: Fleet) -> tuple[pl.DataFrame, pl.DataFrame]:
    weight, rate = fleet.weight, fleet.rate
    thresholds = highest_score(weight, rate) * np.array([0.25, 0.5, 0.75])
    timers = [age_at(weight, rate, threshold) for threshold in thresholds]
    ages = np.linspace(0, 2 * timers[-1], 81)
    curve = pl.DataFrame({"age": ages, "score": [score_at(weight, rate, age) for age in ages]})
    return curve, pl.DataFrame({"age": timers, "score": thresholds})


def _law_points(fleet: Fleet, budget: float) -> tuple[pl.DataFrame, float | None]:
    points = pl.DataFrame(
        {
            "risk": fleet.weight * fleet.rate / fleet.cost,
            "refits": optimal_refits(fleet, budget),
            "square_root_refits": square_root_refits(fleet, budget),
        }
    )
    points = points.filter(pl.all_horizontal(pl.all() > 0)).sort("risk")
    risk, refits = pl.col("risk").log(), pl.col("refits").log()
    slope = points.select(pl.when(risk.var() > 1e-12).then(pl.cov(risk, refits) / risk.var())).item()
    return points.gather_every(len(points) // _MOST_POINTS + 1), slope
