"""A sample that places the histogram slots. Rows are chosen by hash, so their order cannot matter."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, known, ratio
from whenfit.core.settings import Settings
from whenfit.core.summary import Baseline, Sums
from whenfit.core.view import Progress, Scope, View
from whenfit.summarise.batches import Totals, batches, place, segments_of
from whenfit.summarise.tally import scorable

ROWS_A_CELL = 48
_SPARE_ROWS = 20_000
_LEAST_BASELINE_ROWS, _BASELINE_ROWS_ALONE = 512, 15_000
_FINGERPRINT_COLUMNS = 5
_MARK_BITS = 38


@dataclass(frozen=True)
class Sample:
    rows: pl.DataFrame
    place: Array
    """Each row's flat segment-period."""
    is_even: Array
    """Baseline rows, drawn at one rate for the whole of their segment's baseline."""
    reference: pl.DataFrame | None
    is_reference_shared: bool


def choose_baseline(rows: Array, scope: Scope, settings: Settings) -> Baseline:
    """By default a third of a segment's periods with rows are early, up to a limit."""
    occupied, rhythm, wanted = rows > 0, scope.periods.rhythm, settings.baseline_periods
    many = wanted or np.clip(occupied.sum(axis=1, keepdims=True) // 3, 1, rhythm.baseline)
    width = wanted or {"rolling": rhythm.baseline}.get(settings.baseline, 3 if rhythm.season > 12 else 1)
    first = max(rhythm.season - width // 2, 1) if settings.baseline == "seasonal" else 1
    lags = None if settings.baseline == "early" else range(first, first + width)
    return Baseline(occupied & (occupied.cumsum(axis=1) <= many), lags)


def recent_periods(rows: Array, early: Array, scope: Scope) -> Array:
    """Each segment's last few periods with rows, short of its first ones."""
    to_come = (rows > 0)[:, ::-1].cumsum(axis=1)[:, ::-1]
    return np.asarray((rows > 0) & ~early & (to_come <= scope.periods.rhythm.lasting // 2))


def _baseline_rate(rows: Array) -> Array:
    return known(ratio(max(_LEAST_BASELINE_ROWS, _BASELINE_ROWS_ALONE / len(rows) ** 0.75), rows))


def draw_sample(view: View, rows: Array, baseline: Baseline, progress: Progress | None) -> Sample:
    # Any period may come to be a moving baseline, so all of them then place the slots.
    scope, early = view.scope, baseline.early if baseline.lags is None else rows > 0
    keys = [column.key for column in scope.columns]
    names = view.rows.collect_schema().names()
    cell_rate = known(ratio(max(ROWS_A_CELL, _SPARE_ROWS / np.count_nonzero(rows)), rows)).reshape(-1)
    even_rate = (early * _baseline_rate((rows * early).sum(axis=1))[:, None]).reshape(-1)
    rate = np.maximum(cell_rate, even_rate)
    telling = [column.key for column in sorted(scope.columns, key=lambda column: column.numeric)][
        -_FINGERPRINT_COLUMNS:
    ]
    # Copies of a row share its hash and are drawn together, so the sample also measures duplication.
    identity = ["id", "prediction"] if "id" in names else ["segment", "time", "made", *telling]
    wide = view.rows.select("segment", "time", "made", "actual", *keys, hash=pl.struct(identity).hash())
    parts = []
    for batch in batches(wide, view.size, "Sampling", progress):
        parts.append(batch[np.flatnonzero(_chance(batch["hash"]) < rate[place(batch, "made", scope.periods)])])
    drawn = pl.concat(parts, rechunk=True)
    places = place(drawn, "made", scope.periods)
    reference = None if view.reference is None else _sample_reference(view.reference, scope.shape[0])
    is_shared = view.reference is not None and "segment" not in view.reference.collect_schema()
    return Sample(drawn, places, _chance(drawn["hash"]) < even_rate[places], reference, is_shared)


def _chance(hashes: pl.Series) -> Array:
    return np.asarray(hashes.to_numpy() / 2.0**64)


def _sample_reference(reference: pl.LazyFrame, segments: int) -> pl.DataFrame:
    if "segment" not in reference.collect_schema():
        reference, segments = reference.with_columns(segment=0), 1
    sizes = reference.group_by("segment").len().collect()
    rows = np.zeros(segments)
    rows[segments_of(sizes)] = sizes["len"].to_numpy()
    rate = pl.lit(pl.Series(_baseline_rate(rows))).gather(pl.col("segment"))
    # Copies count separately here, or a table of few distinct rows would be drawn whole or not at all.
    drawn = reference.with_columns(hash=pl.struct(pl.all()).hash())
    drawn = drawn.with_columns(hash=pl.struct("hash", pl.int_range(pl.len()).over("hash")).hash())
    return drawn.filter(pl.col("hash") / 2.0**64 < rate).collect()


def count_copies(sample: Sample, shape: tuple[int, int]) -> Sums:
    """Sampled rows, and those among them that repeat another of their segment and period."""
    totals = Totals(*shape)
    marks = np.sort(sample.place.astype(np.uint64) << _MARK_BITS | sample.rows["hash"].to_numpy() % (1 << _MARK_BITS))
    totals.add((marks >> _MARK_BITS).astype(np.intp), rows=1.0, copies=np.r_[False, marks[1:] == marks[:-1]])
    return totals.sums


def link_errors(sample: Sample, scope: Scope) -> dict[str, Sums]:
    """For each numeric column, the sums that give its correlation with the error over any run of periods."""
    rows = sample.rows.filter(pl.col("time") < scope.periods.edges[-1])
    rows = rows.filter(scorable(rows, scope)[1])
    errors, cell = (rows["actual"] - rows["prediction"]).to_numpy(), place(rows, "time", scope.periods)
    links = {}
    for column in (column for column in scope.columns if column.numeric):
        values = rows[column.key].to_numpy()
        usable = np.abs(values) < 1e100
        x, e, totals = values[usable], errors[usable], Totals(*scope.shape)
        totals.add(cell[usable], n=1.0, x=x, e=e, xx=x * x, ee=e * e, xe=x * e)
        links[column.name] = totals.sums
    return links
