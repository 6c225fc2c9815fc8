"""The points of the simulation's first two figures."""

import numpy as np
import polars as pl

from whenfit.allocation.equivalence import age_at, highest_score, score_at
from whenfit.allocation.fleet import Fleet
from whenfit.allocation.optimum import optimal_refits, square_root_refits

_MOST_POINTS = 1000


def score_curve(fleet: Fleet) -> tuple[pl.DataFrame, pl.DataFrame]:
    weight, rate = fleet.weight, fleet.rate
    thresholds = highest_score(weight, rate) * np.array([0.25, 0.5, 0.75])
    timers = [age_at(weight, rate, threshold) for threshold in thresholds]
    ages = np.linspace(0, 2 * timers[-1], 81)
    curve = pl.DataFrame({"age": ages, "score": [score_at(weight, rate, age) for age in ages]})
    return curve, pl.DataFrame({"age": timers, "score": thresholds})


def law_points(fleet: Fleet, budget: float) -> tuple[pl.DataFrame, float | None]:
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
