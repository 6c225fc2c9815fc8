"""From facts to the sentence of their kind."""

from collections.abc import Callable, Iterable
from inspect import getmembers, isfunction
from itertools import repeat
from typing import Any

import numpy as np

from whenfit.data.history import Scope
from whenfit.diagnose.facts import Facts
from whenfit.wording import performance, remarks, rules

SENTENCES: dict[str, Callable[..., str]] = {
    name: function
    for module in (performance, rules, remarks)
    for name, function in getmembers(module, isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
"""Each takes the scope and one segment's values, and gives a clause with no full stop."""


def describe(facts: Facts, rows: int, scope: Scope) -> list[str]:
    """A clause for each of the facts' `rows`."""
    columns = [_column(value, rows, scope) for value in facts.values.values()]
    by_row = zip(*columns, strict=True) if columns else repeat((), rows)
    arguments = (dict(zip(facts.values, row, strict=True)) for row in by_row)
    if template := rules.TEMPLATES.get(facts.kind):
        return [template.format_map(values) for values in arguments]
    sentence = SENTENCES[facts.kind]
    return [sentence(scope, **values) for values in arguments]


def _column(value: Any, rows: int, scope: Scope) -> Iterable[Any]:
    if isinstance(value, Facts):
        return describe(value, rows, scope)
    if isinstance(value, list):
        return zip(*(describe(facts, rows, scope) for facts in value), strict=True)
    # Plain numbers are much quicker to format than NumPy's.
    return value.tolist() if isinstance(value, np.ndarray) else repeat(value, rows)
