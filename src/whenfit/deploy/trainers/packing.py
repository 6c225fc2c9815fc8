"""A fitted model as bytes, with what is needed to give it rows like those it was trained on."""

import pickle
import sys
from dataclasses import dataclass
from typing import Any

import cloudpickle

from whenfit.deploy.trainers.protocol import Model, TrainerError
from whenfit.deploy.trainers.version_1 import unpickle

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass(frozen=True)
class Packed:
    model: Model
    inputs: dict[str, Any]
    """`task`; `features`, each with whether it is a number; and `settings` for reading the segment and time."""


def pack(packed: Packed) -> bytes:
    try:
        model = cloudpickle.dumps(packed.model, protocol=5)
    except Exception as error:
        raise TrainerError(f"The model cannot be pickled ({type(error).__name__}: {error}).") from error
    python = _PYTHON if b"_make_function" in model else None
    return pickle.dumps({"python": python, "inputs": packed.inputs, "model": model}, protocol=5)


def unpack(fit: bytes) -> Packed:
    wrapper = pickle.loads(fit)
    if wrapper["python"] not in (None, _PYTHON):
        # Another version's bytecode can crash the interpreter.
        raise TrainerError(f"The stored model holds code for Python {wrapper['python']}, and this is {_PYTHON}.")
    try:
        return Packed(unpickle(wrapper["model"]), wrapper["inputs"])
    except Exception as error:
        raise TrainerError(f"The stored model cannot be loaded ({type(error).__name__}: {error}).") from error
