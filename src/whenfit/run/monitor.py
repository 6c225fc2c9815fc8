"""`whenfit.monitor`."""

import os
from typing import Any

from whenfit.core.view import Progress
from whenfit.read.config import read_request
from whenfit.read.tables import Source, reading
from whenfit.read.view import read_view
from whenfit.report.monitor import Monitor
from whenfit.run.measure import tabulate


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
        return tabulate(read_view(request), request.settings, progress)
