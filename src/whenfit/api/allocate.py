"""`whenfit.allocate`."""

from datetime import date
from typing import Unpack

from whenfit.allocation.amounts import Layout
from whenfit.allocation.evidence import ChangeLog
from whenfit.allocation.sharing import share_budget
from whenfit.api.arguments import RateKeywords
from whenfit.data.sources.tables import Source
from whenfit.report.allocation import Allocation


def allocate(
    table: Source,
    *,
    budget: float,
    min_refits: float | None = None,
    max_refits: float | None = None,
    changes: Source | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    calendar: int | None = None,
    start: str | date | None = None,
    **reading: Unpack[RateKeywords],
) -> Allocation:
    """Share a refit budget among segments so that the least weight is stale.

    `table` has the columns `segment`, `weight`, `rate` (changes per period) and optionally `cost`,
    `min_refits`, `max_refits` and `age`. `budget` is the refit cost per period. `changes` is a table of
    change events or checks, watched from `since` to `until`, from which to estimate the rates instead.
    `calendar` asks for the dates of the refits in that many periods from `start`, by default today.
    Both need `period`. The other options name columns (`segment`, `weight`, `rate`, `cost`, `time`) or
    say how values are spelt (`decimal`, `encoding`, `date_format`, `timezone`).

    Returns:
        An `Allocation`, with each segment's `refits` per period in `to_frame()`, and the `saving` over a timer.

    Example:
        >>> import polars as pl, whenfit
        >>> segments = pl.DataFrame({"segment": ["lisbon", "porto"], "weight": [8, 1], "rate": [0.3, 0.05]})
        >>> whenfit.allocate(segments, budget=2).to_frame()["refits"].round(1).to_list()
        [1.7, 0.3]
    """
    layout, watched = Layout.of(reading), ChangeLog(changes, since, until)
    return Allocation(**vars(share_budget(table, layout, watched, budget, min_refits, max_refits, calendar, start)))
