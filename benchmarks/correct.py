"""How long corrections take to build, load and apply."""

import statistics
import sys
import time
from pathlib import Path

import polars as pl
from workloads import forecast_log

import whenfit

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from serving_cases import random_corrections, random_rows


def median_seconds(work, runs):
    def once():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(runs))


def main():
    names = [f"store {number}" for number in range(100)]
    corrections, rows = random_corrections(0, segments=names), random_rows(0, rows=1_000_000, segments=names, gaps=0)
    one = rows.head(1)
    as_json = one.with_columns(pl.selectors.datetime().dt.to_string("%FT%TZ")).row(0, named=True)
    cases = {"One row, as a Polars frame": (one, 2000), "One row, as a dict with times as text": (as_json, 2000)}
    for name, (given, runs) in (cases | {"1,000,000 rows": (rows, 3)}).items():
        seconds = median_seconds(lambda given=given: whenfit.correct(given, corrections), runs)
        print(f"| {name} | {1000 * seconds:,.2f} ms |")

    is_recent = pl.col("time") > pl.col("time").max() - pl.duration(weeks=20)
    log = forecast_log(50_000, weeks=52).with_columns(pl.col("actual") * (1 + 0.2 * is_recent))
    plan = whenfit.plan(log, period="week")
    seconds = median_seconds(lambda: plan.corrections, 1)
    print(f"| `plan.corrections`, {len(plan.corrections.corrections):,} segments | {seconds:.1f} s |")
    text = plan.corrections.to_json()
    seconds = median_seconds(lambda: whenfit.Corrections.from_json(text).tables, 1)
    print(f"| Loading those {len(text) / 1e6:.0f} MB | {seconds:.1f} s |")
    print(f"| Writing them as SQL | {median_seconds(plan.corrections.to_sql, 1):.1f} s |")


if __name__ == "__main__":
    main()
