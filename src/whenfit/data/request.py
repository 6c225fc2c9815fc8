"""Keywords and `whenfit.toml` into settings and tables to open."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from whenfit.config.errors import InputError, suggest
from whenfit.config.loop import LoopSettings
from whenfit.config.plugins import anchored
from whenfit.config.settings import Settings, TableSettings, check_options, check_settings
from whenfit.data.owner import DEFAULT_FILE
from whenfit.data.sources.addresses import is_address, name_of, placed
from whenfit.data.sources.tables import Source
from whenfit.data.sources.text import read_text

FILE = Path(DEFAULT_FILE)
TABLES = tuple(TableSettings.model_fields)
_NEEDED = {"log": ("log", "predictions.parquet"), "training": ("table of training data", "history.parquet")}
_HOMES = ("store", "ledger")


@dataclass(frozen=True)
class Request:
    settings: Settings
    log: Source
    labels: Source | None = None
    reference: Source | None = None
    adjacency: Source | None = None
    training: Source | None = None
    cache: str | os.PathLike[str] | None = None
    loop: LoopSettings = field(default_factory=LoopSettings)
    folder: Path = Path()
    """That of the settings file."""
    file: str | None = None
    """The name of the settings file, if it is what says which project is meant."""

    @property
    def name(self) -> str:
        return name_of(self.log, "log")


def read_request(
    given: Mapping[str, Any], config: str | os.PathLike[str] | None, *, needs: str | None = "log"
) -> Request:
    """Keywords outrank the file. `./whenfit.toml` serves unless the table that the call `needs` is a frame."""
    given = {name: value for name, value in given.items() if value is not None}
    is_place_alone = config is None and bool(given) and given.keys() <= {*_HOMES}
    if config is None and FILE.is_file() and isinstance(given.get(needs or "log", ""), str | os.PathLike):
        config = FILE
    saved = {} if config is None else _read_file(Path(config))
    is_place_alone |= bool(saved.keys() & _HOMES) and saved.keys() <= {*_HOMES, "models", "timezone"}
    if "log" in given and "log" in saved and not _is_same_path(given["log"], saved["log"]):
        # Another log's outcomes would join on the wrong ids without a sound.
        saved = {name: value for name, value in saved.items() if name not in TABLES}
    folder = Path() if config is None else Path(config).parent
    homes = {name: _home(LoopSettings.model_fields[name].default, folder) for name in _HOMES}
    merged = {**homes, **saved, **given}
    if isinstance(saved.get("gate"), Mapping) and isinstance(given.get("gate"), Mapping):
        merged["gate"] = {**saved["gate"], **given["gate"]}
    if needs is not None and needs not in merged:
        what, example = _NEEDED[needs]
        raise InputError("whenfit", f"no {what} was given.", f'Name one, or set {needs} = "{example}" in {FILE}.')
    tables = {name: merged.pop(name, None) for name in TABLES}
    if not isinstance(cache := tables["cache"] or Path(), str | os.PathLike) or is_address(cache):
        raise InputError("cache", "it is not the path of a folder.", "Give one on a disk, such as whenfit-cache.")
    settings, loop = _checked(merged, "options")
    file = None if config is None or is_place_alone else Path(config).name
    return Request(settings, **tables, loop=loop, folder=folder, file=file)


def find_rival(request: Request, home: str) -> str | None:
    """A settings file beside the request's that trains another project, and has the same `store` or `ledger`."""
    if request.file is None:
        return None
    ours = request.training, request.settings.actual, request.settings.positive
    for path in sorted(request.folder.glob("*.toml")):
        with suppress(InputError):
            other = read_request({}, path, needs="training")
            is_another = (other.training, other.settings.actual, other.settings.positive) != ours
            if path.name != request.file and is_another and getattr(other.loop, home) == getattr(request.loop, home):
                return path.name
    return None


def _checked(options: Mapping[str, Any], place: str) -> tuple[Settings, LoopSettings]:
    of_loop = {name: value for name, value in options.items() if name in LoopSettings.model_fields}
    for name in sorted(options.keys() - of_loop.keys() - Settings.model_fields.keys()):
        if question := suggest(name, [*Settings.model_fields, *LoopSettings.model_fields, *TABLES]):
            raise InputError(place, f'there is no setting "{name}".', f"{question}Correct or remove it.")
    for name in _HOMES:
        # Never quoted, since a URL may hold a password.
        if not isinstance(of_loop.get(name, ""), str | os.PathLike):
            raise InputError(place, f"{name} is not text.", "Give a path or a URL.")
    of_loop |= {name: os.fspath(of_loop[name]) for name in _HOMES if name in of_loop}
    rest = {name: value for name, value in options.items() if name not in of_loop}
    return check_settings(rest, place), check_options(LoopSettings, of_loop, place)


def _home(home: str, folder: Path) -> str:
    return home if "://" in home or home.startswith("mlflow:") else str(folder / Path(home).expanduser())


def _is_same_path(source: Source, path: str | Path) -> bool:
    if is_address(source) or is_address(path):
        return bool(source == path)
    return not isinstance(source, str | os.PathLike) or Path(source).expanduser().resolve() == Path(path).resolve()


def _read_file(path: Path) -> dict[str, Any]:
    try:
        saved = tomllib.loads(read_text(path))
    except OSError as error:
        raise InputError(str(path), f"it cannot be opened ({error.strerror}).", "Check --config.") from None
    except tomllib.TOMLDecodeError as error:
        repair = 'Write each setting as name = "value", in straight quotes, with / in paths.'
        raise InputError(str(path), f"it is not TOML ({error}).", repair) from None
    _checked({name: value for name, value in saved.items() if name not in TABLES}, str(path))
    for name in saved.keys() & TABLES:
        if not isinstance(saved[name], str) or not saved[name]:
            raise InputError(str(path), f"{name} cannot be {saved[name]!r}.", "Give one file, folder or glob.")
        saved[name] = placed(saved[name], path.parent)
    saved |= {name: _home(saved[name], path.parent) for name in _HOMES if name in saved}
    for name in ("trainer", "policy", "loss"):
        if isinstance(saved.get(name), str):
            saved[name] = anchored(saved[name], path.parent)
    return saved
