"""Breaks in the outcomes. A fall is real unless they are missing, impossible, a sentinel or in other units."""

from collections.abc import Callable, Iterator

import numpy as np

from whenfit.core.arrays import Array, carried, known, logarithm, median, ratio, shifted
from whenfit.core.metrics import Evidence
from whenfit.core.periods import DAY
from whenfit.core.words import number, percent, roughly
from whenfit.diagnose.feed_columns import is_sentinel, repeats
from whenfit.diagnose.runs import Break, Runs
from whenfit.diagnose.steps import share_rule, shares
from whenfit.diagnose.watch import FROZEN, MORE_ROWS, Watch

_STOPPED = share_rule(lambda share, normal: (1 - ratio(share, normal)) / 0.35, side=-1, at_once=2, seasonal=False)
_VANISHED = share_rule(lambda share, normal: 1.0 * (share <= 0.02 * normal), side=-1, at_once=1, seasonal=False)
_UNHEARD_OF = share_rule(lambda share, normal: (share - normal) / 0.15 * (normal < 0.02), side=1, at_once=2)
_ABSURD_FACTOR = 30
_ABSURD_HISTORY = 4
_MANY_ROWS = 20


class OutcomeChecks:
    def __init__(self, evidence: Evidence, watch: Watch) -> None:
        self._evidence, self._watch, self._sums = evidence, watch, evidence.outcomes
        self._name, self._labelled = evidence.scope.actual, evidence.outcomes["labelled"]

    def breaks(self) -> Iterator[Break]:
        stopped, is_slow = self._stopped()
        yield stopped
        yield self._in_share("impossible", self._sums["impossible"], self._sums["rows"] - self._sums["waiting"])
        if self._evidence.scope.task == "classifier":
            yield from self._one_class(is_slow)
            yield self._flipped()
            return
        yield self._rescaled()
        yield self._absurd()
        # Zero and less say something only where the model expects far more.
        size = ratio(self._sums["absolute_prediction"], self._labelled)
        far = size > 4 * median(ratio(self._sums["absolute_error"], self._labelled))[:, None]
        far &= self._sums["actual"] - self._sums["error"] > 0
        zeros, negatives, low = self._sums["zeros"], self._sums["negatives"], self._sums["low"]
        # Real demand that falls to zero in some rows is low in the others too.
        rest = ratio(self._sums["absolute_actual"], self._labelled - zeros)
        is_blank = ~(rest < 0.6 * size) & (far | (self._labelled - zeros >= _MANY_ROWS))
        yield self._in_share("zero", zeros * is_blank, self._labelled)
        yield self._in_share("negative", negatives * (far | is_sentinel(low)), self._labelled)
        yield self._frozen(far)
        if "reversed_ends" in self._sums:
            yield self._reversed_intervals()

    def _break(self, cause: str, runs: Runs, describe: Callable[[int, str], str]) -> Break:
        return Break(cause, self._name, runs, lambda run: describe(run, self._watch.since(runs, run)))

    def _lasting(self, mask: Array) -> Runs:
        """Runs that go on until a whole period of outcomes is sound."""
        tells = mask | ((self._labelled > 0) & ~self._evidence.maturity.partial)
        return Runs.of(carried(np.where(tells, mask, np.nan)) == 1) if mask.any() else Runs.of(mask)

    def _stopped(self) -> tuple[Break, Array]:
        """The break, and the segment-periods in which one class is merely slower than it was."""
        maturity, rows = self._evidence.maturity, self._sums["rows"]
        due, arrived = rows * maturity.due, rows - self._sums["waiting"]
        runs = self._watch.steps(self._name, shares(arrived, due), _STOPPED)
        goes_on = np.zeros(len(runs), dtype=bool)
        for part in (self._sums["actual"], self._labelled - self._sums["actual"]) if self._evidence.ranking else ():
            goes_on |= runs.during(ratio(part, due), due) > 0.8 * runs.before(ratio(part, due), due)
        is_slow = goes_on & (runs.count(due > 0) <= self._evidence.scope.periods.rhythm.lasting)
        slow = runs.where(is_slow).paint(self._evidence.scope.shape)
        runs, goes_on = runs.where(~is_slow), goes_on[~is_slow]
        now, before = runs.during(ratio(arrived, due), due), runs.before(ratio(arrived, due), due)

        def describe(i: int, since: str) -> str:
            lag = maturity.lag if maturity.arrivals is None else maturity.arrivals.overall
            usual = f"{percent(before[i])} within {number(lag[runs.row[i]] / DAY)} days before"
            if not self._evidence.scope.delay_is_known:
                usual = f"{percent(before[i])} before (if they are only late, set label_delay)"
            usual += "; only one class is missing" if goes_on[i] else ""
            return f"{self._name} has arrived for {percent(now[i])} of predictions since {since}, against {usual}."

        return self._break("outcomes_stopped", runs, describe), slow

    def _in_share(self, fault: str, part: Array, whole: Array) -> Break:
        runs = self._watch.steps(self._name, shares(part, whole), MORE_ROWS if fault == "impossible" else _UNHEARD_OF)
        now, before = runs.during(ratio(part, whole), whole), runs.before(ratio(part, whole), whole)
        if fault == "impossible":
            fault = "neither 0 nor 1" if self._evidence.scope.task == "classifier" else "infinite"
        return self._break(
            "absurd_outcomes",
            runs,
            lambda i, since: (
                f"{self._name} has been {fault} in {percent(now[i])} of rows since {since} "
                f"(baseline {percent(before[i])})."
            ),
        )

    def _one_class(self, is_slow: Array) -> Iterator[Break]:
        due = self._labelled * self._evidence.maturity.matured * ~is_slow

        def vanished(name: str, part: Array) -> Break:
            runs = self._watch.steps(self._name, shares(part * (due > 0), due), _VANISHED)
            before = runs.before(ratio(part, due), due)
            return self._break(
                "absurd_outcomes",
                runs,
                lambda i, since: f"{self._name} has had no {name} since {since}, against {percent(before[i])} before.",
            )

        yield vanished("positives", self._sums["actual"])
        yield vanished("negatives", self._labelled - self._sums["actual"])

    def _flipped(self) -> Break:
        assert self._evidence.ranking is not None
        auc, rate = self._evidence.ranking.auc, ratio(self._sums["actual"], self._labelled)
        margin = 3 * np.sqrt(ratio(1, 12 * self._labelled * rate * (1 - rate)))
        runs = self._lasting(auc < 0.5 - margin)
        was, now, rate_was, rate_now = runs.before(auc), runs.during(auc), runs.before(rate), runs.during(rate)
        # Swapped labels mirror both the ranking and the base rate. A changed world seldom does.
        mirrored = (np.abs(was + now - 1) < 0.06) & (np.abs(rate_was + rate_now - 1) < 0.08)
        kept = (was > 0.6) & mirrored & (np.abs(rate_was - 0.5) > 0.1)
        return self._break(
            "absurd_outcomes",
            runs.where(kept),
            lambda i, since: (
                f"{self._name} looks swapped since {since}: AUC went from {was[kept][i]:.2f} to {now[kept][i]:.2f} "
                f"and the base rate from {percent(rate_was[kept][i])} to {percent(rate_now[kept][i])}."
            ),
        )

    def _rescaled(self) -> Break:
        actual, predicted = self._sums["absolute_actual"], self._sums["absolute_prediction"]
        decades = logarithm(ratio(actual, predicted)) / np.log(10)
        runs = self._lasting(np.abs(decades) > 0.8)
        step = runs.settled(decades) - runs.before(decades)
        wobble = median(np.abs(np.diff(decades[runs.row], axis=1)))
        power, off = step.round(), np.abs(runs.during(decades) - runs.before(decades) - step.round())
        # Demand does fall to a tenth, so a fall needs a hundredth, and to be that exactly.
        is_round = (off < 0.02 + 2 * wobble) & (np.abs(step - power) < 0.02 + 3 * wobble) & (wobble < 0.1)
        sizes = [logarithm(ratio(side, self._labelled)) for side in (actual, predicted)]
        moves = np.abs([runs.settled(size) - runs.before(size) for size in sizes])
        # New units move one side and leave the other. In a real upheaval both move.
        kept = is_round & ((power >= 1) | (power <= -2)) & (np.abs(runs.before(decades)) < 0.4)
        kept &= moves.min(axis=0) < 0.25 * moves.max(axis=0)
        # A model that was fitted on a closure predicts what the outcomes then were.
        lately = runs.history(ratio(actual, self._labelled), self._evidence.scope.periods.rhythm.lasting)
        is_echo = (lately < 10 * np.exp(runs.settled(sizes[1]))[:, None]).any(axis=1)
        kept &= ~(is_echo & (power >= 2) & (moves[1] > moves[0]))
        runs, outcome_moved = runs.where(kept), (moves[0] > moves[1])[kept]
        factor = 10 ** runs.during(decades)
        prediction = self._evidence.scope.columns[-1].name

        def describe(i: int, since: str) -> str:
            pair = (self._name, prediction, factor[i]) if outcome_moved[i] else (prediction, self._name, 1 / factor[i])
            how = f"{roughly(max(pair[2], 1 / pair[2]))} times {'larger' if pair[2] > 1 else 'smaller'}"
            return f"{pair[0]} has been about {how} than {pair[1]} since {since}, as if its units had changed."

        return self._break("unit_change", runs, describe)

    def _absurd(self) -> Break:
        low, high = (np.where(self._labelled > 0, self._sums[end], np.nan) for end in ("low", "high"))
        value = np.where(high > -low, high, low)
        peak, logs = np.abs(value), logarithm(np.abs(value))
        seen = shifted(np.cumsum(~np.isnan(logs), axis=1))
        typical = np.exp(ratio(shifted(np.cumsum(known(logs), axis=1)), seen))
        is_nines = is_sentinel(value) & (peak > 1)
        # The record counts only values that were plausible themselves.
        plausible = ~(peak > _ABSURD_FACTOR * typical) & ~is_nines
        record = shifted(np.fmax.accumulate(np.where(plausible, peak, np.nan), axis=1))
        bound = np.fmax(record, ratio(self._sums["absolute_prediction"], self._labelled))
        runs = self._lasting((seen >= _ABSURD_HISTORY) & (peak > np.where(is_nines, 2, _ABSURD_FACTOR) * bound))
        at = runs.row, runs.start
        return self._break(
            "absurd_outcomes",
            runs,
            lambda i, _: (
                f"{self._name} reached {number(value[at][i])} {self._evidence.scope.periods.during(runs.start[i])}, "
                f"when it had never passed {number(record[at][i])}."
            ),
        )

    def _frozen(self, far: Array) -> Break:
        low, high = (np.where(self._labelled > 0, self._sums[end], np.nan) for end in ("low", "high"))
        # Several forecasts may share one outcome, so a period counts only if it repeats the one before.
        scope = self._evidence.scope
        weight = np.minimum(self._labelled, 1 if scope.grain > scope.periods.rhythm.length / 2 else 3) * far
        runs = self._watch.steps(self._name, shares(weight * repeats(low, high), weight), FROZEN)
        value = low[runs.row, runs.start]
        return self._break(
            "absurd_outcomes",
            runs,
            lambda i, since: f"{self._name} has been stuck at {number(value[i])} since {since}.",
        )

    def _reversed_intervals(self) -> Break:
        reversed_ends = self._sums["reversed_ends"]
        runs = self._lasting(reversed_ends > 0.5 * self._labelled)
        return Break(
            "impossible_prediction",
            None,
            runs,
            lambda i: f"The interval's lower end has been above its upper end since {self._watch.since(runs, i)}.",
        )
