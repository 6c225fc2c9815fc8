"""Breaks in a feature or the prediction: nulls, frozen and default values."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from whenfit.core.arrays import Array, carried, highest, known, logit, median, pick, quantile, ratio, shifted
from whenfit.core.metrics import Track
from whenfit.core.words import number, percent
from whenfit.diagnose.feed_categories import find_renamings
from whenfit.diagnose.feed_units import FEW_ROWS, UnitChecks
from whenfit.diagnose.runs import Break, Runs
from whenfit.diagnose.steps import share_rule, shares
from whenfit.diagnose.watch import FROZEN, MORE_ROWS, Watch

_DEFAULT = share_rule(
    lambda share, normal: (share - normal) / 0.12 * (logit(share) - logit(normal) > np.log(4)) * (normal < 0.5),
    side=1,
    at_once=2,
)
_TOWERING = 3
_LONGEST_BURST = 3


def is_sentinel(values: Array) -> Array:
    """Numbers that feeds write for "no value": 0, -1, and nines such as -999."""
    with np.errstate(invalid="ignore", divide="ignore"):
        digits = np.log10(np.abs(values.astype(np.float64)) + 1)
        return np.asarray((values == 0) | (values == -1) | ((digits >= 2) & (np.abs(digits - digits.round()) < 1e-9)))


def repeats(low: Array, high: Array) -> Array:
    """Whether a period holds one value alone, and the same one as the period before."""
    return np.asarray((low == high) & (low == shifted(carried(high))))


class ColumnChecks:
    """Series here lead with the reference, so their runs are one period ahead until `_break` brings them back."""

    def __init__(self, track: Track, watch: Watch, outcome_logs: Array) -> None:
        self._outcome_logs = outcome_logs
        self._track, self._watch, self._name = track, watch, track.column.name
        self._is_prediction = track.column.key == "prediction"

    def breaks(self) -> Iterator[Break]:
        """In the order in which one explains another."""
        track = self._track
        yield self._nulls()
        if self._is_prediction:
            yield self._never_scored()
        yield self._frozen()
        if track.held.shape[1]:
            yield self._default()
        if not track.column.numeric:
            yield self._break("renamed_categories", *find_renamings(track, self._was_varied))
        elif not self._is_prediction:
            units = UnitChecks(track, self._watch, self._outcome_logs)
            yield from (self._break("unit_change", *found) for found in (units.rescaled(), units.moved()))
        elif self._watch.scope.task == "classifier":
            yield self._impossible_scores()

    def _break(self, cause: str, runs: Runs, describe: Callable[[int, str], str]) -> Break:
        by_period = Runs(runs.row, np.maximum(runs.start - 1, 0), runs.stop - 1)
        return Break(cause, self._name, by_period, lambda run: describe(run, self._watch.since(by_period, run)))

    def _kind(self, fault: str) -> str:
        return f"{fault}_{'prediction' if self._is_prediction else 'feature'}"

    def _nulls(self) -> Break:
        rows, missing = self._track.rows, self._track.rows - self._track.present
        runs = self._watch.steps(self._name, shares(missing, rows), MORE_ROWS)
        now, before = runs.during(ratio(missing, rows), rows), runs.before(ratio(missing, rows), rows)
        return self._break(
            self._kind("null"),
            runs,
            lambda i, since: (
                f"{self._name} has been empty in {percent(now[i])} of rows since {since} "
                f"(baseline {percent(before[i])})."
            ),
        )

    def _never_scored(self) -> Break:
        rows, present = self._track.rows, self._track.present
        runs = Runs.of((rows[:, 1:].cumsum(axis=1) > 0) & (present[:, 1:].sum(axis=1, keepdims=True) == 0))
        return Break("null_prediction", self._name, runs, lambda _: f"{self._name} has been empty in every row.")

    @cached_property
    def _commonest(self) -> tuple[Array, Array]:
        """The rows that hold each period's commonest value, and the rows of which that can be told."""
        track, present = self._track, self._track.present
        most = track.held.max(axis=1, initial=0)
        if not track.column.numeric:
            return most, present * (present >= FEW_ROWS)
        low, high = track.moments["low"], track.moments["high"]
        most = np.where(present < FEW_ROWS, present * repeats(low, high), np.where(low == high, present, most))
        return most, present * ((present >= FEW_ROWS) | ~np.isnan(shifted(carried(low))))

    def _was_varied(self, runs: Runs) -> Array:
        """A column such as the month holds one value at a time, and moving on is what it does."""
        share = ratio(*self._commonest)
        return np.asarray(~(runs.before(np.where(np.isnan(share), np.nan, share > 0.98)) >= 0.5))

    def _frozen(self) -> Break:
        track, (most, present) = self._track, self._commonest
        low, high = track.moments.get("low", most), track.moments.get("high", most)
        runs = self._watch.steps(self._name, shares(most, present), FROZEN)

        def value_at(period: Array) -> Array:
            if not track.held.shape[1]:
                return np.asarray(carried(low[runs.row])[np.arange(len(runs)), period])
            commonest = pick(track.values[runs.row], track.held[runs.row, :, period].argmax(axis=1))
            if not track.column.numeric:
                return commonest
            return np.where((low == high)[runs.row, period], low[runs.row, period].astype(np.float32), commonest)

        # A column such as the month is constant within a period, yet moves on.
        last = carried(np.where(present[runs.row] > 0, np.arange(present.shape[1]), np.nan))
        runs = runs.where(value_at(runs.start) == value_at(pick(last, runs.stop - 1).astype(np.intp)))
        if self._is_prediction:
            # A forecast that has sunk toward zero may come to rest there.
            size = np.abs(track.moments["mean"])
            runs = runs.where(~(size[runs.row, runs.start - 1] < 0.25 * median(size[runs.row])))
            runs = runs.where(~self._is_saturated(runs, value_at(runs.start)))
            # Trees have few values to give, so where a period has few rows they have repeated before.
            runs = runs.where(~((runs.before(ratio(most, present)) > 0.1) & (runs.before(present) < FEW_ROWS)))
        value, before = value_at(runs.start), runs.before(ratio(most, present), present)
        return self._break(
            self._kind("constant"),
            runs,
            lambda i, since: (
                f"{self._name} has been stuck at {_say(value[i])} since {since}; "
                f"before, its commonest value filled {percent(before[i])} of rows."
            ),
        )

    def _is_saturated(self, runs: Runs, value: Array) -> Array:
        """Trees rest on one leaf once the world has moved beyond all of them. Only a refit cures that."""
        moments, scope = self._track.moments, self._watch.scope
        high = highest(runs.history(moments["high"], scope.periods.rhythm.lasting))
        low = -highest(-runs.history(moments["low"], scope.periods.rhythm.lasting))
        at_first, since = (np.exp(when(self._outcome_logs)) for when in (runs.settled, runs.during))
        has_inputs = (len(scope.columns) > 1) | (runs.before(self._track.present) >= FEW_ROWS)
        has_left = ((at_first > 1.05 * high) | (at_first < 0.95 * low)) & (low > 0) & has_inputs & ~is_sentinel(value)
        # Or it has gone part of the way after the outcomes, where a stuck job would stay put.
        usual, spread = runs.before(moments["mean"]), known(runs.before(moments["sd"]))
        has_followed = (np.abs(value - usual) > spread / 2) & (np.abs(since - value) < np.abs(since - usual))
        return np.asarray(has_left | has_followed)

    def _default(self) -> Break:
        track = self._track
        followed, periods = track.held.shape[1:]
        held = track.held if track.column.numeric else track.held * track.is_placeholder[..., None]
        held, present = held.reshape(-1, periods), np.repeat(track.present, followed, axis=0)
        share = ratio(held, present)
        runs = self._watch.steps(self._name, shares(held, present), _DEFAULT)
        if track.column.numeric and len(runs):
            runs = runs.where(self._is_default(runs, share))
        value, now, before = track.values[np.divmod(runs.row, followed)], runs.during(share), runs.before(share)
        return self._break(
            "default_value",
            Runs(runs.row // followed, runs.start, runs.stop),
            lambda i, since: (
                f"{self._name} has been {_say(value[i])} in {percent(now[i])} of rows since {since} "
                f"(baseline {percent(before[i])})."
            ),
        )

    def _is_default(self, runs: Runs, share: Array) -> Array:
        """Whenever the population moves, some rounded or discrete value gains. A default stands alone."""
        track, followed = self._track, self._track.held.shape[1]
        segments, place = Runs(runs.row // followed, runs.start, runs.stop), runs.row % followed
        value, now, before = track.values[segments.row, place], runs.settled(share), runs.before(share)
        by_value = ratio(track.held.swapaxes(0, 1), track.present)
        is_other = np.arange(followed)[:, None] != place
        others_before, others_now = (
            is_other * [when(each) for each in by_value] for when in (segments.before, segments.settled)
        )
        commonest_before = segments.before(ratio(*self._commonest))
        towers = now - before > _TOWERING * np.fmax(highest(others_now.T), commonest_before)
        is_continuous = others_before.sum(axis=0) < 0.4 * (1 - before)
        # In a handful of rows, a rounded value repeats by chance.
        is_imputed = towers & (now * segments.settled(track.present) >= 10) & (now - before > 0.15)

        mean = track.moments["mean"]
        rest_now = ratio(segments.settled(mean) - value * now, 1 - now)
        rest_before = ratio(segments.before(mean) - value * before, 1 - before)
        spares_rest = ~(np.abs(rest_now - rest_before) > 0.3 * segments.before(track.moments["sd"]))
        is_count = ((others_before > 0.02).sum(axis=0) >= 3) & spares_rest & (now - before > 0.2)
        if_sentinel = is_continuous | (before < 0.001) | is_count
        otherwise = (is_continuous & is_imputed) | (is_count & (before > 0.02) & (now - before > 0.3))
        # Group bookings and batch jobs come as bursts of like rows. Where they have before, a default must outlast one.
        has_bursts = quantile(segments.history(ratio(*self._commonest)), 0.9) > np.minimum(0.4 * now, 0.2)
        otherwise &= ~(has_bursts & is_continuous & (runs.stop - runs.start <= _LONGEST_BURST))
        is_new = ~(median(runs.history(share)) > 0.5)
        if self._is_prediction:
            is_new &= ~self._is_saturated(segments, value)
        return np.asarray(np.where(is_sentinel(value), if_sentinel, otherwise) & is_new & self._was_varied(segments))

    def _impossible_scores(self) -> Break:
        low, high = self._track.moments["low"], self._track.moments["high"]
        worst = np.where(high > 1, high, low)
        runs = Runs.of(carried(np.where(np.isnan(low), np.nan, (low < 0) | (high > 1))) == 1)
        runs = runs.where(runs.start > 0)
        return self._break(
            "impossible_prediction",
            runs,
            lambda i, since: (
                f"{self._name} has held values such as {number(worst[runs.row[i], runs.start[i]])} since {since}, "
                "which are not probabilities."
            ),
        )


def _say(value: object) -> str:
    return number(float(value)) if isinstance(value, float | np.floating) else f'"{value}"'
