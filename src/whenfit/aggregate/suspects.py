"""Features that should not be watched: identifiers, and those that give the outcome away."""

import polars as pl

from whenfit.config.words import percent
from whenfit.data.history import History

_SAMPLE = 100_000
_FEWEST_ROWS = 100
_BINS = 50


def find_suspects(history: History) -> dict[str, str]:
    """Each with the reason."""
    scope = history.scope
    rows = history.rows.gather_every(history.size // _SAMPLE + 1).collect()
    if len(rows) < _FEWEST_ROWS:
        return {}
    labelled = rows.filter(pl.col("actual").is_finite())
    is_measurable = len(labelled) >= _FEWEST_ROWS and not scope.classes
    model_leaves = _unexplained(labelled, "prediction", numeric=True) if is_measurable else 0
    suspects = {}
    for column in scope.columns[:-1]:
        values = rows[column.key].drop_nulls()
        if column.is_identifier and len(values) >= _FEWEST_ROWS and values.n_unique() > 0.95 * len(values):
            suspects[column.name] = "looks like an id: nearly every row has its own value"
        elif _follows_outcome(rows, column.key):
            suspects[column.name] = "may leak the outcome: it is filled only where the outcome is known"
        elif is_measurable and (leaves := _unexplained(labelled, column.key, column.numeric)) < min(
            0.2, model_leaves / 4
        ):
            explained = (
                f"alone it explains {percent(1 - leaves)} of it, and the model {percent(max(1 - model_leaves, 0))}"
            )
            suspects[column.name] = f"may leak the outcome: {explained}"
    return suspects


def _follows_outcome(rows: pl.DataFrame, key: str) -> bool:
    is_known, is_filled = rows["actual"].is_not_null(), rows[key].is_not_null()
    if min(is_known.sum(), (~is_known).sum()) < _FEWEST_ROWS // 2:
        return False
    return bool(not is_filled.filter(~is_known).any() and is_filled.filter(is_known).to_numpy().mean() > 0.9)


def _unexplained(rows: pl.DataFrame, key: str, numeric: bool) -> float:
    """The share of the variance of the outcome's rank that is left, with each row told from the others of its bin."""
    value, outcome = pl.col(key), pl.col("actual").rank()
    bins = min(_BINS, len(rows) // 10)
    pairs = rows.select(bin=value.rank("min").cast(pl.Int64) * bins // len(rows) if numeric else value, y=outcome)
    y = pl.col("y")
    others = ((y.sum().over("bin") - y) / (pl.len().over("bin") - 1)).fill_nan(y.mean())
    return float(pairs.select((((y - others) ** 2).mean() / y.var()).fill_nan(1)).item())
