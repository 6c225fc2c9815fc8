"""The user's terms for refits, laid out by segment and by model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.core.arrays import Array
from whenfit.core.errors import InputError, suggest
from whenfit.core.settings import EVERY_OTHER, Settings


@dataclass(frozen=True)
class Terms:
    weight: Array
    """By segment."""
    model: Array
    """By segment, the model that serves it. Refits are decided by model."""
    model_names: pl.Series
    cost: Array
    """By model."""

    def total(self, by_segment: Array) -> Array:
        totals = np.zeros((len(self.cost), *by_segment.shape[1:]))
        np.add.at(totals, self.model, by_segment.astype(np.float64))
        return totals

    def most(self, by_segment: Array) -> Array:
        highest = np.full(len(self.cost), -np.inf)
        np.maximum.at(highest, self.model, by_segment)
        return highest

    def any(self, by_segment: Array) -> Array:
        return self.total(by_segment) > 0


def read_terms(settings: Settings, segments: pl.Series) -> Terms:
    def laid_out(setting: str, names: pl.Series, default: object, dtype: type[pl.DataType]) -> pl.Series:
        given: Mapping[str, object] = getattr(settings, setting)
        named = {name: value for name, value in given.items() if name != EVERY_OTHER}
        if strangers := sorted(set(named) - set(names)) if named else None:
            fault = f'"{strangers[0]}" names no {"model or segment of its own" if setting == "costs" else "segment"}.'
            raise InputError(setting, fault, f"{suggest(strangers[0], names)}Correct or remove it.")
        otherwise = given.get(EVERY_OTHER, default)
        fallback = otherwise if isinstance(otherwise, pl.Series) else pl.repeat(otherwise, len(names), dtype=dtype, eager=True)  # type: ignore[arg-type]
        return names.replace_strict(named, default=fallback, return_dtype=dtype) if named else fallback

    served_by = laid_out("models", segments, segments, pl.String)
    models = served_by.unique(maintain_order=True)
    return Terms(
        weight=laid_out("weights", segments, 1.0, pl.Float64).to_numpy(),
        model=served_by.cast(pl.Enum(models)).to_physical().to_numpy().astype(np.intp),
        model_names=models,
        cost=laid_out("costs", models, 1.0, pl.Float64).to_numpy(),
    )
