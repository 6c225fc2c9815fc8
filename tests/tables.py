"""Small tables, and what reading them gives."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from whenfit.data.load import read_history
from whenfit.data.request import read_request

START = datetime(2024, 1, 1)


def history_of(log, labels=None, **settings):
    return read_history(read_request({"log": log, "labels": labels, **settings}, None))


def column_of(key, log, labels=None, **settings):
    return history_of(log, labels, **settings).rows.collect()[key].to_list()


def times_of(log, **settings):
    return [datetime(1970, 1, 1) + timedelta(microseconds=time) for time in column_of("time", log, **settings)]


def days(many, step=1):
    return [START + timedelta(days=step * day) for day in range(many)]


def scored_log(rows=600, weeks=6):
    rng = np.random.default_rng(0)
    prediction = rng.random(rows).round(3)
    seconds = np.sort(rng.integers(0, weeks * 7 * 86_400, rows))
    return pl.DataFrame(
        {
            "id": np.arange(rows),
            "time": [START + timedelta(seconds=int(second)) for second in seconds],
            "segment": rng.choice(["north", "south"], rows),
            "income": rng.lognormal(7, 1, rows).round(2),
            "plan": rng.choice(["basic", "plus"], rows),
            "prediction": prediction,
            "actual": (rng.random(rows) < prediction).astype(np.int64),
        }
    )


LOG = scored_log()


def written(log, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    (log.write_csv if path.endswith(".csv") else log.write_parquet)(path)
    return path


def partitioned(suffix):
    for (name,), part in LOG.group_by("segment"):
        written(part.drop("segment"), f"logs/year=2024/segment={name}/part.{suffix}")
    return "logs"
