"""Where the spans that users declare lie among a log's segments and periods."""

from datetime import time, timedelta

import numpy as np

from whenfit.config.errors import InputError, suggest
from whenfit.config.records import Span
from whenfit.data.history import Scope
from whenfit.stats.arrays import Array
from whenfit.stats.periods import to_instant


def bounds(span: Span, scope: Scope) -> tuple[int, int]:
    """Its first instant, and the first after it."""
    last, zone = span.until or span.since, scope.periods.timezone
    start = to_instant(span.since, zone)
    end = to_instant(last + (timedelta(days=1) if last.time() == time() else timedelta(microseconds=1)), zone)
    if end <= start:
        raise InputError(f"since = {span.since:%Y-%m-%d}", f"it ends earlier, on {last:%Y-%m-%d}.", "Correct until.")
    return start, end


def members(span: Span, scope: Scope, setting: str) -> Array:
    """By segment. A span that has yet to begin has none."""
    names = scope.segments["segment"]
    if bounds(span, scope)[0] >= scope.as_of:
        return np.zeros(len(names), dtype=bool)
    for name in (name for name in span.segments if name not in names):
        raise InputError(setting, f'the log has no segment "{name}".', f"{suggest(name, names)}Correct or remove it.")
    return np.asarray(names.is_in(span.segments).to_numpy() | (not span.segments))


def covered(span: Span, scope: Scope, setting: str) -> Array:
    """The segment-periods that it touches."""
    (start, end), edges = bounds(span, scope), scope.periods.edges
    return np.asarray(members(span, scope, setting)[:, None] & (edges[:-1] < end) & (edges[1:] > start))
