"""Recent rows, and their values as they would have been under the baseline's distribution."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from whenfit.aggregate.passes import ByCell, Pass, Scan
from whenfit.aggregate.totals import Places
from whenfit.data.history import History
from whenfit.stats.arrays import Array, fill_nan, ratio

_MOST_ROWS, _ROWS_IN_ALL = 50_000, 2_000_000


def draw_traffic(
    history: History, early: Array, recent: Array, is_wanted: Array
) -> Iterator[tuple[int, pl.DataFrame, pl.DataFrame]]:
    """Each wanted segment's recent and baseline rows. `early` and `recent` hold the rows of the chosen periods."""
    keys, most = (
        [column.key for column in history.scope.columns],
        min(_MOST_ROWS, _ROWS_IN_ALL / max(is_wanted.sum(), 1)),
    )
    rate = (
        sum((each > 0) * fill_nan(ratio(most, each.sum(axis=1, keepdims=True))) for each in (early, recent))
        * is_wanted[:, None]
    )
    drawing = Pass(history, ["made", *keys], rate=ByCell(np.asarray(rate)), recent=ByCell(recent > 0))
    drawn = drawing.collect(_draw, is_saved=False).sort("draw").with_columns(pl.col("draw") % 2**32)
    reference = None if history.reference is None else history.reference.collect()
    for (segment,), rows in drawn.partition_by("segment", as_dict=True).items():
        baseline = rows.filter(~pl.col("is_recent"))
        if reference is not None:
            own = reference.filter(segment=segment) if "segment" in reference.columns else reference
            if len(own):
                baseline = pl.concat([own, baseline.drop(own.columns, strict=False)], how="diagonal")
        if rows["is_recent"].any():
            yield int(segment), rows.filter("is_recent"), baseline


def _draw(scan: Scan, rate: Array, recent: Array) -> pl.DataFrame:
    parts = []
    for batch in scan.batches(pl.all(), pl.struct(pl.exclude("segment")).hash().alias("draw")):
        cell = Places.grid(scan.scope).of(batch, "made")
        is_drawn = batch["draw"].to_numpy() / 2.0**64 < rate.ravel()[cell]
        parts.append(batch.with_columns(is_recent=recent.ravel()[cell]).filter(is_drawn))
    return pl.concat(parts)


def map_back(values: pl.Series, baseline: pl.Series, draws: Array) -> pl.Series:
    """Numbers keep their rank. Categories stay as far as their baseline share allows. `draws` break ties."""
    is_number = values.dtype.is_numeric()
    present = np.flatnonzero((values.is_finite().fill_null(False) if is_number else values.is_not_null()).to_numpy())
    then = (baseline.filter(baseline.is_finite()) if is_number else baseline.drop_nulls()).sort()
    if not len(present) or not len(then):
        return values
    now = pl.DataFrame({"value": values[present], "draw": draws[present], "row": present}).sort("value", "draw")
    target = then[((np.arange(len(now)) + 0.5) / len(now) * len(then)).astype(np.intp)].to_frame("value")
    if not is_number:
        # The nth row of a category stays if the baseline has an nth; the rest fill the places left over.
        now, target = (each.with_columns(nth=pl.int_range(pl.len()).over("value")) for each in (now, target))
        now, target = (
            a.join(b, on=["value", "nth"], how="anti", maintain_order="left") for a, b in ((now, target), (target, now))
        )
        now = now.sort("draw")
    return values.clone().scatter(now["row"], target["value"])
