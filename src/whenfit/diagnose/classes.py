"""One diagnosis of a model from those of each of its classes against the rest."""

from dataclasses import replace

import numpy as np
import polars as pl

from whenfit.diagnose.facts import Facts, Observation, ObservationT
from whenfit.diagnose.findings import VERDICTS, Diagnosis, Rationale
from whenfit.stats.arrays import Array, pick
from whenfit.stats.frames import lists


def combine(by_class: list[Diagnosis], classes: list[str]) -> Diagnosis:
    """Each segment takes its most pressing class's verdict. One class too rare to judge does not hold up the rest."""
    if not classes:
        return by_class[0]
    size = len(by_class[0].table)
    table = pl.concat(
        each.table.with_columns(pl.lit(name).alias("class")) for name, each in zip(classes, by_class, strict=True)
    )

    def by_segment_and_class(column: pl.Series) -> Array:
        return column.to_numpy().reshape(-1, size).T

    rank = by_segment_and_class(table["verdict"].replace_strict(VERDICTS, range(len(VERDICTS))))
    is_rare = by_segment_and_class(table["cause"] == "few_outcomes")
    rank = np.where(is_rare & ((~is_rare).sum(axis=1, keepdims=True) >= 2), len(VERDICTS), rank)
    rise = by_segment_and_class(table["loss_change"].struct.field("total").fill_null(0))
    chosen = np.lexsort((-rise, rank))[:, 0]
    by_segment = table[np.arange(len(table)).reshape(-1, size).T.ravel()]
    each_class = lists(
        np.ones(rank.shape, dtype=bool), by_segment.select("class", "verdict", "cause", "correction").to_struct()
    )
    deciding = np.array(classes, dtype=object)[chosen]
    overview = Facts.of("class_verdicts", deciding=deciding, verdicts=by_segment_and_class(table["verdict"]))
    rationales = [each.rationale for each in by_class]
    groups = {
        (group.first.cause, group.segments, group.first.since): group
        for each in by_class[::-1]
        for group in each.fault_groups
    }
    return replace(
        by_class[0],
        table=table[chosen * size + np.arange(size)].with_columns(classes=each_class).drop("class"),
        fault_groups=tuple(groups.values()),
        null_gaps=tuple(gaps for each in by_class for gaps in each.null_gaps),
        usable=np.all([each.usable for each in by_class], axis=0),
        is_spike=_values_of(chosen, [each.is_spike for each in by_class]),
        since=_values_of(chosen, [each.since for each in by_class]),
        has_drifted=_values_of(chosen, [each.has_drifted for each in by_class]),
        rationale=Rationale(
            rule_results=_facts_of(chosen, [each.rule_results for each in rationales]),
            remarks=(Observation(np.arange(size), overview), *_facts_of(chosen, [each.remarks for each in rationales])),
            revisions=_facts_of(chosen, [each.revisions for each in rationales]),
            is_overruled=_values_of(chosen, [each.is_overruled for each in rationales]),
            keeps_reason=_values_of(chosen, [each.keeps_reason for each in rationales]),
            deciding_class=deciding,
        ),
    )


def _values_of(chosen: Array, by_class: list[Array]) -> Array:
    return pick(np.stack(by_class, axis=1), chosen)


def _facts_of(chosen: Array, by_class: list[tuple[ObservationT, ...]]) -> tuple[ObservationT, ...]:
    return tuple(each.only(chosen == place) for place, observations in enumerate(by_class) for each in observations)
