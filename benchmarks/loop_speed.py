"""Time the loop and the tools round it, at a usual size and ten times that.

    python benchmarks/loop_speed.py [JOB ...]

Each job runs as a call in this process, whose imports are warm, and then as a command.
"""

import gc
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import lambertw
from sklearn.ensemble import GradientBoostingClassifier
from workloads import classifier_log, forecast_log

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from logs import after
from replays import sales

import whenfit
from whenfit.deploy.ledger.ledger import Ledger

WEEKS, LEDGER_WEEKS = 52, 104
# A child's peak memory starts from its parent's, so a small process starts the one that is measured.
LAUNCHER = """import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss)"""


@dataclass
class Case:
    name: str
    size: str
    call: Callable[[], object]
    command: Sequence[object] = ()


def gate(scale):
    rng, rows, segments = np.random.default_rng(0), 100_000 * scale, 1_000 * scale
    columns = {name: rng.normal(size=rows) for name in ("incumbent", "candidate", "actual")}
    times = np.datetime64("2024-01-01", "ms") + rng.integers(0, 28 * 86_400_000, rows)
    table = pl.DataFrame({**columns, "time": times, "segment": rng.integers(0, segments, rows).astype(str)})
    table.write_parquet("holdout.parquet")
    size, command = f"{rows:,} rows, {segments:,} segments", ["gate", "holdout.parquet"]
    yield Case("gate", size, lambda: whenfit.gate("holdout.parquet").to_dict(), command)
    yield Case("gate --shared", size, lambda: whenfit.gate("holdout.parquet", shared=True, margin=-0.5))


def backtest(scale):
    """Eight weeks train the first models. The curve tries whenfit at one other budget."""
    sales(8 + 26, 10 * scale, seed=0).sample(fraction=1, shuffle=True, seed=0).write_csv("sales.csv")
    size, command = f"{10 * scale} daily series, 26 weeks", ["backtest", "sales.csv", "--budgets", 3 * scale]
    yield Case("backtest, 13 policies", size, lambda: whenfit.backtest("sales.csv", budgets=[3 * scale]), command)


def live(scale):
    """Every segment has a model of whenfit's, and a twelfth of them may be refitted in a step."""
    segments = 100 * scale
    history = sales(WEEKS + 4, segments, seed=0)
    stale = pl.col("actual").shift(28, fill_value=200).over("segment")
    history.with_columns(prediction=stale).write_parquet("log.parquet")
    Path("whenfit.toml").write_text(f'training = "log.parquet"\nperiod = "week"\nbudget = {segments / 12}\n')
    size = f"{segments:,} segments"
    yield Case("apply, first models", size, lambda: whenfit.apply(as_of=after(WEEKS - 4)))
    whenfit.apply("log.parquet", as_of=after(WEEKS - 1))
    size += f", {_lengthen(Ledger('whenfit-ledger.db')):,} events"
    whenfit.apply("log.parquet", as_of=after(WEEKS - 1))  # Takes no step, but points the store at the copies.
    now, next_week = ["log.parquet", "--as-of", after(WEEKS)], ["log.parquet", "--as-of", after(WEEKS + 1)]
    elsewhere = {"as_of": after(WEEKS), "ledger": "none.db"}
    yield Case("plan, without the ledger", f"{segments:,} segments", lambda: whenfit.plan("log.parquet", **elsewhere))
    yield Case("plan", size, lambda: whenfit.plan("log.parquet", as_of=after(WEEKS)), ["plan", *now])
    yield Case("apply", size, lambda: whenfit.apply("log.parquet", as_of=after(WEEKS)), ["apply", *next_week])
    yield Case("history", size, whenfit.history, ["history"])
    yield Case("history SEGMENT", size, lambda: whenfit.history("s0"), ["history", "s0"])
    book = Ledger("whenfit-ledger.db")
    one, other, *_ = sorted({each["segment"] for each in book.read(book.last("planned")["id"], ["promoted"])})
    yield Case("rollback", size, lambda: whenfit.rollback(one), ["rollback", other])
    yield Case("load_model, one row", size, lambda: whenfit.load_model("s0").predict([{"time": after(WEEKS)}]))


def _lengthen(book):
    """The last step's events, copied until the ledger is as long as two years would make it."""
    *_, start, end = (event["id"] for event in book.read(kinds=["finished"]))
    week = [{name: event[name] for name in event if name not in ("id", "recorded_at")} for event in book.read(start)]
    (planned,) = (event for event in week if event["kind"] == "planned")
    for _ in range(LEDGER_WEEKS):
        planned["reviewed_through"] = end
        end = book.append(week, after=end)[-1]["id"]
    return end


def trainer(scale):
    """The log's own scores are shuffled, so every candidate wins and is fitted a second time on all its rows."""
    segments = 2 * scale
    log = classifier_log(1_500 * segments, segments).with_columns(prediction=pl.col("prediction").shuffle(seed=0))
    options = {"training": log, "trainer": GradientBoostingClassifier(n_estimators=10), "policy": "timer"}
    for jobs in (1, 2) if scale > 1 else (1,):
        call = partial(whenfit.apply, log, **options, jobs=jobs, ledger=f"{jobs}.db", store=f"models-{jobs}")
        yield Case(f"apply, boosted trees, jobs={jobs}", f"{segments} refits", call)


def init(scale):
    names = {"time": "scored_at", "segment": "region", "prediction": "churn_proba", "actual": "churned"}
    classifier_log(100_000 * scale, 20).rename(names).write_parquet("log.parquet")
    size = f"{100_000 * scale:,} rows, 24 columns"
    yield Case("init", size, lambda: whenfit.init("log.parquet", out=None), ["init", "log.parquet"])


def _fleet(segments):
    weight, rate, cost = np.random.default_rng(0).lognormal(0, 1, (3, segments))
    table = pl.DataFrame({"weight": weight, "rate": rate, "cost": cost})
    table.with_columns(segment=pl.format("s{}", pl.int_range(segments))).write_csv("fleet.csv")
    return weight, rate, cost


def allocate(scale):
    segments = 100_000 * scale
    weight, rate, cost = _fleet(segments)

    def overspend(log_price):
        ripeness = np.exp(log_price) * rate * cost / weight
        funded = ripeness < 1
        return cost[funded] @ (rate[funded] / (-1 - lambertw((ripeness[funded] - 1) / np.e, -1).real)) - segments

    size, command = f"{segments:,} segments", ["allocate", "fleet.csv", "--budget", segments, "--json"]
    yield Case("allocate", size, lambda: whenfit.allocate("fleet.csv", budget=segments), command)
    if scale == 1:
        yield Case("Lambert W in a root finder", size, lambda: brentq(overspend, -10, 10))


def simulate(scale):
    segments = 200 * scale
    _fleet(segments)
    size, command = f"{segments:,} segments, 50 runs", ["simulate", "fleet.csv", "--budget", 4 * segments]
    yield Case("simulate", size, lambda: whenfit.simulate("fleet.csv", budget=4 * segments), command)


def correct(scale):
    log = forecast_log(1_000 * scale).with_columns(actual=1.2 * pl.col("actual")).drop("trained_through")
    saved = whenfit.plan(log, period="week").corrections
    size = f"{len(log):,} rows, {len(saved.corrections):,} corrections"
    yield Case("correct", size, lambda: whenfit.correct(log, saved))


def page(scale):
    forecast_log(500 * scale).write_parquet("log.parquet")
    plan, size = whenfit.plan("log.parquet"), f"{500 * scale:,} forecasts, 104 weeks"
    yield Case("the page (the command also plans)", size, plan.to_html, ["plan", "log.parquet", "--html", "p.html"])


def demo(scale):
    if scale == 1:
        yield Case("demo", "17 segments", whenfit.demo, ["demo"])


JOBS = {job.__name__: job for job in (demo, gate, backtest, live, trainer, init, allocate, simulate, correct, page)}


def measure(case):
    gc.collect()
    began, used = time.perf_counter(), sum(os.times()[:4])
    case.call()
    cells = [f"{time.perf_counter() - began:.2f} ({sum(os.times()[:4]) - used:.2f})", "", ""]
    if case.command:
        line = [sys.executable, "-c", LAUNCHER, sys.executable, "-m", "whenfit", *map(str, case.command)]
        status, seconds, processor, peak = map(float, subprocess.check_output(line).split())
        assert status in (0, 3), case.name
        cells[1:] = f"{seconds:.2f} ({processor:.2f})", f"{peak / (1e9 if sys.platform == 'darwin' else 1e6):.2f}"
    print("|", " | ".join([case.name, case.size, *cells]), "|", flush=True)


if __name__ == "__main__":
    for name in whenfit.__all__:
        getattr(whenfit, name)
    print(f"{os.cpu_count()} cores. Seconds, with processor time in brackets.\n")
    print("| Job | Size | Call | Command | Its peak GB |\n" + "|---" * 5 + "|")
    for name in sys.argv[1:] or JOBS:
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                for case in JOBS[name](scale):
                    measure(case)
