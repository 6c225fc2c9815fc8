"""A segment's normal range, learnt robustly from its history and shrunk toward the fleet's."""

from dataclasses import dataclass, replace

import numpy as np

from whenfit.stats.arrays import Array, count_true, fill_nan, logarithm, mean, median, ratio, within

_MAD_TO_SD, _MEAN_TO_SD = 1.4826, 1.2533
"""For normal noise: from the median and the mean absolute deviation."""
_OUTLYING = 3.0
"""In standard deviations. Values are clipped here, so that no one period sets the range."""
_PRIOR_CORRELATION, _PRIOR_CORRELATION_VARIANCE = 0.2, 0.05
"""Between neighbouring periods, until the fleet shows its own."""


@dataclass(frozen=True)
class ControlLimits:
    """By segment, for a period with the segment's usual number of rows."""

    centre: Array
    sd: Array
    correlation: Array
    """Between one period and the next."""
    periods: Array
    freedom: Array
    """How well `sd` is known, as degrees of freedom."""

    def error(self, length: Array, sd: Array | None = None) -> Array:
        """The standard deviation of a mean of `length` periods."""
        rho, length = self.correlation, np.maximum(length, 1e-9)
        inflation = (1 + rho) / (1 - rho) - 2 * rho * (1 - rho**length) / (length * (1 - rho) ** 2)
        return np.asarray((self.sd if sd is None else sd) * np.sqrt(np.maximum(inflation, 1) / length))

    def take(self, segments: Array) -> "ControlLimits":
        arrays = self.centre, self.sd, self.correlation, self.periods, self.freedom
        return ControlLimits(*(each[segments] for each in arrays))

    def with_overlap(self, periods: float) -> "ControlLimits":
        """Where errors do run on, they run on for the horizon, and a log holds fewer surprises than it seems to."""
        if not periods:
            return self
        runs_on = np.clip((self.correlation - 0.4) / 0.4, 0, 1)
        correlation = np.maximum(self.correlation, runs_on * periods / (periods + 0.5))
        freedom = np.minimum(self.freedom, 2 + self.periods / (1 + runs_on * periods))
        return replace(self, correlation=correlation, freedom=freedom)

    def score(self, effect: Array, error: Array) -> Array:
        """The normal deviate as unlikely as this t statistic, by Wallace's approximation."""
        t = fill_nan(ratio(effect, error))
        return np.asarray(np.sign(t) * np.sqrt(self.freedom * np.log1p(t * t / self.freedom)))


def robust_sd(deviations: Array) -> Array:
    """From the median size, unless most are zero, as with small counts."""
    sizes = np.abs(deviations)
    typical = _MAD_TO_SD * median(sizes)
    if len(mostly_zero := np.flatnonzero(typical == 0)):
        typical[mostly_zero] = _MEAN_TO_SD * mean(sizes[mostly_zero])
    return typical


def step_sd(values: Array) -> Array:
    """The noise in a series, unmoved by shifts in its level."""
    return np.asarray(robust_sd(np.diff(values, axis=1)) / np.sqrt(2))


def in_threes(mask: Array) -> Array:
    """The true entries that lie in a run of three or more."""
    triple, kept = mask[:, 2:] & mask[:, 1:-1] & mask[:, :-2], np.zeros_like(mask)
    for offset in range(3 if triple.any() else 0):
        kept[:, offset : offset + triple.shape[1]] |= triple
    return kept


def learn_limits(history: Array, root_weight: Array, sampling: Array, least_sd: Array | float) -> ControlLimits:
    """`history` is unknown outside it. `sampling` is the variance that the number of rows alone explains."""
    middle = median(history)
    deviation = (history - middle[:, None]) * root_weight
    floor = np.fmax(np.sqrt(sampling), least_sd)
    limit = _OUTLYING * np.fmax(robust_sd(deviation), floor)[:, None]
    # A lone outlier is part of a heavy tail. Three in a row were an episode, and say nothing of normal times.
    is_left_out = in_threes(np.abs(deviation) > limit) | np.isnan(deviation)
    deviation = within(deviation, -limit, limit)
    deviation[is_left_out] = 0
    periods = count_true(~is_left_out)
    shift = ratio(np.einsum("ij->i", deviation), periods)
    deviation -= shift[:, None]
    deviation[is_left_out] = 0
    squares = np.einsum("ij,ij->i", deviation, deviation)
    lagged = ratio(np.einsum("ij,ij->i", deviation[:, 1:], deviation[:, :-1]), squares)
    correlation = _shrink_correlation(lagged + ratio(1 + 3 * lagged, periods), periods)
    independent = np.maximum(periods - 1, 1) * (1 - correlation**2) / (1 + correlation**2)
    sd, freedom = _shrink_sd(np.fmax(np.sqrt(ratio(squares, periods - 1)), floor), sampling, independent)
    # Where counting explains the noise, its size is known without a long history.
    freedom += 8 * fill_nan(ratio(floor, sd)) ** 2
    return ControlLimits(middle + shift, np.fmax(sd, floor), correlation, periods, freedom)


def _shrink_correlation(own: Array, periods: Array) -> Array:
    noise = 1 / np.maximum(periods, 1)
    fleet = own[~np.isnan(own) & (periods >= 8)]
    centre, spread = _PRIOR_CORRELATION, _PRIOR_CORRELATION_VARIANCE
    if len(fleet) > 1:
        trust = len(fleet) / (len(fleet) + 5)
        centre += trust * (np.median(fleet) - centre)
        spread += trust * (max(fleet.var() - noise[periods >= 8].mean(), 0.01) - spread)
    weight = spread / (spread + noise)
    # Leaning high: too little allowance for correlation is what raises false alarms.
    return np.asarray(np.clip(centre + weight * fill_nan(own - centre) + 0.5 * np.sqrt(weight * noise), 0, 0.9))


def _shrink_sd(own: Array, sampling: Array, independent: Array) -> tuple[Array, Array]:
    """Toward the sampling noise plus the fleet's usual wobble, as far as segments prove alike."""
    noise, usable = 0.55 / independent, (own > 0) & (independent >= 3)
    if usable.sum() < 3:
        return own, 0.5 / noise
    target = np.sqrt(sampling + np.median(np.maximum(own**2 - sampling, 0)[usable]))
    gap = fill_nan(logarithm(ratio(own, target)))
    spread = max(np.mean(np.minimum(gap[usable] ** 2, 1)) - noise[usable].mean(), 0.01) + 2 / usable.sum() ** 2
    weight = spread / (spread + noise)
    return own * np.exp((weight - 1) * gap), 0.5 / (weight * noise)
