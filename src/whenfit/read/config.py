"""Keywords and `whenfit.toml` into settings and tables to open."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whenfit.core.errors import InputError
from whenfit.core.settings import Settings, check_settings
from whenfit.read.tables import Source

FILE = Path("whenfit.toml")
TABLES = ("log", "labels", "reference")


@dataclass(frozen=True)
class Request:
    settings: Settings
    log: Source
    labels: Source | None = None
    reference: Source | None = None

    @property
    def name(self) -> str:
        return str(self.log) if isinstance(self.log, str | os.PathLike) else "log"


def read_request(given: Mapping[str, Any], config: str | os.PathLike[str] | None) -> Request:
    """Keywords outrank the file. `./whenfit.toml` serves unless the log is a frame."""
    given = {name: value for name, value in given.items() if value is not None}
    log = given.get("log")
    if config is None and FILE.is_file() and (log is None or isinstance(log, str | os.PathLike)):
        config = FILE
    saved = {} if config is None else _read_file(Path(config))
    if log is not None and "log" in saved and not _is_same_path(log, saved["log"]):
        # Another log's outcomes would join on the wrong ids without a sound.
        saved = {name: value for name, value in saved.items() if name not in TABLES}
    merged = {**saved, **given}
    if "log" not in merged:
        raise InputError("whenfit", "no log was given.", f'Name one, or set log = "predictions.parquet" in {FILE}.')
    tables = {name: merged.pop(name) for name in TABLES if name in merged}
    return Request(check_settings(merged, "options"), **tables)


def _is_same_path(source: Source, path: Path) -> bool:
    return not isinstance(source, str | os.PathLike) or Path(source).resolve() == path.resolve()


def _read_file(path: Path) -> dict[str, Any]:
    try:
        saved = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(str(path), f"it cannot be read ({error}).", "It should be a TOML file in UTF-8.") from None
    check_settings({name: value for name, value in saved.items() if name not in TABLES}, str(path))
    return {name: path.parent / str(value) if name in TABLES else value for name, value in saved.items()}
