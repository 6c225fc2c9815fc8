"""Text files into strings, and CSV files into columns of strings."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import NoReturn

import polars as pl

from whenfit.core.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_HEAD_ROWS = 60
# The csv module refuses a longer field.
_HEAD_CHARACTERS = 131_000
_EXCEL_SEPARATOR = re.compile(r'"?sep=([,;\t|])')
_STARTS_AS_NUMBER = re.compile(r"\s*-?\d")


@dataclass(frozen=True)
class _Header:
    separator: str
    names: list[str]
    lines: int
    """How many lines come before the first row."""
    fit: tuple[int, int]
    """The early rows that have its number of fields, then that number."""
    widest: int


def read_text(path: Path, encoding: str | None = None) -> str:
    from charset_normalizer import from_path

    candidates = [encoding] if encoding else _ENCODINGS
    match = from_path(path, cp_isolation=candidates, threshold=1, preemptive_behaviour=False).best()
    if match is None:
        fault = f"it is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}."
        raise InputError(str(path), fault, "Save it as UTF-8 text, or name a table's encoding with --encoding.")
    text = str(match).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_csv(path: Path, encoding: str | None) -> pl.DataFrame:
    """Every value as a string without padding, or null."""
    data = read_text(path, encoding).encode()
    header = _find_header(data[:_HEAD_CHARACTERS].decode(errors="ignore"), str(path))
    names = header.names
    if repeated := [name for name, times in Counter(filter(None, names)).items() if times > 1]:
        raise InputError(str(path), f'the column "{repeated[0]}" appears twice.', "Rename or remove one of them.")
    width = max(len(names), header.widest)
    try:
        fields = pl.read_csv(
            data,
            has_header=False,
            separator=header.separator,
            skip_lines=header.lines,
            schema={str(place): pl.String for place in range(width)},
            missing_columns="insert",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        _refuse_malformed(read_text(path, encoding), header, str(path))
    # The bytes go first, then one column at a time, so that the file is never held three times over.
    del data
    for place in range(width):
        fields = fields.with_columns(pl.nth(place).str.strip_chars().replace("", None))
    if any(column.null_count() < len(column) for column in fields.get_columns()[len(names) :]):
        _refuse_malformed(read_text(path, encoding), header, str(path))
    # Nameless columns are a saved row index or a spreadsheet's margin.
    named = fields.select(pl.nth(place).alias(name) for place, name in enumerate(names) if name)
    # Files that were joined end to end repeat their header.
    is_header = pl.all_horizontal(pl.nth(place).eq_missing(name) for place, name in enumerate(named.columns))
    return named.filter(pl.any_horizontal(pl.all().is_not_null()), ~is_header)


def _find_header(head: str, place: str) -> _Header:
    if "\0" in head[:1000].partition("\n")[0]:
        raise InputError(place, "it is not a CSV file.", "Save it as CSV, or as Parquet with the suffix .parquet.")
    declared = _EXCEL_SEPARATOR.match(head)
    headers = [_header_by(mark, head, skip=bool(declared)) for mark in (declared[1] if declared else _SEPARATORS)]
    if not any(headers):
        raise InputError(place, "the file is empty.", "Check the query or export that made it.")
    return max(filter(None, headers), key=lambda header: header.fit)


def _header_by(separator: str, head: str, *, skip: bool) -> _Header | None:
    """The first row that spans the table. Titles and remarks above it are narrower."""
    reader = csv.reader(io.StringIO(head), delimiter=separator)
    records = [([cell.strip() for cell in row], reader.line_num) for row in islice(reader, skip, _HEAD_ROWS)]
    records = [(row, line) for row, line in records if any(row)]
    if not records:
        return None
    spans = [max(place for place, cell in enumerate(row, 1) if cell) for row, _ in records]
    usual = median_low(spans[len(spans) // 2 :])
    spanning = (
        index
        for index, (row, _) in enumerate(records)
        if spans[index] >= usual and 2 * sum(map(bool, row)) > min(usual, 6) - (not row[0])
    )
    index = next(spanning, 0)
    if any(map(_STARTS_AS_NUMBER.match, records[index][0])) and index and spans[index - 1] > 1:
        # These are values, so the names above them are too few.
        index -= 1
    names, line = records[index]
    widths = [len(row) for row, _ in records[index:]]
    rows = sum(width >= spans[index] for width in widths) if len(names) > 1 else 0
    return _Header(separator, names, line, (rows, len(names)), max(widths))


def _refuse_malformed(text: str, header: _Header, place: str) -> NoReturn:
    """Polars does not say where a file goes wrong, so the slower reader looks for the line."""
    lines = islice(io.StringIO(text), header.lines, None)
    reader = csv.reader(lines, delimiter=header.separator, strict=True)
    repair = f'Put quotes around values that hold {header.separator!r} or a quote, and write a quote inside as "".'
    line = header.lines + 1
    try:
        for row in reader:
            if any(cell.strip() for cell in row[len(header.names) :]):
                raise InputError(place, f"line {line:,} has {len(row)} values for {len(header.names)} names.", repair)
            line = header.lines + reader.line_num + 1
    except csv.Error:
        raise InputError(place, f"a quote on line {line:,} is not closed where its value ends.", repair) from None
    raise InputError(place, "its quotes or separators do not pair up.", repair)
