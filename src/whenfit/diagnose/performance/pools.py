"""Whether the segments of a pool still move together, and whom each should borrow from if not."""

import numpy as np

from whenfit.config.words import listed, percent
from whenfit.diagnose.findings import Finding
from whenfit.diagnose.performance.control_limits import robust_sd
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, count, fill_nan, logarithm, mean, median, ratio, shifted
from whenfit.stats.frames import lists

NEIGHBOURS = 3
_APART, _PERSISTENT, _PARTED = 2.0, 1.5, 0.08
_NEXT_DOOR = 0.5
"""What an adjacent segment's distance counts for."""
_DISTANCES_AT_ONCE = 2_000_000


class Pools:
    """Arrays are by segment."""

    def __init__(self, evidence: Evidence, usable: Array) -> None:
        scope, sums = evidence.scope, evidence.weighed
        self._scope, rhythm = scope, scope.periods.rhythm
        self.are_apart = self.have_parted = self.is_pooled = np.zeros(scope.shape[0], dtype=bool)
        """Its moves have stopped following its pool's; its level has left its pool's; it has a pool."""
        judged = np.flatnonzero(usable.any(axis=0))[-rhythm.memory :]
        self._recent, self._paths = 2 * rhythm.lasting, np.zeros((scope.shape[0], 0))
        if scope.pools is None or len(judged) < 3 * rhythm.lasting:
            return
        self.is_pooled = scope.pools.is_not_null().to_numpy()
        self._pool = scope.pools.rank("dense").fill_null(0).to_numpy().astype(np.intp)
        levels = logarithm(np.where(usable, ratio(sums["actual"], sums["labelled"]), np.nan))[:, judged]
        early = slice(min(max(len(judged) // 3, self._recent), len(judged) - self._recent))
        recent = slice(-self._recent, None)
        self._paths = levels - mean(levels[:, early])[:, None]

        steps, strides = (self._paths - shifted(self._paths, by) for by in (1, max(rhythm.lasting // 2, 2)))
        others = self._others(steps)
        step_gaps, stride_gaps = np.abs(steps - others), np.abs(strides - self._others(strides))
        self._times = ratio(median(stride_gaps[:, recent]), median(stride_gaps[:, early]))
        persistence = ratio(median(stride_gaps[:, recent]), median(step_gaps[:, recent]))
        shared = [mean((steps * others)[:, span]) for span in (early, recent)]
        was_close = shared[0] > 0.5 * mean(steps[:, early] ** 2)
        has_let_go = self._across(np.where(was_close, shared[1] < 0.35 * shared[0], 0.0)) > 0.6
        # More noise alone widens the gaps too, but neither makes them last nor ends the shared moves.
        is_real = (self._across(logarithm(persistence)) > np.log(_PERSISTENT)) | has_let_go
        noise = 3.5 * np.sqrt(2 / self._recent + 2 / early.stop)
        bar = np.maximum(np.log(_APART), noise / np.sqrt(np.maximum(np.bincount(self._pool)[self._pool] - 1, 1)))
        is_whole_pool = is_real & (self._across(logarithm(self._times)) > bar) & (self._times > 1)
        is_alone = (logarithm(self._times) > noise) & (persistence > _PERSISTENT)
        self.are_apart = self.is_pooled & (is_whole_pool | is_alone)
        gaps = self._paths - self._others(self._paths)
        self._gap = median(gaps[:, -rhythm.lasting :])
        self.have_parted = self.is_pooled & (np.abs(self._gap) > np.maximum(3 * robust_sd(gaps[:, early]), _PARTED))

    def _sums(self, values: Array) -> tuple[Array, Array]:
        totals = np.zeros((2, self._pool.max() + 1, *values.shape[1:]))
        np.add.at(totals[0], self._pool, fill_nan(values))
        np.add.at(totals[1], self._pool, 1.0 - np.isnan(values))
        return totals[0][self._pool], totals[1][self._pool]

    def _across(self, values: Array) -> Array:
        return ratio(*self._sums(values))

    def _others(self, values: Array) -> Array:
        """The mean of the rest of each segment's pool."""
        totals, many = self._sums(values)
        return ratio(totals - fill_nan(values), many - ~np.isnan(values))

    def say(self, s: int) -> str:
        assert self._scope.pools is not None
        pool = f'its pool "{self._scope.pools[s]}"'
        if self.are_apart[s]:
            return f"its moves differ from those of {pool} {self._times[s]:.1f} times as much as they did"
        return f"it has moved {percent(abs(np.expm1(self._gap[s])))} {'above' if self._gap[s] > 0 else 'below'} {pool}"

    def finding(self, is_respecified: Array) -> Finding:
        wanted, names = self.are_apart | (self.is_pooled & is_respecified), self._scope.segments["segment"]
        nearest = np.full((len(wanted), NEIGHBOURS), -1)
        if wanted.any():
            nearest[wanted] = nearest_paths(
                self._paths[:, -self._recent :], np.flatnonzero(wanted), self._scope.adjacent
            )
        neighbours = lists(nearest >= 0, names.gather(nearest[nearest >= 0]))

        def say(s: int) -> str:
            if not len(neighbours[s]):
                return ""
            apart = f", since {self.say(s)}" if self.are_apart[s] or self.have_parted[s] else ""
            return f"It should borrow from {listed(neighbours[s].to_list())}, whose recent paths are nearest{apart}"

        return Finding({"neighbours": neighbours}, say)


def nearest_paths(paths: Array, wanted: Array, adjacent: Array) -> Array:
    """For each `wanted` row, the rows whose paths are nearest, or -1. `adjacent` holds pairs of rows."""
    is_known = 2 * count(paths) >= paths.shape[1]
    centred = fill_nan(paths - mean(paths)[:, None])
    points = np.c_[centred, fill_nan(mean(paths))].astype(np.float32)
    sizes, nearest = (points**2).sum(axis=1), np.full((len(wanted), NEIGHBOURS), -1)
    sizes[~is_known] = np.inf
    across, at_once = -2 * points.T, max(_DISTANCES_AT_ONCE // len(paths), 1)
    for start in range(0, len(wanted), at_once):
        rows = wanted[start : start + at_once]
        distance, each = points[rows] @ across, np.arange(len(rows))
        distance += sizes
        distance += sizes[rows, None]
        pairs = adjacent[np.isin(adjacent[:, 0], rows)]
        distance[np.searchsorted(rows, pairs[:, 0]), pairs[:, 1]] *= _NEXT_DOOR
        distance[each, rows] = np.inf
        for place in range(NEIGHBOURS):
            close = distance.argmin(axis=1)
            nearest[start + each, place] = np.where(np.isfinite(distance[each, close]), close, -1)
            distance[each, close] = np.inf
    return nearest
