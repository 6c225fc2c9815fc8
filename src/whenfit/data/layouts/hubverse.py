"""A hub's model output, with a row for each quantile, and its target data."""

from dataclasses import replace
from pathlib import PurePath

import polars as pl

from whenfit.config.errors import InputError
from whenfit.config.words import counted, listed
from whenfit.data.columns.numbers import Numbers, refuse_rows
from whenfit.data.columns.roles import as_text
from whenfit.data.columns.times import made_before, read_as_of, read_instants
from whenfit.data.layouts.inputs import Inputs, first_of, has, remade
from whenfit.data.sources.tables import Table
from whenfit.stats.periods import DAY, RHYTHMS, on_clocks

_OUTPUT = ("output_type", "output_type_id", "value")
_ISSUE = ("forecast_date", "origin_date", "reference_date")
_TARGET = ("target_end_date", "target_date", "date")
_USED = ("quantile", "median", "mean")
# Forecasts that differ in these are about the same outcome.
_ALTERNATIVES = ("model_id", "model", "team", "team_abbr", "model_abbr", "scenario_id")
_KEY = "forecast_key"


def fits(log: Table) -> bool:
    return has(log, *_OUTPUT)


def adapt(inputs: Inputs) -> Inputs:
    log, settings = _with_models(inputs.log), inputs.settings
    issue = log.require(settings.issued_at or first_of(log, *_ISSUE) or "origin_date", "issued_at")
    log, made = made_before(log, issue, "issued_at", settings)
    target = log.require(settings.time, "time") if settings.time else first_of(log, *_TARGET)
    time = read_instants(log, target, "time", settings, required=True) if target else made + _lead(log, inputs)
    target = target or "target_end_date"
    kind = log.text(log.require("output_type")).str.to_lowercase()
    if others := log.frame.select(kind.filter(~kind.is_in(_USED)).unique().sort()).collect().to_series().to_list():
        inputs = inputs.noting(f"Left out, as neither quantiles nor point forecasts: {listed(others)}.")
    if log.frame.select((time < made).any()).collect().item():
        inputs = inputs.noting("Left out, as partly known already: targets dated before their issue.")
    log = log.where(kind.is_in(_USED) & (time >= made))
    described = {issue, target, *map(log.find, (*_OUTPUT, *_ISSUE, *_TARGET, "horizon", *settings.ignore))}
    tasks = sorted(name for name in log.schema if name not in described)
    rows, levels = _one_row_each(log, inputs, {issue: made, target: time}, tasks)
    if inputs.labels is not None:
        shared = [name for name in tasks if inputs.labels.find(name)]
        for name in (name for name in tasks if name not in (*shared, *_ALTERNATIVES) and rows[name].n_unique() > 1):
            fault = f"the forecasts differ by {name}, and it does not say which an outcome is for."
            raise InputError(inputs.labels.name, fault, f'Add the column "{name}".')
        inputs = _with_outcomes(inputs, inputs.labels, target, shared)
        rows = rows.with_columns(_key([pl.col(name) for name in shared], pl.col(target).dt.epoch("us")))
    level = inputs.level_among(round(1 - 2 * low, 9) for low in levels if low < 0.5 and round(1 - low, 9) in levels)
    return replace(inputs, log=remade(log, rows)).implying(
        time=target, issued_at=issue, segment=tuple(tasks), prediction="value", level=level, task="forecast"
    )


def _with_models(log: Table) -> Table:
    """A hub keeps each model in a folder of its name, with files named DATE-MODEL."""
    paths = list(map(PurePath, log.parts))
    is_hub = paths and all(path.name[10:].startswith(f"-{path.parent.name}.") for path in paths)
    if not is_hub or log.find("model_id"):
        return log
    return log.with_file_column("model_id", [path.parent.name for path in paths])


def _lead(log: Table, inputs: Inputs) -> pl.Expr:
    """A horizon counts the unit in its target's name, as in "wk inc flu hosp"; or else periods."""
    target = log.text("target").str.to_lowercase() if "target" in log.schema else pl.lit("")
    period = inputs.settings.period
    unit = pl.coalesce(
        pl.when(target.str.contains(r"\b(wk|week)")).then(7 * DAY),
        pl.when(target.str.contains(r"\b(day|daily)")).then(DAY),
        pl.lit(RHYTHMS[period].length if period in ("day", "week") else None, pl.Int64),
    )
    if log.frame.select(unit.has_nulls()).collect().item():
        repair = "Add target_end_date, or say what its horizons count: --period week or --period day."
        raise InputError(log.name, "it does not say which date a forecast is about.", repair)
    horizon = log.require("horizon")
    return Numbers(log, [horizon]).strict(horizon).cast(pl.Int64, strict=False) * unit


def _one_row_each(
    log: Table, inputs: Inputs, times: dict[str, pl.Expr], tasks: list[str]
) -> tuple[pl.DataFrame, list[float]]:
    """The quantiles side by side, with `value` as the median or else the mean; and their levels."""
    kind, level, value = (log.require(name) for name in _OUTPUT)
    numbers = Numbers(log, [level, value], inputs.settings.decimal)
    share, kinds = numbers.lenient(level).round(6), log.text(kind).str.to_lowercase()
    is_wrong = (kinds == "quantile") & ~share.is_between(0, 1, closed="none").fill_null(False)
    refuse_rows(log, level, is_wrong, "a quantile's level between 0 and 1", "Correct it.")
    keys = {**times, **{name: as_text(log, name) for name in tasks}}
    name = pl.when(kinds == "quantile").then(pl.lit("q") + share.cast(pl.String)).otherwise(kinds)
    long = log.frame.select(**keys, output_type=name, value=numbers.strict(value)).unique().collect()
    if len(twice := long.filter(pl.struct(*keys, "output_type").is_duplicated())):
        fault = f"{counted(len(twice), 'row')} give different values for the same forecast."
        raise InputError(log.name, fault, "If they come from several models, add the column model_id.")
    rows = long.pivot("output_type", index=list(keys), values="value", sort_columns=True).sort(list(keys))
    points = [name for name in ("median", "q0.5", "mean") if name in rows.columns]
    if not points:
        raise InputError(log.name, "it has no median, mean or quantile 0.5.", "Add one, as the point forecast.")
    rows = rows.with_columns(*(on_clocks(rows[name], "UTC") for name in times), value=pl.coalesce(points))
    levels = [float(name[1:]) for name in long["output_type"].unique() if name.startswith("q")]
    unused = ["median", "mean", *(["q0.5"] if levels == [0.5] else [])]
    return rows.drop(unused, strict=False), levels


def _with_outcomes(inputs: Inputs, labels: Table, target: str, shared: list[str]) -> Inputs:
    settings = inputs.settings
    if kind := labels.find("output_type"):
        labels = labels.where(labels.text(kind).str.to_lowercase().is_in(_USED))
    date = labels.require(first_of(labels, target, *_TARGET) or target)
    time = read_instants(labels, date, "time", settings, required=True, before=read_as_of(settings))
    frame = labels.frame.with_columns(_key([as_text(labels, labels.require(name)) for name in shared], time))
    inputs = replace(inputs, labels=labels.holding(frame))
    return inputs.implying(
        id=_KEY, actual=inputs.outcome("observation", "oracle_value"), actual_at=labels.find("as_of")
    )


def _key(tasks: list[pl.Expr], time: pl.Expr) -> pl.Expr:
    return pl.concat_str(*(task.fill_null("") for task in tasks), time, separator="\x1f").alias(_KEY)
