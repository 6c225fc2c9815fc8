"""Time a backtest of 100 daily series over 100 weeks: python benchmarks/backtest_speed.py"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import whenfit

SEGMENTS, WEEKS = 100, 108
TEN = "never,every_period,performance_trigger,drift_trigger,largest_first,change_rates,ralf,hindsight"
"""With whenfit and the timer, which always run."""


def history():
    """Weekly seasons, noise, and now and then a lasting change of level."""
    rng, days = np.random.default_rng(0), 7 * WEEKS
    changes = rng.normal(0, 0.2, (SEGMENTS, days)) * (rng.random((SEGMENTS, days)) < rng.random((SEGMENTS, 1)) / 50)
    logs = rng.normal(6, 1, (SEGMENTS, 1)) + changes.cumsum(axis=1) + 0.2 * (np.arange(days) % 7 > 4)
    segment, day = np.indices(logs.shape).reshape(2, -1)
    y = np.exp(logs + rng.normal(0, 0.05, logs.shape)).ravel()
    return pl.DataFrame({"segment": segment, "time": np.datetime64("2022-01-03") + day, "y": y})


def timed(name, job):
    began, used = time.perf_counter(), sum(os.times()[:4])
    job()
    print(f"{name}: {time.perf_counter() - began:.1f} s, {sum(os.times()[:4]) - used:.1f} s of processor", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        history().write_parquet(table := Path(folder, "history.parquet"))
        command = [sys.executable, "-m", "whenfit", "backtest", table]
        timed("Python, 10 policies", lambda: whenfit.backtest(table, policies=TEN))
        timed("Command, the usual 13", lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))
