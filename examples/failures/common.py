"""A generated market and a plain forecaster, for the three examples beside this file."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

import whenfit

WEEKS, MARKETS, NOISE = 156, 30, 0.03
WEEK = np.arange(WEEKS)
_START = datetime(2022, 1, 3)


def date(week):
    return _START + timedelta(weeks=int(week))


def demand(shape):
    """Weekly demand by market: 1,000 times `shape`, with noise."""
    return 1000 * shape * np.random.default_rng(0).normal(1, NOISE, (MARKETS, WEEKS))


def refitted(actual, refits, window=13, exclude=None):
    """The mean of the last `window` weeks, taken at each of `refits`; and the week of each forecast's fit."""
    vintage = np.array([max(refit for refit in refits if refit <= max(week, min(refits))) for week in WEEK])
    kept = actual if exclude is None else np.where(exclude, np.nan, actual)
    return np.stack([np.nanmean(kept[:, max(fit - window, 0) : fit], axis=1) for fit in vintage], axis=1), vintage


def plan_at(week, actual, prediction, vintage, settings=None, **columns):
    """What whenfit makes of the log up to this week."""
    log = pl.DataFrame(
        {
            "segment": np.repeat([f"market {number:02}" for number in range(MARKETS)], WEEKS),
            "time": [date(each) for each in WEEK] * MARKETS,
            "trained_through": [date(each - 1) for each in vintage] * MARKETS,
            **{
                name: values.ravel() for name, values in {"prediction": prediction, "actual": actual, **columns}.items()
            },
        }
    ).filter(pl.col("time") >= date(13))
    plan = whenfit.plan(log, as_of=date(week), period="week", **settings or {})
    rows = plan.to_frame()
    counts = rows.group_by("verdict", "cause").len().sort("len", "cause", descending=True)
    print(f"Week {week}: " + ", ".join(f"{many} {verdict} ({cause})" for verdict, cause, many in counts.rows()))
    print("  " + rows.filter(cause=counts["cause"][0])["reason"][0])
    return plan


def excluded(plan):
    """By market and week."""
    labels = [f"{date(week):%Y-%m-%d}" for week in WEEK]
    return np.array([np.isin(labels, weeks.to_list()) for weeks in plan.to_frame()["exclude"]])


def compare(actual, weeks, **forecasts):
    """Print and return each forecast's mean absolute error over these weeks."""
    errors = {name: float(np.abs(actual - each)[:, weeks].mean()) for name, each in forecasts.items()}
    print(
        f"MAE in weeks {weeks.start} to {weeks.stop - 1}: "
        + ", ".join(f"{name} {error:.0f}" for name, error in errors.items())
    )
    return errors
