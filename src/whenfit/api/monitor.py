"""`whenfit.monitor`."""

from typing import Unpack

from whenfit.api.arguments import FilePath
from whenfit.api.keywords import (
    PlanKeywords,
)
from whenfit.data.history import Progress
from whenfit.data.load import read_history
from whenfit.data.request import read_request
from whenfit.data.sources.tables import Source, reading
from whenfit.monitoring.measure import tabulate
from whenfit.report.monitor import Monitor


def monitor(
    log: Source | None = None,
    labels: Source | None = None,
    *,
    reference: Source | None = None,
    config: FilePath | None = None,
    progress: Progress | None = None,
    **settings: Unpack[PlanKeywords],
) -> Monitor:
    """Measure volume, inputs, scores and performance, by segment and period.

    Takes the same tables and settings as `plan`.

    Returns:
        A `Monitor`, whose tables are Polars frames: `columns`, `performance`, `volume` and more.

    Example:
        >>> import polars as pl, whenfit
        >>> log = pl.DataFrame({"time": ["2024-07-01", "2024-07-02"], "prediction": 10.0, "actual": [12, 16]})
        >>> whenfit.monitor(log, period="week").performance.select("rows", "mae").row(0)
        (2, 4.0)
    """
    request = read_request({"log": log, "labels": labels, "reference": reference, **settings}, config)
    with reading(request.name):
        return Monitor(**vars(tabulate(read_history(request), request.settings, progress)))
