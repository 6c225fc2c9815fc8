"""Do early cancellations bias a verdict? python benchmarks/arrivals.py BOOKINGS

BOOKINGS is a Parquet file of the hotel bookings of Antonio, de Almeida and Nunes (Data in Brief, 2019), with the
booking's `time` and the `label_time` of its outcome. Cancellations become known long before stays do.
"""

import sys
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from sklearn.ensemble import HistGradientBoostingClassifier

import whenfit

INPUTS = ["lead_time", "adr", "adults", "previous_cancellations", "total_of_special_requests"]
INPUTS += ["deposit_type", "market_segment", "customer_type"]
START, END = datetime(2015, 7, 6), datetime(2017, 8, 28)


def main(path):
    bookings = pl.read_parquet(path).filter(pl.col("time") >= START)
    inputs = bookings.select(INPUTS).with_columns(pl.col(pl.String).rank("dense")).to_numpy()
    scores = (
        HistGradientBoostingClassifier(random_state=0).fit(inputs, bookings["is_canceled"]).predict_proba(inputs)[:, 1]
    )
    # Dealt out again over the dates, with scores set to the true rates, the model is right by construction.
    rng, band = np.random.default_rng(0), pl.col("prediction").rank("ordinal") * 200 // (pl.len() + 1)
    real = bookings.select(
        "time", segment="hotel", prediction=scores, actual="is_canceled", delay=pl.col("label_time") - pl.col("time")
    )
    healthy = real.with_columns(pl.struct("prediction", "actual", "delay").shuffle(0).over("segment").struct.unnest())
    healthy = healthy.with_columns(
        prediction=pl.col("actual").mean().over("segment", band), actual_at=pl.col("time") + pl.col("delay")
    ).drop("delay")
    is_recent = (
        (pl.col("time") >= datetime(2016, 6, 6)) & pl.lit(rng.random(len(healthy)) < 0.5) & (pl.col("actual") == 1)
    )
    logs = {
        "as it happened": real.with_columns(actual_at=pl.col("time") + pl.col("delay")).drop("delay"),
        "healthy": healthy,
        "half of the cancellations gone from June 2016": healthy.with_columns(
            actual=pl.when(is_recent).then(0).otherwise("actual")
        ),
    }

    curve = whenfit.monitor(healthy, as_of=END).arrivals
    for (hotel, outcome), rows in curve.group_by("segment", "outcome", maintain_order=True):
        days = [rows.filter(pl.col("arrived") >= share)["days"][0] for share in (0.5, 0.95)]
        print(f"{hotel}, {outcome}: half in {days[0]:.0f} days, 95% in {days[1]:.0f}")
    dates = [START + timedelta(weeks=week) for week in range(12, 113, 4)]
    for name, log in logs.items():
        known = [log.filter(pl.col("actual_at") <= date).drop("actual_at") for date in dates]
        ways = {
            "with arrival curves": [whenfit.plan(log, as_of=date, period="week") for date in dates],
            "taking whatever has arrived": [
                whenfit.plan(rows, as_of=date, period="week") for rows, date in zip(known, dates, strict=True)
            ],
        }
        for way, plans in ways.items():
            rows = pl.concat(
                plan.to_frame().select("verdict", date=date) for plan, date in zip(plans, dates, strict=True)
            )
            first = rows.filter(verdict="recalibrate")["date"].min()
            print(f"{name}, {way}: {dict(Counter(rows['verdict']))}; first recalibrate {first and first.date()}")


if __name__ == "__main__":
    main(sys.argv[1])
