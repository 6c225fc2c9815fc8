"""`whenfit.load_model`. It needs only the store: no ledger, no training data."""

import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Literal, TypeAlias, overload

import polars as pl

from whenfit.act.command import moved
from whenfit.act.models import predict, serve
from whenfit.act.packing import unpack
from whenfit.act.registry import CARD_FILE, FIT_FILE, open_store
from whenfit.act.store import Card, read_card
from whenfit.core.correction import Correction
from whenfit.core.errors import InputError
from whenfit.read.config import read_request
from whenfit.read.serving import InputReader
from whenfit.read.serving import describe_inputs as describe_inputs
from whenfit.read.tables import Source
from whenfit.run.ownership import check_store
from whenfit.run.recall import model_of

_Place: TypeAlias = str | os.PathLike[str] | None


class ServingModel:
    """The model that serves a segment, with any correction that is installed."""

    def __init__(self, segment: str, card: Card, fit: bytes, homes: Sequence[Path] = ()) -> None:
        """`homes` are where the project may be, should it have moved."""
        packed = unpack(fit)
        self.segment, self.model = segment, moved(packed.model, homes)
        self.version: int = card["version"]
        """The id of the event that promoted it."""
        self.trained_through = datetime.fromisoformat(card["trained_through"])
        self.correction = Correction.model_validate(card["correction"])
        self._reader = InputReader(packed.inputs, segment)

    def __repr__(self) -> str:
        return f"<ServingModel {self.segment!r}, version {self.version}, trained through {self.trained_through:%F}>"

    def predict(self, rows: Source) -> pl.DataFrame:
        """`prediction`, any `lower` and `upper`, and `trained_through`, for rows laid out like the training data.

        Raises:
            InputError: If a feature is absent, or holds a value of another kind than it did in training.
        """
        served = serve(predict(self.model, self._reader.read(rows)), self.correction)
        parts = {name: part for name, part in vars(served).items() if part is not None}
        return pl.DataFrame(parts).with_columns(trained_through=pl.lit(self.trained_through))


@overload
def load_model(
    segment: str = ..., *, store: _Place = ..., config: _Place = ..., missing_ok: Literal[False] = ...
) -> ServingModel: ...
@overload
def load_model(
    segment: str = ..., *, store: _Place = ..., config: _Place = ..., missing_ok: bool
) -> ServingModel | None: ...
def load_model(
    segment: str = "all", *, store: _Place = None, config: _Place = None, missing_ok: bool = False
) -> ServingModel | None:
    """The model that serves a segment now. Models are pickles, so load only from a store that you trust.

    Args:
        segment: Its name, as the plan writes it.
        store: A folder, or `mlflow:NAME`. By default, that of the settings file.
        config: A settings file. By default `./whenfit.toml` serves, if there is one.
        missing_ok: Return None, rather than raise `InputError`, where whenfit has promoted no model.
    """
    request = read_request({"store": store}, config, needs=None)
    models = open_store(request.loop.store)
    card = models.serving(model_of(str(segment), request.settings))
    check_store(request, models, is_used=card is not None)
    if card is None and not missing_ok:
        repair = "Check its name and the store, or run whenfit apply. With missing_ok=True you get None instead."
        raise InputError(models.name, f'no model serves "{segment}".', repair)
    homes = (Path(request.loop.store).expanduser().parent, request.folder)
    return ServingModel(segment, card, models.get(card["fit"]), homes) if card else None


def _load_pyfunc(folder: str) -> Any:
    """MLflow calls this to load one of our versions, and expects pandas back."""
    import pandas

    card = read_card(Path(folder, CARD_FILE).read_bytes(), folder)
    model = ServingModel(card["segment"], card, Path(folder, FIT_FILE).read_bytes())
    return SimpleNamespace(predict=lambda rows: pandas.DataFrame(model.predict(rows).to_dict(as_series=False)))
