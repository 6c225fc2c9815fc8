"""Writing a file that the user has named."""

import os
from collections.abc import Callable
from pathlib import Path

from whenfit.config.errors import InputError
from whenfit.config.files import write_whole


def write_output(path: str | os.PathLike[str], text: str, *, private: bool = False) -> None:
    target = Path(path).expanduser()
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(text.encode())  # A pipe or a device must not be replaced.
        else:
            write_whole(target.resolve(), text.encode(), private=private)
    except OSError as error:
        raise InputError(str(path), f"it cannot be written ({error.strerror}).", "Name another file.") from None


def refuse_other_content(path: str | os.PathLike[str], is_own: Callable[[Path], bool], kind: str) -> None:
    """For outputs that are named like data or code, and so may replace only a file of their own `kind`."""
    target = Path(path).expanduser()
    try:
        is_other = target.is_file() and target.stat().st_size > 0 and not is_own(target)
    except OSError as error:
        raise InputError(str(path), f"it cannot be read ({error.strerror}).", "Name another file.") from None
    if is_other:
        raise InputError(str(path), f"it holds something other than {kind}.", "Name another file, or remove it.")
