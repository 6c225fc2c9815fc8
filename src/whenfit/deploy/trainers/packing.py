"""A fitted model as bytes, with what is needed to give it rows like those it was trained on."""

import io
import pickle
import sys
from dataclasses import dataclass
from typing import Any

import cloudpickle

from whenfit.deploy.trainers.protocol import Model, TrainerError
from whenfit.deploy.trainers.tags import tag_of, tagged
from whenfit.deploy.trainers.version_1 import Version1Unpickler

FORMAT = 2
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class Packed:
    model: Model
    inputs: dict[str, Any]
    """`task`; `features`, each with whether it is a number; and `settings` for reading the segment and time."""


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes a built-in model as its tag and its fields, even inside a user's own."""

    def persistent_id(self, value: object) -> str | None:
        return tag_of(value)


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, tag: str) -> Any:
        return tagged(tag)


def pack(packed: Packed) -> bytes:
    try:
        _Pickler(written := io.BytesIO(), protocol=5).dump(packed.model)
    except Exception as error:
        raise TrainerError(f"The model cannot be pickled ({type(error).__name__}: {error}).") from error
    model = written.getvalue()
    python = _PYTHON if b"_make_function" in model else None
    return pickle.dumps({"format": FORMAT, "python": python, "inputs": packed.inputs, "model": model}, protocol=5)


def unpack(fit: bytes) -> Packed:
    wrapper = pickle.loads(fit)
    if (stored := wrapper.get("format", 1)) > FORMAT:
        raise TrainerError(
            f"The stored model has format {stored}, and this release reads up to {FORMAT}. Upgrade whenfit."
        )
    if wrapper["python"] not in (None, _PYTHON):
        # Another version's bytecode can crash the interpreter.
        raise TrainerError(f"The stored model holds code for Python {wrapper['python']}, and this is {_PYTHON}.")
    unpickler = Version1Unpickler if stored == 1 else _Unpickler
    try:
        return Packed(unpickler(io.BytesIO(wrapper["model"])).load(), wrapper["inputs"])
    except Exception as error:
        raise TrainerError(f"The stored model cannot be loaded ({type(error).__name__}: {error}).") from error
