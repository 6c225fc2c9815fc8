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
from whenfit.read.text import read_text

FILE = Path("whenfit.toml")
TABLES = ("log", "labels", "reference", "adjacency")


@dataclass(frozen=True)
class Request:
    settings: Settings
    log: Source
    labels: Source | None = None
    reference: Source | None = None
    adjacency: Source | None = None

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
    return not isinstance(source, str | os.PathLike) or Path(source).expanduser().resolve() == path.resolve()


def _read_file(path: Path) -> dict[str, Any]:
    try:
        saved = tomllib.loads(read_text(path))
    except OSError as error:
        raise InputError(str(path), f"it cannot be opened ({error.strerror}).", "Check --config.") from None
    except tomllib.TOMLDecodeError as error:
        repair = 'Write each setting as name = "value", in straight quotes, with / in paths.'
        raise InputError(str(path), f"it is not TOML ({error}).", repair) from None
    check_settings({name: value for name, value in saved.items() if name not in TABLES}, str(path))
    for name in saved.keys() & TABLES:
        if not isinstance(saved[name], str) or not saved[name]:
            raise InputError(str(path), f"{name} cannot be {saved[name]!r}.", "Give one file, folder or glob.")
        saved[name] = path.parent / Path(saved[name]).expanduser()
    return saved
