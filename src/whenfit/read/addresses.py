"""Tables that are named by URL."""

import os
import re
from pathlib import Path

_ADDRESS = re.compile(r"[a-zA-Z][\w+]+://")
_SQLITE = "sqlite:///"


def is_address(source: object) -> bool:
    return isinstance(source, str) and _ADDRESS.match(source) is not None


def name_of(source: object, otherwise: str) -> str:
    """What stands for a table in messages. A database's URL may hold a password, so it never does."""
    if is_address(source) and not str(source).startswith("s3://"):
        return otherwise
    return str(source) if isinstance(source, str | os.PathLike) else otherwise


def placed(source: str, folder: Path) -> str | Path:
    """A table as a settings file in `folder` names it."""
    if source.startswith(_SQLITE):
        file, mark, query = source.removeprefix(_SQLITE).partition("#")
        return f"{_SQLITE}{placed(file, folder)}{mark}{query}"
    return source if is_address(source) else folder / Path(source).expanduser()
