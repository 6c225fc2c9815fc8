"""A user's code. test_types.py type-checks it, and nothing runs it.

Each `type: ignore` marks a mistake that mypy must find, since strict mode refuses one that is not needed.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, assert_type

import numpy as np
import polars as pl
from numpy.typing import NDArray

import whenfit
from whenfit import Job, plan

plan("x", perod="week")  # type: ignore[call-arg]
plan("x", period="fortnight")  # type: ignore[arg-type]
plan("x", banked=[1])  # type: ignore[arg-type]
plan("x", label_delay=14)  # type: ignore[arg-type]
whenfit.plann("x")  # type: ignore[attr-defined]
whenfit.explain("a", "x", budgt=1)  # type: ignore[call-arg]
whenfit.monitor("x", segment=1)  # type: ignore[arg-type]
whenfit.init("x", tme="ts")  # type: ignore[call-arg]
whenfit.backtest("x", promote="never")  # type: ignore[arg-type]
whenfit.apply(trainer=1)  # type: ignore[arg-type]
whenfit.gate("x", budget=1)  # type: ignore[call-arg]
whenfit.allocate("x", budget=1, wieght="w")  # type: ignore[call-arg]
whenfit.latency(0.6, 0.5, cases_per_month=1, label_delay="1d", alpa=0.1)  # type: ignore[call-arg]
whenfit.override("a", "pause", reason="why")  # type: ignore[arg-type]

weights, columns = {"lisbon": 3, "porto": 2}, ["country", "product"]
events = [{"name": "sale", "since": date(2024, 7, 1), "segments": ["lisbon"], "skip_refit": False}]
plan(Path("log.parquet"), pl.DataFrame(), segment=columns, features="a,b", ignore=("c",), weights=weights, costs=2)
plan("x", as_of="2024-07-29", label_delay="14d", max_age=timedelta(weeks=26), events=events, budget=None)
plan("x", as_of=date(2024, 7, 29), label_delay=0, quantiles={0.1: "p10"}, classes={1: "p1"}, positive=True)
plan("x", as_of=datetime.now(UTC), error_costs={"false_positive": 1, "false_negative": 13}, prices="refit=500")
plan("x", cache=Path("cache"), config=Path("whenfit.toml"), progress=lambda stage, share: print(stage, share))
shared: whenfit.PlanKeywords = {"period": "week", "segment": "city"}
assert_type(plan("x", **shared), whenfit.Plan)


class Overshoot(whenfit.Loss):
    name = "overshoot"

    def __call__(self, prediction: NDArray[Any], actual: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.maximum(prediction - actual, 0))


class Mean:
    def fit(self, rows: pl.DataFrame, job: Job) -> whenfit.Model:
        return self

    def predict(self, rows: pl.DataFrame) -> list[float]:
        return [0.0] * len(rows)


def oldest_first(past: whenfit.Past) -> Iterator[str]:
    yield from past.log["model"]


trainer: whenfit.Trainer = Mean()
plan("x", loss=Overshoot())
plan("x", loss=lambda actual, prediction: abs(actual - prediction))
whenfit.check_trainer(trainer, task="regression")
whenfit.check_policy(oldest_first)
whenfit.backtest("x", trainer=["Rscript", "fit.R"], policies=["never", oldest_first], start=date(2024, 6, 3), jobs=2)
assert_type(whenfit.backtest("x", trainer=Mean().fit, policies={"own": oldest_first}, budgets=[1, 2]), whenfit.Backtest)
assert_type(whenfit.apply(training="x", trainer=Mean(), gate={"confidence": 0.9}, store=Path("m")), whenfit.Applied)
assert_type(whenfit.override("a", "refit", reason="why", until=timedelta(14)), whenfit.EventHistory)
assert_type(whenfit.gate("x", candidate="v2", margin=-0.02, after=date(2024, 1, 1)), whenfit.Gate)
assert_type(whenfit.init("x", out=None, time="ts"), whenfit.Draft)
assert_type(whenfit.allocate("x", budget=6, weight="revenue", period="week"), whenfit.Allocation)
assert_type(whenfit.simulate(paper=True), whenfit.PaperSimulation)
assert_type(whenfit.simulate("x", budget=2, rate="changes"), whenfit.FleetSimulation)
assert_type(whenfit.load_model("a"), whenfit.ServingModel)
