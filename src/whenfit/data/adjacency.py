"""Which segments lie next to which."""

import numpy as np
import polars as pl

from whenfit.config.errors import InputError, suggest
from whenfit.data.columns.roles import as_text
from whenfit.data.sources.tables import Source, open_table
from whenfit.stats.arrays import Array


def read_adjacency(source: Source | None, segments: pl.Series, encoding: str | None) -> Array:
    """Pairs of places among the `segments`, both ways round. A map may well hold segments that the log lacks."""
    if source is None:
        return np.zeros((0, 2), dtype=np.intp)
    table = open_table(source, "adjacency", encoding).respelt()
    segments = open_table(segments.to_frame(), "segments").respelt().frame.collect().to_series()
    columns = table.require("segment"), table.find("neighbor") or table.require("neighbour")
    names = table.frame.select(as_text(table, column) for column in columns).collect()
    places = {name: place for place, name in enumerate(segments)}
    pairs = names.select(pl.all().replace_strict(places, default=None)).drop_nulls().to_numpy()
    if not len(pairs):
        repair = f"{suggest(str(names[0, 0]), segments)}Spell them as the plan does."
        raise InputError(table.name, "no row names two segments of the log.", repair)
    return np.asarray(np.unique(np.r_[pairs, pairs[:, ::-1]].astype(np.intp), axis=0))
