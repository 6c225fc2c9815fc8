"""From a reading of the model to the remedy: hold, widen, respecify, recalibrate or refit."""

from dataclasses import replace

import numpy as np

from whenfit.config.words import counted, listed
from whenfit.diagnose.events import DeclaredEvents
from whenfit.diagnose.performance.assessment import Miss, PerformanceAssessment, shortest_window
from whenfit.diagnose.performance.pools import Pools
from whenfit.diagnose.performance.refits import Refits
from whenfit.diagnose.performance.shocks import find_decay, last_shock
from whenfit.diagnose.performance.timeline import Timeline
from whenfit.diagnose.rules.rule import RuleMatch, VerdictRule
from whenfit.diagnose.shifts import Shifts
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, fill_nan, ratio, scatter

_SURVIVED = 2
_WORTH_WIDENING = 1.5


class Remedies:
    def __init__(
        self, evidence: Evidence, timeline: Timeline, reading: PerformanceAssessment, refits: Refits, pools: Pools
    ) -> None:
        self._evidence, self._timeline, self._reading, self._pools = evidence, timeline, reading, pools
        self._refits = refits
        self._misses = [*reading.too_narrow, *filter(None, [reading.passing]), reading.off_level, *reading.drifted]
        self.has_miss = np.any([miss.found for miss in self._misses], axis=0)
        self.length = np.select([miss.found for miss in self._misses], [miss.length for miss in self._misses], 0)
        """How many periods each segment's miss spans."""
        self._structural: list[RuleMatch] = []
        self._survived = np.zeros(len(self.length), dtype=np.intp)
        is_unproven, self._is_fading = np.zeros((2, len(self.length)), dtype=bool)
        for miss in self._misses:
            if len(rows := np.flatnonzero(miss.found)):
                against = refits.only(rows).against(miss.excess[rows], miss.length[rows])
                survived, unproven = (scatter(each, rows, len(miss.found)) for each in against)
                self._survived = np.where(miss.found, survived, self._survived)
                is_unproven |= miss.found & unproven & miss.tests_refits
                shrinks, fades = find_decay(miss, timeline, evidence.scope.ahead)
                self._is_fading |= fades
                is_passing = fades | (shrinks & (miss.length <= 3 * timeline.periods.rhythm.lasting))
                self._structural += self._doubt_structure(miss, survived, is_passing)
        self._is_structural = np.any([self.has_miss & False, *(answer.applies for answer in self._structural)], axis=0)
        self.is_replaced = is_unproven & ~self._is_structural
        """A refit has answered the miss, and its own outcomes are not yet in."""
        self._bias = next((miss for miss in reading.drifted if miss.cause == "bias"), reading.off_level)
        self._is_shock = self._find_shocks()
        self._rides_out = self._is_shock & (reading.factor is not None and reading.factor >= _WORTH_WIDENING)
        is_young = self._is_shock & ~self._rides_out & ~self._is_fading
        self.young_shock = self._shock("young_shock", is_young, "is too young to tell from a passing shock")

    def _find_shocks(self) -> Array:
        """A forecast's one-sided miss that is young or fading. A refit would absorb it just as it passes."""
        lasting = self._timeline.periods.rhythm.lasting
        youngest = min(lasting // 2, int(shortest_window(self._evidence, self._timeline).max()) + 1)
        is_young = (self.length <= youngest) | ((self.length < lasting) & (self._survived >= _SURVIVED))
        is_open = (self._evidence.scope.task == "forecast") & self._bias.found & ~self._is_structural
        return np.asarray(is_open & (is_young | self._is_fading))

    def _shock(self, cause: str, applies: Array, remark: str) -> RuleMatch:
        return RuleMatch(
            cause, applies, lambda s: f"{self._bias.say(s)}, which {remark}", self._timeline.onset(self.length)
        )

    def _answer(self, miss: Miss, applies: Array) -> RuleMatch:
        return RuleMatch(miss.cause, applies, miss.say, since=self._timeline.onset(miss.length))

    def _doubt_structure(self, miss: Miss, survived: Array, is_passing: Array) -> list[RuleMatch]:
        timeline, reading, rows = self._timeline, self._reading, np.flatnonzero(miss.found)
        lately = ratio(*(timeline.average(miss.excess, n * miss.found) for n in (miss.length // 3 + 1, miss.length)))
        # A shock that is young or already fading will pass without a new model.
        lasting = timeline.periods.rhythm.lasting
        is_lasting = miss.found & (miss.length >= lasting) & ~is_passing
        is_lasting &= lately >= np.where(miss.length > 3 * lasting, 0.5, 0.68)
        # Swings make short misses of either sign, so they are sought over a longer stretch.
        stretch = np.maximum(miss.length, 3 * lasting)
        refits = self._refits.only(rows)
        found = (
            *refits.unsettle(reading.swing[rows], stretch[rows]),
            refits.worsen(reading.loss[rows], miss.length[rows]),
        )
        swings, times, worsens = (scatter(each, rows, len(stretch)) for each in found)
        swings &= ~is_passing
        tried, onset = self._refits.within(stretch), timeline.onset(miss.length)
        survives, shock = is_lasting & (survived >= _SURVIVED) & miss.tests_refits, last_shock(miss, timeline)
        is_built_in = (miss.found & swings) | (is_lasting & worsens) | survives
        # Intervals that were always too narrow are not the pool's doing.
        is_new = is_lasting & (miss.length < timeline.many - 2) & (miss.cause != "absorbed_one_off")
        return [
            RuleMatch(
                "broken_pool",
                (self._pools.are_apart & (is_new | is_built_in)) | (self._pools.have_parted & is_built_in),
                lambda s: f"{miss.say(s).partition('; ')[0]}, and {self._pools.say(s)}",
                since=onset,
            ),
            RuleMatch(
                "unstable_refits",
                miss.found & swings,
                lambda s: (
                    f"The miss has swung to and fro at the last {counted(tried[s], 'refit')}, "
                    f"{times[s]:.1f} times as far as it moves between them"
                ),
                since=onset,
            ),
            RuleMatch(
                "harmful_refits", is_lasting & worsens, lambda s: f"{miss.say(s)}, and each refit made it worse", onset
            ),
            RuleMatch(
                "suspected_ghost",
                survives & (shock >= 0),
                lambda s: (
                    f"{miss.say(s)}, and {counted(survived[s], 'refit')} did not cure it; look for an assumption "
                    f"left over from the shock that lasted until {timeline.periods.say(shock[s])}"
                ),
                since=onset,
            ),
            RuleMatch(
                "survives_refits",
                survives,
                lambda s: f"{miss.say(s)}, and {counted(survived[s], 'refit')} did not cure it",
                since=onset,
            ),
        ]

    def questions(self, shifts: Shifts, events: DeclaredEvents) -> list[VerdictRule]:
        reading = self._reading
        questions = [self._hold(shifts, events.answer())]
        if passing := reading.passing:
            burst = RuleMatch(
                passing.cause, passing.found | self._rides_out, passing.say, self._timeline.onset(self.length)
            )
            narrow = [self._answer(miss, miss.found) for miss in reading.too_narrow]
            questions.append(
                VerdictRule(
                    "Are errors larger than the intervals allow, but centred or part of a passing shock?",
                    "widen",
                    [replace(each, applies=each.applies & ~self._is_structural) for each in (*narrow, burst)],
                    lambda s: "The errors follow a pattern, which wider intervals would only hide",
                )
            )
        questions.append(
            VerdictRule(
                "Did the miss survive two or more refits, or do refits make it worse or unstable?",
                "respecify",
                self._structural,
                lambda s: (
                    ("No refit has been tried on it", "Only one refit has been tried on it")[self._survived[s]]
                    if self._survived[s] < _SURVIVED
                    else f"It has survived {counted(self._survived[s], 'refit')}, but is young, fading or built in"
                ),
            )
        )
        why_not = "The level was right before, so the parameters have moved"
        if self._evidence.scope.task == "classifier":
            why_not = "The ranking has weakened, which no correction of the level restores"
        level = [self._answer(reading.off_level, reading.off_level.found)]
        questions.append(VerdictRule("Is only the level off?", "recalibrate", level, lambda s: why_not))
        onset = self._timeline.onset(self.length)
        is_echo = self._bias.found & self._refits.began_with_one(self.length) & events.is_just_before(onset)
        echo = RuleMatch(
            "absorbed_one_off",
            is_echo,
            lambda s: f'{self._bias.say(s)}, from a refit just after "{events.latest[s]}"; refit without its periods',
            onset,
        )
        drifted = [echo, *(self._answer(miss, miss.found) for miss in reading.drifted)]
        return [*questions, VerdictRule("Have the parameters drifted?", "refit", drifted, lambda s: "")]

    def _hold(self, shifts: Shifts, event: RuleMatch) -> VerdictRule:
        timeline, reading, is_fine = self._timeline, self._reading, ~self.has_miss
        periods = timeline.periods
        recent_odd = reading.outliers & timeline.last(periods.rhythm.lasting + 2)

        def say_one_off(s: int) -> str:
            place = int(np.argmax(np.where(recent_odd[s], fill_nan(reading.loss[s]), -1)))
            when = periods.during(timeline.period[s, place])
            return f"{reading.say_outlier(s, place)} {when}, but no lasting miss has followed"

        answers = [
            self._shock("fading_shock", self._is_shock & ~self._rides_out, "is fading by itself"),
            RuleMatch(
                event.cause, is_fine & event.applies, lambda s: f"{event.say(s)}; otherwise, {reading.say_normal(s)}"
            ),
            RuleMatch(
                "seasonal",
                is_fine & reading.is_seasonal,
                lambda s: f"{reading.say_normal(s)}, much as at this point of the last season",
            ),
            RuleMatch("one_off", is_fine & recent_odd.any(axis=1), say_one_off),
            RuleMatch(
                "input_shift",
                is_fine & shifts.has_shifted,
                lambda s: (
                    f"{listed(shifts.shifted(s), most=3)} shifted (PSI up to {shifts.psi[s].max():.2f}), "
                    f"but performance is intact: {reading.say_normal(s)}"
                ),
                columns=shifts.shifted,
            ),
            RuleMatch(
                "joint_shift",
                is_fine & shifts.is_joint,
                lambda s: f"{shifts.say_joint(s)}; performance is intact: {reading.say_normal(s)}",
                columns=shifts.pair,
            ),
            RuleMatch(
                "steady",
                is_fine & (timeline.many < 4),
                lambda s: f"{reading.say_normal(s)}; the log is young, but its many outcomes show no miss",
            ),
            RuleMatch("steady", is_fine, lambda s: f"{reading.say_normal(s)}, which is within its normal range"),
        ]
        return VerdictRule(
            "Is the miss within this segment's normal range, a one-off, or a harmless input shift?",
            "hold",
            answers,
            lambda s: f"The miss is material, more than noise, and has lasted {periods.count(self.length[s])}",
        )
