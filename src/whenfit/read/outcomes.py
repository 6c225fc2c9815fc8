"""Outcomes into numbers, and late outcomes onto their predictions."""

import polars as pl

from whenfit.core import words
from whenfit.core.errors import InputError
from whenfit.core.settings import Settings
from whenfit.read.numbers import Numbers, is_missing, is_textual, text_of
from whenfit.read.roles import Roles, as_text, find_role, segment_name
from whenfit.read.tables import Table
from whenfit.read.times import read_instants

_TRUTHS = {"true": 1.0, "yes": 1.0, "y": 1.0, "t": 1.0, "false": 0.0, "no": 0.0, "n": 0.0, "f": 0.0}


def read_classes(
    table: Table, column: str, setting: str, settings: Settings, numbers: Numbers, visible: pl.Expr
) -> pl.Expr:
    """An outcome or decision as a number, where 1 is the positive class. Only `visible` rows decide how."""
    dtype = table.schema[column]
    if not is_textual(dtype) and (settings.positive is None or setting == "decision"):
        return numbers.strict(column, setting)
    text = text_of(column) if is_textual(dtype) else as_text(table, column)
    spelling = pl.when(~is_missing(text)).then(text.str.to_lowercase().str.strip_suffix(".0"))
    present = table.frame.filter(visible).select(value=spelling, number=numbers.lenient(column)).drop_nulls("value")
    classes = present.select("value").unique().head(50).collect().to_series().sort().to_list()
    positive = str(settings.positive).strip().lower()
    if settings.positive is not None and positive in classes:
        return (spelling == positive).cast(pl.Float64)
    if set(classes) <= {*_TRUTHS, "0", "1"}:
        truths = {**_TRUTHS, "0": 0.0, "1": 1.0}
        flipped = truths.get(positive) == 0 and setting != "decision"
        truth = spelling.replace_strict(truths, default=None, return_dtype=pl.Float64)
        return 1 - truth if flipped else truth
    if settings.positive is not None and len(classes) == 1:
        return (spelling == positive).cast(pl.Float64)
    if settings.positive is None and present.select(pl.col("number").is_not_null().any()).collect().item():
        return numbers.strict(column, setting)
    held = f'column "{column}" holds {words.listed(classes, most=6)}'
    if settings.positive is not None:
        raise InputError(table.name, f'{held}, and never "{settings.positive}".', "Correct --positive.")
    raise InputError(table.name, f"{held}.", f"Name the positive class, the one scored: --positive {classes[0]}.")


def read_labels(
    labels: Table, log: Table, roles: Roles, settings: Settings, as_of: int | None
) -> tuple[pl.LazyFrame, dict[str, pl.Expr]]:
    """The labels as `actual`, perhaps `known`, and join keys; and how to get the same keys from the log."""
    arrival = labels.find(settings.actual_at or "actual_at")
    if arrival is None and "actual_at" not in roles.columns:
        arrival = find_role(labels, "actual_at", settings)
    columns, visible = {}, pl.lit(True)
    if arrival:
        columns["known"] = read_instants(labels, arrival, "actual_at", settings)
        if as_of is not None:
            visible = (columns["known"] <= as_of).fill_null(True)
    actual = labels.require(settings.actual or "actual", "actual")
    numbers = Numbers(labels, [actual], settings.decimal)
    columns["actual"] = read_classes(labels, actual, "actual", settings, numbers, visible)
    own, theirs = _keys(labels, log, roles, settings)
    return labels.frame.filter(visible).select(**own, **columns).filter(pl.col("actual").is_not_nan()), theirs


def _keys(labels: Table, log: Table, roles: Roles, settings: Settings) -> tuple[dict[str, pl.Expr], dict[str, pl.Expr]]:
    log_id = roles.columns.get("id")
    if log_id and (label_id := labels.find(log_id) or labels.find("id")):
        if labels.schema[label_id].is_integer() and labels.schema[label_id] == log.schema[log_id]:
            return {"key": pl.col(label_id)}, {"key": pl.col("id")}
        own = as_text(labels, label_id)
        if is_textual(labels.schema[label_id]) and log.schema[log_id].is_numeric():
            own = _without_padding(own)
        theirs = pl.col("id").cast(pl.String)
        if labels.schema[label_id].is_numeric() and is_textual(log.schema[log_id]):
            theirs = _without_padding(theirs)
        return {"key": own}, {"key": theirs}
    time = labels.find(roles.columns["time"])
    if time is None:
        wanted = words.listed([*roles.segment, roles.columns["time"]])
        fault = "nothing here says which prediction an outcome belongs to."
        raise InputError(labels.name, fault, f"Give both tables an id column (--id), or give this one {wanted}.")
    keys = {"key": read_instants(labels, time, "time", settings, required=True)}
    return {**keys, "key_segment": segment_name(labels, roles.segment)}, {
        "key": pl.col("time"),
        "key_segment": pl.col("name"),
    }


def _without_padding(text: pl.Expr) -> pl.Expr:
    """Against a table whose ids are numbers, 007 and 7.0 are 7."""
    return text.str.replace(r"^0*(\d+?)(?:\.0)?$", "$1")


def join_labels(
    rows: pl.LazyFrame, labels: pl.LazyFrame, keys: dict[str, pl.Expr], place: str
) -> tuple[pl.LazyFrame, list[str]]:
    """Each row with its latest known outcome. No row is dropped or repeated."""
    latest, conflicts = _latest(labels.collect(), list(keys))
    # Only the keys enter the join, so that the features are never held in memory.
    joined = rows.select(**keys).join(latest.lazy(), on=list(keys), how="left", maintain_order="left")
    outcomes = joined.drop(keys).collect()
    notes = []
    if len(latest) and outcomes["actual"].null_count() == len(outcomes):
        notes.append(f"No outcome in {place} matches a prediction. Check that both tables spell their keys alike.")
    if conflicts:
        rule = "the latest known" if "known" in outcomes.columns else "with no arrival times, the largest"
        notes.append(f"Outcomes conflict for {words.counted(conflicts, 'prediction')} in {place}: {rule} is used.")
    rest = rows.drop(outcomes.columns, strict=False)
    return pl.concat([rest, outcomes.lazy()], how="horizontal"), notes


def _latest(labels: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, int]:
    # Equal hashes only nominate rows for the exact comparison below, so a collision does no harm.
    hashes = labels.select(keys).hash_rows()
    ordered = hashes.sort()
    repeats = ordered.filter(ordered == ordered.shift())
    if repeats.is_empty():
        return labels, 0
    is_repeated = hashes.is_in(repeats.implode())
    repeated = labels.filter(is_repeated).sort([name for name in ("known", "actual") if name in labels.columns])
    conflicts = repeated.group_by(keys).agg(pl.col("actual").n_unique() > 1)["actual"].sum()
    return pl.concat([labels.filter(~is_repeated), repeated.unique(keys, keep="last")]), int(conflicts)
