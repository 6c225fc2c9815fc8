"""Files, folders and globs into one lazy frame."""

import glob
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from whenfit.core.errors import InputError
from whenfit.read.text import read_csv

_PARQUET = (".parquet", ".pq", ".parq")
_CSV = (".csv", ".tsv")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def open_files(name: str, encoding: str | None) -> tuple[pl.LazyFrame, bool, frozenset[str]]:
    """The rows, whether they are text, and the columns that come from folder names such as `country=PT`."""
    paths = _list_files(name)
    kinds = {path.suffix.lower() in _PARQUET for path in paths}
    if len(kinds) > 1:
        raise InputError(name, "it holds both Parquet and text files.", "Pick one kind with a glob such as *.parquet.")
    is_text = kinds == {False}
    folders = {path: {} if Path(name).is_file() else _partition_of(path) for path in paths}
    frames, partitions = _read_texts(folders, encoding) if is_text else _scan_parquet(folders)
    return pl.concat(frames, how="diagonal_relaxed"), is_text, frozenset(partitions)


def _list_files(name: str) -> list[Path]:
    path = Path(name).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        # Folders such as _temporary and .ipynb_checkpoints hold copies of the rows.
        found = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() in _PARQUET + _CSV
            and not any(part.startswith((".", "_")) and "=" not in part for part in file.relative_to(path).parts)
        ]
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    if files := sorted(file for file in found if file.is_file()):
        return files
    fault = "the folder holds no Parquet or CSV file." if path.is_dir() else "there is no such file."
    raise InputError(name, fault, "Check the path.")


def _partition_of(path: Path) -> dict[str, str]:
    return {key: unquote(value) for key, mark, value in (part.partition("=") for part in path.parent.parts) if mark}


def _read_texts(folders: dict[Path, dict[str, str]], encoding: str | None) -> tuple[list[pl.LazyFrame], set[str]]:
    frames, partitions = [], set[str]()
    for path, folder in folders.items():
        frame = read_csv(path, encoding)
        added = {key: value for key, value in folder.items() if key not in frame.columns}
        partitions |= added.keys()
        values = {key: pl.lit(value).replace(_NULL_PARTITION, None) for key, value in added.items()}
        frames.append(frame.lazy().with_columns(**values))
    return frames, partitions


def _scan_parquet(folders: dict[Path, dict[str, str]]) -> tuple[list[pl.LazyFrame], set[str]]:
    """One scan for each layout, since a log gains and loses columns over its life."""
    layouts = defaultdict(list)
    for path, folder in folders.items():
        layouts[tuple(_schema_of(path).items()), tuple(folder)].append(path)
    frames, partitions = [], set[str]()
    first_seen: dict[str, tuple[pl.DataType, Path]] = {}
    for (columns, keys), paths in layouts.items():
        schema = dict(columns)
        for column, dtype in columns:
            if dtype != pl.Null:
                _refuse_clash(column, (dtype, paths[0]), first_seen.setdefault(column, (dtype, paths[0])))
        partitions |= set(keys) - schema.keys()
        # As text, so that the folders 01 and 1 stay apart.
        hive = {key: schema.get(key, pl.String()) for key in keys}
        frames.append(pl.scan_parquet(paths, glob=False, hive_partitioning=bool(keys), hive_schema=hive or None))
    return frames, partitions


def _schema_of(path: Path) -> pl.Schema:
    try:
        return pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_schema()
    except (pl.exceptions.PolarsError, OSError) as error:
        fault = f"it cannot be read as Parquet ({str(error).splitlines()[0]})."
        raise InputError(str(path), fault, "Check that it was written to its end, or remove it.") from error


def _refuse_clash(column: str, this: tuple[pl.DataType, Path], first: tuple[pl.DataType, Path]) -> None:
    def kind(dtype: pl.DataType) -> object:
        if isinstance(dtype, pl.Datetime):
            return dtype.time_zone
        return pl.Float64 if dtype.is_numeric() else pl.String if dtype == pl.Categorical else dtype.base_type()

    if kind(this[0]) != kind(first[0]):
        fault = f'column "{column}" holds {this[0]}, but {first[0]} in {first[1]}.'
        raise InputError(str(this[1]), fault, "Give it one type in every file.")
