"""Breaks in a feature or the prediction: nulls, frozen and default values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.categories import find_renamings
from whenfit.diagnose.checks.context import FROZEN, MORE_ROWS, FeedContext
from whenfit.diagnose.checks.steps import share_rule
from whenfit.diagnose.checks.units import FEW_ROWS, UnitChecks
from whenfit.diagnose.runs import Break, Found, Runs, facts_by_run
from whenfit.monitoring.metrics import ColumnSeries, Evidence
from whenfit.stats.arrays import (
    Array,
    carried,
    fill_nan,
    highest,
    logarithm,
    logit,
    lowest,
    median,
    pick,
    quantile,
    ratio,
    shifted,
)

_DEFAULT = share_rule(
    lambda share, normal: (share - normal) / 0.12 * (logit(share) - logit(normal) > np.log(4)) * (normal < 0.5),
    side=1,
    at_once=2,
)
_TOWERING = 3
_LONGEST_BURST = 3
_CELLS_AT_ONCE = 100_000


def is_sentinel(values: Array) -> Array:
    """Numbers that feeds write for "no value": 0, -1, and nines such as -999."""
    with np.errstate(invalid="ignore", divide="ignore"):
        digits = np.log10(np.abs(values.astype(np.float64)) + 1)
        return np.asarray((values == 0) | (values == -1) | ((digits >= 2) & (np.abs(digits - digits.round()) < 1e-9)))


def repeats(low: Array, high: Array) -> Array:
    """Whether a period holds one value alone, and the same one as the period before."""
    return np.asarray((low == high) & (low == shifted(carried(high))))


def find_column_breaks(evidence: Evidence, watch: FeedContext) -> list[Break]:
    """Column by column. Like features are checked together, since in a small fleet the calls cost most."""
    *features, prediction = evidence.tracks
    sizes = logarithm(ratio(evidence.outcomes.get("absolute_actual", 0), evidence.outcomes["labelled"]))
    outcome_logs = np.pad(sizes, ((0, 0), (1, 0)), constant_values=np.nan)
    groups, at_once = [[prediction]], max(_CELLS_AT_ONCE // sizes.size, 1)
    for _, kind in groupby(sorted(features, key=_likeness), _likeness):
        alike = list(kind)
        groups += [alike[first : first + at_once] for first in range(0, len(alike), at_once)]
    breaks = [found for group in groups for found in _ColumnChecks(group, watch, outcome_logs).breaks()]
    places = {track.column.name: place for place, track in enumerate(evidence.tracks)}
    return sorted(breaks, key=lambda found: places[found.column or ""])


def _likeness(track: ColumnSeries) -> tuple[bool, bool, int]:
    return track.column.numeric, track.column.is_identifier, track.held.shape[1]


def _stacked(tracks: Sequence[ColumnSeries]) -> ColumnSeries:
    """As one track whose rows run through the segments for each column."""
    if len(tracks) == 1:
        return tracks[0]
    names = ("rows", "present", "held", "values", "is_placeholder")
    arrays: dict[str, Any] = {name: np.concatenate([getattr(track, name) for track in tracks]) for name in names}
    moments = {name: np.concatenate([track.moments[name] for track in tracks]) for name in tracks[0].moments}
    return replace(tracks[0], moments=moments, **arrays)


class _ColumnChecks:
    """Series here lead with the reference, so their runs are one period ahead until `_by_column` brings them back."""

    def __init__(self, tracks: Sequence[ColumnSeries], watch: FeedContext, outcome_logs: Array) -> None:
        self._track, self._watch = _stacked(tracks), watch.on(*(track.column.name for track in tracks))
        self._outcome_logs = np.tile(outcome_logs, (len(tracks), 1))
        self._is_prediction = self._track.column.key == "prediction"

    def breaks(self) -> Iterator[Break]:
        for found in self._check():
            yield from self._by_column(*found)

    def _check(self) -> Iterator[Found]:
        """In the order in which one explains another."""
        track = self._track
        yield from self._nulls()
        if self._is_prediction:
            yield self._never_scored()
        yield from self._frozen()
        if track.held.shape[1]:
            yield from self._default()
        if track.column.is_identifier:
            return
        if not track.column.numeric:
            yield from find_renamings(track, self._was_varied)
        elif not self._is_prediction:
            units = UnitChecks(track, self._watch, self._outcome_logs)
            yield from (*units.rescaled(), *units.moved())
        elif self._watch.scope.task == "classifier":
            yield self._impossible_scores()

    def _by_column(self, cause: str, runs: Runs, found: Sequence[object]) -> Iterator[Break]:
        column, segment = np.divmod(runs.row, self._watch.scope.shape[0])
        by_period = Runs(segment, np.maximum(runs.start - 1, 0), runs.stop - 1)

        def of_column(name: str | None, own: Array) -> Break:
            return Break(cause, name, by_period.where(own), [found[run] for run in own])

        for place in set(column.tolist()):
            yield of_column(self._watch.columns[place], np.flatnonzero(column == place))

    def _kind(self, fault: str) -> str:
        return f"{fault}_{'prediction' if self._is_prediction else 'feature'}"

    def _nulls(self) -> Iterator[Found]:
        rows, missing = self._track.rows, self._track.rows - self._track.present
        if runs := self._watch.share_steps(missing, rows, MORE_ROWS):
            now, before = runs.shares(missing, rows)
            yield self._kind("null"), runs, facts_by_run(facts.NullShare, runs, share=now, baseline=before)

    def _never_scored(self) -> Found:
        empty = np.flatnonzero(self._track.present[:, 1:].sum(axis=1) == 0)
        has_begun = self._track.rows[empty, 1:].cumsum(axis=1) > 0
        runs = Runs.of(np.pad(has_begun, ((0, 0), (1, 0)))).among(empty)
        return "null_prediction", runs, [facts.AlwaysNull()] * len(runs)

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

    def _frozen(self) -> Iterator[Found]:
        track, (most, present) = self._track, self._commonest
        low, high = track.moments.get("low", most), track.moments.get("high", most)
        if not (runs := self._watch.share_steps(most, present, FROZEN)):
            return

        def value_at(period: Array) -> Array:
            if not track.held.shape[1]:
                return np.asarray(carried(low[runs.row])[np.arange(len(runs)), period])
            bin_index = track.held[runs.row, :, period].argmax(axis=1)
            if not track.column.numeric:
                # A category may have no name, so its bin stands for it.
                return np.asarray(bin_index)
            commonest = pick(track.values[runs.row], bin_index)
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
        value = value if track.column.numeric else pick(track.values[runs.row], value)
        yield (self._kind("constant"), runs, facts_by_run(facts.StuckValue, runs, value=value, baseline=before))

    def _is_saturated(self, runs: Runs, value: Array) -> Array:
        """Trees rest on one leaf once the world has moved beyond all of them. Only a refit cures that."""
        moments, scope = self._track.moments, self._watch.scope
        high = highest(runs.history(moments["high"], scope.periods.rhythm.lasting))
        low = lowest(runs.history(moments["low"], scope.periods.rhythm.lasting))
        at_first, since = (np.exp(when(self._outcome_logs)) for when in (runs.settled, runs.during))
        has_inputs = (len(scope.columns) > 1) | (runs.before(self._track.present) >= FEW_ROWS)
        has_left = ((at_first > 1.05 * high) | (at_first < 0.95 * low)) & (low > 0) & has_inputs & ~is_sentinel(value)
        # Or it has gone part of the way after the outcomes, where a stuck job would stay put.
        usual, spread = runs.before(moments["mean"]), fill_nan(runs.before(moments["sd"]))
        has_followed = (np.abs(value - usual) > spread / 2) & (np.abs(since - value) < np.abs(since - usual))
        return np.asarray(has_left | has_followed)

    def _default(self) -> Iterator[Found]:
        track = self._track
        followed, periods = track.held.shape[1:]
        held = track.held if track.column.numeric else track.held * track.is_placeholder[..., None]
        if not (runs := self._watch.share_steps(held.reshape(-1, periods), track.present, _DEFAULT)):
            return
        share = ratio(held, track.present[:, None]).reshape(-1, periods)
        if track.column.numeric:
            runs = runs.where(self._is_default(runs, share))
        value = track.values[np.divmod(runs.row, followed)]
        say = facts_by_run(facts.DefaultShare, runs, value=value, share=runs.during(share), baseline=runs.before(share))
        yield "default_value", Runs(runs.row // followed, runs.start, runs.stop), say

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

    def _impossible_scores(self) -> Found:
        low, high = self._track.moments["low"], self._track.moments["high"]
        worst = np.where(high > 1, high, low)
        runs = Runs.of(carried(np.where(np.isnan(low), np.nan, (low < 0) | (high > 1))) == 1)
        runs = runs.where(runs.start > 0)
        return (
            "impossible_prediction",
            runs,
            facts_by_run(facts.ScoreOutOfRange, runs, value=worst[runs.row, runs.start]),
        )
