"""Bytes into text."""

import gzip
import io
import zlib
from pathlib import Path
from typing import IO

from whenfit.config.errors import InputError
from whenfit.data.sources.listing import File
from whenfit.data.sources.picking import is_gzipped

LONGEST_LINE = 10_000_000
MOST_BYTES = 4 * 10**9
_USUAL_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]
_REPAIR = "Save it as UTF-8 text, or name a table's encoding with --encoding."


def read_utf8(file: File, encoding: str | None) -> bytes:
    """A text file of any encoding and line end, gzipped or not."""
    return decode(_read_bytes(file), file.name, encoding).encode()


def decode(data: bytes, place: str, encoding: str | None) -> str:
    text = _decode_stated(data, place, encoding) if encoding else _decode_usual(data, place)
    text = text.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _decode_stated(data: bytes, place: str, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except LookupError:
        fault = f'"{encoding}" is not the name of a text encoding.'
        raise InputError("--encoding", fault, "Give one such as utf-8, cp1250 or shift_jis.") from None
    except UnicodeError:
        raise InputError(place, f"it is not text in {encoding}.", _REPAIR) from None


def _decode_usual(data: bytes, place: str) -> str:
    from charset_normalizer import from_bytes

    # Given no sample, it takes the first encoding that all the bytes are sound in. A table's looks would mislead it.
    match = from_bytes(data, steps=1, chunk_size=0, cp_isolation=_USUAL_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise InputError(place, "it is not text in UTF-8, UTF-16 or Windows-1252.", _REPAIR)
    return str(match)


def _read_bytes(file: File) -> bytes:
    """A block at a time, so that a file past a limit is refused before it fills the memory."""
    whole = io.BytesIO()
    with file.content.open("rb") if isinstance(file.content, Path) else io.BytesIO(file.content) as stored:
        stream = gzip.GzipFile(fileobj=stored) if is_gzipped(file.name) else stored
        try:
            while block := stream.read(LONGEST_LINE):
                if len(block) == LONGEST_LINE and b"\n" not in block and b"\r" not in block:
                    fault = f"it has a line of over {LONGEST_LINE / 1e6:g} MB, which is the limit."
                    raise InputError(file.name, fault, "Check that it is a table, with one row on each line.")
                whole.write(block)
                if whole.tell() == 10 * LONGEST_LINE:
                    _refuse_oversize(stream, file.name)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            repair = "Check that it is gzipped, and was written to its end."
            raise InputError(file.name, f"it cannot be unpacked ({error}).", repair) from None
    return whole.getvalue()


def _refuse_oversize(stream: IO[bytes] | gzip.GzipFile, place: str) -> None:
    """Looks ahead without holding what it passes."""
    here = stream.tell()
    stream.seek(MOST_BYTES)
    if stream.read(1):
        fault = f"it holds over {MOST_BYTES / 1e9:g} GB of text, which is the limit for one file."
        raise InputError(place, fault, "Save it as Parquet, which is streamed.")
    stream.seek(here)
