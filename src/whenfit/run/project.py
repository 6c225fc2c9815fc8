"""What both drivers set up: the training data, the trainer, the policy, and the past that the policy sees."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from whenfit.act.models import Workshop
from whenfit.act.trainers import as_trainer
from whenfit.act.work import Loop
from whenfit.budget.policies import follow_plan
from whenfit.core.decisions import Standing
from whenfit.core.errors import InputError
from whenfit.core.past import Past, Policy, advice_from
from whenfit.core.periods import MICROSECOND
from whenfit.core.trainer import Trainer
from whenfit.core.training import Training
from whenfit.read.config import Request
from whenfit.read.plugins import load_plugin
from whenfit.read.training import read_training
from whenfit.report.plan import Plan
from whenfit.run.plan import plan


@dataclass(frozen=True)
class Project:
    request: Request
    training: Training
    trainer: Trainer
    policy: Policy

    def loop(self, workshop: Workshop) -> Loop:
        cooldown = self.request.settings.cooldown
        return Loop(self.training, self.request.loop, workshop, cooldown // MICROSECOND if cooldown else 0)


def open_project(request: Request) -> Project:
    if request.training is None:
        raise InputError("whenfit", "no training data was given.", 'Set training = "history.parquet" in whenfit.toml.')
    given = request.loop.trainer
    given = load_plugin(given, "trainer") if isinstance(given, str) else given
    trainer = as_trainer(given, request.folder, request.loop.fit_limit.total_seconds())
    return Project(request, read_training(request), trainer, find_policy(request.loop.policy))


def find_policy(given: Any) -> Policy:
    policy: Policy = (
        follow_plan if given == "whenfit" else load_plugin(given, "policy") if isinstance(given, str) else given
    )
    return policy


def look(request: Request, standings: Mapping[str, Standing]) -> tuple[Plan, Past]:
    """The plan of the request's log at its `as_of`, with its `budget` and `banked`, and what a policy sees."""
    settings = request.settings
    made = plan(request.log, request.labels, reference=request.reference, config=os.devnull, **dict(settings))
    rows, scope = made.to_frame(), made._scope
    money = float("inf") if settings.budget is None else settings.budget + settings.banked
    costs = dict(rows.select("model", "cost").iter_rows())
    return made, Past(scope.as_of, scope.periods, money, costs, standings, pl.DataFrame, lambda: advice_from(rows))
