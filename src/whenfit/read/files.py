"""Files, folders and globs into one lazy frame."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from whenfit.core.errors import InputError
from whenfit.read.listing import SUFFIXES, File, kind_of, list_local
from whenfit.read.records import read_records
from whenfit.read.s3 import list_s3
from whenfit.read.text import read_csv

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_WITH_SHEET = re.compile(f"(.*(?:{'|'.join(map(re.escape, SUFFIXES['Excel']))}))#(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Files:
    frame: pl.LazyFrame
    is_text: bool
    partitions: frozenset[str]
    """The columns that come from folder names."""
    parts: dict[str, pl.LazyFrame]
    """Each file's rows, in the order of `frame`."""
    notes: list[str]


def open_files(name: str, encoding: str | None) -> Files:
    name, sheet = match.groups() if (match := _WITH_SHEET.fullmatch(name)) else (name, None)
    files, notes = list_s3(name) if name.startswith("s3://") else list_local(name)
    kinds = {kind_of(file.name) == "Parquet" for file in files}
    if len(kinds) > 1:
        raise InputError(name, "it holds both Parquet and text files.", "Pick one kind with a glob such as *.parquet.")
    is_text = kinds == {False}
    if is_text:
        read = {file.name: _read_text(file, encoding, sheet) for file in files}
        notes += [note for _, said in read.values() for note in said]
        parts = {each: rows.lazy() for each, (rows, _) in read.items()}
    else:
        parts = {file.name: pl.scan_parquet(file.content, glob=False, hive_partitioning=False) for file in files}
    schemas = {each: _schema_of(each, rows) for each, rows in parts.items()}
    if not is_text:
        _refuse_clashes(schemas)
    partitions = frozenset(key for file in files for key in file.partition if key not in schemas[file.name])
    # One scan for each layout, since a log gains and loses columns over its life.
    layouts = defaultdict(list)
    for file in files:
        is_scanned = isinstance(file.content, Path) and not is_text
        layouts[(*schemas[file.name].items(), *file.partition) if is_scanned else file.name].append(file)
    frames = [_with_partitions(alike, parts[alike[0].name], schemas[alike[0].name]) for alike in layouts.values()]
    parts = {file.name: parts[file.name] for alike in layouts.values() for file in alike}
    return Files(pl.concat(frames, how="diagonal_relaxed"), is_text, partitions, parts, notes)


def _read_text(file: File, encoding: str | None, sheet: str | None) -> tuple[pl.DataFrame, list[str]]:
    if kind_of(file.name) == "Excel":
        from whenfit.read.excel import read_excel

        return read_excel(file, sheet)
    return read_csv(file, encoding) if kind_of(file.name) == "CSV" else (read_records(file, encoding), [])


def _with_partitions(alike: list[File], first: pl.LazyFrame, schema: pl.Schema) -> pl.LazyFrame:
    """Folder names are text, so that 01 and 1 stay apart."""
    partition = alike[0].partition
    if len(alike) > 1:
        paths, hive = [Path(file.name) for file in alike], {key: schema.get(key, pl.String()) for key in partition}
        return pl.scan_parquet(paths, glob=False, hive_partitioning=bool(hive), hive_schema=hive or None)
    values = {key: None if value == _NULL_PARTITION else value for key, value in partition.items() if key not in schema}
    if values and schema:
        return first.with_columns(pl.lit(value, pl.String).alias(key) for key, value in values.items())
    return first


def _schema_of(name: str, rows: pl.LazyFrame) -> pl.Schema:
    try:
        return rows.collect_schema()
    except (pl.exceptions.PolarsError, OSError) as error:
        fault = f"it cannot be read as Parquet ({str(error).splitlines()[0]})."
        raise InputError(name, fault, "Check that it was written to its end, or remove it.") from error


def _refuse_clashes(schemas: dict[str, pl.Schema]) -> None:
    def kind(dtype: pl.DataType) -> object:
        if isinstance(dtype, pl.Datetime):
            return dtype.time_zone
        return pl.Float64 if dtype.is_numeric() else pl.String if dtype == pl.Categorical else dtype.base_type()

    first_seen: dict[str, tuple[pl.DataType, str]] = {}
    for columns, name in {tuple(schema.items()): name for name, schema in schemas.items()}.items():
        for column, dtype in columns:
            usual, where = (dtype, name) if dtype == pl.Null else first_seen.setdefault(column, (dtype, name))
            if kind(dtype) != kind(usual):
                fault = f'column "{column}" holds {dtype}, but {usual} in {where}.'
                raise InputError(name, fault, "Give it one type in every file.")
