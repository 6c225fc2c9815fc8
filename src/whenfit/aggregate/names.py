"""Keeping values out of summaries. Categories are counted by hash, and only the common ones get their names back."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

import polars as pl

from whenfit.data.engine import WHOLE, Named, Partition
from whenfit.data.history import Column, History
from whenfit.stats.privacy import PLACEHOLDERS

_GROUPS = pl.Series([f"group {place}" for place in range(32)])
"""Enough that five identifiers share one by chance once in a million times, and too few to tell anyone apart."""
_LONGEST_PLACEHOLDER = 16
"""In bytes, with room for padding."""


def is_placeholder(text: pl.Expr) -> pl.Expr:
    short = pl.when(text.str.len_bytes() <= _LONGEST_PLACEHOLDER).then(text)
    return short.str.strip_chars().str.to_lowercase().is_in(sorted(PLACEHOLDERS)).fill_null(False)


def grouped(identifiers: pl.Series) -> pl.Series:
    """Each as one of a few groups, which still show gaps, placeholders and a value that takes over."""
    value = pl.first()
    group = pl.lit(_GROUPS).gather(value.hash() % len(_GROUPS))
    if identifiers.dtype == pl.String:
        found = pl.when(is_placeholder(value) | value.is_null()).then(value).otherwise(group)
    else:
        found = pl.when(value.is_finite()).then(group).otherwise(None)
    return identifiers.to_frame().select(found.alias(identifiers.name)).to_series()


def without_identifiers(rows: pl.DataFrame, columns: Iterable[Column]) -> pl.DataFrame:
    own = [grouped(rows[each.key]) for each in columns if each.is_identifier and each.key in rows.columns]
    return rows.with_columns(own) if own else rows


def hashed(values: pl.Series) -> pl.Series:
    """Text as hashes. Anything else stays as it is."""
    if values.dtype != pl.String:
        return values
    return values.hash().set(values.is_null(), None) if values.has_nulls() else values.hash()


def find_names(
    history: History, samples: Sequence[pl.DataFrame], wanted: Mapping[str, list[int]]
) -> dict[str, dict[int, str]]:
    """For each column, by hash: the names of the categories that are `wanted`, and of any placeholders.

    The `samples` have them all, unless they came from partitions, which are then asked.
    """
    sources = [(WHOLE, sample.lazy()) for sample in samples]
    sources += [(history.split.engine, history.split.having(list(wanted)))] if history.split else []
    names: dict[str, dict[int, str]] = {key: {} for key in wanted}
    for engine, rows in sources:
        schema = rows.collect_schema()
        if own := {key: hashes for key, hashes in wanted.items() if schema.get(key) == pl.String}:
            for key, found in engine.each(rows, list(own), partial(_names_in, own)):
                names[key].update(zip(found[key].hash(), found[key], strict=True))
    return names


def _names_in(wanted: Mapping[str, list[int]], partition: Partition) -> Named:
    def look_up(keys: list[str]) -> Named:
        distinct = partition.rows().select(pl.col(keys).unique().implode()).collect()
        for key in keys:
            is_wanted = pl.col(key).hash().is_in(pl.Series(wanted[key], dtype=pl.UInt64).implode())
            yield key, distinct[key][0].to_frame(key).filter(is_wanted | is_placeholder(pl.col(key)))

    return partition.remembered("names", None, wanted, look_up)
