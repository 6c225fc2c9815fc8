"""`whenfit.monitor`."""

import os
from typing import Any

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
    config: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Monitor:
    """Measure volume, inputs, scores and performance, by segment and period.

    Takes the same tables and settings as `plan`.
    """
    request = read_request({"log": log, "labels": labels, "reference": reference, **settings}, config)
    with reading(request.name):
        return Monitor(**vars(tabulate(read_history(request), request.settings, progress)))
