"""A table of change events, or of checks for changes, from which rates are estimated."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from whenfit.allocation.amounts import Layout, Sheet
from whenfit.config.errors import InputError
from whenfit.config.words import counted, listed
from whenfit.data.columns.numbers import refuse_rows
from whenfit.data.columns.times import read_instants
from whenfit.data.sources.tables import Source
from whenfit.stats.arrays import Array
from whenfit.stats.periods import RHYTHMS, to_instant

_ANSWERS = dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "0", "0.0"], False
)


@dataclass(frozen=True)
class Sightings:
    """Every change was seen: a count per segment, over `watched` periods."""

    changes: Array
    watched: float


@dataclass(frozen=True)
class Gaps:
    """One entry per check: the segment's row, the periods since its last check, and what was found."""

    segment: Array
    gap: Array
    changed: Array


def read_changes(
    source: Source, segments: pl.Series, layout: Layout, since: datetime | None, until: datetime | None
) -> tuple[Sightings | Gaps, list[str]]:
    """The evidence, and notes on it. Rows are checks where there is a column `changed`, else changes."""
    settings = layout.settings
    if settings.period is None:
        raise InputError(
            "--changes", "rates need a unit of time.", "Say what the budget is per, such as --period week."
        )
    length = RHYTHMS[settings.period].length
    sheet = Sheet(source, "changes", layout, ())
    table = sheet.table
    time = read_instants(table, table.require(settings.time or "time", "time"), "time", settings, required=True)
    rows = pl.DataFrame([sheet.segments(), sheet.series(time.alias("time"))])
    if changed := table.find("changed"):
        answer = table.text(changed).str.to_lowercase().replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)
        refuse_rows(table, changed, answer.is_null(), "true or false", "Correct the value, or remove the row.")
        rows = rows.with_columns(changed=sheet.series(answer))

    times = rows["time"].to_numpy()
    first = times.min() if since is None else to_instant(since, settings.timezone)
    last = times.max() if until is None else to_instant(until, settings.timezone)
    if last <= first:
        raise InputError(
            table.name, "it covers no time.", "Say when the watch began and ended with --since and --until."
        )

    rows = rows.join(segments.to_frame().with_row_index("row"), on="segment", how="left")
    strangers = rows.filter(pl.col("row").is_null())["segment"].unique().sort()
    rows = rows.drop_nulls("row")
    if rows.is_empty():
        fault = f'none of its segments, such as "{strangers[0][:60]}", is in the table of weights.'
        raise InputError(table.name, fault, "Spell the segments the same way in both.")
    rows = rows.filter(pl.col("time").is_between(first, last))
    notes = []
    if len(strangers):
        notes.append(f"{table.name} has segments with no weight, which were left out: {listed(strangers.to_list())}.")
    if not changed:
        counts = np.bincount(rows.unique(["row", "time"])["row"].to_numpy(), minlength=len(segments))
        watched = float((last - first) / length)
        span = f"{counted(counts.sum(), 'change')} in {watched:.3g} {settings.period}s"
        return Sightings(counts, watched), [f"Rates are estimated from {span}.", *notes]

    checks = rows.group_by("row", "time").agg(pl.col("changed").any()).sort("row", "time")
    # A segment's first check only starts its clock.
    checks = checks.with_columns(gap=pl.col("time").diff().over("row") / length).drop_nulls("gap")
    if checks.is_empty():
        fault = "no segment has two checks in the time watched."
        raise InputError(table.name, fault, "Add checks, or widen --since and --until.")
    gaps = Gaps(*(checks[column].to_numpy() for column in ("row", "gap", "changed")))
    return gaps, [f"Rates are estimated from {counted(len(checks), 'check')}.", *notes]
