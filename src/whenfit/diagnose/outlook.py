"""What the outcomes cannot yet show: the blind window, and what the scores imply of it."""

import numpy as np
import polars as pl

from whenfit.diagnose.facts import Facts
from whenfit.diagnose.findings import Finding
from whenfit.diagnose.performance.assessment import PerformanceAssessment
from whenfit.diagnose.performance.control_limits import step_sd
from whenfit.diagnose.performance.timeline import Timeline, average
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, logit, median, ratio
from whenfit.stats.frames import structs, tidy
from whenfit.stats.periods import DAY

_MIN_AUC_FALL, _MIN_RATE_MOVE = 0.03, 0.4
"""Larger than for a measured miss, since an estimate is less sure. The latter is on the logit."""
_MIN_DEVIATE = 4.5
"""In standard errors, allowing for a fresh look every period."""
_SHOWN = ("auc", "precision", "recall", "base_rate")


def blind_window(evidence: Evidence, timeline: Timeline, performance: PerformanceAssessment) -> Finding:
    scope, periods, arrivals = evidence.scope, timeline.periods, evidence.maturity.arrivals
    first = np.maximum(periods.edges[np.argmax(evidence.outcomes["rows"] > 0, axis=1)], scope.log_start)
    since = np.where(timeline.filled[:, -1], np.minimum(periods.edges[timeline.period[:, -1] + 1], scope.as_of), first)
    days = np.round((scope.as_of - since) / DAY, 1)
    delays = {}
    if arrivals:
        delays = {"class_lags": arrivals.by_class, "settling": arrivals.settling, "revised_by": arrivals.revised_by}
    facts = Facts.of("blind_window", since=since, days=days, smallest=performance.smallest, **delays)
    columns = {"blind_days": pl.Series(days), "smallest_drop": tidy(performance.smallest)}
    return Finding(columns, (facts.about(np.ones(len(days), dtype=bool)),))


class Estimates:
    """A classifier's performance in the periods after its matured ones, if nothing but its scores has changed."""

    def __init__(self, evidence: Evidence, timeline: Timeline, is_sound: Array) -> None:
        self._timeline, self._by_period = timeline, evidence.ranking.estimates if evidence.ranking else {}
        newest = np.where(timeline.filled[:, -1], timeline.period[:, -1], -1)
        self._rows = np.zeros((len(newest), 0))
        if self._by_period:
            self._rows = evidence.outcomes["rows"] * is_sound * (np.arange(len(timeline.periods)) > newest[:, None])
        self._usual_rows = median(timeline.pack(evidence.outcomes["rows"])) if self._by_period else newest
        unknown = np.full(len(newest), np.nan)
        self._now = {
            name: average(self._by_period[name], self._rows) if self._by_period else unknown for name in _SHOWN
        }

    def find_change(self) -> tuple[Array, Facts] | None:
        """Where the estimates have left their recent level by more than they wobble. None without estimates."""
        if not self._by_period:
            return None
        auc, rate = (self._timeline.pack(self._by_period[name]) for name in ("auc", "base_rate"))
        auc_was, rate_was = median(auc[:, -3:]), median(rate[:, -3:])
        spread = _MIN_DEVIATE * np.sqrt(0.5 + np.maximum(ratio(self._usual_rows, self._rows.sum(axis=1)), 0.5))
        falls = auc_was - self._now["auc"] > np.maximum(_MIN_AUC_FALL, spread * step_sd(auc))
        move = self._now["base_rate"] - rate_was
        moves = (np.abs(logit(self._now["base_rate"]) - logit(rate_was)) > _MIN_RATE_MOVE) & (
            np.abs(move) > spread * step_sd(rate)
        )
        return falls | moves, Facts.of(
            "estimated_change",
            auc_falls=falls,
            auc_before=auc_was,
            auc=self._now["auc"],
            rate_before=rate_was,
            rate=self._now["base_rate"],
        )

    def finding(self, is_void: Array) -> Finding:
        """A broken feed voids an estimate, and so does a miss, which shows that the scores are no longer calibrated."""
        given, now = ~is_void & ~np.isnan(self._now["auc"]), self._now
        facts = Facts.of("estimate", rows=self._rows.sum(axis=1), auc=now["auc"], rate=now["base_rate"])
        return Finding({"estimate": structs(given, **now)}, (facts.about(given),))
