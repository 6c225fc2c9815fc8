"""The body of a request or a response into records of text."""

import base64
import csv
import json
from collections.abc import Iterator
from typing import Any, TypeAlias

Record: TypeAlias = dict[str, str | None]

# Keys that only wrap the rows, or one row's values.
_WRAPPERS = ("instances", "inputs", "records", "predictions", "outputs", "data", "features")


def records_of(data: str | None, encoding: str | None, stem: str, expected: int = 0) -> list[Record]:
    """Values without names are `STEM_0`, `STEM_1` and so on. A body that is neither CSV nor JSON has none.

    One flat list is one row, unless that many rows are `expected`.
    """
    try:
        text = base64.b64decode(data or "").decode() if encoding == "BASE64" else data or ""
        lines = [line for line in text.splitlines() if line.strip()]
        rows = _json_rows(text, lines) if text.lstrip().startswith(("{", "[")) else list(csv.reader(lines))
    except (ValueError, csv.Error, RecursionError):
        return []
    if expected > 1 and len(rows) == 1:
        rows = _transposed(rows[0], expected)
    return [dict(_leaves(row, "", stem)) for row in rows]


def _json_rows(text: str, lines: list[str]) -> list[Any]:
    is_one_a_line = all(line.startswith(("{", "[")) and line.endswith(("}", "]")) for line in lines)
    body = _unwrapped(list(map(json.loads, lines)) if is_one_a_line and len(lines) > 1 else json.loads(text))
    is_rows = isinstance(body, list) and all(isinstance(row, list | dict) for row in body)
    return list(map(_unwrapped, body)) if is_rows else [body]


def _unwrapped(body: Any) -> Any:
    while isinstance(body, dict) and len(body) == 1 and next(iter(body)) in _WRAPPERS:
        (body,) = body.values()
    return body


def _transposed(row: Any, rows: int) -> list[Any]:
    if isinstance(row, list):
        return row if len(row) == rows else [row]
    columns = {name: values for name, values in row.items() if isinstance(values, list) and len(values) == rows}
    return (
        [row | {name: values[place] for name, values in columns.items()} for place in range(rows)] if columns else [row]
    )


def _leaves(value: Any, name: str, stem: str) -> Iterator[tuple[str, str | None]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{name}.{key}" if name else key, stem)
    elif isinstance(value, list):
        for place, inner in enumerate(value):
            yield from _leaves(inner, name if len(value) == 1 else f"{name or stem}_{place}", stem)
    else:
        yield name or stem, None if value is None else str(value).strip() or None
