"""The types of arguments that several public calls share."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

import polars as pl

from whenfit.api.keywords import SheetKeywords

FilePath: TypeAlias = str | os.PathLike[str]


class SupportsFit(Protocol):
    """A `Trainer`, a scikit-learn estimator or a statsforecast model."""

    def fit(self, *args: Any, **kwargs: Any) -> Any: ...


AnyTrainer: TypeAlias = SupportsFit | Callable[[pl.DataFrame, Any], Any] | str | Sequence[FilePath]
"""Also a function of the rows and the `Job`, a reference such as "file.py:name", or a command's arguments."""


class RateKeywords(SheetKeywords, total=False):
    """The settings of `allocate`, `equivalence` and `simulate`."""

    weight: str | None
    """The column of each segment's worth."""
    rate: str | None
    """The column of each segment's changes per period."""
    cost: str | None
    """The column of the cost of each segment's refit."""
