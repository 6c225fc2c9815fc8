"""One loss for rows of several segments, some of which may be sparse."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.stats.arrays import Array
from whenfit.stats.loss import SPARSE, Loss, Served

_SALES = 8
"""How many outcomes other than zero set the recent mean. With so many it is seldom out by half."""


@dataclass(frozen=True)
class RowLosses:
    """The loss of each of some rows."""

    loss: Loss
    size: Array | None = None
    """Where only some segments are sparse: by row, the usual size of such a segment's other outcomes, else 0."""

    @property
    def name(self) -> str:
        return self.loss.name if self.size is None else "mixed"

    def known(self, served: Served, actual: Array, rows: Array | slice = slice(None)) -> Array:
        """Like `Loss.known`. `rows` says which of the rows these are."""
        losses = self.loss.known(served, actual)
        if self.size is None:
            return losses
        # Divided by that size, the squared error of a forecast of zeros is its absolute error, so the two can be added.
        size = self.size[rows]
        return np.where(size > 0, self.loss.suited_to(1.0).known(served, actual) / np.where(size > 0, size, 1), losses)


def gives_way(loss: Loss) -> bool:
    """Whether another loss takes its place on sparse outcomes."""
    return loss.suited_to(1.0) != loss


def sparse_means(actual: Array, segment: Array | None) -> Array | None:
    """By row: the recent mean of its segment's outcomes up to that row, where they are sparse, else 0."""
    if not (actual == 0).any():
        return None
    frame = pl.DataFrame({"segment": np.zeros(len(actual)) if segment is None else segment}).with_row_index()
    means = np.zeros(len(actual))
    for members in frame.group_by("segment").agg("index")["index"]:
        rows = members.to_numpy()
        outcomes = np.nan_to_num(actual[rows])
        sales, totals = np.cumsum(outcomes != 0), np.concatenate([[0], np.cumsum(outcomes)])
        first, end = sales.searchsorted(sales - _SALES, side="right") * (sales > _SALES), np.arange(len(rows)) + 1
        is_sparse = np.minimum(sales, _SALES) <= (1 - SPARSE) * (end - first)
        means[rows] = is_sparse * (totals[end] - totals[first]) / (end - first)
    return means


def suit(loss: Loss, actual: Array, segment: Array | pl.Series | None = None) -> RowLosses:
    """Each segment gets the loss that suits its known outcomes."""
    if not gives_way(loss) or not (is_zero := actual == 0).any():
        return RowLosses(loss)
    group = np.zeros(len(actual), np.intp) if segment is None else pl.Series(segment).rank("dense").to_numpy() - 1
    size = np.where(np.isfinite(actual), np.abs(actual), 0)
    zeros, outcomes, total, squares = (
        np.bincount(group, each) for each in (is_zero, ~np.isnan(actual), size, np.minimum(size, 1e100) ** 2)
    )
    is_sparse = np.array([loss.suited_to(share) != loss for share in zeros / np.maximum(outcomes, 1)])
    # Where every outcome is zero, any loss favours zeros, and rightly.
    is_sparse &= total > 0
    if not is_sparse.any():
        return RowLosses(loss)
    if is_sparse[total > 0].all():
        return RowLosses(loss.suited_to(1.0))
    return RowLosses(loss, (is_sparse * squares / np.where(total > 0, total, 1))[group])
