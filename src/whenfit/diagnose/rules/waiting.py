"""When there is too little matured evidence to tell, and the date on which there will be enough."""

from dataclasses import replace

import numpy as np

from whenfit.config.words import counted, number
from whenfit.diagnose.outlook import Estimates
from whenfit.diagnose.performance.assessment import PerformanceAssessment, shortest_window
from whenfit.diagnose.performance.timeline import Timeline, total
from whenfit.diagnose.rules.remedies import Remedies
from whenfit.diagnose.rules.rule import RuleMatch, VerdictRule
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, fill_nan, highest, last_true, lowest, pick, ratio
from whenfit.stats.periods import DAY

_PERIODS_NEEDED = {"hour": 48, "day": 14, "week": 6, "month": 6, "quarter": 6}
_EACH_CLASS_NEEDED = 20
_PLENTY_OF_ROWS = 1_000
_SHIFTED_SCORES = 0.25


def ask_for_evidence(
    evidence: Evidence, timeline: Timeline, reading: PerformanceAssessment, remedies: Remedies, estimates: Estimates
) -> VerdictRule:
    scope, periods, has_miss = evidence.scope, timeline.periods, remedies.has_miss
    labelled = timeline.pack(evidence.outcomes["labelled"])
    usable, outcomes, lag = timeline.many, total(labelled, timeline.filled), evidence.maturity.lag
    newest = np.where(usable > 0, timeline.period[:, -1], -1)
    first_row = np.argmax(evidence.outcomes["rows"] > 0, axis=1)
    last_row = last_true(evidence.inputs["rows"] > 0)
    judged_to = periods.edges[np.maximum(newest + 1, first_row)]

    def after(more: Array | int) -> Array:
        """When `more` further periods will have matured."""
        due = judged_to + np.minimum(more, 5_000) * float(periods.rhythm.length) + fill_nan(lag)
        return np.asarray(np.maximum(due, scope.as_of + periods.rhythm.length * (due <= scope.as_of)))

    needed = _PERIODS_NEEDED[periods.unit]
    # A young log with plenty of rows can be judged, if its periods agree. A newcomer to an older log cannot.
    has_reference = any(track.rows[:, 0].any() for track in evidence.tracks)
    agrees = highest(reading.loss) <= 1.1 * lowest(reading.loss)
    is_plenty = (outcomes >= _PLENTY_OF_ROWS) & (usable + has_reference >= 2) & (first_row <= 1) & (agrees | has_miss)
    scarcest = outcomes
    if scope.task == "classifier":
        positives = total(timeline.pack(evidence.outcomes["actual"]), timeline.filled)
        scarcest = np.minimum(positives, outcomes - positives)
    lacks_class = (scope.task == "classifier") & (scarcest < _EACH_CLASS_NEEDED)
    pace = ratio(scarcest + 0.5, np.maximum(newest + 1 - first_row, 1))
    to_wait = np.maximum(needed - usable, lacks_class * np.ceil((_EACH_CLASS_NEEDED - scarcest) / pace))
    is_stale = (last_true(evidence.maturity.matured) - newest > 2 * periods.rhythm.lasting) & (usable > 0)
    oddities = np.argmin(np.c_[reading.outliers[:, ::-1], np.zeros(len(usable), dtype=bool)], axis=1)
    score_psi = evidence.tracks[-1].psi
    is_unmatured = np.arange(len(periods)) > newest[:, None]
    shift = highest(np.where(is_unmatured & ~evidence.maturity.partial, score_psi, np.nan))
    has_shifted = (shift >= _SHIFTED_SCORES) & (
        shift >= 3 * fill_nan(highest(np.where(is_unmatured, np.nan, score_psi)))
    )
    alarm, drift = evidence.alarm, highest(np.where(is_unmatured, evidence.psi, np.nan))
    is_warned = (alarm.source == "past_incidents") & (drift >= alarm.psi_threshold)
    is_warned &= ~(pick(evidence.psi, np.maximum(newest, 0)) >= alarm.psi_threshold)
    (is_worrying, say_worry), all_in = estimates.worry(), after(np.maximum(last_row - newest, 1))

    def have(s: int) -> str:
        delay = f", which take {number(lag[s] / DAY)} days to arrive," if lag[s] >= DAY else ""
        return f"{counted(outcomes[s], 'outcome')}{delay} in {periods.count(usable[s])}"

    answers = [
        RuleMatch(
            "no_outcomes",
            usable == 0,
            lambda s: (
                f"None of its {counted(evidence.outcomes['rows'][s].sum(), 'prediction')} has a matured outcome yet"
            ),
            known_by=np.where(np.isnan(lag) | ~evidence.outcomes["labelled"].any() & (lag == 0), np.nan, after(needed)),
        ),
        RuleMatch(
            "short_history",
            (usable < needed) & ~is_plenty,
            lambda s: f"It has {have(s)}, and a normal range takes {periods.count(needed)} to learn",
            known_by=after(to_wait),
        ),
        RuleMatch(
            "few_outcomes",
            lacks_class,
            lambda s: (
                f"It has {have(s)}, only {scarcest[s]:.0f} of the rarer class where {_EACH_CLASS_NEEDED} are needed"
            ),
            known_by=after(to_wait),
        ),
        RuleMatch(
            "old_outcomes",
            is_stale,
            lambda s: f"Its newest matured outcome is from {periods.say(newest[s])}, too long ago to speak for today",
            known_by=after(len(periods) - newest),
        ),
        RuleMatch(
            "new_model",
            remedies.is_replaced,
            lambda s: "The model was missing but has been refitted since, and too few of the new one's outcomes are in",
            known_by=after(np.maximum(last_row - newest, 0) + 2),
        ),
        RuleMatch(
            "one_class_late",
            ~has_miss & reading.is_one_class_late,
            lambda s: (
                f"The {counted(outcomes[s], 'outcome')} so far look miscalibrated, but would not "
                "if those still missing are of the slower class"
            ),
            known_by=after(periods.rhythm.lasting // 2),
        ),
        replace(remedies.young_shock, known_by=after(np.maximum(periods.rhythm.lasting // 2 + 1 - remedies.length, 1))),
        RuleMatch(
            "young_miss",
            reading.is_young & ~has_miss,
            lambda s: f"{reading.say_outlier(s, -1)} {periods.during(newest[s])}, which may yet prove a one-off",
            known_by=after(np.maximum(shortest_window(evidence, timeline) - oddities, 1)),
        ),
        RuleMatch(
            "scores_shifted",
            has_shifted & ~has_miss,
            lambda s: f"The predictions have shifted (PSI {shift[s]:.2f}) in periods whose outcomes are not yet in",
            known_by=all_in,
            columns=lambda s: [scope.columns[-1].name],
        ),
        RuleMatch("estimated_change", is_worrying & ~has_miss, say_worry, known_by=all_in),
        RuleMatch(
            "drift_alert",
            is_warned & ~has_miss,
            lambda s: (
                f"Inputs have shifted (PSI {drift[s]:.2f}) as far as they did in {alarm.caught} of "
                f"{counted(alarm.incidents, 'past incident')}, in periods whose outcomes are not yet in"
            ),
            known_by=all_in,
        ),
    ]
    return VerdictRule("Is there too little matured evidence to tell?", "wait", answers, lambda s: f"It has {have(s)}")
