"""What every feed check needs to know of the log."""

from dataclasses import dataclass, replace

import numpy as np

from whenfit.core.arrays import Array
from whenfit.core.errors import InputError, suggest
from whenfit.core.periods import to_instant
from whenfit.core.settings import Accepted
from whenfit.core.view import Scope
from whenfit.diagnose.runs import Runs
from whenfit.diagnose.steps import Rule, find_steps, share_rule

MORE_ROWS = share_rule(lambda share, normal: (share - normal) / 0.08, side=1, at_once=2.5, seasonal=False)
"""A fault in 8 more rows of every 100 for two periods, or in 20 more for one."""
FROZEN = replace(share_rule(lambda share, normal: 1.0 * ((share >= 0.98) & (normal <= 0.8)), 1, 1), remaining=0.75)


@dataclass(frozen=True)
class Watch:
    scope: Scope
    accept: tuple[Accepted, ...]

    def __post_init__(self) -> None:
        columns = [self.scope.actual, *(column.name for column in self.scope.columns)]
        for name in (name for entry in self.accept for name in entry.columns if name not in columns):
            raise InputError("accept", f'"{name}" is not a monitored column.', f"{suggest(name, columns)}Correct it.")

    def accepted(self, column: str | None) -> Array | None:
        """The segment-periods from which the user takes this column as it is."""
        entries = [entry for entry in self.accept if not entry.columns or column in entry.columns]
        if not entries:
            return None
        periods, mask = self.scope.periods, np.zeros(self.scope.shape, dtype=bool)
        for entry in entries:
            chosen = self.scope.segments["segment"].is_in(entry.segments).to_numpy() | (not entry.segments)
            period = max(int(periods.index(np.array(to_instant(entry.since, periods.timezone)))), 0)
            # The next period too, since the change may have come in the middle of this one.
            mask[chosen, period : period + 2] = True
        return mask

    def steps(self, column: str | None, series: tuple[Array, Array], rule: Rule) -> Runs:
        """Steps in series by segment and period. They may lead with a reference and have several rows a segment."""
        values, noise = series
        if (accepted := self.accepted(column)) is not None:
            accepted = np.pad(accepted, ((0, 0), (values.shape[1] - accepted.shape[1], 0)))
            accepted = np.repeat(accepted, len(values) // len(accepted), axis=0)
        return find_steps(values, noise, rule, self.scope.periods.rhythm, accepted)

    def since(self, runs: Runs, run: int) -> str:
        return self.scope.periods.say(runs.start[run])
