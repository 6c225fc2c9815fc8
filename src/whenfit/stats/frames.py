"""Arrays by segment into the nested columns of a plan's rows, and frames into JSON values."""

from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from whenfit.stats.arrays import Array


def tidy(values: Array, name: str = "") -> pl.Series:
    """Four digits, and null for whatever is not finite."""
    if values.dtype.kind != "f":
        return (
            pl.Series(name, values.tolist(), dtype=pl.String) if values.dtype.kind in "OU" else pl.Series(name, values)
        )
    digits = 10.0 ** np.clip(
        3 - np.floor(np.log10(np.abs(values), where=values != 0, out=np.zeros(values.shape))), -22, 22
    )
    return pl.Series(name, np.where(np.isfinite(values), np.round(values * digits) / digits, np.nan), nan_to_null=True)


def structs(given: Array, **fields: Array) -> pl.Series:
    """One for each segment; null where none is `given`."""
    table = pl.DataFrame([tidy(values[given], name) for name, values in fields.items()])
    return table.to_struct().gather(
        pl.Series(np.where(given, np.cumsum(given) - 1, np.nan), nan_to_null=True).cast(pl.Int64)
    )


def lists(given: Array, items: pl.Series) -> pl.Series:
    """By segment, the `items` that stand for the true entries of `given`, taken row by row."""
    many = given.sum(axis=1)
    if not len(items):
        return items.implode().new_from_index(0, len(given))
    table = pl.DataFrame({"segment": np.repeat(np.arange(len(given)), many), "item": items})
    found = pl.concat([table.group_by("segment", maintain_order=True).agg("item")["item"], items.clear().implode()])
    return found.gather(np.where(many > 0, np.cumsum(many > 0) - 1, len(found) - 1))


def lists_of_structs(given: Array, **fields: Array) -> pl.Series:
    columns = [tidy(np.broadcast_to(values, given.shape)[given], name) for name, values in fields.items()]
    return lists(given, pl.DataFrame(columns).to_struct())


def strict(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.with_columns(
        pl.when(cs.float().is_finite()).then(cs.float().cast(pl.Float64)),
        cs.date().dt.to_string("%Y-%m-%d"),
        cs.datetime().dt.to_string("%Y-%m-%dT%H:%M:%S"),
    )


def records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """A frame's rows as strict JSON values."""
    return strict(frame).to_dicts()
