"""Whole-array work on a large fleet, in parts that stay in the processor's cache and run side by side.

A block takes every nth segment, so it is a fair sample: what it learns of the fleet holds for the whole. A chunk is a
run of neighbours, for work in which no segment learns from another.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import fields, replace
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from whenfit.data.history import Scope
from whenfit.stats.arrays import Array
from whenfit.stats.periods import Periods

T = TypeVar("T")

CELLS_A_BLOCK, LEAST_SEGMENTS = 150_000, 1_000
_FUNCTION = object()


def by_block(work: Callable[..., T], scope: Scope, *given: Any) -> T:
    """As `work(*given)`, which gives a dataclass. Throughout, arrays, frames and functions lead with the segment."""
    segments, periods = scope.shape
    # A classifier's histograms are kept by cell, and its time goes on its rows.
    blocks = 1 if scope.task == "classifier" else min(segments * periods // CELLS_A_BLOCK, segments // LEAST_SEGMENTS)
    if blocks < 2:
        return work(*given)

    def of_block(block: int) -> Any:
        return work(*_part(given, segments, slice(block, None, blocks)))

    def without_functions(block: int) -> Any:
        part = of_block(block)
        return replace(part, **{name: _FUNCTION for name, value in vars(part).items() if callable(value)})

    # A function holds on to all its block's working arrays, so the block is worked again if one is ever called.
    again = cache(of_block)

    def joined(name: str) -> Any:
        if getattr(parts[0], name) is _FUNCTION:
            return lambda segment: getattr(again(segment % blocks), name)(segment // blocks)
        return _joined([getattr(part, name) for part in parts], segments)

    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        parts = list(pool.map(without_functions, range(blocks)))
    whole = replace(parts[0], **{each.name: joined(each.name) for each in fields(parts[0])})
    parts.clear()
    return cast(T, whole)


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


def _part(whole: Any, segments: int, chosen: slice) -> Any:
    if isinstance(whole, np.ndarray | pl.DataFrame | pl.Series):
        return whole[chosen] if whole.shape[:1] == (segments,) else whole
    if isinstance(whole, dict):
        return {name: _part(each, segments, chosen) for name, each in whole.items()}
    if isinstance(whole, tuple):
        return tuple(_part(each, segments, chosen) for each in whole)
    if isinstance(whole, Periods) or callable(whole) or not hasattr(whole, "__dict__"):
        return whole
    part = copy(whole)
    vars(part).update(_part(vars(whole), segments, chosen))
    return part


def _joined(parts: list[Any], segments: int) -> Any:
    first = parts[0]
    if isinstance(first, np.ndarray):
        whole = np.empty((segments, *first.shape[1:]), dtype=np.result_type(*parts))
        for block, part in enumerate(parts):
            whole[block :: len(parts)] = part
        return whole
    if isinstance(first, pl.DataFrame):
        return pl.concat(parts)[np.argsort(np.argsort(np.arange(segments) % len(parts), kind="stable"))]
    return sum(parts, ()) if isinstance(first, tuple) else float(np.mean(parts))
