"""What every step of the loop shares, and the rows on which it judges models."""

from dataclasses import dataclass, field

import numpy as np

from whenfit.act.corrections import serve_version
from whenfit.act.models import Workshop
from whenfit.core.arrays import Array
from whenfit.core.decisions import Fit, Order, Version
from whenfit.core.loop import LoopSettings
from whenfit.core.loss import Served
from whenfit.core.periods import MICROSECOND
from whenfit.core.training import Training
from whenfit.corrector.format import Corrections

_HOLDOUT_PERIODS = 2


@dataclass(frozen=True)
class Loop:
    """What stays the same from step to step."""

    training: Training
    settings: LoopSettings
    workshop: Workshop
    cooldown: int = 0
    can_correct: bool = True
    corrections: dict[str, Corrections] = field(default_factory=dict)
    """Those that are installed, by digest."""

    @property
    def holdout_length(self) -> int:
        given = self.settings.holdout
        return given // MICROSECOND if given else _HOLDOUT_PERIODS * self.training.periods.rhythm.length

    def served(self, version: Version, rows: Array) -> Served:
        raw = self.workshop.predict(version.fit, rows)
        if not version.is_corrected:
            return raw
        return serve_version(raw, self.training.inputs(version.fit.segment, rows), version, self.corrections)

    def unseen(self, fit: Fit, order: Order) -> Array:
        """The rows that a model was not trained on, and whose outcomes are in."""
        return self.answered(fit, self.training.between(order.segment, fit.known_by, order.at, order.exclude))

    def answered(self, fit: Fit, rows: Array) -> Array:
        """A log may hold only a sample of the rows."""
        return rows[np.isfinite(self.workshop.predict(fit, rows).prediction)] if fit.is_logged and len(rows) else rows

    def recent(self, rows: Array, segment: str, length: int) -> Array:
        """The last of these rows to arrive: this long a stretch, and more if the gate would find them too few."""
        arrived = self.training.cases[segment].known[rows]
        if len(rows) <= self.settings.gate.min_rows:
            return rows
        # The slack keeps a month of 28 days, or a week in which the clocks change, from adding a row.
        edge = arrived[-1] - length + self.training.periods.rhythm.length // 10
        edge = min(edge, arrived[-self.settings.gate.min_rows])
        return rows[arrived.searchsorted(edge) :]

    def periods_between(self, earlier: int, later: int) -> int:
        """To the nearest whole period, since months differ in length and runs in their hour."""
        return round((later - earlier) / self.training.periods.rhythm.length)
