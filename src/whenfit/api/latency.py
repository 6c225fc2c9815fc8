"""`whenfit.latency`."""

from datetime import timedelta
from typing import Any

from whenfit.allocation.latency import Drop, find_routes
from whenfit.config.settings import check_options
from whenfit.report.latency import Latency


def latency(
    before: float, after: float, *, cases_per_month: float, label_delay: str | timedelta, **options: Any
) -> Latency:
    """The cases and days until a drop in a rate, such as precision, can be seen; and what faster outcomes would save.

    Args:
        before: The rate now.
        after: The rate after the drop.
        cases_per_month: The cases that the rate is measured on. A month is 30 days.
        label_delay: How long outcomes take, such as "90d".
        **options: A proxy, a paid sample and the costs. docs/reference.md lists them.
    """
    given = {
        "before": before,
        "after": after,
        "cases_per_month": cases_per_month,
        "label_delay": label_delay,
        **options,
    }
    drop = check_options(Drop, {name: value for name, value in given.items() if value is not None}, "options")
    return Latency(drop.before, drop.after, tuple(find_routes(drop)))
