"""Paths and frames into lazy Polars frames."""

import csv
import glob
import io
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from whenfit.core.errors import InputError, flag, suggest

Source: TypeAlias = Any
"""A path to a file, folder or glob, or a Polars, pandas or Arrow frame."""

PARQUET = (".parquet", ".pq", ".parq")
TEXT = (".csv", ".tsv", ".txt")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SMALL_VALUES = 40_000_000
KEPT_TEXT_BYTES = 1 << 30


@dataclass(frozen=True)
class Table:
    name: str
    frame: pl.LazyFrame
    schema: pl.Schema
    is_text: bool = False
    """Every column was read as text and has yet to be given a type."""
    rows: int = 0

    @property
    def is_small(self) -> bool:
        """Several passes read each table, so a small one is decoded once and kept."""
        return self.rows * len(self.schema) <= SMALL_VALUES

    def find(self, column: str) -> str | None:
        """The table's own spelling of a column name, whatever its case and padding."""
        if column in self.schema:
            return column
        alike = [name for name in self.schema if _plain(name) == _plain(column)]
        return alike[0] if len(alike) == 1 else None

    def require(self, column: str, setting: str | None = None) -> str:
        if (found := self.find(column)) is not None:
            return found
        names = self.schema.names()
        listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
        repair = f"Name the right one with {flag(setting)}. " if setting else ""
        raise InputError(
            self.name, f'there is no column "{column}".', f"{suggest(column, names)}{repair}The columns are: {listed}."
        )


def open_table(source: Source, name: str, encoding: str | None = None) -> Table:
    """Open a table that has rows. `name` stands for it in messages, unless it has a path."""
    is_path = isinstance(source, str | os.PathLike)
    name = str(source) if is_path else name
    with reading(name):
        table = _open_files(name, encoding) if is_path else _open_frame(source, name)
        rows = table.frame.select(pl.len()).collect().item()
        if rows == 0:
            raise InputError(name, "the table has no rows.", "Check the query or export that made it.")
        table = replace(table, rows=rows)
        return replace(table, frame=table.frame.collect().lazy()) if table.is_small else table


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Report a file that cannot be decoded as bad input."""
    faults = pl.exceptions
    try:
        yield
    except (faults.ComputeError, faults.SchemaError, faults.NoDataError, faults.ColumnNotFoundError, OSError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        repair = "Check that it is whole Parquet or CSV, with the same columns in every row and file."
        raise InputError(name, f"it cannot be read ({cause}).", repair) from error


def _plain(name: str) -> str:
    return "_".join(name.casefold().split())


def _open_frame(source: Source, name: str) -> Table:
    pandas = sys.modules.get("pandas")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        frame = source.lazy()
    elif pandas is not None and isinstance(source, pandas.DataFrame):
        frame = _from_pandas(source, name).lazy()
    elif hasattr(source, "__arrow_c_stream__"):
        frame = pl.DataFrame(source).lazy()
    else:
        raise InputError(
            name, f"a {type(source).__name__} is not a table.", "Pass a path, or a Polars, pandas or Arrow frame."
        )
    return Table(name, frame, frame.collect_schema())


def _from_pandas(source: Any, name: str) -> pl.DataFrame:
    levels = [level for level in source.index.names if level is not None and level not in source.columns]
    try:
        return pl.DataFrame(pl.from_pandas(source.reset_index(levels) if levels else source))
    except (TypeError, ValueError) as error:
        repair = "Give each column its own name and one type, for example with astype."
        raise InputError(name, f"the pandas frame cannot be converted ({error}).", repair) from error


def _open_files(name: str, encoding: str | None) -> Table:
    paths = _list_files(name)
    kinds = {path.suffix.lower() in PARQUET for path in paths}
    if len(kinds) > 1:
        raise InputError(name, "it holds both Parquet and text files.", "Pick one kind with a glob such as *.parquet.")
    if kinds == {True}:
        frame = pl.scan_parquet(paths, glob=False, hive_partitioning=Path(name).is_dir())
        return Table(name, frame, frame.collect_schema())
    frame = pl.concat([_scan_text(path, encoding) for path in paths], how="diagonal")
    if sum(path.stat().st_size for path in paths) <= KEPT_TEXT_BYTES:
        frame = frame.collect().lazy()
    return Table(name, frame, frame.collect_schema(), is_text=True)


def _list_files(name: str) -> list[Path]:
    path = Path(name).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in path.rglob("[!._]*") if file.suffix.lower() in PARQUET + TEXT[:2]]
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := sorted(file for file in found if file.is_file()):
        return files
    fault = "the folder holds no Parquet or CSV file." if path.is_dir() else "there is no such file."
    raise InputError(name, fault, "Check the path.")


def _scan_text(path: Path, encoding: str | None) -> pl.LazyFrame:
    text = _decode(path, encoding)
    lines = [line for line in text[:65536].splitlines() if line.strip()]
    if not lines:
        raise InputError(str(path), "the file is empty.", "Check the query or export that made it.")
    separator = max(",;\t|", key=lambda mark: len(next(csv.reader(lines[:1], delimiter=mark))))
    names = [name.strip() for name in next(csv.reader(lines[:1], delimiter=separator))]
    if len(names) == 1:
        fault = f'the first line, "{lines[0][:60]}", is not a row of column names.'
        raise InputError(str(path), fault, "Remove any lines above the column names, or save it as CSV or Parquet.")
    if repeated := [name for name, times in Counter(filter(None, names)).items() if times > 1]:
        raise InputError(str(path), f'the column "{repeated[0]}" appears twice.', "Rename or remove one of them.")
    frame = pl.scan_csv(io.BytesIO(text.lstrip("\r\n").encode()), separator=separator, infer_schema=False)
    # Nameless columns are a saved row index or a spreadsheet's margin.
    named = [pl.nth(i).str.strip_chars().replace("", None).alias(name) for i, name in enumerate(names) if name]
    return frame.select(named).filter(pl.any_horizontal(pl.all().is_not_null()))


def _decode(path: Path, encoding: str | None) -> str:
    from charset_normalizer import from_path

    match = from_path(path, cp_isolation=[encoding] if encoding else ENCODINGS, threshold=1).best()
    if match is None:
        fault = f"it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}."
        raise InputError(str(path), fault, "Name its encoding with --encoding, or save it as CSV or Parquet.")
    return str(match).removeprefix("\ufeff")
