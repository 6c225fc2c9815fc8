"""Decide, per segment, whether to fix, wait, hold, widen, recalibrate, refit or respecify."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whenfit.core.errors import Failure as Failure
    from whenfit.core.errors import InputError as InputError
    from whenfit.report.explanation import Explanation as Explanation
    from whenfit.report.monitor import Monitor as Monitor
    from whenfit.report.plan import Plan as Plan
    from whenfit.run.allocate import allocate as allocate
    from whenfit.run.demo import demo as demo
    from whenfit.run.equivalence import equivalence as equivalence
    from whenfit.run.monitor import monitor as monitor
    from whenfit.run.plan import explain as explain
    from whenfit.run.plan import plan as plan
    from whenfit.run.simulate import simulate as simulate

# Loaded on first use, so that `whenfit --help` does not pay for Polars and NumPy.
_HOMES = {
    "Failure": "core.errors",
    "InputError": "core.errors",
    "Explanation": "report.explanation",
    "Monitor": "report.monitor",
    "Plan": "report.plan",
    "allocate": "run.allocate",
    "apply": "run.apply",
    "backtest": "run.backtest",
    "check_policy": "run.checks",
    "check_trainer": "run.checks",
    "gate": "run.gate",
    "history": "run.history",
    "load_model": "run.serving",
    "override": "run.override",
    "rollback": "run.rollback",
    "demo": "run.demo",
    "equivalence": "run.equivalence",
    "monitor": "run.monitor",
    "explain": "run.plan",
    "plan": "run.plan",
    "simulate": "run.simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'whenfit' has no attribute {name!r}")
    return getattr(import_module(f"whenfit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
