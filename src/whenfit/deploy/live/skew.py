"""The plan checks the log, but trainers read another table. This finds where that table broke on its own."""

from dataclasses import replace

import numpy as np
import polars as pl

from whenfit.data.history import History
from whenfit.deploy.policies.past import Advice
from whenfit.deploy.training import Training

SKEWED = "The newest training data contradicts the log"

_FACTOR, _EMPTY_SHARE, _FEWEST_ROWS = 5, 0.3, 5
_SAME_ROWS = 0.1
"""Counts this close are taken to be of the same rows, so sampling cannot explain a difference."""


def with_skew(advice: dict[str, Advice], history: History, training: Training, models: pl.Series) -> dict[str, Advice]:
    """Periods that contradict the log are left out, and a model is blocked while its newest one does."""
    broken = _contradictions(history, training, models).group_by("model").agg("period", "column", "is_newest")
    labels, advice = training.scope.periods.labels, dict(advice)
    for name, periods, columns, are_newest in broken.iter_rows():
        exclude = tuple(sorted({*advice[name].exclude, *(labels[period] for period in periods)}))
        now = sorted(column for column, is_newest in zip(columns, are_newest, strict=True) if is_newest)
        reason = f"{SKEWED}: {now[0]} is empty or of another size." if now else None
        blocked, blames_model = advice[name].blocked or reason, advice[name].blames_model and not now
        advice[name] = replace(advice[name], exclude=exclude, blocked=blocked, blames_model=blames_model)
    return advice


def _contradictions(history: History, training: Training, models: pl.Series) -> pl.DataFrame:
    """Each `model`, `period` and `column`. One that differs in most periods is prepared differently, not broken."""
    shared = [column for column in history.scope.columns[:-1] if column.name in training.features]
    period = (
        pl.lit(pl.Series(training.scope.periods.edges)).search_sorted(pl.col("time"), side="right").cast(pl.Int64) - 1
    )
    logged = history.rows.with_columns(model=pl.lit(models).gather("segment"), period=period)
    cases = training.cases.values()
    inputs = pl.concat([each.inputs for each in cases])
    owner = np.repeat(np.arange(len(cases)), [len(each.time) for each in cases])
    columns = {
        "model": pl.Series(list(training.cases)).gather(owner),
        "period": np.concatenate([each.period for each in cases]),
        "actual": np.concatenate([each.actual for each in cases]),
    }
    trained = pl.DataFrame(columns | {column.key: inputs[column.name] for column in shared})
    names = {"actual": history.scope.actual, **{column.key: column.name for column in shared}}
    both = _profile(trained.lazy(), names).join(
        _profile(logged, names), on=["model", "period", "column"], suffix="_log"
    )
    is_outcome, rows = pl.col("column") == history.scope.actual, pl.col("rows")
    are_alike = (rows - pl.col("rows_log")).abs() <= _SAME_ROWS * rows
    size, size_in_log = pl.col("size"), pl.col("size_log")
    is_resized = pl.max_horizontal(size, size_in_log) > _FACTOR * pl.min_horizontal(size, size_in_log)
    is_broken = (pl.col("present_log") - pl.col("present") > _EMPTY_SHARE * rows) | is_resized
    return (
        both.filter(are_alike, rows >= pl.when(is_outcome).then(1).otherwise(_FEWEST_ROWS))
        .with_columns(is_broken=is_broken.fill_null(False))
        .with_columns(is_newest=pl.col("period") == pl.col("period").max().over("model", "column"))
        .filter("is_broken", pl.col("is_broken").mean().over("model", "column") < 0.5)
        .collect()
    )


def _profile(rows: pl.LazyFrame, names: dict[str, str]) -> pl.LazyFrame:
    schema = rows.collect_schema()

    def describe(key: str, name: str) -> pl.Expr:
        is_number = schema[key].is_numeric()
        values = pl.col(key).fill_nan(None) if is_number else pl.col(key)
        size = values.abs().mean() if is_number else pl.lit(None, pl.Float64)
        # An outcome that is missing has only not arrived.
        many = values.count() if key == "actual" else pl.len()
        present = values.count().cast(pl.Int64)
        return pl.struct(column=pl.lit(name), rows=many.cast(pl.Int64), present=present, size=size).alias(key)

    cells = rows.group_by("model", "period").agg(describe(key, name) for key, name in names.items())
    return cells.unpivot(index=["model", "period"]).unnest("value").drop("variable")
