"""Assessing a classifier's outcomes: is its ranking intact, and is its level right?"""

import numpy as np

from whenfit.aggregate.summary import Sums
from whenfit.diagnose.facts import Facts
from whenfit.diagnose.performance.assessment import Miss, PerformanceAssessment, shortest_window
from whenfit.diagnose.performance.change_points import Series, find_change_point
from whenfit.diagnose.performance.refits import Refits
from whenfit.diagnose.performance.timeline import Timeline, average, total
from whenfit.monitoring.metrics import Evidence, Ranking
from whenfit.stats.arrays import Array, count, fill_nan, logistic, mean, median, ratio
from whenfit.stats.calibration import Calibration, fit_calibration

_CALIBRATION = ("error", "error_logit", "weight", "weight_logit", "weight_logit_squared")
_AUC_DROP = 0.02
"""The least fall that is worth a refit."""
LEVEL_SHIFT, _SLOPE_SHIFT = 0.15, 0.15
"""The least misses on the logit that are worth a correction."""
_RECOVERABLE, _ALWAYS_RECOVERABLE = 0.01, 0.06
"""The share of log loss that a correction must recover: for a new miss, and for one as old as the log."""
_MIN_STANDING_SURPRISE = 15
"""The gain in log likelihood that a miss with no onset must show, far beyond what chance gives."""
_MAX_LEFT_IF_LATE = 0.4
"""Late outcomes of one class explain a miss if, once in, they would leave less than this share of it."""
_MIN_SAME_SIDE = 0.85
"""The share of periods that must miss the same way for a miss with no onset."""


def calibration_series(sums: Sums) -> tuple[Series, Series]:
    """One Newton step from no correction gives each period's miss in level and in slope, on the logit."""
    weight, moment = sums["weight"], sums["weight_logit"]
    centre = ratio(moment, weight)
    spread = sums["weight_logit_squared"] - centre * moment
    spread = np.where(spread > 1e-6 * weight, spread, np.nan)
    tilt = (sums["error_logit"] - centre * sums["error"]) / spread
    return Series(ratio(sums["error"], weight), ratio(1, weight), 0, LEVEL_SHIFT), Series(
        tilt, 1 / spread, 0, _SLOPE_SHIFT
    )


class ClassifierAssessor:
    def __init__(self, evidence: Evidence, ranking: Ranking, timeline: Timeline, refits: Refits) -> None:
        self._evidence, self._ranking, self._timeline, self._refits = evidence, ranking, timeline, refits
        self._rows, self._positives, self._error = self._sum("labelled"), self._sum("actual"), self._sum("error")
        self._auc = timeline.pack(ranking.auc)
        self._gap = self._auc - timeline.pack(ranking.promised_auc)
        usual = np.clip(median(self._auc), 0.05, 0.95)[:, None]
        self._auc_sampling = (
            0.4 * usual * (1 - usual) * ratio(self._rows, self._positives * (self._rows - self._positives))
        )
        self._auc_weight = fill_nan(ratio(1, self._auc_sampling))

    def _sum(self, name: str) -> Array:
        return self._timeline.pack(self._evidence.weighed[name])

    def _auc_over(self, places: Array, values: Array | None = None) -> Array:
        return average(self._auc if values is None else values, self._auc_weight * places)

    def assess(self, *, keeps_decisions: bool) -> PerformanceAssessment:
        timeline, shortest = self._timeline, shortest_window(self._evidence, self._timeline)
        level_series, slope_series = calibration_series({name: self._sum(name) for name in _CALIBRATION})
        level, slope = (find_change_point(series, timeline, shortest) for series in (level_series, slope_series))
        auc = find_change_point(Series(self._auc, self._auc_sampling, -1, _AUC_DROP), timeline, shortest)

        moved = level.window.or_else(slope.window, level.window.found | ~slope.window.found)
        year = np.minimum(count(self._rows), 3 * timeline.periods.rhythm.lasting)
        length = np.where(moved.found, moved.length, year)
        is_steady = _is_one_sided(level_series, timeline, year) | _is_one_sided(slope_series, timeline, year)
        is_steady &= not keeps_decisions
        correction = self._correct(length, moved.found | is_steady)
        is_standing = (
            ~moved.found
            & is_steady
            & (correction.recovered >= _ALWAYS_RECOVERABLE)
            & (correction.surprise > _MIN_STANDING_SURPRISE)
        )
        is_off = (moved.found & (correction.recovered >= _RECOVERABLE)) | is_standing
        is_late = self._is_one_class_late(length, is_off, is_standing)
        is_off &= ~is_late

        has_fallen = auc.window.found & self._is_models_fault(auc.window.length)
        # Given a miss in level, less is needed to doubt the ranking.
        is_doubtful = moved.found & is_off & self._has_slipped(length) & self._is_models_fault(length)
        ranking_length = np.where(has_fallen, auc.window.length, length)
        is_lost = has_fallen | is_doubtful
        direction = np.sign(total(self._error, timeline.last(length)))[:, None]
        off_by = np.where(
            (slope.window.found & ~level.window.found)[:, None],
            slope_series.values * np.sign(slope.window.recent)[:, None],
            level_series.values * direction,
        )
        auc_before = self._auc_over(timeline.earlier(ranking_length))[:, None]
        loss, usual_loss = ratio(self._sum("log_loss"), self._rows), median(ratio(self._sum("log_loss"), self._rows))
        falls = [median(values)[:, None] - values for values in (self._auc, self._gap)]
        ranking_outliers = auc.outliers & (falls[1] > 0.7 * falls[0])
        change_points = (level, slope, auc)
        return PerformanceAssessment(
            too_narrow=(),
            # Scores that were never calibrated, as from class weights, are built that way.
            off_level=Miss(
                "miscalibrated",
                is_off & ~is_lost,
                length,
                off_by,
                self._level_facts(length, correction, is_standing),
                tests_refits=~is_standing,
            ),
            drifted=(
                Miss(
                    "ranking_lost", is_lost, ranking_length, auc_before - self._auc, self._ranking_facts(ranking_length)
                ),
            ),
            loss=ratio(loss, usual_loss[:, None]),
            swing=level_series.values,
            outliers=level.outliers | ranking_outliers,
            is_young=level.is_unprecedented | slope.is_unprecedented | (auc.is_unprecedented & ranking_outliers[:, -1]),
            is_seasonal=np.any([each.window.stands_out & each.window.is_seasonal for each in change_points], axis=0),
            summary=self._summary(),
            by_period=Facts.of(
                "score_outlier",
                rate=ratio(self._positives, self._rows),
                predicted=ratio(self._positives - self._error, self._rows),
                auc=self._auc,
            ),
            smallest=auc.smallest,
            is_one_class_late=is_late,
        )

    def _is_one_class_late(self, length: Array, wanted: Array, is_standing: Array) -> Array:
        timeline, scores = self._timeline, self._ranking.scores
        if not wanted.any():
            return wanted
        now, before = (
            scores.cells.total(scores.counts, timeline.unpack(places & wanted[:, None], False))
            for places in (timeline.last(length), timeline.earlier(length) & ~is_standing[:, None])
        )
        chance, missing = logistic(scores.logits), now[:, 2].sum(axis=1)
        # Outcomes that were always missing, as where only a sample is labelled, explain no change.
        usual = fill_nan(ratio(before[:, 2].sum(axis=1), before.sum(axis=(1, 2)))) * now.sum(axis=(1, 2))
        late = now[:, 2] * np.clip(1 - fill_nan(ratio(usual, missing), 1), 0, 1)[:, None]
        labelled = now[:, 0] + now[:, 1]
        error = (now[:, 1] - labelled * chance).sum(axis=1)
        completed = error + (late * ((error < 0)[:, None] - chance)).sum(axis=1)
        as_seen, if_late = (
            np.abs(ratio(miss, (rows * chance * (1 - chance)).sum(axis=1)))
            for miss, rows in ((error, labelled), (completed, labelled + late))
        )
        return np.asarray(wanted & (if_late < _MAX_LEFT_IF_LATE * as_seen) & (as_seen > LEVEL_SHIFT))

    def _correct(self, length: Array, wanted: Array) -> Calibration:
        scores = self._ranking.scores
        counts = scores.cells.total(scores.counts, self._timeline.unpack(self._timeline.last(length * wanted), False))
        fitted = fit_calibration(counts[wanted], scores.logits[wanted])
        parts = np.zeros((4, len(wanted)))
        parts[:, wanted] = fitted.intercept, fitted.slope, fitted.recovered, fitted.surprise
        return Calibration(*parts)

    def _fall(self, values: Array, length: Array) -> Array:
        timeline = self._timeline
        return np.asarray(
            self._auc_over(timeline.earlier(length), values) - self._auc_over(timeline.last(length), values)
        )

    def _is_models_fault(self, length: Array) -> Array:
        """AUC also falls when the population grows more alike, but then so does the AUC that the scores promise."""
        beyond_promise = self._fall(self._gap, length) >= np.minimum(0.5 * self._fall(self._auc, length), 0.04)
        return np.asarray(beyond_promise | self._refits.began_with_one(length))

    def _has_slipped(self, length: Array) -> Array:
        weights = (
            total(self._auc_weight, places) for places in (self._timeline.last(length), self._timeline.earlier(length))
        )
        error = np.sqrt(sum(ratio(1, weight) for weight in weights))
        return np.asarray(self._fall(self._auc, length) >= np.maximum(1.5 * _AUC_DROP, 2.5 * error))

    def _rates(self, places: Array) -> tuple[Array, Array]:
        """The share of positives, and the mean score."""
        rows, positives = total(self._rows, places), total(self._positives, places)
        return ratio(positives, rows), ratio(positives - total(self._error, places), rows)

    def _level_facts(self, length: Array, correction: Calibration, is_standing: Array) -> Facts:
        inside = self._timeline.last(length)
        rate, predicted = self._rates(inside)
        is_level_right = np.abs(rate - predicted) < LEVEL_SHIFT * rate
        return Facts.of(
            "miscalibrated",
            rate=rate,
            predicted=predicted,
            slope=correction.slope,
            is_slope=is_level_right & (np.abs(correction.slope - 1) > _SLOPE_SHIFT),
            auc=self._auc_over(inside),
            is_standing=is_standing,
            length=length,
            onset=self._timeline.onset(length),
        )

    def _ranking_facts(self, length: Array) -> Facts:
        timeline = self._timeline
        now, before = self._auc_over(timeline.last(length)), self._auc_over(timeline.earlier(length))
        return Facts.of("ranking_lost", auc=now, auc_before=before, length=length, onset=timeline.onset(length))

    def _summary(self) -> Facts:
        timeline = self._timeline
        length = np.clip(count(self._rows) // 3, 1, timeline.periods.rhythm.lasting)
        now, before = self._auc_over(timeline.last(length)), self._auc_over(timeline.earlier(length))
        rate, predicted = self._rates(timeline.last(length))
        return Facts.of("score_summary", auc=now, auc_before=before, rate=rate, predicted=predicted, length=length)


def _is_one_sided(series: Series, timeline: Timeline, length: Array) -> Array:
    values = np.where(timeline.last(length), series.values, np.nan)
    side = np.sign(median(values))[:, None]
    agrees = mean(np.where(np.isnan(values), np.nan, values * side > 0))
    return np.asarray((agrees >= _MIN_SAME_SIDE) & (median(values[:, -3:] * side) > 0.5 * median(values * side)))
