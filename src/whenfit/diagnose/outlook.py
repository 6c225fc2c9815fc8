"""What the outcomes cannot yet show: the blind window, and what the scores imply of it."""

import numpy as np
import polars as pl

from whenfit.config.words import counted, day, number, percent
from whenfit.diagnose.findings import Finding
from whenfit.diagnose.performance.assessment import PerformanceAssessment, Say
from whenfit.diagnose.performance.control_limits import step_sd
from whenfit.diagnose.performance.timeline import Timeline, average
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, logit, median, ratio
from whenfit.stats.frames import structs, tidy
from whenfit.stats.periods import DAY, to_clock

_AUC_FALL, _RATE_MOVE = 0.03, 0.4
"""The latter on the logit."""
_SHOWN = ("auc", "precision", "recall", "base_rate")


def blind_window(evidence: Evidence, timeline: Timeline, reading: PerformanceAssessment) -> Finding:
    scope, periods, arrivals = evidence.scope, timeline.periods, evidence.maturity.arrivals
    first = np.maximum(periods.edges[np.argmax(evidence.outcomes["rows"] > 0, axis=1)], scope.log_start)
    since = np.where(timeline.filled[:, -1], np.minimum(periods.edges[timeline.period[:, -1] + 1], scope.as_of), first)
    days = np.round((scope.as_of - since) / DAY, 1)

    def say(s: int) -> str:
        clauses = ["Outcomes are in up to the present"]
        if days[s] > 0:
            start = day(to_clock(since[s], periods.timezone))
            clauses = [f"A change since {start}, {number(days[s])} days ago, could not yet show in matured outcomes"]
        if not np.isnan(drop := reading.smallest[s]):
            what = (
                f"fall in AUC it could have seen is {drop:.3f}"
                if evidence.ranking
                else f"bias it could have seen is {number(drop)}"
            )
            clauses.append(f"the smallest {what}, lasting {periods.count(periods.rhythm.lasting)}")
        if (
            arrivals
            and len(lags := arrivals.by_class[s] / DAY) == 2
            and abs(lags[1] - lags[0]) > max(0.25 * lags.max(), 1)
        ):
            clauses.append(f"positives take up to {number(lags[1])} days to arrive and negatives {number(lags[0])}")
        if arrivals and arrivals.settling[s] > 0:
            change = f"by {arrivals.revised_by[s]:+.3g} on average"
            clauses.append(f"outcomes are revised for {number(arrivals.settling[s] / DAY)} days, {change}")
        return "; ".join(clauses)

    return Finding({"blind_days": pl.Series(days), "smallest_drop": tidy(reading.smallest)}, say)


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

    def worry(self) -> tuple[Array, Say]:
        """Where the estimates have left their recent level by more than they wobble."""
        if not self._by_period:
            return np.zeros(len(self._rows), dtype=bool), lambda s: ""
        auc, rate = (self._timeline.pack(self._by_period[name]) for name in ("auc", "base_rate"))
        auc_was, rate_was = median(auc[:, -3:]), median(rate[:, -3:])
        spread = 4.5 * np.sqrt(0.5 + np.maximum(ratio(self._usual_rows, self._rows.sum(axis=1)), 0.5))
        falls = auc_was - self._now["auc"] > np.maximum(_AUC_FALL, spread * step_sd(auc))
        move = self._now["base_rate"] - rate_was
        moves = (np.abs(logit(self._now["base_rate"]) - logit(rate_was)) > _RATE_MOVE) & (
            np.abs(move) > spread * step_sd(rate)
        )

        def say(s: int) -> str:
            change = f"AUC falling from {auc_was[s]:.2f} to {self._now['auc'][s]:.2f}"
            if not falls[s]:
                change = f"the base rate moving from {percent(rate_was[s])} to {percent(self._now['base_rate'][s])}"
            return f"The scores of periods whose outcomes are not yet in suggest {change}"

        return falls | moves, say

    def finding(self, is_void: Array) -> Finding:
        """A broken feed voids an estimate, and so does a miss, which shows that the scores are no longer calibrated."""
        given, now = ~is_void & ~np.isnan(self._now["auc"]), self._now

        def say(s: int) -> str:
            return bool(given[s]) * (
                f"For the {counted(self._rows[s].sum(), 'newest prediction')}, the scores imply an AUC of "
                f"{now['auc'][s]:.2f} and a base rate of {percent(now['base_rate'][s])}; "
                "such an estimate cannot see a changed relationship"
            )

        return Finding({"estimate": structs(given, **now)}, say)
