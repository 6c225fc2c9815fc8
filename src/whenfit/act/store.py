"""Where fitted models are kept, and which one serves each segment. By default, a folder."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from whenfit.core.errors import Failure, InputError
from whenfit.core.files import write_whole
from whenfit.core.owner import Owner

FORMAT = 1
_OWNER_FILE = "project.json"
_CARD_KEYS = {"segment", "version", "fit", "trained_through", "correction"}

Card: TypeAlias = dict[str, Any]
"""What serves one segment, as JSON: its `format`, its `segment`, the digest of its `fit`, and how to use that."""


class Store(Protocol):
    """A fit is bytes, named by their digest and never changed. What users load changes in one step."""

    name: str

    def put(self, fit: bytes) -> str: ...

    def get(self, key: str) -> bytes: ...

    def has(self, key: str) -> bool: ...

    def owner(self) -> Owner | None: ...

    def claim(self, owner: Owner) -> None: ...

    def serve(self, card: Card) -> None: ...

    def withdraw(self, segment: str) -> None: ...

    def serving(self, segment: str) -> Card | None: ...


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def safe_name(segment: str) -> str:
    """A name that any file system or registry takes. Any that could clash with another's gets a digest."""
    plain = "-".join(re.findall("[a-z0-9_]+", segment.lower()))[:60]
    is_device = re.fullmatch(r"|con|prn|aux|nul|com\d|lpt\d", plain)
    return plain if plain == segment and not is_device else f"{plain or 'x'}--{digest(segment.encode())[:12]}"


def read_card(text: str | bytes, place: str) -> Card:
    try:
        card: Card = json.loads(text)
        is_newer, is_whole = card["format"] > FORMAT, card.keys() >= _CARD_KEYS
    except (ValueError, KeyError, TypeError):
        is_newer = is_whole = False
    if is_newer:
        fault = f"it has format {card['format']}, and this release reads up to {FORMAT}. It was left untouched."
        raise InputError(place, fault, "Upgrade whenfit.")
    if not is_whole:
        raise InputError(place, "it does not describe a model.", "Delete it, and run whenfit apply.")
    return card


def read_owner(text: str | bytes, place: str) -> Owner:
    try:
        return Owner.model_validate_json(text)
    except ValueError:
        raise InputError(place, "it does not describe a project.", "Delete it, and run whenfit apply.") from None


def verified(fit: bytes, key: str, place: str) -> bytes:
    if digest(fit) != key:
        raise Failure(f"{place}: the model {key[:12]} is damaged. Restore it from a backup, or roll back.")
    return fit


class Folder:
    """`fits/DIGEST.pkl`, `serving/SEGMENT.json` and `project.json`."""

    def __init__(self, path: str) -> None:
        self.name, self._path = path, Path(path).expanduser()

    def put(self, fit: bytes) -> str:
        key = digest(fit)
        self._write(self._fit(key), fit)
        return key

    def get(self, key: str) -> bytes:
        with self._explained():
            return verified(self._fit(key).read_bytes(), key, self.name)

    def has(self, key: str) -> bool:
        with self._explained():
            return self._fit(key).is_file()

    def owner(self) -> Owner | None:
        path = self._path / _OWNER_FILE
        with self._explained():
            return read_owner(path.read_bytes(), str(path)) if path.exists() else None

    def claim(self, owner: Owner) -> None:
        self._write(self._path / _OWNER_FILE, owner.model_dump_json(indent=2).encode())

    def serve(self, card: Card) -> None:
        self._write(self._card(card["segment"]), json.dumps(card, indent=2).encode())

    def withdraw(self, segment: str) -> None:
        with self._explained():
            self._card(segment).unlink()

    def serving(self, segment: str) -> Card | None:
        path = self._card(segment)
        with self._explained():
            return read_card(path.read_bytes(), str(path)) if path.exists() else None

    def _fit(self, key: str) -> Path:
        return self._path / "fits" / f"{key}.pkl"

    def _card(self, segment: str) -> Path:
        return self._path / "serving" / f"{safe_name(segment)}.json"

    def _write(self, path: Path, data: bytes) -> None:
        with self._explained():
            write_whole(path, data, private=True)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise Failure(
                f"{self.name}: the models cannot be reached ({error}). Run again once that is mended."
            ) from None
