"""Do the neighbours that `plan` proposes predict a recovery better than the old ones?

    python benchmarks/pools.py FLIGHTS

FLIGHTS is a Parquet file of EUROCONTROL's daily flights for 2019 to 2021: segment, time, y, country and flow.
A segment's weekly level in the next 26 weeks is predicted as its last 4 weeks' times its neighbours' growth since.
"""

import sys
from datetime import datetime, timedelta

import numpy as np
import polars as pl

import whenfit
from whenfit.diagnose.performance.pools import nearest_paths

DATES = [datetime(2020, 7, 6), datetime(2020, 10, 5), datetime(2021, 1, 4), datetime(2021, 4, 5), datetime(2021, 6, 28)]
BEFORE, AHEAD = datetime(2019, 12, 30), timedelta(weeks=26)


def weekly(path):
    days = pl.read_parquet(path).filter(pl.col("time") >= datetime(2019, 1, 7))
    weeks = days.group_by("segment", "flow", pl.col("time").dt.truncate("1w")).agg(
        actual=pl.col("y").sum(), days=pl.len()
    )
    weeks = weeks.filter(days=7).drop("days").sort("segment", "time")
    return weeks.filter(
        (pl.col("actual").min() >= 5).over("segment"), (pl.len() == pl.col("time").n_unique()).over("segment")
    )


def pooled_forecast(weeks):
    """Each segment as a fixed share of its flow's total in the week before, with the shares of 2019."""
    total = pl.col("actual").sum().over("flow", "time")
    share = (pl.col("actual") / pl.col("total")).filter(pl.col("time") < BEFORE).mean().over("segment")
    return (
        weeks.with_columns(total=total)
        .with_columns(prediction=share * pl.col("total").shift().over("segment"))
        .drop("total")
    )


def main(path):
    weeks = weekly(path)
    wide = weeks.pivot(on="segment", index="time", values="actual")
    names, times, levels = wide.columns[1:], wide["time"], np.log(wide.drop("time").to_numpy().T)
    flows = weeks.unique("segment", maintain_order=True)["flow"].to_numpy()
    calm = levels[:, (times < BEFORE).to_numpy()]
    old = nearest_paths(calm - calm.mean(axis=1, keepdims=True), np.arange(len(names)), np.zeros((0, 2), dtype=int))
    print(f"{len(names)} segments. Mean absolute error of the log level, by whom a segment borrows from:")
    for date in [BEFORE, *DATES]:
        rows = whenfit.plan(pooled_forecast(weeks).drop_nulls(), pool="flow", as_of=date, period="week").to_frame()
        proposed = {
            names.index(name): [*map(names.index, near)] for name, near in rows["segment", "neighbours"].rows() if near
        }
        broken = (rows["cause"] == "broken_pool").sum()
        line = f"{date:%Y-%m-%d}  broken_pool {broken:>3}  with neighbours {len(proposed):>3}"
        now = (times < date).sum()
        growth = levels[:, now : (times < date + AHEAD).sum()] - levels[:, now - 4 : now].mean(axis=1, keepdims=True)
        lenders = {
            "its pool": {s: np.flatnonzero((flows == flows[s]) & (np.arange(len(names)) != s)) for s in proposed},
            "2019's nearest": old,
            "proposed": proposed,
        }
        for label, chosen in lenders.items() if proposed else ():
            errors = [np.abs(growth[s] - growth[chosen[s]].mean(axis=0)) for s in proposed]
            line += f"  {label} {np.mean(errors):.3f}"
        print(line)


if __name__ == "__main__":
    main(sys.argv[1])
