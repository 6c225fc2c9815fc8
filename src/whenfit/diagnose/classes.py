"""One diagnosis of a model from those of each of its classes against the rest."""

from dataclasses import replace

import numpy as np
import polars as pl

from whenfit.diagnose.findings import VERDICTS, Diagnosis, Step
from whenfit.stats.arrays import pick
from whenfit.stats.frames import lists


def combine(by_class: list[Diagnosis], classes: list[str]) -> Diagnosis:
    """Each segment takes its most pressing class's verdict. One class too rare to judge does not hold up the rest."""
    segments = len(by_class[0].table)
    if not classes:
        return by_class[0]
    table = pl.concat(
        each.table.with_columns(pl.lit(name).alias("class")) for name, each in zip(classes, by_class, strict=True)
    )
    rank = table["verdict"].replace_strict(VERDICTS, range(len(VERDICTS))).to_numpy().reshape(-1, segments).T
    is_rare = (table["cause"] == "few_outcomes").to_numpy().reshape(-1, segments).T
    rank = np.where(is_rare & ((~is_rare).sum(axis=1, keepdims=True) >= 2), len(VERDICTS), rank)
    rise = table["loss_change"].struct.field("total").fill_null(0).to_numpy().reshape(-1, segments).T
    chosen = np.lexsort((-rise, rank))[:, 0]
    by_segment = table[np.arange(len(table)).reshape(-1, segments).T.ravel()]
    each_class = lists(
        np.ones(rank.shape, dtype=bool), by_segment.select("class", "verdict", "cause", "correction").to_struct()
    )
    of_class = pl.concat_str(pl.lit('Class "'), "class", pl.lit('": '), "reason")
    reason = pl.when(pl.col("verdict") == "fix").then("reason").otherwise(of_class)
    rows = table[chosen * segments + np.arange(segments)].with_columns(reason=reason, classes=each_class)

    def of_chosen(name: str) -> np.ndarray:
        return pick(np.stack([getattr(each, name) for each in by_class], axis=1), chosen)

    def walk(s: int) -> list[Step]:
        return by_class[int(chosen[s])].walk(s)

    def remarks(s: int) -> list[str]:
        verdicts = ", ".join(f'"{each["class"]}" {each["verdict"]}' for each in each_class[s])
        return [
            f'This is class "{classes[chosen[s]]}" against the rest. By class: {verdicts}.',
            *by_class[chosen[s]].remarks(s),
        ]

    incidents = {(each.cause, each.segments, each.since): each for found in by_class[::-1] for each in found.incidents}
    return replace(
        by_class[0],
        table=rows.drop("class"),
        incidents=tuple(incidents.values()),
        notes=tuple(dict.fromkeys(note for each in by_class for note in each.notes)),
        usable=np.all([each.usable for each in by_class], axis=0),
        is_spike=of_chosen("is_spike"),
        since=of_chosen("since"),
        has_drifted=of_chosen("has_drifted"),
        walk=walk,
        remarks=remarks,
    )
