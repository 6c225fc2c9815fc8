"""A staleness trigger over the rows of a table, as the timer that it equals."""

import math
from dataclasses import dataclass

import polars as pl

from whenfit.allocation.amounts import Layout, Sheet, check_amount
from whenfit.allocation.equivalence import age_at, highest_score, score_at
from whenfit.allocation.exposure import exposure, staleness
from whenfit.config.errors import InputError
from whenfit.data.columns.roles import as_text
from whenfit.data.sources.tables import Source
from whenfit.stats.arrays import ratio


@dataclass(frozen=True, repr=False, eq=False)
class EquivalenceData:
    threshold: float
    timer: float | None
    """Periods between refits; None where the score never reaches the threshold."""
    period: str | None
    mean_score: float
    """The score averaged over time under that timer."""
    highest_score: float
    parts: pl.DataFrame
    """Each row's staleness when the trigger fires, and its share of the score."""


def match_trigger(table: Source, layout: Layout, threshold: float | None, timer: float | None) -> EquivalenceData:
    if (threshold is None) == (timer is None):
        raise InputError("equivalence", "it needs a threshold or a timer.", "Give one of --threshold and --timer.")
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
    return EquivalenceData(
        threshold=threshold,
        timer=timer if math.isfinite(timer) else None,
        period=layout.settings.period,
        mean_score=float(exposure(weight, rate, 1 / timer).sum() / weight.sum()),
        highest_score=highest_score(weight, rate),
        parts=pl.DataFrame(labels).with_columns(weight=weight, rate=rate, staleness=stale, share=share),
    )
