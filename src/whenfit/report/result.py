"""What every result can do."""

import io
import json
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import polars as pl

from whenfit.config.errors import InputError
from whenfit.config.outputs import write_output
from whenfit.config.words import printable
from whenfit.report.page.document import Section, write_page
from whenfit.stats.frames import records, strict

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.text import Text

Destination: TypeAlias = str | os.PathLike[str] | None

_INPUTS = frozenset([".parquet", ".csv", ".tsv", ".json", ".jsonl", ".gz", ".xlsx", ".arrow", ".toml", ".db", ".py"])
_ROWS_AT_ONCE = 20_000


class Result(ABC):
    """Prints the same view in a terminal, a REPL and a notebook."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Strict JSON values: what the command prints with `--json`."""

    @abstractmethod
    def __rich__(self) -> "RenderableType": ...

    def _json(self) -> Iterator[str]:
        """`to_dict` as JSON, in parts."""
        yield json.dumps(self.to_dict(), allow_nan=False)

    def _recorded(self) -> "Console":
        from rich.console import Console

        console = Console(file=io.StringIO(), record=True, width=110, force_jupyter=False)
        console.print(self)
        return console

    def __repr__(self) -> str:
        text = "\n".join(line.rstrip() for line in self._recorded().export_text().splitlines())
        # Escaped where standard output lacks a character, so that printing cannot fail.
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        return text.encode(encoding, "backslashreplace").decode(encoding)

    def _repr_html_(self) -> str:
        page = '<pre style="line-height:1.3;overflow-x:auto">{code}</pre>'
        return self._recorded().export_html(inline_styles=True, code_format=page)


class Tabular(Result):
    """A result whose tables may be long, so that its JSON is written straight from them."""

    @abstractmethod
    def _fields(self) -> dict[str, Any]:
        """Those of `to_dict`, with frames in place of lists of records."""

    def to_dict(self) -> dict[str, Any]:
        return {
            name: records(each) if isinstance(each, pl.DataFrame) else each for name, each in self._fields().items()
        }

    def _json(self) -> Iterator[str]:
        for place, (name, value) in enumerate(self._fields().items()):
            yield f"{', ' if place else '{'}{json.dumps(name)}: "
            yield from _json_of(value) if isinstance(value, pl.DataFrame) else [json.dumps(value, allow_nan=False)]
        yield "}"


class Paged(Result):
    """A result that is also a page."""

    @abstractmethod
    def _sections(self) -> list[Section]: ...

    def to_html(self, path: Destination = None, *, title: str | None = None, beside: "Paged | None" = None) -> str:
        """One page that works offline, also written to `path` if given. `beside` adds another result's tabs."""
        sections = {each.name: each for result in (self, beside) if result is not None for each in result._sections()}
        return saved(write_page(list(sections.values()), title), path)


def saved(text: str, path: Destination) -> str:
    """`text`, after writing it to `path` in one step, if there is one."""
    if path is None:
        return text
    if Path(path).suffix.lower() in _INPUTS:
        raise InputError(str(path), "a report under this name could replace your data.", "Name another file.")
    write_output(path, text)
    return text


def _json_of(frame: pl.DataFrame) -> Iterator[str]:
    yield "["
    for place, part in enumerate(frame.iter_slices(_ROWS_AT_ONCE)):
        text = "," * bool(place) + strict(part).write_json()[1:-1]
        # Escaped, so that it passes through any encoding and cannot drive a terminal.
        yield text if text.isascii() else re.sub(r"[^\x00-\x7f]+", lambda found: json.dumps(found[0])[1:-1], text)
    yield "]"


def plain(text: str, style: str = "") -> "Text":
    """Text that is shown as it is: never markup, never a control sequence."""
    from rich.text import Text

    return Text(printable(text), style=style)


def grid(headings: Sequence[str], rows: Iterable[Sequence[str]], *, left: int = 1) -> "RenderableType":
    """A plain table whose first `left` columns are words and the rest figures."""
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="bold")
    for place, heading in enumerate(headings):
        table.add_column(plain(heading), justify="left" if place < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    return table
