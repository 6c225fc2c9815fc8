"""Whole-array work on a large fleet, in parts that stay in the processor's cache and run side by side.

A block takes every nth segment, so it is a fair sample: what it learns of the fleet holds for the whole. A chunk is a
run of neighbours, for work in which no segment learns from another.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np
import polars as pl

from whenfit.aggregate.summary import Sums
from whenfit.data.history import Scope
from whenfit.stats.arrays import Array

T = TypeVar("T")

CELLS_A_BLOCK = 150_000
"""Segment-periods. An array of this many fits in a processor's second-level cache."""
LEAST_SEGMENTS = 1_000
"""Enough for a block to stand for the fleet."""
WHOLE_FLEET = slice(None)


def by_block(work: Callable[[slice], T], scope: Scope) -> list[T]:
    """What `work` gives for the segments of each block. A small fleet is one block, `WHOLE_FLEET`."""
    segments, periods = scope.shape
    # A classifier's histograms are kept by cell, and its time goes on its rows.
    blocks = 1 if scope.task == "classifier" else min(segments * periods // CELLS_A_BLOCK, segments // LEAST_SEGMENTS)
    if blocks < 2:
        return [work(WHOLE_FLEET)]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, (slice(block, None, blocks) for block in range(blocks))))


def take_sums(sums: Sums, segments: Array | slice) -> Sums:
    return {name: each[segments] for name, each in sums.items()}


def interleave(blocks: Sequence[Array]) -> Array:
    """The blocks' rows, in the fleet's order."""
    if len(blocks) == 1:
        return blocks[0]
    whole = np.empty((sum(map(len, blocks)), *blocks[0].shape[1:]), dtype=np.result_type(*blocks))
    for place, block in enumerate(blocks):
        whole[place :: len(blocks)] = block
    return whole


def interleave_frames(blocks: Sequence[pl.DataFrame]) -> pl.DataFrame:
    ends = np.cumsum([0, *map(len, blocks)])
    return pl.concat(blocks)[interleave([np.arange(start, stop) for start, stop in pairwise(ends)])]


def even_cuts(length: int, step: int) -> Array:
    return np.append(np.arange(0, max(length, 1), max(step, 1)), length)


def in_chunks(
    work: Callable[[slice], dict[str, Array]], cuts: Array, places: Array | None = None, *, side_by_side: bool = False
) -> dict[str, Array]:
    """What `work` gives between each of `cuts` and the next, joined. The parts go to `places`, by default the same."""
    chunks, targets = (
        [slice(*ends) for ends in pairwise(each.tolist())] for each in (cuts, cuts if places is None else places)
    )
    first = work(chunks[0])
    if len(chunks) == 1:
        return first
    whole = {name: np.empty((targets[-1].stop, *each.shape[1:]), each.dtype) for name, each in first.items()}

    def fill(chunk: int) -> None:
        for name, each in (work(chunks[chunk]) if chunk else first).items():
            whole[name][targets[chunk]] = each

    with ThreadPoolExecutor(pl.thread_pool_size() if side_by_side else 1) as pool:
        list(pool.map(fill, range(len(chunks))))
    return whole
