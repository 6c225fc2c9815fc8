"""Decide, per segment, whether to fix, wait, hold, widen, recalibrate, refit or respecify."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whenfit.api.allocate import allocate as allocate
    from whenfit.api.apply import apply as apply
    from whenfit.api.backtest import backtest as backtest
    from whenfit.api.checks import check_policy as check_policy
    from whenfit.api.checks import check_trainer as check_trainer
    from whenfit.api.correct import correct as correct
    from whenfit.api.demo import demo as demo
    from whenfit.api.equivalence import equivalence as equivalence
    from whenfit.api.gate import gate as gate
    from whenfit.api.history import history as history
    from whenfit.api.init import init as init
    from whenfit.api.latency import latency as latency
    from whenfit.api.monitor import monitor as monitor
    from whenfit.api.override import override as override
    from whenfit.api.plan import explain as explain
    from whenfit.api.plan import plan as plan
    from whenfit.api.rollback import rollback as rollback
    from whenfit.api.simulate import simulate as simulate
    from whenfit.config.errors import Failure as Failure
    from whenfit.config.errors import InputError as InputError
    from whenfit.deploy.decisions import Proposal as Proposal
    from whenfit.deploy.policies.past import Past as Past
    from whenfit.deploy.serving import load_corrections as load_corrections
    from whenfit.deploy.serving import load_model as load_model
    from whenfit.deploy.trainers.command import CommandTrainer as CommandTrainer
    from whenfit.deploy.trainers.protocol import Job as Job
    from whenfit.deploy.trainers.sklearn import SklearnTrainer as SklearnTrainer
    from whenfit.deploy.trainers.statsforecast import StatsForecastTrainer as StatsForecastTrainer
    from whenfit.report.backtest import Backtest as Backtest
    from whenfit.report.explanation import Explanation as Explanation
    from whenfit.report.monitor import Monitor as Monitor
    from whenfit.report.plan import Plan as Plan
    from whenfit.stats.corrections.format import Corrections as Corrections

# Loaded on first use, so that `whenfit --help` does not pay for Polars and NumPy.
_HOMES = {
    "CommandTrainer": "deploy.trainers.command",
    "SklearnTrainer": "deploy.trainers.sklearn",
    "StatsForecastTrainer": "deploy.trainers.statsforecast",
    "Proposal": "deploy.decisions",
    "Failure": "config.errors",
    "InputError": "config.errors",
    "Past": "deploy.policies.past",
    "Job": "deploy.trainers.protocol",
    "Backtest": "report.backtest",
    "Corrections": "stats.corrections.format",
    "Explanation": "report.explanation",
    "Monitor": "report.monitor",
    "Plan": "report.plan",
    "allocate": "api.allocate",
    "apply": "api.apply",
    "backtest": "api.backtest",
    "check_policy": "api.checks",
    "check_trainer": "api.checks",
    "correct": "api.correct",
    "demo": "api.demo",
    "equivalence": "api.equivalence",
    "gate": "api.gate",
    "history": "api.history",
    "init": "api.init",
    "latency": "api.latency",
    "monitor": "api.monitor",
    "override": "api.override",
    "explain": "api.plan",
    "plan": "api.plan",
    "rollback": "api.rollback",
    "load_corrections": "deploy.serving",
    "load_model": "deploy.serving",
    "simulate": "api.simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whenfit' has no attribute {name!r}")
    return getattr(import_module(f"whenfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
