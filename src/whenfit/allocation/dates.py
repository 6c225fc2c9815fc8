"""The calendar of refits, in the dates of the user's time zone."""

from datetime import UTC, date, datetime

import numpy as np
import polars as pl

from whenfit.allocation.amounts import check_count, check_instant
from whenfit.allocation.calendar import level_calendar
from whenfit.allocation.fleet import Fleet
from whenfit.allocation.fleet_table import FleetTable
from whenfit.config.errors import InputError
from whenfit.config.settings import Settings
from whenfit.stats.arrays import Array
from whenfit.stats.periods import RHYTHMS, on_clocks, to_instant

MOST_PERIODS = 10_000
MOST_DATES = 1_000_000


def period_edges(calendar: int, start: str | date | None, settings: Settings) -> Array:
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


def dated_refits(source: FleetTable, fleet: Fleet, refits: Array, edges: Array, settings: Settings) -> pl.DataFrame:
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
