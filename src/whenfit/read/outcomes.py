"""Late outcomes onto their predictions."""

from dataclasses import dataclass

import polars as pl

from whenfit.core import words
from whenfit.core.errors import InputError
from whenfit.core.periods import MICROSECOND
from whenfit.core.settings import Settings
from whenfit.read.classes import read_classes
from whenfit.read.numbers import Numbers, is_textual
from whenfit.read.roles import Roles, as_text, find_role, segment_name
from whenfit.read.tables import Table
from whenfit.read.times import read_instants


@dataclass(frozen=True)
class _Keys:
    in_labels: dict[str, pl.Expr]
    in_rows: dict[str, pl.Expr]
    by_id: bool


def known_at(time: pl.Expr, arrival: pl.Expr | None, settings: Settings) -> pl.Expr:
    """When an outcome is known: on arrival, else after `label_delay`, and never before the time it is about."""
    assumed = time + (settings.label_delay // MICROSECOND if settings.label_delay else 0)
    return assumed if arrival is None else pl.max_horizontal(arrival.fill_null(assumed), time)


def is_known(time: pl.Expr, arrival: pl.Expr | None, settings: Settings, as_of: int) -> pl.Expr:
    return (time < as_of) & (known_at(time, arrival, settings) <= as_of)


def join_labels(
    rows: pl.LazyFrame, labels: Table, log: Table, roles: Roles, settings: Settings, as_of: int | None
) -> tuple[pl.LazyFrame, pl.DataFrame | None, list[str]]:
    """Each row with its latest known `actual`, and `known` if the labels say; the revisions; and notes.

    No row is dropped or repeated.
    """
    labels, dated = _arrived(labels, roles, settings, as_of)
    keys = _find_keys(labels, log, roles, settings, as_of)
    names = list(keys.in_rows)
    due = pl.col("known") if "known" in rows.collect_schema() and not dated else None
    is_expected = labels.frame.select(pl.len()).collect().item() > 0
    if as_of is not None:
        is_due = is_known(pl.col("time"), due, settings, as_of)
        # Labels of hidden predictions must not decide how the column is read.
        is_wanted = _is_among(keys.in_labels, rows.filter(is_due).select(**keys.in_rows))
        if dated:
            is_past = _is_among(keys.in_labels, rows.filter(pl.col("time") < as_of).select(**keys.in_rows))
            is_wanted = pl.when(dated["known"].is_null()).then(is_wanted).otherwise(is_past)
        else:
            is_expected = rows.select(is_due.any()).collect().item()
        labels = labels.where(is_wanted)
    column = labels.require(settings.actual or "actual", "actual")
    actual = read_classes(labels, column, "actual", settings, Numbers(labels, [column], settings.decimal))
    given = labels.frame.select(**keys.in_labels, **dated, actual=actual).drop_nulls([*names, "actual"]).collect()
    latest, conflicting, changes = _latest(given, names)

    notes = _check_conflicts(rows, conflicting, keys, labels.name, is_dated=bool(dated))
    revisions = None
    if changes is not None:
        revisions = rows.select("name", "time", **keys.in_rows).join(changes.lazy(), on=names).drop(names).collect()
    rest = rows.drop("actual", *dated, strict=False)
    if log.keeps_order:
        # Only the keys enter the join, so that the features are never held in memory.
        joined = rows.select(**keys.in_rows).join(latest.lazy(), on=names, how="left", maintain_order="left")
        rows = pl.concat([rest, joined.drop(names).collect().lazy()], how="horizontal")
    else:
        rows = rest.with_columns(**keys.in_rows).join(latest.lazy(), on=names, how="left").drop(names)
    if is_expected and not rows.select(pl.col("actual").count()).collect().item():
        notes.append("No outcome in the labels matches a prediction. Check that both spell their keys alike.")
    return rows, revisions, notes


def _arrived(labels: Table, roles: Roles, settings: Settings, as_of: int | None) -> tuple[Table, dict[str, pl.Expr]]:
    """The labels without those that arrived after `as_of`, and their column `known` if they have one."""
    column = labels.find(settings.actual_at or "actual_at")
    if column is None and "actual_at" not in roles.columns:
        column = find_role(labels, "actual_at", settings)
    if column is None:
        return labels, {}
    arrival = read_instants(labels, column, "actual_at", settings, before=as_of and as_of + 1)
    return labels if as_of is None else labels.where((arrival <= as_of).fill_null(True)), {"known": arrival}


def _is_among(keys: dict[str, pl.Expr], wanted: pl.LazyFrame) -> pl.Expr:
    if len(keys) == 1:
        return keys["key"].is_in(wanted.collect().to_series().implode())
    return pl.struct(key.alias(name) for name, key in keys.items()).is_in(wanted.collect().to_struct().implode())


def _find_keys(labels: Table, log: Table, roles: Roles, settings: Settings, as_of: int | None) -> _Keys:
    log_id = roles.columns.get("id")
    if log_id and (label_id := labels.find(log_id) or labels.find("id")):
        own, theirs = labels.schema[label_id], log.schema[log_id]
        if own.is_integer() and theirs.is_integer():
            return _Keys({"key": pl.col(label_id).cast(theirs, strict=False)}, {"key": pl.col("id")}, by_id=True)
        in_labels = _spelt_alike(as_text(labels, label_id), labels, label_id, theirs)
        return _Keys({"key": in_labels}, {"key": _spelt_alike(pl.col("id").cast(pl.String), log, log_id, own)}, True)
    time = labels.find(roles.columns["time"]) or labels.find("time")
    if time is None:
        wanted = words.listed([*roles.segment, roles.columns["time"]])
        fault = "nothing here says which prediction an outcome belongs to."
        raise InputError(labels.name, fault, f"Give both tables an id column (--id), or give this one {wanted}.")
    instants = read_instants(labels, time, "time", settings, required=True, before=as_of)
    in_labels_by_time = {"key": instants, "key_segment": segment_name(labels, roles.segment)}
    return _Keys(in_labels_by_time, {"key": pl.col("time"), "key_segment": pl.col("name")}, by_id=False)


def _spelt_alike(ids: pl.Expr, table: Table, column: str, other: pl.DataType) -> pl.Expr:
    if is_textual(table.schema[column]) and other.is_numeric():
        # Against a table whose ids are numbers, 007 and 7.0 are 7.
        return ids.str.replace(r"^0*(\d+?)(?:\.0)?$", "$1")
    # pandas writes whole numbers this way once a column has had a gap.
    return ids.str.strip_suffix(".0") if is_textual(table.schema[column]) else ids


def _latest(labels: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame | None]:
    """One label for each key, the keys whose labels disagree, and each dated `change` to a label."""
    # Equal hashes only nominate rows for the exact comparison below, so a collision does no harm.
    hashes = labels.select(keys).hash_rows()
    ordered = hashes.sort()
    repeats = ordered.filter(ordered == ordered.shift())
    if repeats.is_empty():
        return labels, labels.select(keys).clear(), None
    is_repeated = hashes.is_in(repeats.implode())
    repeated = labels.filter(is_repeated)
    if "known" in labels.columns:
        # Sending an outcome again does not make it later news.
        repeated = repeated.sort("known", "actual", nulls_last=False)
        is_news = (pl.col("actual") != pl.col("actual").shift()).fill_null(True) | pl.col("known").shift().is_null()
        repeated = repeated.filter(is_news.over(keys))
    else:
        repeated = repeated.sort("actual")
    conflicting = repeated.group_by(keys).agg(pl.col("actual").n_unique() > 1).filter("actual").select(keys)
    changes = None
    if "known" in labels.columns and len(conflicting):
        changes = repeated.select(*keys, "known", change=pl.col("actual").diff().over(keys)).drop_nulls()
        repeated = repeated.with_columns(arrived=pl.col("known").min().over(keys))
    latest = pl.concat([labels.filter(~is_repeated), repeated.unique(keys, keep="last")], how="diagonal")
    return latest, conflicting, changes


def _check_conflicts(
    rows: pl.LazyFrame, conflicting: pl.DataFrame, keys: _Keys, place: str, *, is_dated: bool
) -> list[str]:
    """Count revised outcomes. Refuse keys that seem to conflict only because many predictions share each one."""
    if conflicting.is_empty():
        return []
    names = list(keys.in_rows)
    if keys.by_id:
        is_shared = pl.col("time").n_unique() > 1
    else:
        is_shared = pl.col("prediction").n_unique() > pl.col("made").n_unique()
    narrow = rows.select("time", "made", "prediction", **keys.in_rows)
    hit = narrow.join(conflicting.lazy(), on=names, how="semi").group_by(names).agg(rows=pl.len(), shared=is_shared)
    conflicts, shared = hit.select(pl.len(), pl.col("rows").filter("shared").sum().alias("shared")).collect().row(0)
    if shared > max(rows.select(pl.len()).collect().item() / 4, 10):
        key = "id" if keys.by_id else "segment and time"
        raise InputError(
            place,
            f"{words.counted(shared, 'prediction')} share their {key} with others, and their outcomes differ.",
            "Give both tables an id that is unique to each prediction, and name it with --id.",
        )
    rule = "the latest known" if is_dated else "with no arrival times, the largest"
    note = f"Outcomes conflict for {words.counted(conflicts, 'prediction')} in the labels: {rule} is used."
    return [note] if conflicts else []
