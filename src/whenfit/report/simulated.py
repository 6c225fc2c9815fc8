"""Simulations set out as their tables and figures, with the paper's own numbers beside ours."""

import polars as pl

from whenfit.allocation import experiments
from whenfit.allocation.curves import law_points, score_curve
from whenfit.allocation.fleet import Fleet
from whenfit.allocation.trials import FleetTrial, play_policies
from whenfit.report import published
from whenfit.report.figures import Figures
from whenfit.report.simulation import FleetSimulation, PaperSimulation


def paper_simulation(runs: int, seed: int) -> PaperSimulation:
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
        figures=Figures(*score_curve(six), *law_points(typical, experiments.budget_named("frequent")), savings),
        calibrated={
            "spreads": dict(experiments.SPREADS),
            "drifts": dict(experiments.DRIFTS),
            "horizon": experiments.HORIZON,
        },
    )


def fleet_simulation(trial: FleetTrial, runs: int, seed: int) -> FleetSimulation:
    table, noise = play_policies(trial, runs, seed)
    savings = table.filter(pl.col("name") != "timer").select("saving", "sd", group=pl.lit("this fleet"), policy="name")
    figures = Figures(*score_curve(trial.fleet), *law_points(trial.fleet, trial.budget), savings)
    return FleetSimulation(seed, runs, noise, figures, trial.budget, trial.horizon, table, trial.notes)
