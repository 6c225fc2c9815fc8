"""What the errors of forecasts and regressions are measured in, and how large a bias must be to matter."""

import numpy as np

from whenfit.diagnose.performance.timeline import Timeline
from whenfit.stats.arrays import Array, count, fill_nan, logarithm, mask, mean, median, quantile

_BIAS_IN_NOISE = 0.3
_BIAS_IN_LEVEL = 0.02
"""The least bias worth acting on: as a share of one row's noise, and of the level."""
_COLLAPSED = 0.7
"""A level below this share of its early lows has collapsed."""


def smallest_bias(noise: Array) -> Array:
    """As shares of the level. Where that dwarfs the noise, a bias can be certain and still not matter."""
    return np.asarray(np.maximum(_BIAS_IN_NOISE * noise, np.minimum(_BIAS_IN_LEVEL, noise)))


def error_scale(error: Array, size: Array, level: Array, timeline: Timeline) -> Array:
    """What each period's errors are measured in: a constant, the level, or between, as fits the segment best."""
    usual = np.fmax(median(level), median(size))
    usual = np.where(usual > 0, usual, np.fmax(mean(size), 1e-12))[:, None]
    relative, moves = np.maximum(level / usual, 0.1), np.abs(np.diff(error, axis=1))
    logs = np.log(relative[:, 1:])
    powers = np.array([1.0, 0.5, 0.0])
    # After a collapse, errors that stay as large as ever are the miss, and must not pass for the segment's way.
    is_late = timeline.last(timeline.n_periods - timeline.n_periods // 2)
    has_fallen = median(relative[:, -3:]) < _COLLAPSED * quantile(mask(relative, ~is_late), 0.1)
    moves[has_fallen] = mask(moves[has_fallen], ~is_late[has_fallen, 1:])
    logs[has_fallen] = mask(logs[has_fallen], ~is_late[has_fallen, 1:])
    # The Laplace likelihood of the changes in error. Errors usually grow with the level, so that wins a near tie.
    divisors, mean_log = (relative, np.sqrt(relative), np.ones((1, relative.shape[1]))), mean(logs)
    misfit = [
        fill_nan(logarithm(mean(moves / divisor[:, 1:])) + power * mean_log)
        for power, divisor in zip(powers, divisors, strict=True)
    ]
    best = np.argmin(np.array(misfit) * count(moves) - 2 * powers[:, None], axis=0)
    relative[best == 1], relative[best == 2] = divisors[1][best == 1], 1
    return np.asarray(usual * relative)
