"""What says which prediction an outcome belongs to: its id, or its segment and time."""

from dataclasses import dataclass

import polars as pl

from whenfit.config import words
from whenfit.config.errors import InputError
from whenfit.config.settings import Settings
from whenfit.data.columns.numbers import is_textual
from whenfit.data.columns.roles import Roles, as_text, segment_name
from whenfit.data.columns.times import read_instants
from whenfit.data.sources.tables import Table

KEYS = ("whenfit key", "whenfit second key")


@dataclass(frozen=True)
class Keys:
    in_labels: dict[str, pl.Expr]
    in_rows: dict[str, pl.Expr]
    by_id: bool


def find_keys(labels: Table, log: Table, roles: Roles, settings: Settings, as_of: int | None) -> Keys:
    log_id = roles.columns.get("id")
    if log_id and (label_id := labels.find(log_id) or labels.find("id")):
        own, theirs = labels.schema[label_id], log.schema[log_id]
        if own.is_integer() and theirs.is_integer():
            return Keys({KEYS[0]: pl.col(label_id).cast(theirs, strict=False)}, {KEYS[0]: pl.col("id")}, by_id=True)
        in_labels = _spelt_alike(as_text(labels, label_id), labels, label_id, theirs)
        in_rows = _spelt_alike(pl.col("id").cast(pl.String), log, log_id, own)
        return Keys(_hashed(in_labels), _hashed(in_rows), by_id=True)
    time = labels.find(roles.columns["time"]) or labels.find("time")
    if time is None:
        wanted = words.listed([*roles.segment, roles.columns["time"]])
        fault = "nothing here says which prediction an outcome belongs to."
        raise InputError(labels.name, fault, f"Give both tables an id column (--id), or give this one {wanted}.")
    instants = read_instants(labels, time, "time", settings, required=True, before=as_of)
    by_time = (instants, segment_name(labels, roles.segment).hash()), (pl.col("time"), pl.col("name").hash())
    in_labels_by_time, in_rows_by_time = (dict(zip(KEYS, side, strict=True)) for side in by_time)
    return Keys(in_labels_by_time, in_rows_by_time, by_id=False)


def _hashed(ids: pl.Expr) -> dict[str, pl.Expr]:
    """Numbers join faster than text, and take less room. With 128 bits, no two ids will ever share them."""
    return {name: pl.when(ids.is_not_null()).then(ids.hash(seed)) for seed, name in enumerate(KEYS)}


def _spelt_alike(ids: pl.Expr, table: Table, column: str, other: pl.DataType) -> pl.Expr:
    if is_textual(table.schema[column]) and other.is_numeric():
        # Against a table whose ids are numbers, 007 and 7.0 are 7.
        return ids.str.replace(r"^0*(\d+?)(?:\.0)?$", "$1")
    # pandas writes whole numbers this way once a column has had a gap.
    return ids.str.strip_suffix(".0") if is_textual(table.schema[column]) else ids
