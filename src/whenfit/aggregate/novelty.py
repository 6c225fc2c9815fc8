"""Which later values are unlike the baseline by more than chance.

Only these help the baseline to place the bins, which so stay put while nothing happens. Saved counts then stay valid.
"""

import numpy as np

from whenfit.stats.arrays import Array

_FEWEST_BASELINE_VALUES = 100
_FACTOR = 3
_SURPRISE = 12
"""Chance gets this far less than once in exp(12), or 160,000, times."""


def is_novel(times: Array, among: Array, usual_times: Array, usual_among: Array) -> Array:
    """Whether so many `times` `among` a block's values is far more than the baseline's share. Chernoff's bound."""
    expected = np.maximum(among, 1) * (usual_times + 1) / (usual_among + 1)
    surprise = times * np.log(np.maximum(times, 1) / expected) - times + expected
    return np.asarray((usual_among < _FEWEST_BASELINE_VALUES) | (times >= _FACTOR * expected) & (surprise > _SURPRISE))


def standing_out(kind: Array, kinds: int, row: Array, block: Array, is_baseline: Array) -> Array:
    """For each value, whether its `kind` is novel in its block."""
    if not len(kind):
        return np.zeros(0, dtype=bool)
    row_of = rows_of_blocks(row, block)
    pair = block * kinds + kind
    times = np.bincount(pair, minlength=len(row_of) * kinds).reshape(-1, kinds)
    usual = np.bincount(np.compress(is_baseline, row * kinds + kind), minlength=(row.max() + 1) * kinds).reshape(
        -1, kinds
    )[row_of]
    novel = is_novel(times, times.sum(axis=1, keepdims=True), usual, usual.sum(axis=1, keepdims=True))
    return np.asarray(novel.ravel()[pair])


def rows_of_blocks(row: Array, block: Array) -> Array:
    row_of = np.zeros(block.max() + 1, dtype=np.intp)
    row_of[block] = row
    return row_of
