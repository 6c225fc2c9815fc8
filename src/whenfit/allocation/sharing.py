"""A budget shared among the segments of a table, beside the square-root law and a timer."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from whenfit.allocation import optimum
from whenfit.allocation.amounts import Layout, check_amount
from whenfit.allocation.dates import dated_refits, period_edges
from whenfit.allocation.evidence import ChangeLog, find_rates
from whenfit.allocation.exposure import exposure
from whenfit.allocation.fleet_table import FleetTable
from whenfit.config.errors import InputError
from whenfit.data.sources.tables import Source
from whenfit.stats.arrays import ratio


@dataclass(frozen=True, repr=False, eq=False)
class AllocationData:
    segments: pl.DataFrame
    budget: float
    spent: float
    period: str | None
    exposure: float
    square_root_exposure: float
    uniform_exposure: float
    saving: float
    """The share of the timer's exposure that the optimum avoids."""
    price_of_uniformity: float
    """What the saving approaches as refits become frequent."""
    calendar: pl.DataFrame | None
    notes: tuple[str, ...]


def share_budget(
    table: Source,
    layout: Layout,
    changes: ChangeLog,
    budget: float,
    min_refits: float | None,
    max_refits: float | None,
    calendar: int | None,
    start: str | date | None,
) -> AllocationData:
    budget = check_amount("budget", budget)
    if calendar is None and start is not None:
        raise InputError("--start", "it needs a calendar.", "Say how many periods to lay out, such as --calendar 12.")
    edges = None if calendar is None else period_edges(calendar, start, layout.settings)
    source = FleetTable(table, layout)
    rate, notes = find_rates(source, changes, layout)
    fleet = source.fleet(rate, budget, min_refits, max_refits)

    refits = optimum.optimal_refits(fleet, budget)
    by_law, by_timer = optimum.square_root_refits(fleet, budget), optimum.uniform_refits(fleet, budget)
    exposed = exposure(fleet.weight, fleet.rate, refits)
    timer_exposure = optimum.total_exposure(fleet, by_timer)
    segments = source.labels().with_columns(
        weight=fleet.weight,
        rate=fleet.rate,
        cost=fleet.cost,
        refits=refits,
        every=pl.Series(ratio(1, refits), nan_to_null=True),
        limit=pl.when(pl.Series(refits >= fleet.most))
        .then(pl.lit("max"))
        .when(pl.Series((refits <= fleet.fewest) & (refits > 0)))
        .then(pl.lit("min")),
        exposure=exposed,
        square_root_refits=by_law,
        uniform_refits=by_timer,
    )
    return AllocationData(
        segments=segments,
        budget=budget,
        spent=min(fleet.spend(refits), budget),  # Any excess is rounding.
        period=layout.settings.period,
        exposure=float(exposed.sum()),
        square_root_exposure=optimum.total_exposure(fleet, by_law),
        uniform_exposure=timer_exposure,
        saving=max(optimum.saving(float(exposed.sum()), timer_exposure), 0.0),
        price_of_uniformity=optimum.price_of_uniformity(fleet),
        calendar=None if edges is None else dated_refits(source, fleet, refits, edges, layout.settings),
        notes=(*notes, *source.notes()),
    )
