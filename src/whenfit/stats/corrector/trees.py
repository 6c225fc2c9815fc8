"""The candidate that reads the features: small boosted trees on what a period's level leaves unexplained."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from whenfit.stats.arrays import Array, fill_nan, ratio
from whenfit.stats.corrections.forest import MOST_LEAVES, Forest, Input, Split
from whenfit.stats.corrector.residuals import Residuals
from whenfit.stats.privacy import FEWEST_NAMED_ROWS

_BOOSTING = {"max_iter": 20, "learning_rate": 0.3, "min_samples_leaf": 20, "l2_regularization": 20.0}
_HALF_LIFE, _BETWEEN_FITS = 0.25, 0.25
"""In multiples of `Rhythm.lasting`: two weeks each."""
_EARLIER_FITS = 5
"""Each is tried on the periods until the next, which is how the trees earn their weight."""
_FEWEST_ROWS, _MOST_ROWS, _MOST_SCREENED = 200, 4000, 30_000
_EARLIER_MODEL = 0.3
"""What the errors of a model that has been replaced still count for."""
_BINS, _SCREEN_BINS, _MOST_CATEGORIES = 64, 8, 200
_MOST_SEGMENTS = 250
"""In a larger fleet the trees do not tell segments apart."""
_CLEAR_SIGNAL = 3.5
"""In standard errors. scikit-learn is slow to import, so trees are fitted only where some input shows this much."""
_LARGEST_RELATIVE_ERROR = 5.0
_BEYOND_ALL = 1e300


@dataclass(frozen=True)
class Trees:
    change: Array
    """By row, from the last fit before its step."""
    forest: Forest
    latest: Array
    """By row, the forest's value for those of the latest period, and 0 for the rest."""


@dataclass(frozen=True)
class _InputColumn:
    source: Input
    values: Array
    names: tuple[str, ...] | None = None
    """Where the values are places among these."""


def fit_trees(errors: Residuals, segment_names: list[str]) -> Trees | None:
    rows = errors.rows
    if not rows.features and rows.hour is None:
        return None
    learner = _Learner(errors, segment_names)
    if not learner.has_signal:
        return None
    from threadpoolctl import threadpool_limits

    learner.load()
    gap, change = max(round(_BETWEEN_FITS * rows.rhythm.lasting), 1), np.zeros(len(rows), np.float32)
    last = int(rows.step.max()) + 1
    # The fits are too small for threads to pay, and OpenMP's spin for a busy core.
    with threadpool_limits(1, "openmp"):
        for step in range(last - gap, max(last - gap * (_EARLIER_FITS + 1), 0), -gap):
            later = np.flatnonzero((rows.step >= step) & (rows.step < step + gap) & rows.has_outcomes.take(rows.cell))
            if len(later) and (fitted := learner.fit(step)):
                change[later] = learner.predict(*fitted, later)
        fitted = learner.fit(rows.now)
    if fitted is None:
        return None
    latest, newest = np.zeros(len(rows)), np.flatnonzero(rows.is_latest)
    latest[newest] = learner.predict(*fitted, newest)
    return Trees(change, fitted[0], latest)


class _Learner:
    def __init__(self, errors: Residuals, segment_names: list[str]) -> None:
        rows = self._rows = errors.rows
        self._size = errors.size + errors.least_size[rows.segment]
        self._target = errors.within_period / self._size
        if errors.is_positive.any():
            self._target = np.clip(self._target, -_LARGEST_RELATIVE_ERROR, _LARGEST_RELATIVE_ERROR)
        self._weight = errors.working[1] * self._size * np.sqrt(errors.unit)[rows.segment] * ~rows.is_one_off
        self._models = np.cumsum(rows.is_new_model, axis=0)
        self._columns = [
            _InputColumn(
                Input(kind="category" if each.categories is not None else "number", column=each.name),
                each.values,
                each.categories,
            )
            for each in rows.features
            if each.categories != ()
        ]
        self._columns.append(_InputColumn(Input(kind="prediction"), rows.prediction / errors.unit[rows.segment]))
        if rows.calendar == "weekday":
            self._columns.append(_InputColumn(Input(kind="weekday"), rows.slot.astype(np.float64)))
        if rows.hour is not None:
            self._columns.append(_InputColumn(Input(kind="hour"), rows.hour.astype(np.float64)))
        pooled, by_segment = self._screen()
        # The best of many looks good by chance, so the bar rises with their number.
        is_clear = by_segment > np.sqrt(_CLEAR_SIGNAL**2 + 2 * np.log(rows.segments))
        self.has_signal = bool(pooled > _CLEAR_SIGNAL or is_clear.any())
        self._weight *= np.where(
            is_clear & (pooled <= 2 * by_segment.max()), max(0.5 / max(is_clear.mean(), 1e-9), 1), 1
        )[rows.segment]
        if 1 < rows.segments <= _MOST_SEGMENTS:
            # Segments whose errors follow the features then lie together, so that one split sets them apart.
            order = np.argsort(np.argsort(by_segment, kind="stable"))
            codes = dict(zip(segment_names, order.tolist(), strict=True))
            self._columns.append(
                _InputColumn(Input(kind="segment", codes=codes), order[rows.segment].astype(np.float64))
            )

    def _draw(self, step: int, most: int) -> tuple[Array, Array]:
        """Recent rows and their weights. Where there are too many, those that weigh more are likelier to be kept."""
        rows, half_life = self._rows, _HALF_LIFE * self._rows.rhythm.lasting
        age = (rows.newest[step].max() - rows.time) / half_life
        chosen = np.flatnonzero((rows.available <= step) & (age < 4) & (self._weight > 0))
        is_current = self._models[step, rows.segment[chosen]] == self._models.take(rows.cell[chosen])
        fading = np.exp2(-age[chosen]) * np.where(is_current, 1, _EARLIER_MODEL)
        weight = fading * self._weight[chosen]
        if len(chosen) > most:
            chance = np.minimum(most * weight / weight.sum(), 1)
            is_kept = np.random.default_rng(0).random(len(chosen)) < chance
            chosen, weight = chosen[is_kept], weight[is_kept] / chance[is_kept]
        return chosen, weight / max(weight.sum(), 1e-300) * len(weight)

    def _screen(self) -> tuple[float, Array]:
        """How clearly the errors differ across the bins of the most telling input: in all, and by segment."""
        rows, (chosen, weight) = self._rows, self._draw(self._rows.now, _MOST_SCREENED)
        pull, segment, pooled, by_segment = (
            weight * self._target[chosen],
            rows.segment[chosen],
            0.0,
            np.zeros(rows.segments),
        )
        for column in self._columns if len(chosen) >= _FEWEST_ROWS else ():
            values = column.values[chosen]
            bins = values if column.names else _binned(values, _edges(values, _SCREEN_BINS))
            bins = fill_nan(bins, -1).astype(np.intp) + 1
            pooled = max(pooled, _chi_square(np.zeros_like(bins), 1, bins, pull)[0])
            if 1 < rows.segments <= _MOST_SEGMENTS:
                by_segment = np.maximum(
                    by_segment, _chi_square(segment, rows.segments, bins if column.names else (bins + 1) // 2, pull)
                )
        return pooled, by_segment

    def load(self) -> None:
        from sklearn.ensemble import HistGradientBoostingRegressor

        self._booster = HistGradientBoostingRegressor(**_BOOSTING, max_leaf_nodes=MOST_LEAVES, early_stopping=False)

    def fit(self, step: int) -> tuple[Forest, list[_InputColumn]] | None:
        """The forest that the rows available at that step give, and its inputs for every row."""
        chosen, weight = self._draw(step, _MOST_ROWS)
        if len(chosen) < _FEWEST_ROWS:
            return None
        target = self._target[chosen]
        columns = [_ranked(each, chosen, target, weight) if each.names else each for each in self._columns]
        edges = [_edges(each.values[chosen], _BINS if each.source.kind == "number" else 255) for each in columns]
        varied = [place for place, each in enumerate(edges) if len(each)]
        if not varied:
            return None
        # Binned here, since scikit-learn's own weighted binning takes ten times as long as the fit.
        bins = np.column_stack([_binned(columns[place].values[chosen], edges[place]) for place in varied])
        booster = self._booster.fit(bins, target, sample_weight=weight)
        grown = [tree.nodes for (tree,) in booster._predictors if len(tree.nodes) > 1]
        if not grown:
            return None
        used = sorted({int(index) for nodes in grown for index in nodes["feature_idx"][nodes["is_leaf"] == 0]})
        cuts = {index: (place, np.r_[edges[varied[index]], _BEYOND_ALL]) for place, index in enumerate(used)}
        start = float(booster._baseline_prediction.item())
        trees = [_exported(nodes.tolist(), nodes.dtype.names, cuts, start / len(grown)) for nodes in grown]
        columns = [columns[varied[index]] for index in used]
        return Forest(inputs=tuple(each.source for each in columns), trees=tuple(trees)), columns

    def predict(self, forest: Forest, columns: list[_InputColumn], chosen: Array) -> Array:
        return np.asarray(forest.predict(np.array([each.values[chosen] for each in columns])) * self._size[chosen])


def _chi_square(group: Array, groups: int, bins: Array, pull: Array) -> Array:
    """By group, the test that each bin's mean is zero, in standard errors (Wilson and Hilferty, 1931)."""
    width = int(bins.max()) + 1
    rows, total, noise = (
        np.bincount(group * width + bins, each, groups * width).reshape(groups, width)
        for each in (None, pull, pull * pull)
    )
    is_telling = rows >= FEWEST_NAMED_ROWS
    freedom = np.maximum(is_telling.sum(axis=1), 1)
    root = np.cbrt((fill_nan(ratio(total**2, noise)) * is_telling).sum(axis=1) / freedom)
    return np.asarray((root - 1 + 2 / (9 * freedom)) / np.sqrt(2 / (9 * freedom)))


def _edges(values: Array, bins: int) -> Array:
    """Halfway between neighbouring values, so that an edge is no row's own value."""
    ordered = np.sort(values[np.isfinite(values)]).astype(np.float64)
    gaps = np.flatnonzero(ordered[1:] > ordered[:-1])
    if len(gaps) >= bins:
        wanted = np.arange(1, bins) * len(ordered) // bins
        gaps = np.unique(gaps[np.minimum(np.searchsorted(gaps, wanted), len(gaps) - 1)])
    return np.asarray((ordered[gaps] + ordered[gaps + 1]) / 2)


def _binned(values: Array, edges: Array) -> Array:
    return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))


def _ranked(column: _InputColumn, chosen: Array, target: Array, weight: Array) -> _InputColumn:
    """Categories as numbers, in the order of their mean errors. Rare ones count as missing, and are never named."""
    assert column.names is not None
    size = len(column.names)
    place = fill_nan(column.values, size).astype(np.intp)
    rows, total, weights = (
        np.bincount(place[chosen], each, size + 1)[:size] for each in (None, weight * target, weight)
    )
    common = np.argsort(-rows, kind="stable")[: min(np.count_nonzero(rows >= FEWEST_NAMED_ROWS), _MOST_CATEGORIES)]
    order = common[np.argsort((total / (weights + FEWEST_NAMED_ROWS))[common], kind="stable")]
    rank = np.full(size + 1, np.nan)
    rank[order] = np.arange(len(order))
    codes = {column.names[each]: float(code) for code, each in enumerate(order.tolist())}
    return _InputColumn(column.source.model_copy(update={"codes": codes}), rank[place])


def _exported(
    nodes: list[tuple[Any, ...]], fields: tuple[str, ...], cuts: dict[int, tuple[int, Array]], start: float, at: int = 0
) -> Any:
    """One of scikit-learn's trees, with its bins turned back into values and `start` added to each leaf."""
    node = dict(zip(fields, nodes[at], strict=True))
    if node["is_leaf"]:
        return float(f"{node['value'] + start:.6g}")
    place, edges = cuts[node["feature_idx"]]
    left, right = (_exported(nodes, fields, cuts, start, node[side]) for side in ("left", "right"))
    threshold = float(edges[int(min(node["num_threshold"], len(edges) - 1))])
    return Split(
        input=place, at=threshold, missing="left" if node["missing_go_to_left"] else "right", left=left, right=right
    )
