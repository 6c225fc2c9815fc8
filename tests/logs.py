"""Small logs for tests."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import whenfit

MONDAY = datetime(2024, 1, 1)
WEEK = timedelta(weeks=1)


def spread(week, rows, length=WEEK):
    """Times that fill one week evenly."""
    return np.datetime64(MONDAY + week * WEEK, "us") + (np.arange(rows) + 0.5) / rows * np.timedelta64(length, "us")


def weeks_of(*columns, name="x"):
    """A classifier's log with one week for each list of feature values."""
    return pl.concat(
        pl.DataFrame({"time": spread(week, len(values)), name: values, "prediction": 0.3}, nan_to_null=True)
        for week, values in enumerate(columns)
    )


def classifier_log(weeks=12, rows=400, segments=("a",), seed=0):
    """A healthy classifier of one feature, `x`."""
    rng, parts = np.random.default_rng(seed), []
    for segment in segments:
        x = rng.normal(size=weeks * rows)
        score = 1 / (1 + np.exp(1 - x))
        time = np.concatenate([spread(week, rows) for week in range(weeks)])
        actual = (rng.random(len(x)) < score).astype(float)
        parts.append(pl.DataFrame({"time": time, "segment": segment, "x": x, "prediction": score, "actual": actual}))
    return pl.concat(parts)


def scored_log(weeks, rows=800, level=-1.0, seed=0, **changes):
    """A classifier that leans on `x`, a little on `y`, and not on `spare`. Each change is a first week and a size.

    `shift` moves the true logit and `turn` takes away `x`'s effect. `move`, `narrow` and `stray` change the inputs.
    """
    rng, week = np.random.default_rng(seed), np.repeat(np.arange(weeks), rows)

    def size(name, otherwise=0):
        since, value = changes.get(name, (weeks, 0))
        return np.where(week >= since, value, otherwise)

    x, y, spare = rng.normal(size=(3, len(week)))
    x, spare = x * size("narrow", 1) + size("move"), spare + size("stray")
    logit = level + 1.2 * x + 0.4 * y
    truth = logit + size("shift") - 1.2 * x * size("turn")
    columns = {"x": x, "y": y, "spare": spare, "prediction": 1 / (1 + np.exp(-logit))}
    actual = (rng.random(len(week)) < 1 / (1 + np.exp(-truth))).astype(float)
    return pl.DataFrame({"time": np.concatenate([spread(w, rows) for w in range(weeks)]), **columns, "actual": actual})


def forecast_log(misses, weeks=60, refit_weeks=(), level=1000, seed=0):
    """Weekly forecasts with 3% noise. `misses` gives each segment's relative miss, by week or throughout."""
    rng, week = np.random.default_rng(seed), np.arange(weeks)
    trained = np.array([max((r for r in refit_weeks if r <= w), default=0) for w in week]) - 1
    return pl.concat(
        pl.DataFrame(
            {
                "time": [MONDAY + int(w) * WEEK for w in week],
                "segment": segment,
                "prediction": level * (1 + 0.1 * np.sin(week / 5)),
                "trained_through": [MONDAY + int(w) * WEEK for w in trained],
            }
        ).with_columns(actual=pl.col("prediction") * (1 + miss + rng.normal(0, 0.03, weeks)))
        for segment, miss in misses.items()
    )


def last(weeks, size, of=60):
    """A miss of this size in the last weeks."""
    return size * (np.arange(of) >= of - weeks)


def after(weeks):
    return MONDAY + weeks * WEEK


def rows_of(plan):
    return {row["segment"]: row for row in plan.to_dict()["segments"]}


def spoil(log, column, value, since, *conditions):
    hit = pl.all_horizontal(pl.col("time") >= after(since), *conditions)
    return log.with_columns(pl.when(hit).then(value).otherwise(column).alias(column))


def row(log, weeks, labels=None, **options):
    (only,) = rows_of(whenfit.plan(log, labels, as_of=after(weeks), period="week", **options)).values()
    return only


def late(log, positives, negatives):
    """Outcomes that take this many days, by class."""
    days = pl.when(actual=1).then(positives).otherwise(negatives)
    return log.with_columns(actual_at=pl.col("time") + pl.duration(seconds=days * 86_400))
