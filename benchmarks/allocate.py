"""Time `allocate` against the textbook solution, Lambert W inside a root finder.

python benchmarks/allocate.py [SEGMENTS]
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import lambertw

from whenfit.run.allocate import allocate


def textbook(table, budget):
    weight, rate, cost = (table[column].to_numpy() for column in ("weight", "rate", "cost"))

    def refits(log_price):
        ripeness = np.exp(log_price) * rate * cost / weight
        funded = ripeness < 1
        found = np.zeros(len(rate))
        found[funded] = rate[funded] / (-1 - lambertw((ripeness[funded] - 1) / np.e, -1).real)
        return found

    return refits(brentq(lambda log_price: cost @ refits(log_price) - budget, -10, 10))


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def main(segments):
    weight, rate, cost = np.random.default_rng(0).lognormal(0, 1, (3, segments))
    table = pl.DataFrame({"weight": weight, "rate": rate, "cost": cost}).with_columns(
        segment=pl.format("s{}", pl.int_range(segments))
    )
    baseline, expected = timed(partial(textbook, table, segments))
    print(f"{segments:,} segments\n{'Lambert W in a root finder':36}{baseline:6.2f} s")

    def report(name, work):
        seconds, result = timed(work)
        print(f"{name:36}{seconds:6.2f} s  {seconds / baseline:5.2f} of that")
        return result

    found = report("the same problem", partial(allocate, table, budget=segments))
    report("a sparse budget", partial(allocate, table, budget=segments / 100))
    report("a frequent budget", partial(allocate, table, budget=segments * 100))
    report("with limits", partial(allocate, table, budget=segments, min_refits=0.1, max_refits=2))
    tied = table.with_columns(weight=1.0, rate=1.0, cost=1.0)
    report("all tied at the edge of funding", partial(allocate, tied, budget=segments / 100))
    with tempfile.TemporaryDirectory() as folder:
        for suffix, write in ((".parquet", table.write_parquet), (".csv", table.write_csv)):
            path = Path(folder, "segments").with_suffix(suffix)
            write(path)
            line = [sys.executable, "-m", "whenfit", "allocate", path, "--budget", str(segments), "--json"]
            report(f"command, {suffix} to JSON", partial(subprocess.run, line, stdout=subprocess.DEVNULL, check=True))
    print(f"Largest difference in refits: {np.abs(found.segments['refits'].to_numpy() - expected).max():.1e}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
