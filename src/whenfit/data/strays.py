"""Stray dates: a few rows, far from the rest, that would otherwise become the present or the baseline."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.config import words
from whenfit.config.errors import InputError
from whenfit.data.engine import Engine, merging
from whenfit.stats.arrays import Array
from whenfit.stats.periods import DAY, HOUR, to_clock

_ABSURD_GAP, _STRAY_SHARE = 5 * 365 * DAY, 0.01
_LEAST_GAP = DAY
_LEAST_GAP_IN_OUTCOMES = 7 * DAY
"""Delays have long tails, so the last few outcomes are days apart."""
_GAP_FACTOR, _RECURRING = 3, 3
"""A gap is odd at this many times the longest that has come this often, such as a weekend's."""
_HANDFUL, _SHARE_OF_A_DAY = 3, 0.05
"""Past both of these, the rows after a gap show that the log has resumed."""
_FEWEST_ROWS = 20
"""With fewer, there is no telling what is usual."""


@dataclass(frozen=True)
class Strays:
    """Those at one end of a table."""

    rows: int
    nearest: int
    """The instant of the one that is closest to the rest."""
    gap: int

    def say(self, noun: str, side: str, timezone: str) -> str:
        clock = to_clock(self.nearest, timezone)
        dated = f"{words.day(clock)} {clock:%H:%M}".removesuffix(" 00:00")
        dated += "" if self.rows == 1 else " or later" if side == "after" else " or earlier"
        return f"{words.counted(self.rows, noun)} dated {dated}, {words.counted(self.gap / DAY, 'day')} {side} the rest"


def count_hours(rows: pl.LazyFrame, instants: pl.Expr, engine: Engine) -> pl.DataFrame:
    """For each `hour` that has any, in order: its `rows`, and their `first` and `last` instants."""
    at = pl.col("at")
    by_hour = rows.select(at=instants).drop_nulls().group_by(hour=at // HOUR)
    counted = by_hour.agg(rows=pl.len(), first=at.min(), last=at.max())
    return engine.gather(counted, merging("hour", lowest=["first"], highest=["last"])).sort("hour")


def without_strays(
    rows: pl.LazyFrame, column: str, hours: pl.DataFrame, timezone: str, *, keeps_late: bool
) -> tuple[pl.LazyFrame, list[str]]:
    """The rows whose `column` is no stray date, and notes. `hours` are its `count_hours`.

    `keeps_late` is for where the present is given, and so cannot jump.
    """
    first, last, many = (hours[name].to_numpy() for name in ("first", "last", "rows"))
    notes = []
    if early := _last_strays(-last[::-1], -first[::-1], many[::-1], _LEAST_GAP):
        early = Strays(early.rows, -early.nearest, early.gap)
        rows = rows.filter(pl.col(column) > early.nearest)
        notes.append(f"Left out as stray: {early.say('row', 'before', timezone)}.")
    if not keeps_late and (late := _last_strays(first, last, many, _LEAST_GAP)):
        rows = rows.filter(pl.col(column) < late.nearest)
        notes.append(f"Left out as stray: {late.say('row', 'after', timezone)}. If the date is right, give as_of.")
    return rows, notes


def find_stray_outcomes(hours: pl.DataFrame, last_made: int) -> Strays | None:
    """`hours` count when outcomes became known. One that is not long after the last prediction moves nothing."""
    first, last, many = (hours[name].to_numpy() for name in ("first", "last", "rows"))
    return _last_strays(first, last, many, _LEAST_GAP_IN_OUTCOMES, last_made)


def _last_strays(first: Array, last: Array, rows: Array, least_gap: int, after: int | None = None) -> Strays | None:
    """The arrays are by hour. No gap starts before `after`."""
    if rows.sum() <= _FEWEST_ROWS:
        return None
    gaps, before = first[1:] - last[:-1], np.cumsum(rows, dtype=np.int64)[:-1]
    clear = gaps if after is None else first[1:] - np.maximum(last[:-1], after)
    beyond = int(rows.sum()) - before
    may_be = (clear > least_gap) & (beyond <= max(_HANDFUL, _STRAY_SHARE * rows.sum())) & (before >= _FEWEST_ROWS)
    for gap in np.flatnonzero(may_be).tolist():
        unusual_gap = max(_GAP_FACTOR * np.sort(gaps[:gap])[-_RECURRING:][:1].sum(), least_gap)
        days = np.unique(first[: gap + 1] // DAY, return_inverse=True)[1]
        a_day = np.median(np.bincount(days, rows[: gap + 1]))
        groups = np.bincount(np.cumsum(gaps[gap:] > unusual_gap), rows[gap + 1 :])
        # A few series resume with one row each, which is a whole day's.
        most = max(min(_HANDFUL, a_day - 1), _SHARE_OF_A_DAY * a_day, 1)
        if clear[gap] > unusual_gap and groups.max() <= most:
            return Strays(int(beyond[gap]), int(first[gap + 1]), int(clear[gap]))
    return None


def refuse_absurd_dates(hours: pl.DataFrame, place: str) -> None:
    """A few rows dated years from the rest are placeholders or misread, which casts doubt on the column."""
    times, rows = hours["first"].to_numpy(), hours["rows"].to_numpy()
    rows_before = np.cumsum(rows)[:-1]
    few = np.minimum(rows_before, rows.sum() - rows_before)
    for gap in np.flatnonzero((np.diff(times) > _ABSURD_GAP) & (few <= _STRAY_SHARE * rows.sum()))[:1]:
        stray = times[gap] if few[gap] == rows_before[gap] else times[gap + 1]
        fault = (
            f"{words.day(to_clock(stray))} is years from the rest of the log ({words.counted(few[gap], 'such row')})."
        )
        raise InputError(place, fault, "Correct or remove the stray dates.")
