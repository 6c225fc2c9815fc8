"""Volume against earlier periods, and decisions against the baseline's."""

import numpy as np

from whenfit.aggregate.blocks import even_cuts, in_chunks
from whenfit.aggregate.summary import Baseline, Cells, Sums
from whenfit.stats.arrays import Array, fill_nan, last_true, median, preceding, ratio

_EARLIER_PERIODS = 8
_CELLS_AT_ONCE = 50_000


def measure_volume(inputs: Sums, partial: Array, cycle: int, baseline: Baseline, reference_rate: Array) -> Sums:
    """By segment and period."""
    rows = inputs["rows"]
    whole = np.where((rows.cumsum(axis=1) > 0) & ~partial, rows, np.nan)
    cuts = even_cuts(len(rows), _CELLS_AT_ONCE // rows.shape[1])
    usual = in_chunks(
        lambda part: {"rows": median(preceding(whole[part], _EARLIER_PERIODS, cycle))}, cuts, side_by_side=True
    )
    expected = usual["rows"]
    scored, flagged = rows - inputs["unscored"], inputs.get("flagged", np.full(rows.shape, np.nan))
    early_rate = ratio(*((each * baseline.early).sum(axis=1) for each in (flagged, scored)))
    usual_rate = np.broadcast_to(fill_nan(reference_rate, early_rate)[:, None], rows.shape)
    if baseline.lags is not None:
        cells = Cells.where(rows > 0)
        usual_rate = cells.spread(ratio(*(cells.earlier(each[rows > 0], baseline.lags) for each in (flagged, scored))))
    return {
        "rows": rows.astype(np.int64),
        "expected_rows": expected,
        "ratio": ratio(whole, expected),
        "threshold_rate": ratio(flagged, scored),
        "baseline_threshold_rate": usual_rate,
        "decisions_changed": np.round(flagged - scored * usual_rate) + 0.0,
    }


def latest_whole(rows: Array, partial: Array) -> Array:
    """By segment, the last whole period with rows; failing that, the last with any."""
    whole = last_true((rows > 0) & ~partial)
    return np.where(whole >= 0, whole, np.maximum(last_true(rows > 0), 0))
