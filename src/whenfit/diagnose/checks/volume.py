"""Breaks in the number of rows: a collapse, or copies."""

from collections.abc import Iterator

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.context import MORE_ROWS, FeedContext
from whenfit.diagnose.checks.steps import Rule
from whenfit.diagnose.runs import Break, Runs, facts_by_run
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, count, fill_nan, highest, lowest, mean, median, pick, preceding, quantile, ratio

_COLLAPSE = Rule(
    lambda roots, normal: (1 - ratio(np.maximum(roots, 0), normal) ** 2) / 0.4, lambda _: 0.05, side=-1, at_once=1.75
)
"""On the square root of the rows: down by 40% for two periods, or by 70% for one."""
_LAST_DAY_SHARE = 0.15
_LAST_DAY_ROWS = 50


def find_volume_breaks(evidence: Evidence, watch: FeedContext) -> Iterator[Break]:
    yield from _collapse(evidence, watch)
    yield from _last_day(evidence)
    yield from _copies(evidence, watch)


def _collapse(evidence: Evidence, watch: FeedContext) -> Iterator[Break]:
    scope, rows = evidence.scope, evidence.inputs["rows"]
    periods = scope.periods
    has_begun = np.logical_or.accumulate(rows > 0, axis=1)
    whole = np.where(has_begun & ~evidence.maturity.partial & (periods.edges[:-1] < scope.log_end), rows, np.nan)
    if not len(segments := np.flatnonzero(lowest(whole) < highest(whole))):
        return
    whole = whole[segments]
    expected = _expected(whole, periods.rhythm.cycle, periods.unit == "hour")
    roots = np.sqrt(ratio(whole, expected))
    # A forecast's rows come like clockwork, not like arrivals, so one missing row already says much.
    steadiness = np.clip(fill_nan(mean(np.diff(roots, axis=1) ** 2 * expected[:, 1:] * 2), 1), 0.3, 1)
    is_regular = (median(np.abs(np.diff(whole, axis=1))) == 0) & (median(whole) >= 1) & (scope.grain > 0)
    noise = ratio(0.5, np.sqrt(expected)) * np.sqrt(np.where(is_regular, steadiness, 1))[:, None]
    if not (runs := watch.steps(roots, noise, _COLLAPSE, segments)):
        return
    # Bursts raise the level that is followed, and the return from one is no collapse.
    usual = median(preceding(roots[runs.row], periods.rhythm.lasting))
    depth, dips = ratio(runs.during(roots), pick(usual, runs.start)), ratio(runs.history(roots), usual)
    # Nor is a depth to which the segment often dips.
    is_habit = (count(dips) >= periods.rhythm.lasting) & (quantile(dips, 0.12) < depth)
    runs = runs.where((depth < 0.85) & ~is_habit)
    # A launch or a backfill is no norm: a trickle that has long outlasted it is the segment's real volume.
    history = count(runs.history(roots))
    is_launch = (history < periods.rhythm.lasting / 2) & (runs.stop - runs.start > 2 * history + 1)
    runs = runs.where(~is_launch | (runs.during(whole) == 0))
    now, before = runs.during(whole), runs.before(roots**2) * runs.during(expected)
    yield Break(
        "volume_collapse", None, runs.among(segments), facts_by_run(facts.LowVolume, runs, rows=now, baseline=before)
    )


def _expected(rows: Array, cycle: int, is_hourly: bool) -> Array:
    """Each segment's usual rows, at this hour or on this day of the week where periods are that short."""
    if cycle == 1:
        return np.broadcast_to(mean(rows)[:, None], rows.shape)
    if is_hourly and rows.shape[1] < 2 * cycle:
        cycle = 24
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % cycle)), constant_values=np.nan)
    by_place = padded.reshape(len(rows), -1, cycle).swapaxes(1, 2)
    usual = np.where(count(by_place) >= 2, quantile(by_place, 0.7), np.nan)
    return np.tile(usual, padded.shape[1] // cycle)[:, : rows.shape[1]]


def _last_day(evidence: Evidence) -> Iterator[Break]:
    """A dropped integration shows in a day, long before it dents a week."""
    scope = evidence.scope
    now, earlier = evidence.last_days[:, -1], evidence.last_days[:, :-1]
    least = lowest(earlier)
    segments = np.flatnonzero((count(earlier) >= 2) & (least >= _LAST_DAY_ROWS) & (now <= _LAST_DAY_SHARE * least))
    if not len(segments):
        return
    start = np.full(len(segments), scope.periods.index(np.array(scope.log_end - 1)))
    runs = Runs(segments, start, np.full_like(start, scope.shape[1]))
    yield Break(
        "volume_collapse",
        None,
        runs,
        facts_by_run(facts.QuietLastDay, runs, rows=now[segments], fewest_before=least[segments]),
    )


def _copies(evidence: Evidence, watch: FeedContext) -> Iterator[Break]:
    copies, sampled = evidence.copies["copies"], evidence.copies["rows"]
    # Copies are not a sample of anything, so even one says more than a sampled row would.
    if not (runs := watch.share_steps(2 * copies, 2 * sampled, MORE_ROWS)):
        return
    # Where rows often look alike by chance, more traffic or a frozen column brings more look-alikes.
    runs = runs.where(median(runs.history(ratio(copies, sampled))) < 0.03)
    now, before = runs.shares(copies, sampled)
    yield Break("duplicate_rows", None, runs, facts_by_run(facts.CopyShare, runs, share=now, baseline=before))
