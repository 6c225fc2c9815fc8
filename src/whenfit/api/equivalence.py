"""`whenfit.equivalence`."""

import math
from typing import Any

import polars as pl

from whenfit.allocation.amounts import Layout, Sheet, check_amount
from whenfit.allocation.equivalence import age_at, highest_score, score_at
from whenfit.allocation.exposure import exposure, staleness
from whenfit.config.errors import InputError
from whenfit.data.columns.roles import as_text
from whenfit.data.sources.tables import Source
from whenfit.report.equivalence import Equivalence
from whenfit.stats.arrays import ratio


def equivalence(
    table: Source, *, threshold: float | None = None, timer: float | None = None, **reading: Any
) -> Equivalence:
    """The timer that a threshold on a weighted staleness score equals, or the threshold that a timer equals.

    `table` has a row for each segment, or for each segment and `source`, with its `weight`, its `rate`
    of change per period and optionally a `sensitivity` that multiplies the weight. Give either
    `threshold`, between 0 and 1, or `timer`, in periods. The other options are those of `allocate`.
    """
    if (threshold is None) == (timer is None):
        raise InputError("equivalence", "it needs a threshold or a timer.", "Give one of --threshold and --timer.")
    layout = Layout.of(reading)
    sheet = Sheet(table, "table", layout, ("weight", "rate", "sensitivity"))
    weight, rate = sheet.weights() * sheet.amounts("sensitivity", absent=1.0), sheet.amounts("rate")
    if not weight.any():
        raise InputError(sheet.table.name, "every weight is 0, so there is no score.", "Give some rows a weight.")
    if threshold is None:
        timer = check_amount("timer", timer, positive=True)
        threshold = score_at(weight, rate, timer)
    else:
        threshold = check_amount("threshold", threshold, positive=True, most=1)
        timer = age_at(weight, rate, threshold)

    source = sheet.table.find("source")
    labels = [sheet.series(as_text(sheet.table, source).alias("source"))] if source else []
    if not source or layout.settings.segment or sheet.table.find("segment"):
        labels.insert(0, sheet.segments())
    # Where the trigger never fires, the rows describe the score's limit.
    stale = staleness(rate, timer) if math.isfinite(timer) else (rate > 0).astype(float)
    share = pl.Series(ratio(weight * stale, (weight * stale).sum()), nan_to_null=True)
    return Equivalence(
        threshold=threshold,
        timer=timer if math.isfinite(timer) else None,
        period=layout.settings.period,
        mean_score=float(exposure(weight, rate, 1 / timer).sum() / weight.sum()),
        highest_score=highest_score(weight, rate),
        parts=pl.DataFrame(labels).with_columns(weight=weight, rate=rate, staleness=stale, share=share),
    )
