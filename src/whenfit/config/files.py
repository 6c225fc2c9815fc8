"""Writing a file in one step, and keeping files from other accounts."""

import os
import stat
import uuid
from contextlib import suppress
from pathlib import Path


def make_private_folder(folder: Path) -> None:
    """With any parents that are missing. A folder that exists is left as it is."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(0o700 | _shared_bits(folder.parent), exist_ok=True)


def make_private_file(path: Path) -> None:
    """An empty one, unless it exists."""
    make_private_folder(path.parent)
    # Closing a file that exists would drop the locks that SQLite holds on it in this process.
    with suppress(FileExistsError):
        path.touch(0o600 | (_shared_bits(path.parent) & ~stat.S_IXGRP), exist_ok=False)


def _shared_bits(folder: Path) -> int:
    """A folder with the set-group-ID bit is meant to be shared, so its group keeps its rights."""
    mode = folder.stat().st_mode
    return mode & stat.S_IRWXG if mode & stat.S_ISGID else 0


def write_whole(path: Path, data: bytes, *, private: bool = False) -> None:
    """A reader meets the old file or the new one, whole, even after a power cut."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    if private:
        make_private_file(draft)
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
