"""`whenfit.equivalence`."""

from typing import Unpack

from whenfit.allocation.amounts import Layout
from whenfit.allocation.triggers import match_trigger
from whenfit.api.arguments import RateKeywords
from whenfit.data.sources.tables import Source
from whenfit.report.equivalence import Equivalence


def equivalence(
    table: Source, *, threshold: float | None = None, timer: float | None = None, **reading: Unpack[RateKeywords]
) -> Equivalence:
    """The timer that a threshold on a weighted staleness score equals, or the threshold that a timer equals.

    `table` has a row for each segment, or for each segment and `source`, with its `weight`, its `rate`
    of change per period and optionally a `sensitivity` that multiplies the weight. Give either
    `threshold`, between 0 and 1, or `timer`, in periods. The other options are those of `allocate`.

    Returns:
        An `Equivalence`, with both the `threshold` and the `timer`. The timer is None if the trigger never fires.

    Example:
        >>> import polars as pl, whenfit
        >>> segments = pl.DataFrame({"segment": ["lisbon", "porto"], "weight": [8, 1], "rate": [0.3, 0.05]})
        >>> round(whenfit.equivalence(segments, timer=2).threshold, 2)
        0.41
    """
    return Equivalence(**vars(match_trigger(table, Layout.of(reading), threshold, timer)))
