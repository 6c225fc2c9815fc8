"""`whenfit.allocate`."""

from datetime import UTC, date, datetime
from typing import Any

import numpy as np
import polars as pl

from whenfit.allocation import optimum as allocation
from whenfit.allocation.amounts import Layout, check_amount, check_count, check_instant
from whenfit.allocation.calendar import level_calendar
from whenfit.allocation.evidence import ChangeLog, find_rates
from whenfit.allocation.exposure import exposure
from whenfit.allocation.fleet import Fleet
from whenfit.allocation.fleet_table import FleetTable
from whenfit.config.errors import InputError
from whenfit.config.settings import Settings
from whenfit.data.sources.tables import Source
from whenfit.report.allocation import Allocation
from whenfit.stats.arrays import Array, ratio
from whenfit.stats.periods import RHYTHMS, on_clocks, to_instant

MOST_PERIODS = 10_000
MOST_DATES = 1_000_000


def allocate(
    table: Source,
    *,
    budget: float,
    min_refits: float | None = None,
    max_refits: float | None = None,
    changes: Source | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    calendar: int | None = None,
    start: str | date | None = None,
    **reading: Any,
) -> Allocation:
    """Share a refit budget among segments so that the least weight is stale.

    `table` has the columns `segment`, `weight`, `rate` (changes per period) and optionally `cost`,
    `min_refits`, `max_refits` and `age`. `budget` is the refit cost per period. `changes` is a table of
    change events or checks, watched from `since` to `until`, from which to estimate the rates instead.
    `calendar` asks for the dates of the refits in that many periods from `start`, by default today.
    Both need `period`. The other options name columns (`segment`, `weight`, `rate`, `cost`, `time`) or
    say how values are spelt (`decimal`, `encoding`, `date_format`, `timezone`).
    """
    budget, layout = check_amount("budget", budget), Layout.of(reading)
    if calendar is None and start is not None:
        raise InputError("--start", "it needs a calendar.", "Say how many periods to lay out, such as --calendar 12.")
    edges = None if calendar is None else _period_edges(calendar, start, layout.settings)
    source = FleetTable(table, layout)
    rate, notes = find_rates(source, ChangeLog(changes, since, until), layout)
    fleet = source.fleet(rate, budget, min_refits, max_refits)

    refits = allocation.optimal_refits(fleet, budget)
    by_law, by_timer = allocation.square_root_refits(fleet, budget), allocation.uniform_refits(fleet, budget)
    exposed = exposure(fleet.weight, fleet.rate, refits)
    timer_exposure = allocation.total_exposure(fleet, by_timer)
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
    return Allocation(
        segments=segments,
        budget=budget,
        spent=min(fleet.spend(refits), budget),  # Any excess is rounding.
        period=layout.settings.period,
        exposure=float(exposed.sum()),
        square_root_exposure=allocation.total_exposure(fleet, by_law),
        uniform_exposure=timer_exposure,
        saving=max(allocation.saving(float(exposed.sum()), timer_exposure), 0.0),
        price_of_uniformity=allocation.price_of_uniformity(fleet),
        calendar=None if edges is None else _dated(source, fleet, refits, edges, layout.settings),
        notes=(*notes, *source.notes()),
    )


def _period_edges(calendar: int, start: str | date | None, settings: Settings) -> Array:
    periods = check_count("calendar", calendar, 1, MOST_PERIODS)
    if settings.period is None:
        raise InputError(
            "--calendar", "dates need a unit of time.", "Say what the budget is per, such as --period week."
        )
    every = RHYTHMS[settings.period].every
    begin = datetime.now(UTC) if start is None else check_instant("start", start)
    first = on_clocks(np.array([to_instant(begin, settings.timezone)]), settings.timezone)
    if start is None:
        first = first.dt.truncate("1h" if settings.period == "hour" else "1d")
    # Each edge is counted from the first, so that a month's start on the 31st does not slip to the 28th for good.
    steps = pl.int_range(periods + 1).cast(pl.String) + every.removeprefix("1")
    return pl.select(pl.lit(first).dt.offset_by(steps).dt.epoch("us")).to_series().to_numpy()


def _dated(source: FleetTable, fleet: Fleet, refits: Array, edges: Array, settings: Settings) -> pl.DataFrame:
    periods = len(edges) - 1
    if (dates := refits.sum() * periods) > MOST_DATES:
        fault = f"it would hold {dates:,.0f} refits, and the limit is {MOST_DATES:,}."
        raise InputError("--calendar", fault, "Ask for fewer periods.")
    segment, time = level_calendar(fleet, refits, periods, source.ages())

    def on_wall(instants: Array) -> pl.Series:
        return on_clocks(instants.astype(np.int64), settings.timezone).dt.replace_time_zone(None).dt.round("1s")

    starts = on_wall(edges[time.astype(np.intp)])
    return pl.DataFrame(
        {
            "period": starts if settings.period == "hour" else starts.dt.date(),
            "at": on_wall(np.interp(time, np.arange(periods + 1), edges)),
            "segment": source.segments.gather(segment),
            "cost": fleet.cost[segment],
        }
    )
