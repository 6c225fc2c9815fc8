"""What the errors of forecasts and regressions are measured in, and how large a bias must be to matter."""

import numpy as np

from whenfit.core.arrays import Array, count, known, logarithm, mean, median, quantile

_BIAS_IN_NOISE = 0.3
_BIAS_IN_LEVEL = 0.02
_COLLAPSED = 0.7


def smallest_bias(noise: Array) -> Array:
    """As shares of the level. Where that dwarfs the noise, a bias can be certain and still not matter."""
    return np.asarray(np.maximum(_BIAS_IN_NOISE * noise, np.minimum(_BIAS_IN_LEVEL, noise)))


def error_scale(error: Array, size: Array, level: Array) -> Array:
    """What each period's errors are measured in: a constant, the level, or between, as fits the segment best."""
    usual = np.fmax(median(level), median(size))
    usual = np.where(usual > 0, usual, np.fmax(mean(size), 1e-12))[:, None]
    relative, moves = np.maximum(level / usual, 0.1), np.abs(np.diff(error, axis=1))
    logs = np.log(relative[:, 1:])
    powers = np.array([1.0, 0.5, 0.0])
    # After a collapse, errors that stay as large as ever are the miss, and must not pass for the segment's way.
    is_early = np.cumsum(~np.isnan(level), axis=1) <= count(level)[:, None] / 2
    has_fallen = median(relative[:, -3:]) < _COLLAPSED * quantile(np.where(is_early, relative, np.nan), 0.1)
    moves, logs = (np.where(has_fallen[:, None] & ~is_early[:, 1:], np.nan, each) for each in (moves, logs))
    # The Laplace likelihood of the changes in error. Errors usually grow with the level, so that wins a near tie.
    misfit = [known(logarithm(mean(moves * np.exp(-power * logs))) + power * mean(logs)) for power in powers]
    best = powers[np.argmin(np.array(misfit) * count(moves) - 2 * powers[:, None], axis=0)]
    return np.asarray(usual * relative ** best[:, None])
