"""What every feed check needs to know of the log."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from whenfit.config.errors import InputError, suggest
from whenfit.config.records import Accepted
from whenfit.data.history import Scope
from whenfit.diagnose.checks.outcome_series import OutcomeSeries
from whenfit.diagnose.checks.step_rules import ShareRule, StepRule
from whenfit.diagnose.checks.steps import find_steps
from whenfit.diagnose.runs import Runs
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, ratio
from whenfit.stats.periods import to_instant


def check_accepted(accept: tuple[Accepted, ...], scope: Scope) -> None:
    columns = [scope.actual, *(column.name for column in scope.columns)]
    for name in (name for entry in accept for name in entry.columns if name not in columns):
        raise InputError("accept", f'"{name}" is not a monitored column.', f"{suggest(name, columns)}Correct it.")


@dataclass(frozen=True)
class FeedContext:
    """Series are by period, and may lead with a reference. Their rows run through the segments for each column."""

    evidence: Evidence
    accept: tuple[Accepted, ...]
    columns: tuple[str | None, ...] = (None,)
    """None stands for the rows themselves."""

    @property
    def scope(self) -> Scope:
        return self.evidence.scope

    @cached_property
    def outcomes(self) -> OutcomeSeries:
        return OutcomeSeries(self.evidence.outcomes, self.evidence.maturity.partial)

    def on(self, *columns: str | None) -> "FeedContext":
        """For steps in these columns, which start afresh where the user has accepted them."""
        return replace(self, columns=columns)

    @cached_property
    def on_outcomes(self) -> "FeedContext":
        return self.on(self.scope.actual)

    @cached_property
    def accepted(self) -> Array | None:
        """Where the user takes a column as it is from then on."""
        if not self.accept:
            return None
        periods, mask = self.scope.periods, np.zeros((len(self.columns), *self.scope.shape), dtype=bool)
        for entry in self.accept:
            named = [not entry.columns or column in entry.columns for column in self.columns]
            chosen = self.scope.segments["segment"].is_in(entry.segments).to_numpy() | (not entry.segments)
            period = max(int(periods.index(np.array(to_instant(entry.since, periods.timezone)))), 0)
            # The next period too, since the change may have come in the middle of this one.
            mask[np.outer(named, chosen), period : period + 2] = True
        return mask.reshape(-1, len(periods))

    def steps(self, values: Array, noise: Array, rule: StepRule, owners: Array | slice = slice(None)) -> Runs:
        """`owners` says whose each row is, where the series are of some alone."""
        if (accepted := self.accepted) is not None:
            accepted = np.pad(accepted[owners], ((0, 0), (values.shape[1] - accepted.shape[1], 0)))
        return find_steps(values, noise, rule, self.scope.periods.rhythm, accepted)

    def share_steps(self, part: Array, whole: Array, rule: ShareRule) -> Runs:
        """`part` may have several rows for each of `whole`."""
        each = len(part) // len(whole)
        rows = np.flatnonzero((part != 0).any(axis=1))
        part, whole = part[rows], whole[rows // each]
        if not len(varied := np.flatnonzero((part != whole).any(axis=1))):
            return Runs.none()
        rows, part, whole = rows[varied], part[varied], whole[varied]
        # On the arcsine scale a share's sampling noise depends on `whole` alone.
        values, noise = np.arcsin(np.sqrt(np.clip(ratio(part, whole), 0, 1))), ratio(0.5, np.sqrt(whole))
        return self.steps(values, noise, rule, rows // each).among(rows)
