"""Other tools' tables."""

from datetime import date, timedelta

import numpy as np
import polars as pl

MONDAY = date(2024, 1, 1)


def _forecasts():
    rng = np.random.default_rng(0)
    truth = {(name, week): round(rng.normal(100, 9)) for name in ("01", "US") for week in range(14)}
    rows = [
        (
            name,
            MONDAY + timedelta(weeks=week),
            MONDAY + timedelta(weeks=week + ahead),
            round(rng.normal(100, 3), 1),
            truth[name, week + ahead],
        )
        for name in ("01", "US")
        for week in range(12)
        for ahead in (1, 2)
    ]
    log = pl.DataFrame(rows, ["segment", "issued_at", "time", "prediction", "actual"], orient="row")
    return log.with_columns(lower=pl.col("prediction") - 8, upper=pl.col("prediction") + 8)


FORECASTS = _forecasts()
NIXTLA = FORECASTS.select(
    **{"unique_id": "segment", "ds": "time", "cutoff": "issued_at", "y": "actual", "ETS": "prediction"},
    **{"ETS-lo-95": pl.col("lower") - 5, "ETS-lo-80": "lower", "ETS-hi-80": "upper", "ETS-hi-95": pl.col("upper") + 5},
)
