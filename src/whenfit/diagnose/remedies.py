"""From a reading of the model to the remedy: hold, widen, respecify, recalibrate or refit."""

import numpy as np

from whenfit.core.arrays import Array, last_true, quantile, ratio
from whenfit.core.metrics import Evidence
from whenfit.core.words import counted, listed
from whenfit.diagnose.questions import Answer, Question
from whenfit.diagnose.reading import Miss, Reading
from whenfit.diagnose.refits import Refits
from whenfit.diagnose.timeline import Timeline, average

_SHIFTED_INPUT = 0.25
_SURVIVED = 2


class Remedies:
    def __init__(self, evidence: Evidence, timeline: Timeline, reading: Reading, refits: Refits) -> None:
        self._evidence, self._timeline, self._reading = evidence, timeline, reading
        self._misses = [miss for miss in (reading.too_narrow, reading.off_level, *reading.drifted) if miss]
        self.has_miss = np.any([miss.found for miss in self._misses], axis=0)
        self.length = np.select([miss.found for miss in self._misses], [miss.length for miss in self._misses], 0)
        """How many periods each segment's miss spans."""
        self._structural: list[Answer] = []
        self._survived = np.zeros(len(self.length), dtype=np.intp)
        is_unproven = np.zeros(len(self.length), dtype=bool)
        for miss in self._misses:
            if miss.found.any():
                survived, unproven = refits.against(miss)
                self._survived = np.where(miss.found, survived, self._survived)
                is_unproven |= miss.found & unproven & miss.tests_refits
                self._structural += self._doubt_structure(miss, survived, refits)
        self._is_structural = np.any([self.has_miss & False, *(answer.applies for answer in self._structural)], axis=0)
        self.is_replaced = is_unproven & ~self._is_structural
        """A refit has answered the miss, and its own outcomes are not yet in."""

    def _answer(self, miss: Miss, applies: Array) -> Answer:
        return Answer(miss.cause, applies, miss.say, since=self._timeline.onset(miss.length))

    def _doubt_structure(self, miss: Miss, survived: Array, refits: Refits) -> list[Answer]:
        timeline, reading = self._timeline, self._reading
        lately = ratio(*(average(miss.excess, timeline.last(n)) for n in (miss.length // 3 + 1, miss.length)))
        # A shock that is young or already fading will pass without a new model.
        is_lasting = miss.found & (miss.length >= timeline.periods.rhythm.lasting) & (lately >= 0.5)
        # Swings make short misses of either sign, so they are sought over a longer stretch.
        stretch = np.maximum(miss.length, 3 * timeline.periods.rhythm.lasting)
        swings, times = refits.unsettle(reading.swing, stretch)
        worsens, onset = refits.worsen(reading.loss, miss.length), timeline.onset(miss.length)
        tried = refits.within(stretch)
        return [
            Answer(
                "unstable_refits",
                miss.found & swings,
                lambda s: (
                    f"The miss has swung to and fro at the last {counted(tried[s], 'refit')}, "
                    f"{times[s]:.1f} times as far as it moves between them"
                ),
                since=onset,
            ),
            Answer(
                "harmful_refits", is_lasting & worsens, lambda s: f"{miss.say(s)}, and each refit made it worse", onset
            ),
            Answer(
                "survives_refits",
                is_lasting & (survived >= _SURVIVED) & miss.tests_refits,
                lambda s: f"{miss.say(s)}, and {counted(survived[s], 'refit')} did not cure it",
                since=onset,
            ),
        ]

    def questions(self) -> list[Question]:
        reading = self._reading
        questions = [self._hold()]
        if narrow := reading.too_narrow:
            questions.append(
                Question(
                    "Are errors centred but larger than the intervals allow?",
                    "widen",
                    [self._answer(narrow, narrow.found & ~self._is_structural)],
                    lambda s: "The errors follow a pattern, which wider intervals would only hide",
                )
            )
        questions.append(
            Question(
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
        why_not = "The miss came on over time, so the parameters have moved"
        if self._evidence.scope.task == "classifier":
            why_not = "The ranking has weakened, which no correction of the level restores"
        level = [self._answer(reading.off_level, reading.off_level.found)]
        questions.append(Question("Is only the level off?", "recalibrate", level, lambda s: why_not))
        drifted = [self._answer(miss, miss.found) for miss in reading.drifted]
        return [*questions, Question("Have the parameters drifted?", "refit", drifted, lambda s: "")]

    def _hold(self) -> Question:
        evidence, timeline, reading, is_fine = self._evidence, self._timeline, self._reading, ~self.has_miss
        periods, features = timeline.periods, evidence.tracks[:-1]
        recent_odd = reading.odd & timeline.last(periods.rhythm.lasting + 2)
        odd_place = last_true(recent_odd)
        latest = Timeline.of(evidence.inputs["rows"] > 0, periods)
        psi = np.zeros((len(is_fine), len(features)))
        for place, track in enumerate(features):
            psi[:, place] = quantile(np.nan_to_num(latest.pack(track.psi)[:, -3:]), 0.5)

        def shifted(s: int) -> list[str]:
            return [features[i].column.name for i in np.argsort(-psi[s], kind="stable") if psi[s, i] >= _SHIFTED_INPUT]

        answers = [
            Answer(
                "seasonal",
                is_fine & reading.is_seasonal,
                lambda s: f"{reading.say_normal(s)}, much as at this point of the last season",
            ),
            Answer(
                "one_off",
                is_fine & recent_odd.any(axis=1),
                lambda s: (
                    f"{reading.say_odd(s, odd_place[s])} {periods.during(timeline.period[s, odd_place[s]])}, "
                    "but no lasting miss has followed"
                ),
            ),
            Answer(
                "input_shift",
                is_fine & (psi >= _SHIFTED_INPUT).any(axis=1),
                lambda s: (
                    f"{listed(shifted(s), most=3)} shifted (PSI up to {psi[s].max():.2f}), "
                    f"but performance is intact: {reading.say_normal(s)}"
                ),
                columns=shifted,
            ),
            Answer(
                "steady",
                is_fine & (timeline.filled.sum(axis=1) < 4),
                lambda s: f"{reading.say_normal(s)}; the log is young, but its many outcomes show no miss",
            ),
            Answer("steady", is_fine, lambda s: f"{reading.say_normal(s)}, which is within its normal range"),
        ]
        return Question(
            "Is the miss within this segment's normal range, a one-off, or a harmless input shift?",
            "hold",
            answers,
            lambda s: f"The miss is material, more than noise, and has lasted {periods.count(self.length[s])}",
        )
