"""The options of `backtest` and `apply`, beyond those of `plan`. docs/reference.md describes them."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from whenfit.config.settings import Duration, Frozen

Promotion = Literal["refit", "holdout", "shadow", "always"]


class GateRule(Frozen):
    """docs/reference.md describes these."""

    confidence: float = Field(0.95, ge=0.5, le=0.9999)
    margin: float = Field(0.0, gt=-1, lt=1)
    """The share of the incumbent's loss that the candidate must save. Below zero, what it may add."""
    tolerance: float = Field(0.1, ge=0)
    """How much worse one segment, the ranking or the calibration may get."""
    min_rows: int = Field(5, ge=2)


_GATE = {"confidence": 0.5, "min_rows": 2}
"""In a loop a wrong rejection costs as much as a wrong promotion, and the next period can undo either."""


def _with_defaults(rule: Any) -> Any:
    return {**_GATE, **rule} if isinstance(rule, Mapping) else rule


class LoopSettings(Frozen):
    trainer: Any = None
    """A trainer, an estimator, a reference to one, or a command's arguments. By default, the built-in forecaster."""
    policy: Any = "whenfit"
    window: Duration | None = None
    """How far back training rows reach. By default the window grows."""
    holdout: Duration | None = None
    promote: Promotion = "refit"
    gate: Annotated[GateRule, BeforeValidator(_with_defaults)] = GateRule.model_validate(_GATE)
    jobs: int | None = Field(default=None, ge=1, le=1024)
    """How many models are trained at once."""

    store: str = "models"
    ledger: str = "whenfit-ledger.db"
    fit_limit: Duration = timedelta(hours=1)
    """For one segment's training and gating."""
    run_limit: Duration | None = None
