"""A view, through the counting passes, into metrics."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from whenfit.core.metrics import Evidence
from whenfit.core.settings import Settings
from whenfit.core.summary import ColumnSummary
from whenfit.core.view import Progress, View
from whenfit.monitoring import tables
from whenfit.monitoring.columns import ColumnMetrics
from whenfit.monitoring.maturity import measure_maturity, note_gaps
from whenfit.monitoring.performance import rank
from whenfit.summarise.columns import count_scores, summarise_columns
from whenfit.summarise.sample import count_copies, draw_sample, early_periods, link_errors
from whenfit.summarise.tally import tally, tally_hours, tally_reference


class Measurement:
    """Runs the passes that `monitor` and `plan` share; each then asks for its own form of the rest."""

    def __init__(self, view: View, settings: Settings, progress: Progress | None) -> None:
        self._view, self._progress = view, progress
        self._tally = tally(view, progress)
        rows = self._tally.inputs["rows"]
        self._maturity = measure_maturity(view.scope, self._tally, settings)
        self._early = early_periods(rows, view.scope, settings.baseline_periods)
        self.scope = replace(view.scope, notes=view.scope.notes + note_gaps(rows, self._early, view.scope))
        self._sample = draw_sample(view, rows, self._early, progress)
        self._busy = tally_hours(view, rows.sum(axis=1), progress)
        self._ranking = None
        if view.scope.task == "classifier":
            self._ranking = rank(count_scores(view, self._tally.outcomes["labelled"], self._sample, progress))

    def _columns(self, *, for_verdicts: bool) -> Iterator[ColumnSummary]:
        rows = self._tally.inputs["rows"]
        return summarise_columns(self._view, rows, self._early, self._sample, self._progress, for_verdicts=for_verdicts)

    def tables(self) -> dict[str, pl.DataFrame]:
        scope, maturity = self.scope, self._maturity
        return {
            "columns": tables.columns_table(scope, self._columns(for_verdicts=False), maturity),
            "performance": tables.performance_table(scope, self._tally.outcomes, self._ranking, maturity),
            "volume": tables.volume_table(
                scope, self._tally.inputs, maturity, self._early, tally_reference(self._view)
            ),
            "hourly": tables.hourly_table(scope, self._busy),
            "daily": tables.daily_table(scope, self._busy),
        }

    def evidence(self) -> Evidence:
        scope = self.scope
        has_links = scope.task == "regression" or (scope.task == "forecast" and len(scope.columns) > 1)
        return Evidence(
            scope=scope,
            inputs=self._tally.inputs,
            outcomes=self._tally.outcomes,
            maturity=self._maturity,
            tracks=tuple(ColumnMetrics(summary).track() for summary in self._columns(for_verdicts=True)),
            copies=count_copies(self._sample, scope.shape),
            last_days=tables.last_days(scope, self._busy),
            ranking=self._ranking,
            links=link_errors(self._sample, scope) if has_links else {},
        )
