"""Streaming a frame through NumPy."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import polars as pl

from whenfit.stats.arrays import Array

# Small enough for a column and its temporaries to stay in the processor's cache.
BATCH_ROWS = 1 << 17
_BATCH_VALUES, _MORSEL_VALUES = 1 << 24, 1 << 19
_NARROW = 12
_MOST_BATCHES = 4

T = TypeVar("T")


def stream(rows: pl.LazyFrame, *, is_held: bool) -> Iterator[pl.DataFrame]:
    width = len(rows.collect_schema())
    if is_held:
        yield from rows.collect().iter_slices(BATCH_ROWS)
    elif width <= _NARROW:
        yield from rows.collect_batches(chunk_size=BATCH_ROWS)
    else:
        # Polars reads dozens of morsels ahead, which for wide rows would be most of the memory that a run takes.
        with pl.Config(streaming_chunk_size=_MORSEL_VALUES // width):
            yield from rows.collect_batches(chunk_size=min(BATCH_ROWS, _BATCH_VALUES // width))


def side_by_side(work: Callable[[pl.DataFrame], T], batches: Iterable[pl.DataFrame]) -> Iterator[T]:
    """As `map`, in threads. A pool's own `map` would read every batch first."""
    threads, waiting = min(pl.thread_pool_size(), _MOST_BATCHES), deque[Future[T]]()
    with ThreadPoolExecutor(threads) as pool:
        for batch in batches:
            waiting.append(pool.submit(work, batch))
            if len(waiting) >= threads:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)


def segments_of(batch: pl.DataFrame) -> Array:
    return batch["segment"].to_numpy().astype(np.intp)


def worth_of(batch: pl.DataFrame) -> Array | None:
    return batch["weight"].to_numpy() if "weight" in batch.columns else None
