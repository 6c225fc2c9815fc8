"""The user's terms for refits, laid out by segment and by model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.config.errors import InputError, suggest
from whenfit.config.settings import Settings
from whenfit.config.values import EVERY_OTHER
from whenfit.stats.arrays import Array


@dataclass(frozen=True)
class RefitTerms:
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


def read_terms(settings: Settings, segments: pl.Series) -> RefitTerms:
    served_by = _laid_out("models", settings.models, segments, segments)
    models = served_by.unique(maintain_order=True)
    return RefitTerms(
        weight=_laid_out("weights", settings.weights, segments, pl.ones(len(segments), eager=True)).to_numpy(),
        model=served_by.cast(pl.Enum(models)).to_physical().to_numpy().astype(np.intp),
        model_names=models,
        cost=_laid_out("costs", settings.costs, models, pl.ones(len(models), eager=True)).to_numpy(),
    )


def _laid_out(setting: str, given: Mapping[str, str | float], names: pl.Series, defaults: pl.Series) -> pl.Series:
    named = {name: value for name, value in given.items() if name != EVERY_OTHER}
    if EVERY_OTHER in given:
        defaults = pl.repeat(given[EVERY_OTHER], len(names), eager=True)
    if not named:
        return defaults
    if strangers := sorted(set(named) - set(names)):
        kind = "shared model, or segment with a model of its own," if setting == "costs" else "segment"
        fault = f'the log has no {kind} named "{strangers[0]}".'
        raise InputError(setting, fault, f"{suggest(strangers[0], names)}Correct or remove it.")
    return names.replace_strict(named, default=defaults, return_dtype=defaults.dtype)
