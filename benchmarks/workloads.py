"""Generated logs for the benchmarks."""

import numpy as np
import polars as pl

START = np.datetime64("2024-01-01", "us")
WEEK = np.timedelta64(7 * 86_400_000_000, "us")


def classifier_log(rows, segments, weeks=26, seed=0):
    """15 numeric features with skew, ties and nulls, and 5 categorical ones, in time order."""
    rng = np.random.default_rng(seed)
    segment = rng.integers(0, segments, rows)
    scale = rng.lognormal(0, 1, segments)[segment]
    columns = {
        "time": START + np.sort(rng.random(rows)) * weeks * WEEK,
        "segment": pl.Series([f"s{i:04}" for i in range(segments)]).gather(segment),
    }
    for i in range(15):
        values = (rng.normal(size=rows), scale * rng.lognormal(0, 1, rows), rng.poisson(3, rows).astype(float))[i % 3]
        columns[f"x{i}"] = np.where(rng.random(rows) < (0.03 if i % 4 == 1 else 0), np.nan, values)
    for i, kinds in enumerate((3, 5, 10, 20, 50)):
        columns[f"c{i}"] = pl.Series([f"kind {k}" for k in range(kinds)]).gather(rng.integers(0, kinds, rows))
    columns["prediction"] = 1 / (1 + np.exp(1 - columns["x0"]))
    columns["actual"] = (rng.random(rows) < columns["prediction"]).astype(np.int8)
    return pl.DataFrame(columns, nan_to_null=True)


def forecast_log(segments, weeks=104, seed=0):
    rng = np.random.default_rng(seed)
    segment, week = np.divmod(np.arange(segments * weeks), weeks)
    prediction = rng.lognormal(7, 1, segments)[segment] * (1 + 0.2 * np.sin(week / 8.3))
    return pl.DataFrame(
        {
            "segment": pl.Series([f"s{i:05}" for i in range(segments)]).gather(segment),
            "time": START + week * WEEK,
            "prediction": prediction,
            "lower": 0.96 * prediction,
            "upper": 1.04 * prediction,
            "actual": prediction * rng.normal(1, 0.031, len(week)),
            "trained_through": START + (week // 13 * 13 - 1) * WEEK,
        }
    )
