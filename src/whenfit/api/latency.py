"""`whenfit.latency`."""

from datetime import timedelta
from typing import Literal, TypedDict, Unpack

from whenfit.allocation.latency import Drop, find_routes
from whenfit.config.settings import check_options
from whenfit.report.latency import Latency


class LatencyKeywords(TypedDict, total=False):
    """The options of `latency`."""

    alpha: float | None
    power: float | None
    decision_cost: float | None
    drops_per_year: float | None
    proxy_correlation: float | None
    proxy_delay: str | timedelta | None
    label_cost: float | None
    sample_per_month: float | None
    sample_delay: str | timedelta | None


def latency(
    before: float,
    after: float,
    *,
    cases_per_month: float,
    label_delay: str | timedelta | Literal[0],
    **options: Unpack[LatencyKeywords],
) -> Latency:
    """The cases and days until a drop in a rate, such as precision, can be seen; and what faster outcomes would save.

    Args:
        before: The rate now.
        after: The rate after the drop.
        cases_per_month: The cases that the rate is measured on. A month is 30 days.
        label_delay: How long outcomes take, such as "90d".
        **options: A proxy, a paid sample and the costs. docs/reference.md lists them.

    Returns:
        A `Latency`, with the `cases` and `days` that the outcomes take, and a row for each route in `to_frame()`.

    Example:
        >>> import whenfit
        >>> wait = whenfit.latency(0.6, 0.5, cases_per_month=300, label_delay="90d")
        >>> wait.cases, wait.days
        (385, 129)
    """
    rates = {"before": before, "after": after, "cases_per_month": cases_per_month, "label_delay": label_delay}
    given = {name: value for name, value in {**rates, **options}.items() if value is not None}
    drop = check_options(Drop, given, "options")
    return Latency(drop.before, drop.after, tuple(find_routes(drop)))
