"""What both drivers set up: the training data, the trainer and the policy."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from whenfit.config.errors import InputError, suggest
from whenfit.config.plugins import load_plugin
from whenfit.data.request import Request
from whenfit.deploy.loop import Loop
from whenfit.deploy.policies.baselines import BASELINES
from whenfit.deploy.policies.follow import corrected_timer, follow_plan, plan_refits
from whenfit.deploy.policies.past import Policy
from whenfit.deploy.trainers.find import find_trainer
from whenfit.deploy.trainers.models import ModelProvider
from whenfit.deploy.trainers.protocol import Trainer
from whenfit.deploy.training import Training, read_training
from whenfit.stats.periods import MICROSECOND

_POLICIES: dict[str, Policy] = {
    "whenfit": follow_plan,
    "whenfit_uncorrected": plan_refits,
    "timer_corrected": corrected_timer,
    **BASELINES,
}


@dataclass(frozen=True)
class Project:
    request: Request
    training: Training
    trainer: Trainer
    policy: Policy


def open_project(request: Request) -> Project:
    if request.training is None:
        repair = 'Name a table of features and outcomes with --training, or set training = "history.parquet".'
        raise InputError("whenfit", "no training data was given.", repair)
    trainer = find_trainer(request.loop, request.folder)
    training = read_training(request)
    if request.loop.trainer is None and (training.scope.task == "classifier" or request.settings.models):
        repair = "Name a trainer, such as --trainer trainer.py:model with model = LogisticRegression() in that file."
        raise InputError("trainer", "the built-in forecaster fits one series of amounts at a time.", repair)
    return Project(request, training, trainer, find_policy(request.loop.policy))


def make_loop(request: Request, training: Training, provider: ModelProvider) -> Loop:
    cooldown = request.settings.cooldown
    return Loop(
        training, request.loop, provider, cooldown // MICROSECOND if cooldown else 0, request.settings.can_correct
    )


def find_policy(given: Any, also: Iterable[str] = ()) -> Policy:
    """A policy by name, by reference or as itself. `also` are other names that the caller knows."""
    if isinstance(given, str) and ":" not in given:
        if given not in _POLICIES:
            names = list(dict.fromkeys([*_POLICIES, *also]))
            repair = f'{suggest(given, names)}Give "file.py:name" or one of {", ".join(names)}.'
            raise InputError("policy", f'there is none named "{given}".', repair)
        return _POLICIES[given]
    policy: Policy = load_plugin(given, "policy") if isinstance(given, str) else given
    if not callable(policy):
        raise InputError("policy", f"a {type(policy).__name__} is not a policy.", "Give a function of the past.")
    return policy
