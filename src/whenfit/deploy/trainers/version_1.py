"""Opens the pickles of 0.2.0, which name modules that have since moved."""

import io
import pickle
from typing import Any

_MOVED = {
    "whenfit.core.errors": "whenfit.config.errors",
    "whenfit.core.trainer": "whenfit.deploy.trainers.protocol",
} | {
    f"whenfit.act.{name}": f"whenfit.deploy.trainers.{name}"
    for name in ("command", "forecaster", "sklearn", "statsforecast", "steps", "weights")
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(module, module), name)


def unpickle(model: bytes) -> Any:
    return _Unpickler(io.BytesIO(model)).load()
