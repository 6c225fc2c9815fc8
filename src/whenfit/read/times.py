"""Columns into instants, without guessing where a spelling is ambiguous."""

import re
from datetime import datetime

import polars as pl

from whenfit.core.errors import InputError, flag
from whenfit.core.periods import DAY
from whenfit.core.settings import Settings
from whenfit.read.numbers import is_missing, is_textual, refuse_rows, text_of
from whenfit.read.tables import Table

_YEAR_FIRST = ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d"]
_NAMED_MONTH = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"]
_CLOCKS = ["", " %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"]
_ZONES = ["", "%#z", " %#z", " UTC"]
_NUMERIC_DATE = re.compile(r"\d{1,2}([/.-])\d{1,2}\1(\d{4}|\d{2})\b")
_EARLIEST, _LATEST = -70 * 365 * DAY, 230 * 365 * DAY


def read_instants(table: Table, column: str, setting: str, settings: Settings, *, required: bool = False) -> pl.Expr:
    """The column in microseconds since 1970, UTC. Times without a zone are on the clocks of `settings.timezone`."""
    dtype = table.schema[column]
    repair = f"Check that {flag(setting)} names a column of dates or times"
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        instants = pl.col(column).dt.epoch("us")
    elif isinstance(dtype, pl.Datetime) or dtype in (pl.Date, pl.Null):
        instants = _from_clock(pl.col(column).cast(pl.Datetime("us")), settings.timezone)
    elif is_textual(dtype) or (dtype.is_integer() and settings.date_format):
        instants = _from_text(table, column, settings)
        repair += ", or give their format with --date-format, such as %d/%m/%Y"
    elif table.frame.select(pl.col(column).is_null().all()).collect().item():
        instants = pl.lit(None, pl.Int64)
    else:
        raise InputError(table.name, f'column "{column}" holds {dtype}, not dates or times.', f"{repair}.")
    wrong = ~instants.is_between(_EARLIEST, _LATEST).fill_null(False)
    if not required:
        wrong &= ~is_missing(text_of(column)) if is_textual(dtype) else pl.col(column).is_not_null()
    refuse_rows(table, column, wrong, "a date or time between 1900 and 2200", f"{repair}.")
    return instants


def _from_clock(clock: pl.Expr, timezone: str) -> pl.Expr:
    if timezone == "UTC":
        return clock.dt.epoch("us")

    def place(times: pl.Expr) -> pl.Expr:
        return times.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("us")

    # A time inside the hour that the clocks skip belongs to the hour after.
    return pl.coalesce(place(clock), place(clock + pl.duration(hours=1)))


def _parse(text: pl.Expr, form: str, timezone: str) -> pl.Expr:
    parsed = text.str.to_datetime(form, time_unit="us", strict=False)
    return parsed.dt.epoch("us") if re.search(r"%[:#]*z|%s|UTC", form) else _from_clock(parsed, timezone)


def _from_text(table: Table, column: str, settings: Settings) -> pl.Expr:
    text = text_of(column)
    # One value of each shape, so that a column may mix spellings such as whole and fractional seconds.
    present = table.frame.select(text.alias("text")).filter(~is_missing(pl.col("text")))
    shape = pl.col("text").str.len_bytes() * 2 + pl.col("text").str.contains("T", literal=True)
    examples = present.group_by(shape.alias("shape")).agg(pl.col("text").min()).sort("shape").head(40).collect()
    forms: list[str] = []
    for example in examples["text"]:
        forms += _forms_of(example, table, column, settings)[:1]
    parsed = [_parse(text, form, settings.timezone) for form in dict.fromkeys(forms)]
    return pl.coalesce(parsed) if parsed else pl.lit(None, pl.Int64)


def _forms_of(example: str, table: Table, column: str, settings: Settings) -> list[str]:
    if settings.date_format and _matching(example, [settings.date_format]):
        return [settings.date_format]
    if numeric := _NUMERIC_DATE.match(example):
        dates = [settings.date_format or _day_or_month_first(table, column, numeric)]
    else:
        dates = _YEAR_FIRST if re.match(r"\d{4}\D", example) else _NAMED_MONTH
    clocks = [clock + zone for clock in _CLOCKS[1:] for zone in _ZONES] if ":" in example else [""]
    return _matching(example, [date + clock for date in dates for clock in clocks])


def _matching(example: str, forms: list[str]) -> list[str]:
    try:
        tried = pl.select(_parse(pl.lit(example), form, "UTC").alias(form) for form in forms)
    except (pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
        fault = f'"{forms[0]}" is not a date format.'
        raise InputError("--date-format", fault, "Write it as for strftime, such as %d/%m/%Y %H:%M.") from None
    return [form for form in forms if tried[form].item() is not None]


def _day_or_month_first(table: Table, column: str, example: re.Match[str]) -> str:
    mark, year = example[1], "%Y" if len(example[2]) == 4 else "%y"
    day_first, month_first = f"%d{mark}%m{mark}{year}", f"%m{mark}%d{mark}{year}"
    parts = [text_of(column).str.extract(r"^(\d{1,2})\D(\d{1,2})\D", group).cast(pl.Int8).max() for group in (1, 2)]
    first, second = table.frame.select(first=parts[0], second=parts[1]).collect().row(0)
    if (first > 12) != (second > 12):
        return day_first if first > 12 else month_first
    shown = datetime(2024, 2, 1)
    raise InputError(
        table.name,
        f'"{example[0]}" in column "{column}" could have the day or the month first.',
        f"Give the format: --date-format {day_first} if 1 February is {shown.strftime(day_first)}, "
        f"or {month_first} if it is {shown.strftime(month_first)}.",
    )
