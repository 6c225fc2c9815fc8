"""A view, through the counting passes, into metrics."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

import polars as pl

from whenfit.core.metrics import Evidence, Ranking
from whenfit.core.settings import Settings
from whenfit.core.summary import ColumnSummary, Hours
from whenfit.core.view import Progress, View
from whenfit.monitoring import tables
from whenfit.monitoring.columns import ColumnMetrics
from whenfit.monitoring.maturity import measure_maturity, note_gaps
from whenfit.monitoring.performance import rank
from whenfit.summarise.columns import ColumnPass
from whenfit.summarise.sample import count_copies, draw_sample, early_periods, link_errors
from whenfit.summarise.scores import count_scores
from whenfit.summarise.tally import tally, tally_hours, tally_reference

T = TypeVar("T")


class Measurement:
    """Runs the passes that `monitor` and `plan` share; each then asks for its own form of the rest."""

    def __init__(self, view: View, settings: Settings, progress: Progress | None) -> None:
        self._view, self._progress = view, progress
        self._tally = tally(view, progress)
        self._rows = self._tally.inputs["rows"]
        self._maturity = measure_maturity(view.scope, self._tally, settings)
        self._early = early_periods(self._rows, view.scope, settings.baseline_periods)
        self.scope = replace(view.scope, notes=view.scope.notes + note_gaps(self._rows, self._early, view.scope))
        self._sample = draw_sample(view, self._rows, self._early, progress)

    def _count(
        self, measure: Callable[[ColumnSummary], T], *, for_verdicts: bool
    ) -> tuple[list[T], Hours | None, Ranking | None]:
        """The remaining passes do not depend on one another, so the narrow ones run beside the wide one."""
        view, labelled = self._view, self._tally.outcomes["labelled"]
        with ThreadPoolExecutor(1) as beside:
            busy = beside.submit(tally_hours, view, self._rows.sum(axis=1))
            is_classifier = view.scope.task == "classifier"
            ranking = beside.submit(lambda: rank(count_scores(view, labelled, self._sample)) if is_classifier else None)
            counter = ColumnPass(view, self._rows, self._early, self._sample, for_verdicts=for_verdicts)
            return counter.run(measure, self._progress), busy.result(), ranking.result()

    def tables(self) -> dict[str, pl.DataFrame]:
        scope, maturity, sums = self.scope, self._maturity, self._tally
        parts, busy, ranking = self._count(lambda summary: tables.column_rows(summary, maturity), for_verdicts=False)
        return {
            "columns": tables.columns_table(scope, parts),
            "performance": tables.performance_table(scope, sums.outcomes, ranking, maturity),
            "volume": tables.volume_table(scope, sums.inputs, maturity, self._early, tally_reference(self._view)),
            "hourly": tables.hourly_table(scope, busy),
            "daily": tables.daily_table(scope, busy),
        }

    def evidence(self) -> Evidence:
        scope = self.scope
        tracks, busy, ranking = self._count(lambda summary: ColumnMetrics(summary).track(), for_verdicts=True)
        has_links = scope.task == "regression" or (scope.task == "forecast" and len(scope.columns) > 1)
        return Evidence(
            scope=scope,
            inputs=self._tally.inputs,
            outcomes=self._tally.outcomes,
            maturity=self._maturity,
            tracks=tuple(tracks),
            copies=count_copies(self._sample, scope.shape),
            last_days=tables.last_days(scope, busy),
            ranking=ranking,
            links=link_errors(self._sample, scope) if has_links else {},
        )
