"""From the sample: how features move together, and how much the predictions depend on each."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from whenfit.aggregate.batches import segments_of
from whenfit.aggregate.joint import Joint, categories
from whenfit.aggregate.summary import Shapes
from whenfit.data.history import Column
from whenfit.stats.arrays import Array, fill_nan, logit, ratio

_LEAST_ROWS, _ROWS_IN_ALL, _ROWS_A_SEGMENT = 30, 150_000, (128, 4_000)
_RIDGE = 0.01


def measure_shapes(joint: Joint, columns: Sequence[Column], early: Array, recent: Array) -> Shapes:
    """`early` and `recent` choose segment-periods. A reference that has all the `columns` stands for the early ones."""
    sample, rows = joint.sample, joint.rows
    scope, reference = sample.history.scope, sample.reference
    cell = segments_of(rows), rows["period"].to_numpy()
    now = rows.filter(recent[cell])
    prediction = now["prediction"].to_numpy()
    target = logit(prediction) if scope.task == "classifier" else prediction
    effects = {column: _effects(now, column.key, target) for column in columns if not column.numeric}
    has_reference = reference is not None and {column.key for column in columns} <= set(reference.columns)

    def values(rows: pl.DataFrame, *, is_graded: bool = True) -> Iterator[Array]:
        for column in columns:
            if column.numeric:
                yield joint.numbers(rows, column) if is_graded else rows[column.key].to_numpy()
            else:
                names, effect = effects[column]
                yield (
                    categories(rows[column.key])
                    .replace_strict(names, effect, default=None, return_dtype=pl.Float64)
                    .to_numpy()
                )

    now = now.with_columns(target=target)
    current, rows_now = _stack(now, lambda rows: [*values(rows), rows["target"].to_numpy()], scope.shape[0])
    before = reference if reference is not None and has_reference else rows.filter(early[cell])
    baseline, rows_before = _stack(before, lambda rows: [*values(rows, is_graded=not has_reference)], scope.shape[0])
    shared = slice(0, 1) if has_reference and sample.is_reference_shared else slice(None)
    return Shapes(
        columns=tuple(columns),
        before=_correlations(baseline, rows_before, shared),
        now=_correlations(current[:, :-1], rows_now, slice(None)),
        noise=np.sqrt(ratio(1, rows_before[shared]) + ratio(1, rows_now)),
        importance=_importance(current, rows_now),
    )


def _effects(rows: pl.DataFrame, key: str, target: Array) -> list[pl.Series]:
    """The categories, and the prediction that goes with each, shrunk where it is rare."""
    effects = pl.DataFrame({"segment": rows["segment"], "name": categories(rows[key]), "target": target})
    finite = pl.when(pl.col("target").is_finite()).then("target")
    effects = effects.select("name", effect=finite - finite.mean().over("segment")).drop_nulls()
    # Rounding hides the order in which the rows were added.
    return effects.group_by("name").agg((pl.col("effect").sum() / (pl.len() + 20)).round_sig_figs(6)).get_columns()


def _stack(rows: pl.DataFrame, values: Callable[[pl.DataFrame], list[Array]], segments: int) -> tuple[Array, Array]:
    """By segment with enough rows, column and row: centred and tamed values, then zeros. And each segment's rows."""
    most = int(np.clip(_ROWS_IN_ALL // segments, *_ROWS_A_SEGMENT))
    segment = segments_of(rows)
    # The hash's high bits chose the sample, so its low ones choose within it.
    order = np.lexsort((rows["hash"].to_numpy().astype(np.uint32), segment))
    sizes = np.bincount(segment, minlength=segments)
    rank = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[segment[order]]
    sizes = np.minimum(sizes, most) * (sizes >= _LEAST_ROWS)
    kept = rank < sizes[segment[order]]
    table = np.column_stack(values(rows[order[kept]]))
    stack = np.full((np.count_nonzero(sizes), table.shape[1], max(sizes.max(), 1)), np.nan, dtype=np.float32)
    stack[(np.cumsum(sizes > 0) - 1)[segment[order[kept]]], :, rank[kept]] = np.where(
        np.abs(table) < 1e30, table, np.nan
    )
    ordered, present = np.sort(stack, axis=2), (~np.isnan(stack)).sum(axis=2, keepdims=True)
    low, middle, high = (np.take_along_axis(ordered, present * share // 100, axis=2) for share in (10, 50, 90))
    # Straight in the middle and logarithmic in the tails, so that one wild value cannot make a correlation.
    stack = np.arcsinh(np.clip((stack - middle) / np.where(high > low, high - low, np.inf), -1e6, 1e6))
    return _standardised(stack), sizes


def _standardised(stack: Array) -> Array:
    """Each series with a mean of zero and a length of one."""
    present = ~np.isnan(stack)
    centre = fill_nan(stack).sum(axis=2, keepdims=True) / np.maximum(
        present.sum(axis=2, keepdims=True, dtype=np.float32), 1
    )
    stack = fill_nan(stack - centre)
    return np.asarray(stack / np.maximum(np.linalg.norm(stack, axis=2, keepdims=True), 1e-6))


def _correlations(stack: Array, rows: Array, shared: slice) -> Array:
    found = stack @ stack.swapaxes(1, 2)
    varies = np.diagonal(found, axis1=1, axis2=2) > 0.5
    table = np.full((len(rows), *found.shape[1:]), np.nan, dtype=np.float32)
    table[rows > 0] = np.where(varies[:, :, None] & varies[:, None], found, np.nan)
    return np.broadcast_to(table[shared], table.shape)


def _importance(stack: Array, rows: Array) -> Array:
    """The spread that each feature gives the prediction in an additive fit, as a share of the prediction's own."""
    features, target = stack[:, :-1], stack[:, -1:]
    is_filled = np.arange(stack.shape[2]) < rows[rows > 0, None, None]
    terms = np.concatenate([features, _standardised(np.where(is_filled, features**2, np.nan))], axis=1)
    gram, many = (terms @ terms.swapaxes(1, 2)).astype(np.float64), features.shape[1]
    slopes = np.linalg.solve(gram + _RIDGE * np.eye(2 * many), terms @ target.swapaxes(1, 2))[..., 0]
    line, curve, overlap = slopes[:, :many], slopes[:, many:], np.diagonal(gram, many, axis1=1, axis2=2)
    importance = np.full((len(rows), many), np.nan)
    importance[rows > 0] = np.sqrt(np.clip(line**2 + curve**2 + 2 * line * curve * overlap, 0, 1))
    return np.where(rows[:, None] > 3 * many, importance, np.nan)
