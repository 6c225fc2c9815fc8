"""Verdicts on a real forecast through two flu seasons: python benchmarks/flu.py FORECASTS

FORECASTS is a Parquet file of the US CDC's FluSight forecasts: model, segment, issue_time, target_time, horizon, point,
quantiles such as q0.1, and actual.
"""

import sys
from collections import Counter

import polars as pl

import whenfit

DATES = ["2024-01-15", "2024-04-15", "2024-12-16", "2024-12-30", "2025-01-13", "2025-04-14"]

if __name__ == "__main__":
    log = pl.read_parquet(sys.argv[1]).filter(pl.col("horizon") >= 0, model="FluSight-ensemble")
    roles = {"time": "target_time", "issued_at": "issue_time", "prediction": "point", "features": []}
    for date in DATES:
        print(date, dict(Counter(whenfit.plan(log, as_of=date, **roles).to_frame()["verdict"]).most_common()))
