"""Refusing a log whose counts would not fit in memory, before any of them is made."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from whenfit.config import words
from whenfit.config.errors import InputError
from whenfit.data.history import History

_FEW_CELLS = 100_000
"""The figures below were measured on millions of segment-periods, and say little of so few."""
_RESERVED_BYTES = 1.5e9
"""The address space that Polars and NumPy take before any work."""
_RESIDENT_SHARE = 0.75
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def refuse_oversize(history: History, *, for_verdicts: bool) -> None:
    segments, periods = history.scope.shape
    if segments * periods < _FEW_CELLS:
        return
    needed = bytes_needed(history, for_verdicts=for_verdicts)
    address_space, memory = _limits()
    for wanted, limit in ((needed + _RESERVED_BYTES, address_space), (needed * _RESIDENT_SHARE, memory)):
        if wanted > limit:
            features = words.counted(len(history.scope.columns) - 1, "feature")
            raise InputError(
                "period",
                f"{words.counted(segments, 'segment')} over {history.scope.periods.count(periods)}, with {features}, "
                f"need about {wanted / 1e9:,.1f} GB of memory; the limit here is {limit / 1e9:,.1f} GB.",
                "Choose a longer --period, fewer --features or a shorter log, or allow more memory.",
            )


def bytes_needed(history: History, *, for_verdicts: bool) -> int:
    """Peak address space, as measured: so much for every segment-period, and more for each one that has rows."""
    cells, features = math.prod(history.scope.shape), len(history.scope.columns) - 1
    is_classifier = history.scope.task == "classifier"
    if for_verdicts:
        every, filled = 360 + 140 * features, 1150 if features else 650 * is_classifier
    else:
        every, filled = 300, 540 + 330 * features + 420 * is_classifier
    return cells * every + min(history.size, cells) * filled


def _limits() -> tuple[float, float]:
    """On this process's address space, and on its memory."""
    if sys.platform == "win32":
        return math.inf, math.inf
    import resource

    allowed = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    address_space, data = (math.inf if each == resource.RLIM_INFINITY else each for each in allowed)
    memory = min(data, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    # Outside a container the file is absent, or says "max".
    with suppress(OSError, ValueError):
        memory = min(memory, int(_CONTAINER_LIMIT.read_text()))
    return address_space, memory
