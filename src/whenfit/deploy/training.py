"""Training data, in the order in which its outcomes arrived. What was known at any instant is then a prefix."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from whenfit.config.settings import Task
from whenfit.deploy.decisions import OF_SEGMENT, Fit
from whenfit.deploy.gate.holdout import Holdout
from whenfit.deploy.trainers.protocol import Job
from whenfit.stats.arrays import Array
from whenfit.stats.loss import Loss
from whenfit.stats.periods import Periods
from whenfit.stats.sparse import gives_way, sparse_means

NEVER = np.iinfo(np.int64).max
"""When a missing outcome is known."""


@dataclass(frozen=True)
class Cases:
    """The rows of one segment, or of one shared model."""

    inputs: pl.DataFrame
    """What a model predicts from: `segment`, `time` on the local clock, and the features."""
    time: Array
    known: Array
    """Ascending."""
    period: Array
    """Of `time`."""
    actual: Array
    weight: Array | None
    segment: Array | None
    """Each row's segment, where there are several."""
    id: pl.Series | None

    @cached_property
    def sparse_mean(self) -> Array | None:
        return sparse_means(self.actual, self.segment)

    @cached_property
    def members(self) -> tuple[dict[str, int], Array]:
        """A number for each segment, and each row's."""
        names = self.inputs["segment"]
        numbers = {name: place for place, name in enumerate(names.unique().sort())}
        return numbers, names.rank("dense").to_numpy() - 1

    def known_by(self, instant: int) -> int:
        """How many rows had their outcomes by then."""
        return int(self.known.searchsorted(instant, side="right"))


@dataclass(frozen=True)
class Training:
    cases: Mapping[str, Cases]
    """By segment or shared model, in order of name."""
    task: Task
    periods: Periods
    features: tuple[str, ...]
    level: float
    window: int | None
    has_arrivals: bool
    """The table says when each outcome arrived."""
    notes: tuple[str, ...]
    loss: Loss
    """Before it is suited to a segment's outcomes, as a `Holdout` does."""
    threshold: float | None

    @cached_property
    def _period_of_label(self) -> dict[str, int]:
        return {label: place for place, label in enumerate(self.periods.labels)}

    def between(self, segment: str, after: int | None, until: int, exclude: tuple[str, ...] = ()) -> Array:
        """The rows whose outcomes arrived in that time, less those about the excluded periods."""
        cases = self.cases[segment]
        rows = np.arange(0 if after is None else cases.known_by(after), cases.known_by(until))
        if not exclude:
            return rows
        numbers, member = cases.members
        is_wanted = np.ones((len(numbers) + 1, len(self.periods) + 1), dtype=bool)
        for label, _, name in (each.partition(OF_SEGMENT) for each in exclude):
            is_wanted[numbers.get(name, -1) if name else slice(None), self._period_of_label.get(label, -1)] = False
        return rows[is_wanted[member[rows], cases.period[rows]]]

    def _window(self, segment: str, until: int, exclude: tuple[str, ...] = ()) -> Array:
        return self.between(segment, None if self.window is None else until - self.window, until, exclude)

    def fit_at(self, segment: str, instant: int, exclude: tuple[str, ...] = (), factor: float = 1.0) -> Fit | None:
        """The model that could be trained at that instant, if any outcome was known."""
        cases = self.cases[segment]
        if not len(rows := self.between(segment, None, instant, exclude)):
            return None
        newest = int(cases.known[rows[-1]])
        if exclude:
            reached = set(np.unique(cases.period[self._window(segment, newest)]).tolist())
            exclude = tuple(each for each in exclude if self._period_of_label.get(each.split(OF_SEGMENT)[0]) in reached)
        return Fit(segment, newest, int(cases.time[rows].max()), exclude, factor)

    def rows_for(self, fit: Fit) -> pl.DataFrame:
        """What the trainer is handed, in order of time."""
        cases, rows = self.cases[fit.segment], self._window(fit.segment, fit.known_by, fit.exclude)
        rows = rows[np.argsort(cases.time[rows], kind="stable")]
        outcomes = [pl.Series("actual", cases.actual[rows])]
        if cases.weight is not None:
            outcomes.append(pl.Series("weight", cases.weight[rows]))
        return self.inputs(fit.segment, rows).hstack(outcomes)

    def inputs(self, segment: str, rows: Array) -> pl.DataFrame:
        frame = self.cases[segment].inputs
        return frame.slice(int(rows[0]), len(rows)) if len(rows) and (np.diff(rows) == 1).all() else frame[rows]

    def holdout(self, segment: str, rows: Array) -> Holdout:
        cases = self.cases[segment]
        usual = cases.sparse_mean if gives_way(self.loss) else None
        whole = Holdout(
            cases.actual, self.loss, cases.time, cases.weight, cases.segment, self.level, self.threshold, usual
        )
        return whole.where(rows)

    def job_for(self, fit: Fit) -> Job:
        whole = tuple(each for each in fit.exclude if OF_SEGMENT not in each)
        return Job(fit.segment, self.task, self.periods.unit, self.features, self.level, whole, fit.factor)

    def newest(self, fit: Fit) -> Array:
        """The last period's worth of the rows that a model is trained on."""
        return self.between(fit.segment, fit.known_by - self.periods.rhythm.length + 1, fit.known_by, fit.exclude)
