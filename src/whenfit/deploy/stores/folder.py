"""The default store: a folder of private files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from whenfit.config.errors import Failure
from whenfit.config.files import write_whole
from whenfit.data.owner import Owner
from whenfit.deploy.stores.store import (
    Card,
    Content,
    Index,
    digest,
    read_card,
    read_index,
    read_owner,
    safe_name,
    verified,
    write_index,
)

_OWNER_FILE, _INDEX_FILE = "project.json", "corrections.json"


class Folder:
    """`fits/DIGEST.pkl`, `serving/SEGMENT.json`, `corrections/DIGEST.json`, `corrections.json` and `project.json`."""

    def __init__(self, path: str) -> None:
        self.name, self._path = path, Path(path).expanduser()

    def put(self, data: bytes, content: Content = "fit") -> str:
        key = digest(data)
        self._write(self._file(key, content), data)
        return key

    def get(self, key: str, content: Content = "fit") -> bytes:
        with self._explained():
            return verified(self._file(key, content).read_bytes(), key, self.name, content)

    def has(self, key: str) -> bool:
        with self._explained():
            return self._file(key, "fit").is_file()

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

    def install(self, index: Index) -> None:
        self._write(self._path / _INDEX_FILE, write_index(index))

    def installed(self) -> Index:
        path = self._path / _INDEX_FILE
        with self._explained():
            return read_index(path.read_bytes(), str(path)) if path.exists() else {}

    def _file(self, key: str, content: Content) -> Path:
        return self._path / (f"fits/{key}.pkl" if content == "fit" else f"corrections/{key}.json")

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
