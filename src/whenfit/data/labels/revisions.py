"""Outcomes that were sent more than once."""

from functools import partial

import polars as pl

from whenfit.config import words
from whenfit.config.errors import InputError
from whenfit.data.engine import Engine
from whenfit.data.labels.keys import KEYS, Keys
from whenfit.data.labels.pairs import SEGMENT, TIME

_MOST_UNDATED = 0.02
"""Taking the largest of conflicting amounts overstates them, which past this share of rows would show as bias."""
_CHANGES = pl.List(pl.Struct({"known": pl.Int64, "change": pl.Float64}))


def resolve_repeats(labels: pl.LazyFrame, engine: Engine) -> pl.LazyFrame:
    """One label for each key. Where they disagree it `conflicts`, and if dated, has `arrived` and its `changes`."""
    if not engine.is_split:
        return _latest(labels.collect()).lazy()
    schema = pl.Schema([*labels.collect_schema().items(), ("conflicts", pl.Boolean())])
    if "known" in schema:
        schema.update(arrived=pl.Int64(), changes=_CHANGES)
    resolve = partial(_latest, schema=schema)
    return labels.map_batches(
        resolve, schema=schema, predicate_pushdown=False, projection_pushdown=False, slice_pushdown=False
    )


def _latest(labels: pl.DataFrame, schema: pl.Schema | None = None) -> pl.DataFrame:
    keys = [name for name in KEYS if name in labels.columns]
    # Equal hashes only nominate rows for the exact comparison below, so a collision does no harm.
    hashes = labels.select(keys).hash_rows()
    ordered = hashes.sort()
    if len(repeats := ordered.filter(ordered == ordered.shift())):
        is_repeated = hashes.is_in(repeats.implode())
        labels = pl.concat([labels.filter(~is_repeated), _last_of(labels.filter(is_repeated), keys)], how="diagonal")
    return labels if schema is None else labels.match_to_schema(schema, missing_columns="insert")


def _last_of(repeated: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    actual, known = pl.col("actual"), pl.col("known")
    claims = pl.selectors.by_name(TIME, SEGMENT, require_all=False).min()
    last = [actual.last(), (actual.n_unique() > 1).alias("conflicts"), claims]
    if "known" not in repeated.columns:
        return repeated.sort("actual").group_by(keys).agg(last)
    # Sending an outcome again does not make it later news.
    is_news = (actual != actual.shift()).fill_null(True) | known.shift().is_null()
    news = repeated.sort("known", "actual", nulls_last=False).filter(is_news.over(keys))
    news = news.with_columns(change=actual.diff().over(keys))
    changes = pl.struct("known", "change").filter(known.is_not_null(), pl.col("change").is_not_null())
    return news.group_by(keys).agg(*last, known.last(), arrived=known.min(), changes=changes)


def list_revisions(rows: pl.LazyFrame, engine: Engine) -> pl.DataFrame | None:
    if "changes" not in rows.collect_schema():
        return None
    revised = rows.filter(pl.col("conflicts"), pl.col("changes").list.len() > 0).select("name", "time", "changes")
    revisions = engine.gather(revised.explode("changes").unnest("changes"))
    return revisions if len(revisions) else None


def check_conflicts(rows: pl.LazyFrame, engine: Engine, keys: Keys, place: str, *, is_dated: bool) -> list[str]:
    """Count revised outcomes. Refuse keys that seem to conflict only because many predictions share each one."""
    if "conflicts" not in rows.collect_schema():
        return []
    marks = {name: pl.col(name).hash() for name in ("time", "made", "prediction")}
    hit = engine.gather(rows.filter("conflicts").select(key=pl.struct(list(keys.in_rows)).hash(), **marks))
    if hit.is_empty():
        return []
    if keys.by_id:
        is_shared = pl.col("time").n_unique() > 1
    else:
        is_shared = pl.col("prediction").n_unique() > pl.col("made").n_unique()
    by_key = hit.group_by("key").agg(rows=pl.len(), shared=is_shared)
    shared = int(by_key.filter("shared")["rows"].sum())
    if shared > 10 and shared > engine.count(rows) / 4:
        key = "id" if keys.by_id else "segment and time"
        raise InputError(
            place,
            f"{words.counted(shared, 'prediction')} share their {key} with others, and their outcomes differ.",
            "Give both tables an id that is unique to each prediction, and name it with --id.",
        )
    if not is_dated and len(by_key) > 10:
        _refuse_undated_amounts(rows, engine, len(hit), place)
    rule = "the latest known" if is_dated else "with no arrival times, the largest"
    return [f"Outcomes conflict for {words.counted(len(by_key), 'prediction')} in the labels: {rule} is used."]


def _refuse_undated_amounts(rows: pl.LazyFrame, engine: Engine, conflicts: int, place: str) -> None:
    """Of 0 and 1, the larger is the later news: the case came about after all."""
    actual = pl.col("actual")
    if conflicts > _MOST_UNDATED * engine.count(rows, actual.is_not_null()) and engine.count(
        rows, ~actual.is_in([0.0, 1.0])
    ):
        fault = f"{words.counted(conflicts, 'prediction')} have several different outcomes, and nothing dates them."
        raise InputError(place, fault, "Name their arrival times with --actual-at, or keep one outcome for each.")
