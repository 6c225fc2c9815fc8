"""Decide, per segment, whether to fix, wait, hold, widen, recalibrate, refit or respecify."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whenfit.act.command import CommandTrainer as CommandTrainer
    from whenfit.act.sklearn import SklearnTrainer as SklearnTrainer
    from whenfit.act.statsforecast import StatsForecastTrainer as StatsForecastTrainer
    from whenfit.core.decisions import Proposal as Proposal
    from whenfit.core.errors import Failure as Failure
    from whenfit.core.errors import InputError as InputError
    from whenfit.core.past import Past as Past
    from whenfit.core.trainer import Job as Job
    from whenfit.corrector.format import Corrections as Corrections
    from whenfit.report.backtest import Backtest as Backtest
    from whenfit.report.explanation import Explanation as Explanation
    from whenfit.report.monitor import Monitor as Monitor
    from whenfit.report.plan import Plan as Plan
    from whenfit.run.allocate import allocate as allocate
    from whenfit.run.apply import apply as apply
    from whenfit.run.backtest import backtest as backtest
    from whenfit.run.checks import check_policy as check_policy
    from whenfit.run.checks import check_trainer as check_trainer
    from whenfit.run.correct import correct as correct
    from whenfit.run.demo import demo as demo
    from whenfit.run.equivalence import equivalence as equivalence
    from whenfit.run.gate import gate as gate
    from whenfit.run.history import history as history
    from whenfit.run.init import init as init
    from whenfit.run.latency import latency as latency
    from whenfit.run.monitor import monitor as monitor
    from whenfit.run.override import override as override
    from whenfit.run.plan import explain as explain
    from whenfit.run.plan import plan as plan
    from whenfit.run.rollback import rollback as rollback
    from whenfit.run.serving import load_corrections as load_corrections
    from whenfit.run.serving import load_model as load_model
    from whenfit.run.simulate import simulate as simulate

# Loaded on first use, so that `whenfit --help` does not pay for Polars and NumPy.
_HOMES = {
    "CommandTrainer": "act.command",
    "SklearnTrainer": "act.sklearn",
    "StatsForecastTrainer": "act.statsforecast",
    "Proposal": "core.decisions",
    "Failure": "core.errors",
    "InputError": "core.errors",
    "Past": "core.past",
    "Job": "core.trainer",
    "Backtest": "report.backtest",
    "Corrections": "corrector.format",
    "Explanation": "report.explanation",
    "Monitor": "report.monitor",
    "Plan": "report.plan",
    "allocate": "run.allocate",
    "apply": "run.apply",
    "backtest": "run.backtest",
    "check_policy": "run.checks",
    "check_trainer": "run.checks",
    "correct": "run.correct",
    "demo": "run.demo",
    "equivalence": "run.equivalence",
    "gate": "run.gate",
    "history": "run.history",
    "init": "run.init",
    "latency": "run.latency",
    "monitor": "run.monitor",
    "override": "run.override",
    "explain": "run.plan",
    "plan": "run.plan",
    "rollback": "run.rollback",
    "load_corrections": "run.serving",
    "load_model": "run.serving",
    "simulate": "run.simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whenfit' has no attribute {name!r}")
    return getattr(import_module(f"whenfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
