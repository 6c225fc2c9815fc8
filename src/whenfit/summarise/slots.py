"""Where each segment's histogram slots lie, and which slot a value falls in."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, known
from whenfit.core.summary import CategorySlots, NumberSlots

MOST_CATEGORIES = 2_000
_BUCKETS = 1 << 14
_SIGN = np.uint32(1 << 31)
_LARGEST = float(np.finfo(np.float32).max) / 4
# Quantile slots, slots on each side of the baseline's range, and repeated values: 64 slots or 16.
_FINE, _COARSE = (40, 4, 7), (10, 0, 2)


@dataclass(frozen=True)
class Drawn:
    """One column's sample. `row` is the layout row of each value, and `block` a stretch of time within it."""

    values: pl.Series
    row: Array
    block: Array
    is_baseline: Array
    rows: int


def single(values: Array) -> Array:
    """Values to seven digits, which is all that slots tell apart."""
    return np.asarray(np.clip(values, -_LARGEST, _LARGEST).astype(np.float32) + np.float32(0))


def find_slots(edges: Array, row: Array, values: Array) -> Array:
    """For each value, how many of its own row's 2**k - 1 edges lie at or below it: one binary search for all."""
    flat, place, step = edges.reshape(-1), row * edges.shape[1], (edges.shape[1] + 1) // 2
    slot = np.zeros(values.shape, dtype=np.uint8)
    while step:
        passed = (flat[step - 1 :].take(place, mode="wrap") <= values).view(np.uint8) * np.uint8(step)
        slot += passed
        if step := step // 2:
            place += passed
    return slot


def _keys(group: Array, values: Array) -> Array:
    """Whole numbers that sort as the groups do, and within them as the single-precision values do."""
    bits = values.view(np.uint32)
    return np.asarray(group.astype(np.uint64) << np.uint64(32) | bits ^ (-(bits >> 31) | _SIGN))


def _split(keys: Array) -> tuple[Array, Array]:
    bits = keys.astype(np.uint32)
    return (keys >> np.uint64(32)).view(np.int64), (bits ^ (-(~bits >> 31) | _SIGN)).view(np.float32)


def sort_within(group: Array, values: Array) -> tuple[Array, Array]:
    return _split(np.sort(_keys(group, values)))


def quantiles_by_row(row: Array, values: Array, rows: int, shares: Array) -> Array:
    row, values = sort_within(row, values)
    bounds = np.searchsorted(row, np.arange(rows + 1))
    sizes = np.diff(bounds)[:, None]
    places = bounds[:-1, None] + np.minimum((shares * sizes + 1e-9).astype(np.intp), sizes - 1)
    return np.append(values, np.float32(np.nan))[np.where(sizes > 0, places, -1)]


def fit_number_slots(drawn: Drawn, *, fine: bool) -> NumberSlots:
    inner, outer, most_repeated = _FINE if fine else _COARSE
    raw = drawn.values.to_numpy()
    present = np.isfinite(raw)
    values, row, is_baseline = single(raw[present]), drawn.row[present], drawn.is_baseline[present]
    # A column that starts out empty is laid out by its later values.
    is_baseline |= np.bincount(row[is_baseline], minlength=drawn.rows)[row] == 0
    marks = known(quantiles_by_row(row[is_baseline], values[is_baseline], drawn.rows, np.arange(inner + 1) / inner))
    spread = marks[:, [inner * 3 // 4]] - marks[:, [inner // 4]]
    spread = np.where(spread > 0, spread, marks[:, -1:] - marks[:, :1])

    def nudged(points: Array, side: int) -> Array:
        """Just beside each point, so that rounding noise cannot move a value to another slot."""
        margin = np.maximum(np.abs(points) * 2.0**-22, np.maximum(spread * 1e-7, 1e-30))
        return np.asarray(points + side * margin, dtype=np.float32)

    bottom, top = nudged(marks[:, :1], -1), nudged(marks[:, -1:], 1)
    repeated = _repeated_values(values, row, drawn.block[present], drawn.rows, most_repeated)
    edges = [nudged(marks[:, :-1], -1), top, nudged(repeated, -1), nudged(repeated, 1)]
    for outside in (values < bottom[row, 0], values >= top[row, 0]):
        beyond = quantiles_by_row(row[outside], values[outside], drawn.rows, np.arange(outer) / max(outer, 1))
        edges.append(nudged(beyond, -1))
    ordered = np.sort(known(np.hstack(edges), np.inf).astype(np.float32), axis=1)
    rows = np.arange(drawn.rows)[:, None]

    def slots(points: Array) -> Array:
        return find_slots(ordered, np.broadcast_to(rows, points.shape), points).astype(np.intp)

    centre = marks[:, inner // 2].astype(np.float64)
    return NumberSlots(ordered, repeated, slots(repeated), slots(np.hstack([bottom, top])), centre)


def _repeated_values(values: Array, row: Array, block: Array, rows: int, most: int) -> Array:
    """For each row, the values that take the largest share of any one block."""
    repeated = np.full((rows, most), np.nan, dtype=np.float32)
    if not len(values):
        return repeated
    row_of_block = np.zeros(block.max() + 1, dtype=np.intp)
    row_of_block[block] = row
    block, values = sort_within(block, values)
    starts = np.flatnonzero(np.r_[True, (values[1:] != values[:-1]) | (block[1:] != block[:-1])])
    times = np.diff(starts, append=len(values))
    starts, times = starts[times >= 3], times[times >= 3]
    share = times / (np.bincount(block)[block[starts]] + 5)
    pairs, pair_of = np.unique(_keys(row_of_block[block[starts]], values[starts]), return_inverse=True)
    largest = np.zeros(len(pairs))
    np.maximum.at(largest, pair_of, share)
    row, values = _split(pairs[np.lexsort((-largest, pairs >> np.uint64(32)))])
    rank = _rank_within(row)
    repeated[row[rank < most], rank[rank < most]] = values[rank < most]
    return repeated


def _rank_within(sorted_groups: Array) -> Array:
    return np.asarray(np.arange(len(sorted_groups)) - np.searchsorted(sorted_groups, sorted_groups))


class Vocabulary:
    """Looks categories up by hash, which is several times quicker than comparing their text."""

    def __init__(self, words: list[str]) -> None:
        self._enum = pl.Enum(words)
        hashes = pl.Series(words, dtype=pl.String).hash().to_numpy()
        self._hashes = np.r_[hashes, np.uint64(0)]
        self._code_in_bucket = np.full(_BUCKETS, len(words), dtype=np.intp)
        self._code_in_bucket[hashes % _BUCKETS] = np.arange(len(words))

    def codes(self, values: pl.Series) -> Array:
        """Each value's place in the vocabulary; one past its end for a null or a value outside it."""
        hashes = values.hash().to_numpy()
        codes = self._code_in_bucket.take(hashes.view(np.int64) & (_BUCKETS - 1), mode="wrap")
        if len(missed := np.flatnonzero(self._hashes.take(codes, mode="wrap") != hashes)):
            looked_up = values.gather(missed).cast(self._enum, strict=False).to_physical().cast(pl.UInt16)
            codes[missed] = looked_up.fill_null(len(self._hashes) - 1).to_numpy()
        return codes


def fit_category_slots(drawn: Drawn, *, fine: bool) -> CategorySlots:
    seen = drawn.values.drop_nulls().rename("value").value_counts().sort("count", "value", descending=[True, False])
    vocabulary = seen["value"].head(MOST_CATEGORIES).to_list()
    size = len(vocabulary) + 1
    most = 62 if fine else 14
    if len(seen) <= most:
        # Few enough for every segment to have them all, whatever its own sample held.
        slot_of_code = np.tile(np.r_[np.arange(size - 1), size], (drawn.rows, 1)).astype(np.uint8)
        code_of_slot = np.tile(np.r_[np.arange(size - 1), -1, -1], (drawn.rows, 1))
        return CategorySlots(vocabulary, slot_of_code, code_of_slot, is_complete=True)
    codes = Vocabulary(vocabulary).codes(drawn.values)
    pairs, pair_of, times = np.unique(drawn.row * size + codes, return_inverse=True, return_counts=True)
    in_baseline = np.bincount(pair_of, drawn.is_baseline) > 0
    row, code = np.divmod(pairs, size)
    # New categories count for more, since a renaming shows in them first.
    order = np.lexsort((code, -times * np.where(in_baseline, 1, 4), row))
    order = order[code[order] < size - 1]
    row, code, in_baseline = row[order], code[order], in_baseline[order]
    rank = _rank_within(row)
    named = rank < most
    slot_of_code = np.full((drawn.rows, size), most + 1, dtype=np.uint8)
    slot_of_code[row, code] = np.where(named, rank, np.where(in_baseline, most, most + 1))
    code_of_slot = np.full((drawn.rows, most + 2), -1)
    code_of_slot[row[named], rank[named]] = code[named]
    return CategorySlots(vocabulary, slot_of_code, code_of_slot, is_complete=False)
