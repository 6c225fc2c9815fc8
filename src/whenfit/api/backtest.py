"""`whenfit.backtest`."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import BeforeValidator, NonNegativeFloat

from whenfit.backtesting.data import BacktestData
from whenfit.backtesting.driver import Run
from whenfit.backtesting.models import CachedModels
from whenfit.backtesting.policies import list_policies
from whenfit.backtesting.runner import replay_all
from whenfit.backtesting.scoring import PolicyScores
from whenfit.budget.planner import require_period
from whenfit.config import words
from whenfit.config.errors import InputError
from whenfit.config.records import Prices
from whenfit.config.settings import Period, check_options
from whenfit.config.values import Frozen, Instant
from whenfit.data.history import Progress
from whenfit.data.request import read_request
from whenfit.data.sources.tables import Source
from whenfit.deploy.project import Project, open_project
from whenfit.deploy.training import NEVER
from whenfit.report.backtest import Backtest, Findings
from whenfit.stats.periods import to_instant

_TIMER_PERIODS = 12
"""The default budget is that of a timer this long."""
_OWN_MULTIPLES, _TIMER_MULTIPLES = (0.25, 4), (0.25, 0.5, 2, 4, 8)
_SMALL = 5000
"""The most segment-periods for which whenfit is replayed at other budgets unasked. Each plans every period anew."""
_FIRST_TRAINING: dict[Period, int] = {"hour": 336, "day": 56, "week": 8, "month": 24, "quarter": 8}
_MOST_PERIODS = 156
"""That are replayed, unless `start` asks for more."""
_AS_GOOD = 0.02


def _listed(given: Any) -> Any:
    return () if given == "none" else given.split(",") if isinstance(given, str) else given


class _Options(Frozen):
    start: Instant | None = None
    budgets: Annotated[tuple[NonNegativeFloat, ...], BeforeValidator(_listed)] | None = None


def backtest(
    training: Source | None = None,
    *,
    policies: Any = None,
    budgets: Any = None,
    start: Any = None,
    jobs: int | None = None,
    config: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Backtest:
    """Replay history under each policy, with the outcomes as late as they were.

    Args:
        training: Times, features and outcomes: a path, or a Polars, pandas or Arrow frame.
        policies: Names, "file.py:name" references or functions, or a mapping from names to those. `whenfit` and
            `timer` always run. By default the usual baselines do too; "all" adds the costly ones.
        budgets: Other budgets at which to try `whenfit`, or "none". On a small history, a quarter and four times
            `budget`.
        start: When the first models are fitted.
        jobs: How many models are trained at once. By default, one for each core, up to 8.
        config: A settings file. By default `./whenfit.toml` serves, unless `training` is a frame.
        progress: Called with the name of a stage and the share of the work that is done.
        **settings: Those of `plan`, and `trainer`, `window`, `holdout`, `promote`, `gate` and `policy`.

    Raises:
        InputError: With the place, the fault and the repair.
        Failure: If the trainer makes no usable model at all.
    """
    options = check_options(_Options, {"start": start, "budgets": budgets}, "options")
    request = read_request({"training": training, "jobs": jobs, **settings}, config, needs="training")
    require_period(request.settings)
    project = open_project(request)
    _require_delay(project)
    stage = BacktestData(project, _first_period(project, options))
    budget = request.settings.budget
    if budget is None:
        present = [name for name in stage.names if project.training.fit_at(name, stage.edges[0])]
        budget = sum(stage.costs[name] for name in present) / _TIMER_PERIODS
    specs = list_policies(policies, stage, budget)
    usual = tuple(budget * multiple for multiple in _OWN_MULTIPLES if math.prod(stage.shape) <= _SMALL)
    own = usual if options.budgets is None else options.budgets
    timers = {*own, *(budget * multiple for multiple in _TIMER_MULTIPLES)}
    others = [replace(specs[place], budget=b) for place, each in enumerate((own, timers)) for b in {*each} - {budget}]
    provider = CachedModels(project.trainer, project.training)
    runs = replay_all([*specs, *others], stage, provider, request.loop.jobs, progress)
    return _report(stage, provider, runs[: len(specs)], runs[len(specs) :])


def _require_delay(project: Project) -> None:
    """A classifier's outcomes are seldom known at once, and a replay that takes them to be overstates every saving."""
    training = project.training
    if (
        training.scope.task == "classifier"
        and "actual_at" not in training.scope.roles
        and project.request.settings.label_delay is None
    ):
        repair = "Name the column with --actual-at, or give --label-delay, such as 14d, or 0 if they are known at once."
        raise InputError("training", "it does not say when the outcomes became known.", repair)


def _first_period(project: Project, options: _Options) -> int:
    training, periods = project.training, project.training.scope.periods
    arrived = min(int(cases.known[0]) for cases in training.cases.values())
    earliest = int(periods.index(np.array([arrived - 1]))[0]) + 1
    if len(periods) - earliest < 3:
        fault = f"it covers {periods.count(len(periods))}, too few to replay once its first outcomes are in."
        raise InputError("training", fault, "Give a longer history, or a shorter --period.")
    if options.start is None:
        wanted = -(-training.window // periods.rhythm.length) if training.window else _FIRST_TRAINING[periods.unit]
        first = earliest - 1 + max(min(wanted, (len(periods) - earliest + 1) // 3), 1)
        return max(first, len(periods) - _MOST_PERIODS)
    first = int(periods.edges.searchsorted(to_instant(options.start, periods.timezone)))
    if not earliest <= first <= len(periods) - 2:
        repair = f"Choose a time from {periods.say(earliest)} to {periods.say(len(periods) - 2)}."
        raise InputError("--start", f"{words.day(options.start)} leaves nothing to train on or to replay.", repair)
    return first


def _report(stage: BacktestData, provider: CachedModels, runs: list[Run], others: list[Run]) -> Backtest:
    scores, (ours, timer) = PolicyScores(stage, provider, [*runs, *others]), runs[:2]
    points = sorted([ours, timer, *others], key=lambda run: (run.spec.name, run.spec.budget))
    curve = pl.DataFrame(
        [
            {"name": run.spec.name, "budget": float(run.spec.budget), "loss": scores.loss(run)}
            | {"spent": float(sum(each.cost for each in run.decisions))}
            for run in points
        ]
    )
    corrected = next((run for run in runs if run.spec.name == "timer_corrected"), None)
    prices = stage.project.request.settings.prices
    findings = Findings(
        metric=stage.loss.name,
        money=_price_of_loss(stage) * scores.worth or None,
        budget=ours.spec.budget,
        recommended_budget=_recommend(curve.filter(name="whenfit"), prices, scores.worth),
        is_priced=bool(prices and prices.refit),
        timer_matches_at=_budget_that_matches(curve.filter(name="timer"), scores.loss(ours)),
        over_corrected_timer=scores.saving(ours, corrected) if corrected else None,
        rows=scores.rows,
        fits=len(provider.made),
        notes=(*stage.training.scope.notes, *scores.notes(ours), *_note_failures(runs)),
    )
    table = pl.DataFrame([scores.describe(run, timer) for run in runs], schema_overrides={"spent": pl.Float64})
    saved = (scores.loss(timer) - pl.col("loss")) * pl.lit(findings.money, pl.Float64)
    table = table.with_columns(money_saved=saved)
    replays = {run.spec.name: (run.decisions, partial(run.log.to_frame, NEVER - 1)) for run in runs}
    return Backtest(stage.training, stage.first, table.fill_nan(None), curve, findings, replays)


def _price_of_loss(stage: BacktestData) -> float:
    """What one unit of loss costs, or 0 where that is not known."""
    prices = stage.project.request.settings.prices
    return prices.loss if prices and "loss" in prices.model_fields_set else float(stage.training.loss.is_money)


def _recommend(own: pl.DataFrame, prices: Prices | None, worth: float) -> float:
    """The cheapest in money where refits have a price; else the smallest that is about as good as any."""
    budget, loss, spent = own.select("budget", "loss", "spent").to_numpy().T
    if prices and prices.refit:
        return float(budget[np.argmin(prices.loss * worth * loss + prices.refit * spent)])
    return float(budget[np.argmax(loss <= (1 + _AS_GOOD) * loss.min())])


def _budget_that_matches(timers: pl.DataFrame, loss: float) -> float | None:
    """Read off the timer's curve. None if no budget tried is enough."""
    budget, lowest = timers.filter(pl.col("budget") > 0).select("budget", pl.col("loss").cum_min()).to_numpy().T
    if not (lowest <= loss).any():
        return None
    tried = slice((lowest <= loss).argmax() + 1)
    return float(np.exp(np.interp(-loss, -lowest[tried], np.log(budget[tried]))))


def _note_failures(runs: list[Run]) -> Iterator[str]:
    failed = {(each.segment, each.at): each for run in runs for each in run.decisions if each.kind == "failed"}
    for first in list(failed.values())[:1]:
        yield f"Training failed {words.counted(len(failed), 'time')}. First for {first.segment}: {first.reason}"
