"""What a plan's corrections save on published forecasts: python benchmarks/corrections.py DATA_FOLDER

Each week, the plan sees the log so far, and the next week's forecasts go through `whenfit.correct`. The folder holds
Parquet files of these public logs:

- eia_dayahead_log: US grid operators' day-ahead forecasts (segment, target_time, point, actual_clean, hours_forecast)
- european_flights_log: a Nixtla cross-validation of daily flights (unique_id, ds, y, LGBM)
- weather_log: the US National Weather Service's highs and lows (city, var, time, prediction, actual)
- flusight_log: the US CDC's flu forecasts (model, segment, issue_time, target_time, horizon, q0.1 and so on, actual)
"""

import sys
from datetime import datetime, timedelta
from pathlib import Path

import polars as pl

import whenfit

WEEK = timedelta(weeks=1)
WARM_UP, WEEKS = 8, 52
HALF_LIFE_DAYS = 10


def point_logs(folder):
    grid = pl.read_parquet(folder / "eia_dayahead_log.parquet").filter(pl.col("hours_forecast") >= 23)
    yield (
        "Grid operators, 2016",
        datetime(2016, 1, 4),
        grid.select("segment", time="target_time", prediction="point", actual="actual_clean"),
    )
    flights = pl.read_parquet(folder / "european_flights_log.parquet")
    yield (
        "European flights, 2023",
        datetime(2023, 1, 2),
        flights.select(segment="unique_id", time="ds", prediction="LGBM", actual="y"),
    )
    weather = pl.read_parquet(folder / "weather_log.parquet")
    yield (
        "Weather, 2021",
        datetime(2021, 2, 1),
        weather.select("time", "prediction", "actual", segment=pl.format("{} {}", "city", "var")),
    )


def running_bias(past, rows):
    """Each segment's recent errors as a share of its recent predictions."""
    weight = 0.5 ** ((pl.col("time").max() - pl.col("time")).dt.total_days() / HALF_LIFE_DAYS)
    bias = (weight * (pl.col("actual") - pl.col("prediction"))).sum() / (weight * pl.col("prediction").abs()).sum()
    rows = rows.join(past.group_by("segment").agg(bias=bias), on="segment", how="left", maintain_order="left")
    return rows["prediction"] + rows["prediction"].abs() * rows["bias"].fill_nan(0).fill_null(0)


def replay_points(name, start, log):
    log = log.cast({"prediction": pl.Float64, "actual": pl.Float64}).drop_nulls().filter(pl.col("time") >= start)
    served = []
    for now in (start + week * WEEK for week in range(WARM_UP, WEEKS)):
        past, rows = log.filter(pl.col("time") < now), log.filter(pl.col("time").is_between(now, now + WEEK, "left"))
        corrections = whenfit.plan(past, as_of=now, period="week").corrections
        served.append(whenfit.correct(rows, corrections).with_columns(simple=running_bias(past, rows)))
    errors = pl.concat(served).select((pl.col("uncorrected", "simple", "prediction") - pl.col("actual")).abs().sum())
    own, simple, ours = errors.row(0)
    print(f"{name:<26} running bias {1 - simple / own:>6.1%}   whenfit {1 - ours / own:>6.1%}", flush=True)


def replay_quantiles(model, log):
    log = log.select("segment", "actual", pl.col("^q0.*$"), time="target_time", issued_at="issue_time")
    served = pl.concat(
        whenfit.correct(log.filter(issued_at=issue), whenfit.plan(log, as_of=issue, period="week").corrections)
        for issue in log["issued_at"].unique().sort()[WARM_UP:]
    ).drop_nulls("actual")
    for label, prefix in (("as published", "uncorrected_"), ("corrected", "")):
        lower, upper, actual = pl.col(f"{prefix}q0.1"), pl.col(f"{prefix}q0.9"), pl.col("actual")
        score = upper - lower + 10 * ((lower - actual).clip(0) + (actual - upper).clip(0))
        coverage, mean_score = served.select(actual.is_between(lower, upper).mean(), score=score.mean()).row(0)
        print(f"{model:<26} {label:<13} 80% interval covers {coverage:.1%}, and scores {mean_score:,.0f}", flush=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for each in point_logs(folder):
        replay_points(*each)
    flu = pl.read_parquet(folder / "flusight_log.parquet").filter(pl.col("horizon") >= 0)
    for (model,), log in flu.sort("model").group_by("model", maintain_order=True):
        replay_quantiles(model, log)
