"""Whether a forecast's intervals keep their promise: over time, through a shock, and at each horizon."""

from statistics import NormalDist

import numpy as np

from whenfit.diagnose.facts import Facts
from whenfit.diagnose.findings import Finding
from whenfit.diagnose.performance.assessment import Miss
from whenfit.diagnose.performance.timeline import Timeline, average
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import Array, fill_nan, highest, lowest, mask, mean, ratio, scatter
from whenfit.stats.frames import lists_of_structs

_SHORTFALL = 0.15
"""Coverage this far below the promised level is worth acting on."""
_OUT, _FAR_OUT, _FAR_OUT_TOGETHER = 1.9, 3.0, 2.3
"""Mean misses, in the standard deviations that the intervals imply."""
_SHARED_SHOCK, _SHARED_SEGMENTS = 0.2, 5
"""The share of a fleet, and the number of segments, that chance alone would not put in shock together."""
_MEAN_SIZE = np.sqrt(2 / np.pi)
"""Of a standard normal variable."""


def is_shared(has_shock: Array) -> bool:
    """Whether much of the fleet shows a shock."""
    return bool(has_shock.sum() >= max(_SHARED_SEGMENTS, _SHARED_SHOCK * len(has_shock)))


class IntervalCoverage:
    """A segment without intervals has unknown coverage, and is never found wanting."""

    def __init__(self, evidence: Evidence, timeline: Timeline) -> None:
        self._evidence, self._timeline, self.level = evidence, timeline, evidence.scope.level
        names, nothing = (
            ("intervals", "covered", "stretch", "squared_stretch", "width"),
            np.zeros(timeline.filled.shape),
        )
        sums = (timeline.pack(evidence.weighed[name]) if name in evidence.weighed else nothing for name in names)
        self._many, self._covered, self._stretch, self._squares, width = sums
        self.width, self.are_given = ratio(width, self._many), self._many[:, -1] > 0
        self._independent = _independent(self._many)
        self._reach = NormalDist().inv_cdf((1 + self.level) / 2)
        self._horizons, self.ahead = np.array(evidence.scope.horizons, dtype=np.int64), evidence.scope.ahead

    def _share(self, part: Array, length: Array) -> Array:
        return ratio(self._timeline.total(part, length), self._timeline.total(self._many, length))

    def coverage(self, length: Array) -> Array:
        return self._share(self._covered, length)

    def factor(self, length: Array) -> Array:
        """From the mean and the spread of the misses' sizes: exact for centred normal errors, and close for a bias."""
        size, square = self._share(self._stretch, length), self._share(self._squares, length)
        normal_spread = np.sqrt(1 - _MEAN_SIZE**2)
        # Heavy tails lie beyond the interval anyway, so they must not widen it.
        spread = np.minimum(np.sqrt(np.maximum(square - size**2, 0)), size * normal_spread / _MEAN_SIZE)
        return np.asarray(size + spread * (self._reach - _MEAN_SIZE) / normal_spread)

    def shortfall(self, length: Array, factor: Array) -> Facts:
        return Facts.of("low_coverage", coverage=self.coverage(length), length=length, factor=factor)

    def fall_short(self, length: Array, episodes: Array) -> Array:
        """Throughout the last `length` periods, `episodes` apart, and lately too."""
        timeline = self._timeline
        lately = np.clip(np.ceil(ratio(14, fill_nan(self._many[:, -1]) + 1e-9)), 2, length // 5 + 2)
        lately = self.coverage(lately)
        length = length * (lately < self.level - _SHORTFALL / 1.5)
        independent = timeline.total(self._independent, length) / _repeats(self.ahead)
        bar = np.maximum(_SHORTFALL, 4.6 * np.sqrt(ratio(self.level * (1 - self.level), independent)))
        calm = (each * ~episodes if episodes.any() else each for each in (self._covered, self._many))
        covered, many = (timeline.total(each, length) for each in calm)
        return np.asarray((ratio(covered, many) < self.level - bar) & (lately < self.level - bar / 1.5))

    def breach(self, shortest: Array) -> Array:
        """How many periods ago a run of gross misses began that lasted until the latest or the one before; or 0."""
        length, span = np.zeros(len(shortest), dtype=np.intp), int(shortest.max()) + 1
        newest = self._reach * highest(ratio(self._stretch[:, -2:], self._many[:, -2:]))
        rows = np.flatnonzero(newest > min(_OUT, self._reach))
        if not len(rows) or not self.are_given.any():
            return length
        timeline, shortest = self._timeline.take(rows), shortest[rows]
        misses = self._reach * ratio(self._stretch[rows], self._many[rows])
        misses, before = misses[:, -span:], timeline.a_season_ago(misses)[:, -span:]
        for rest in (1, 0):
            window = (timeline.last(shortest + rest) & ~timeline.last(rest))[:, -span:]
            size, least = average(misses, window), lowest(mask(misses, window))
            is_new = (timeline.n_periods >= 3 * shortest) & ~(average(before, window) > 0.6 * size)
            found = is_new & (least > _OUT) & (size > _FAR_OUT)
            # A shock that much of the fleet shows needs less proof in each segment.
            if is_shared(scatter(found, rows, len(length))):
                found = is_new & (least > self._reach) & (size > _FAR_OUT_TOGETHER)
            length[rows[found]] = shortest[found] + rest
        return length

    def by_horizon(self, is_steady: Array) -> tuple[Miss, Array, Finding]:
        """Intervals that are too narrow at some horizons alone, the largest factor, and each horizon's figures."""
        timeline, scope, sums = self._timeline, self._evidence.scope, self._evidence.horizons
        width = next(iter(sums.values())).shape[2] - 1 if sums else 0
        usable = np.pad(timeline.unpack(timeline.filled, False), ((0, 0), (width, 0)))[:, None, scope.shape[1] :]
        nothing = np.zeros((scope.shape[0], len(scope.horizons), width + 1))
        rows, size, many, covered, stretch = (
            sums.get(name, nothing)[..., 1:] * usable
            for name in ("labelled", "absolute_error", "intervals", "covered", "stretch")
        )
        covers, mae = ratio(covered.sum(axis=2), many.sum(axis=2)), ratio(size.sum(axis=2), rows.sum(axis=2))
        by_period = self._reach / _MEAN_SIZE * ratio(stretch, many)
        factor, lately = mean(by_period), mean(by_period[..., -width // 8 :])
        # A mean size has a relative noise of 0.76 over the root of its rows.
        noise = 0.76 * np.sqrt(ratio(_repeats(self._horizons), _independent(np.ceil(many)).sum(axis=2)))
        is_short = (factor > 1 + 4.5 * noise) & (covers < self.level - 2 * _SHORTFALL) & (2 * lately > 1 + factor)
        is_short &= is_steady[:, None]
        factor = np.where(is_short, factor, np.nan)
        miss = Miss(
            "narrow_at_horizon",
            found=is_short.sum(axis=1) > 0,
            length=usable.sum(axis=2)[:, 0],
            excess=np.broadcast_to(0.0, self._many.shape),
            facts=Facts.of("narrow_at_horizon", is_narrow=is_short, coverage=covers, factor=highest(factor)),
            tests_refits=False,
        )
        is_known = ~np.isnan(mae)
        table = lists_of_structs(is_known, horizon=self._horizons, mae=mae, coverage=covers, factor=factor)
        remark = Facts.of("by_horizon", mae=mae, coverage=covers).about(is_known.any(axis=1))
        return miss, highest(factor), Finding({"horizons": table}, (remark,))


def _independent(rows: Array) -> Array:
    """Rows of one period miss together, so each period counts for a few at most."""
    return np.asarray(np.minimum(rows, 3 + rows / 50))


def _repeats(ahead: Array | float) -> Array:
    """How many periods tell as much as one: a forecast far ahead repeats most of the last issue's error."""
    return np.asarray(1 + 0.7 * np.maximum(ahead, 0))
