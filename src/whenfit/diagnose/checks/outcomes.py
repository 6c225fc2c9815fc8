"""Breaks in the outcomes. A fall is real unless they are missing, impossible, a sentinel or in other units."""

from collections.abc import Iterator, Sequence

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.columns import is_sentinel, repeats
from whenfit.diagnose.checks.context import FROZEN, MORE_ROWS, FeedContext
from whenfit.diagnose.checks.steps import Rule, share_rule
from whenfit.diagnose.runs import Break, Runs, facts_by_run
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, carried, fill_nan, last_true, logarithm, mask, median, ratio, shifted
from whenfit.stats.periods import DAY

_STOPPED = share_rule(lambda share, normal: (1 - ratio(share, normal)) / 0.35, side=-1, at_once=2, seasonal=False)
_VANISHED = share_rule(lambda share, normal: 1.0 * (share <= 0.02 * normal), side=-1, at_once=1, seasonal=False)
_UNHEARD_OF = share_rule(lambda share, normal: (share - normal) / 0.15 * (normal < 0.02), side=1, at_once=2)
_ABSURD_FACTOR, _SENTINEL_FACTOR = 30, 2
_ABSURD_HISTORY = 4
_MANY_ROWS = 20


class OutcomeChecks:
    def __init__(self, evidence: Evidence, watch: FeedContext) -> None:
        self._evidence, self._watch, self._sums = evidence, watch, evidence.outcomes
        self._name, self._labelled = evidence.scope.actual, evidence.outcomes["labelled"]

    def breaks(self) -> Iterator[Break]:
        stopped, is_slow = self._stopped()
        yield from (*stopped, *self._unmatched())
        is_classifier = self._evidence.scope.task == "classifier"
        fault: facts.InvalidKind = "not_binary" if is_classifier else "infinite"
        arrived = self._sums["rows"] - self._sums["waiting"]
        yield from self._in_share(fault, self._sums["impossible"], arrived, MORE_ROWS)
        yield from (*self._one_class(is_slow), *self._flipped()) if is_classifier else self._in_amounts()

    def _in_amounts(self) -> Iterator[Break]:
        yield from self._rescaled()
        low, high = (mask(self._sums[end], self._labelled > 0) for end in ("low", "high"))
        yield from self._absurd(np.where(high > -low, high, low))
        zeros, negatives, repeated = self._sums["zeros"], self._sums["negatives"], repeats(low, high)
        if zeros.any() or negatives.any() or repeated.any():
            # These say something only where the model expects far more.
            size = ratio(self._sums["absolute_prediction"], self._labelled)
            far = size > 4 * median(ratio(self._sums["absolute_error"], self._labelled))[:, None]
            far &= self._sums["actual"] - self._sums["error"] > 0
            # Real demand that falls to zero in some rows is low in the others too.
            rest = ratio(self._sums["absolute_actual"], self._labelled - zeros)
            is_blank = ~(rest < 0.6 * size) & (far | (self._labelled - zeros >= _MANY_ROWS))
            yield from self._in_share("zero", zeros * is_blank, self._labelled, _UNHEARD_OF)
            yield from self._in_share("negative", negatives * (far | is_sentinel(low)), self._labelled, _UNHEARD_OF)
            yield from self._frozen(low, repeated, far)
        if "reversed_ends" in self._sums and (runs := self._lasting(self._sums["reversed_ends"] > self._labelled / 2)):
            yield Break("impossible_prediction", None, runs, [facts.ReversedEnds()] * len(runs))

    def _break(self, cause: str, runs: Runs, found: Sequence[object]) -> Break:
        return Break(cause, self._name, runs, found)

    def _lasting(self, mask: Array) -> Runs:
        """Runs that go on until a whole period of outcomes is sound."""
        if not len(rows := np.flatnonzero(mask.any(axis=1))):
            return Runs(rows, rows, rows)
        tells = mask[rows] | ((self._labelled[rows] > 0) & ~self._evidence.maturity.partial[rows])
        return Runs.of(carried(np.where(tells, mask[rows], np.nan)) == 1).among(rows)

    def _stopped(self) -> tuple[list[Break], Array]:
        """Any break, and the segment-periods in which one class is merely slower than it was."""
        maturity, rows = self._evidence.maturity, self._sums["rows"]
        due, arrived = rows * maturity.due, rows - self._sums["waiting"]
        if not (runs := self._watch.share_steps(arrived * maturity.due, due, _STOPPED)):
            return [], np.zeros(rows.shape, dtype=bool)
        goes_on = np.zeros(len(runs), dtype=bool)
        for part in (self._sums["actual"], self._labelled - self._sums["actual"]) if self._evidence.ranking else ():
            now, before = runs.shares(part, due)
            goes_on |= now > 0.8 * before
        is_slow = goes_on & (runs.count(due > 0) <= self._evidence.scope.periods.rhythm.lasting)
        slow = runs.where(is_slow).paint(self._evidence.scope.shape)
        runs, goes_on = runs.where(~is_slow), goes_on[~is_slow]
        now, before = runs.shares(arrived, due)
        lag = maturity.lag if maturity.arrivals is None else maturity.arrivals.overall
        describe = facts_by_run(
            facts.ArrivedShare,
            runs,
            share=now,
            baseline=before,
            usual_delay_days=lag[runs.row] / DAY,
            is_one_class=goes_on,
        )
        return [self._break("outcomes_stopped", runs, describe)], slow

    def _unmatched(self) -> Iterator[Break]:
        """Labels that miss their rows may always have done so, which no step would show."""
        scope, rows, arrived = self._evidence.scope, self._sums["rows"], self._sums["rows"] - self._sums["waiting"]
        if scope.unmatched <= 0.5:
            return
        newest = last_true(arrived > 0).max()
        is_recent = (np.arange(scope.shape[1]) > newest - scope.periods.rhythm.lasting) & self._evidence.maturity.due
        is_recent &= np.arange(scope.shape[1]) <= newest
        share = ratio((arrived * is_recent).sum(axis=1), (rows * is_recent).sum(axis=1))
        if runs := Runs.of((share < 0.5)[:, None] & (rows.cumsum(axis=1) > 0)):
            yield self._break(
                "unmatched_outcomes",
                runs,
                facts_by_run(facts.MatchedShare, runs, share=share[runs.row], unmatched_labels=scope.unmatched),
            )

    def _in_share(self, fault: facts.InvalidKind, part: Array, whole: Array, rule: Rule) -> Iterator[Break]:
        if runs := self._watch.share_steps(part, whole, rule):
            now, before = runs.shares(part, whole)
            yield self._break(
                "absurd_outcomes", runs, facts_by_run(facts.InvalidShare, runs, kind=fault, share=now, baseline=before)
            )

    def _one_class(self, is_slow: Array) -> Iterator[Break]:
        due = self._labelled * self._evidence.maturity.matured * ~is_slow

        def vanished(name: str, part: Array) -> Iterator[Break]:
            if runs := self._watch.share_steps(part * (due > 0), due, _VANISHED):
                _, before = runs.shares(part, due)
                yield self._break(
                    "absurd_outcomes",
                    runs,
                    facts_by_run(facts.AbsentClass, runs, is_positive=name == "positives", baseline=before),
                )

        yield from vanished("positives", self._sums["actual"])
        yield from vanished("negatives", self._labelled - self._sums["actual"])

    def _flipped(self) -> Iterator[Break]:
        assert self._evidence.ranking is not None
        auc, rate = self._evidence.ranking.auc, ratio(self._sums["actual"], self._labelled)
        margin = 3 * np.sqrt(ratio(1, 12 * self._labelled * rate * (1 - rate)))
        if not (runs := self._lasting(auc < 0.5 - margin)):
            return
        was, now, rate_was, rate_now = runs.before(auc), runs.during(auc), runs.before(rate), runs.during(rate)
        # Swapped labels mirror both the ranking and the base rate. A changed world seldom does.
        mirrored = (np.abs(was + now - 1) < 0.06) & (np.abs(rate_was + rate_now - 1) < 0.08)
        kept = (was > 0.6) & mirrored & (np.abs(rate_was - 0.5) > 0.1)
        yield self._break(
            "absurd_outcomes",
            runs.where(kept),
            facts_by_run(
                facts.MirroredLabels,
                runs.where(kept),
                auc=now[kept],
                baseline_auc=was[kept],
                rate=rate_now[kept],
                baseline_rate=rate_was[kept],
            ),
        )

    def _rescaled(self) -> Iterator[Break]:
        actual, predicted = self._sums["absolute_actual"], self._sums["absolute_prediction"]
        decades = logarithm(ratio(actual, predicted)) / np.log(10)
        if not (runs := self._lasting(np.abs(decades) > 0.8)):
            return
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
        yield Break(
            "unit_change",
            self._name,
            runs,
            facts_by_run(facts.ScaleMismatch, runs, factor=factor, outcome_moved=outcome_moved),
        )

    def _absurd(self, extremes: Array) -> Iterator[Break]:
        """`extremes` are each period's outcome of largest size."""
        expected = ratio(self._sums["absolute_prediction"], self._labelled)
        is_absurd = np.abs(extremes) > _SENTINEL_FACTOR * expected
        if not len(rows := np.flatnonzero(is_absurd.any(axis=1))):
            return
        peak = np.abs(extremes[rows])
        logs, is_nines = logarithm(peak), is_sentinel(peak) & (peak > 1)
        seen = shifted(np.cumsum(~np.isnan(logs), axis=1))
        typical = np.exp(ratio(shifted(np.cumsum(fill_nan(logs), axis=1)), seen))
        # The record counts only values that were plausible themselves.
        plausible = ~(peak > _ABSURD_FACTOR * typical) & ~is_nines
        record = shifted(np.fmax.accumulate(np.where(plausible, peak, np.nan), axis=1))
        bound = np.where(is_nines, _SENTINEL_FACTOR, _ABSURD_FACTOR) * np.fmax(record, expected[rows])
        is_absurd[rows] = (seen >= _ABSURD_HISTORY) & (peak > bound)
        if runs := self._lasting(is_absurd):
            value, highest = extremes[runs.row, runs.start], record[np.searchsorted(rows, runs.row), runs.start]
            yield self._break(
                "absurd_outcomes", runs, facts_by_run(facts.ExtremeValue, runs, value=value, record=highest)
            )

    def _frozen(self, low: Array, repeated: Array, far: Array) -> Iterator[Break]:
        # Several forecasts may share one outcome, so a period counts only if it repeats the one before.
        scope = self._evidence.scope
        weight = np.minimum(self._labelled, 1 if scope.grain > scope.periods.rhythm.length / 2 else 3) * far
        if runs := self._watch.share_steps(weight * repeated, weight, FROZEN):
            value = low[runs.row, runs.start]
            yield self._break("absurd_outcomes", runs, facts_by_run(facts.StuckOutcome, runs, value=value))
