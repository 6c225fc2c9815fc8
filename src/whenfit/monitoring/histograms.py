"""Statistics of histograms. Rows are cells and columns are bins."""

import numpy as np

from whenfit.stats.arrays import Array, count_true, fill_nan, pick, pick_each, ratio, within

_PSI_BINS = 10
_SMOOTHING = 0.5
_RARE = 0.005
_KS_AT_5_PERCENT = 1.358
_NORMAL_99 = 2.326
_LONG_BIN = 500
"""From this many cells, adding a bin at a time beats `np.cumsum`."""


def running(counts: Array) -> Array:
    """Counts below each bin, and the total."""
    below = np.zeros((len(counts), counts.shape[1] + 1), order="F")
    below[:, 1:] = counts
    if len(counts) < _LONG_BIN:
        return np.cumsum(below, axis=1, out=below)
    for bin_index in range(1, counts.shape[1]):
        below[:, bin_index + 1] += below[:, bin_index]
    return below


def decile_bounds(below: Array) -> Array:
    """The bins at which a baseline's ten bins of about equal share begin and end."""
    middle = fill_nan(ratio(below[:, :-1] + below[:, 1:], 2 * below[:, -1:]))
    decile = np.minimum((middle * _PSI_BINS).astype(np.intp), _PSI_BINS - 1)
    return count_true(decile.astype(np.int8)[:, None] < np.arange(_PSI_BINS + 1, dtype=np.int8)[:, None])


def merged(below: Array, bounds: Array) -> Array:
    return np.diff(pick_each(below, bounds), axis=1)


def psi(current: Array, baseline: Array) -> tuple[Array, Array]:
    """The population stability index, and the value that sampling noise alone passes once in a hundred times."""
    used = (current + baseline) > 0
    bins, n, m = count_true(used), current.sum(axis=1), baseline.sum(axis=1)
    now = (current + _SMOOTHING) / (n + _SMOOTHING * np.maximum(bins, 1))[:, None]
    then = (baseline + _SMOOTHING) / (m + _SMOOTHING * np.maximum(bins, 1))[:, None]
    index = (used * (now - then) * np.log(now / then)).sum(axis=1)
    # Wilson and Hilferty's cube gives the chi-square quantile.
    degrees = np.maximum(bins - 1, 1)
    chi_square = degrees * (1 - 2 / (9 * degrees) + _NORMAL_99 * np.sqrt(2 / (9 * degrees))) ** 3
    noise = chi_square * (ratio(1, n) + ratio(1, m))
    return np.where(np.isnan(noise), np.nan, index), noise


def ks(current: Array, baseline: Array) -> tuple[Array, Array]:
    """From running counts: the Kolmogorov-Smirnov distance at the bin edges, and its 5% critical value."""
    per_row, per_baseline_row = ratio(1, current[:, -1:]), ratio(1, baseline[:, -1:])
    distance = np.abs(current * per_row - baseline * per_baseline_row).max(axis=1)
    return distance, _KS_AT_5_PERCENT * np.sqrt(per_row + per_baseline_row)[:, 0]


def quantile(below: Array, starts: Array, ends: Array, share: float, low: Array, high: Array) -> Array:
    """Linear within the bin that holds it. `starts` and `ends` bound the bins, and `low` and `high` the cell."""
    wanted = share * below[:, -1]
    bin_index = np.clip(count_true(below < wanted[:, None]) - 1, 0, below.shape[1] - 2)
    left, right = np.clip(pick(starts, bin_index), low, high), np.clip(pick(ends, bin_index), low, high)
    before = pick(below, bin_index)
    inside = ratio(wanted - before, pick(below, bin_index + 1) - before)
    return np.asarray(left + (right - left) * inside)


def is_rare(baseline: Array) -> Array:
    """Categories that are rare or unseen in the baseline. A long tail is always new."""
    return np.asarray(baseline < _RARE * baseline.sum(axis=1, keepdims=True))


def pooled(counts: Array, is_pooled: Array) -> Array:
    """Some bins' counts moved into one last bin."""
    bins = np.empty((len(counts), counts.shape[1] + 1), order="F")
    bins[:, :-1], bins[:, -1] = counts * ~is_pooled, (counts * is_pooled).sum(axis=1)
    return bins


def distinct(sketch: Array) -> Array:
    """The most likely number of distinct values, given the largest hash in each bucket."""
    filled = count_true(sketch > 0)
    # Hashes arrive in a bucket as a Poisson process, so the gap above the largest is exponential, cut off at 1.
    return np.asarray(sketch.shape[1] * filled / np.maximum(sketch.shape[1] - sketch.sum(axis=1) / 2.0**32, 1e-9))


def auc(rows: Array, through: Array, positives: Array) -> Array:
    """The chance that a positive outranks a negative, from the positives' mean rank. Sharing a bin counts as half.

    `through` is the running sum of `rows`.
    """
    many = np.einsum("ij->i", positives)
    ranks = np.einsum("ij,ij->i", positives, through) - np.einsum("ij,ij->i", positives, rows) / 2
    others = through[:, -1] - many
    return within(ratio(ranks - many**2 / 2, many * others * (others > 1e-9 * many)), 0, 1)
