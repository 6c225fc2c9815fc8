"""Small trees as plain data, and their fast evaluation with NumPy alone."""

from functools import cached_property
from typing import Literal, Union

import numpy as np
from pydantic import Field, model_validator

from whenfit.config.values import Frozen
from whenfit.stats.arrays import Array
from whenfit.stats.corrections.spellings import with_plain_spellings

MOST_LEAVES = 8
"""A tree's leaves are the bits of one byte."""
_ROWS_AT_ONCE = 4096
_LOWEST_BIT = np.array([max((mask & -mask).bit_length() - 1, 0) for mask in range(256)])


class Input(Frozen):
    kind: Literal["number", "category", "prediction", "segment", "weekday", "hour"]
    column: str | None = None
    """For a number or a category."""
    codes: dict[str, float] = Field(default_factory=dict)
    """The number that stands for each category or segment. Any other counts as missing."""

    @cached_property
    def spelt_codes(self) -> dict[str, float]:
        return with_plain_spellings(self.codes)


class Split(Frozen):
    input: int = Field(ge=0)
    at: float
    """Values up to this go left."""
    missing: Literal["left", "right"]
    left: Union["Split", float]
    right: Union["Split", float]


class Forest(Frozen):
    """Its value is the sum of one leaf from each tree."""

    inputs: tuple[Input, ...]
    trees: tuple[Split, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> "Forest":
        for splits, leaves in map(_flattened, self.trees):
            if len(leaves) > MOST_LEAVES or max(split.input for split, _ in splits) >= len(self.inputs):
                raise ValueError(f"a tree should have up to {MOST_LEAVES} leaves, and read only the listed inputs")
        return self

    def __eq__(self, other: object) -> bool:
        """Pydantic's own would compare the cached arrays."""
        return isinstance(other, Forest) and (self.inputs, self.trees) == (other.inputs, other.trees)

    @cached_property
    def _tables(self) -> tuple[Array, ...]:
        """By tree and split: its input, its threshold and the leaves on its left. By tree and leaves left: a value."""
        shape = len(self.trees), MOST_LEAVES - 1
        source, at, left = np.zeros(shape, np.intp), np.full(shape, np.inf), np.zeros(shape, np.uint8)
        values = np.zeros((len(self.trees), MOST_LEAVES))
        for tree, (splits, leaves) in enumerate(map(_flattened, self.trees)):
            values[tree, : len(leaves)] = leaves
            for place, (split, mask) in enumerate(splits):
                source[tree, place] = split.input + len(self.inputs) * (split.missing == "right")
                at[tree, place], left[tree, place] = split.at, mask
        starts = 256 * np.arange(len(self.trees))[:, None]
        return source, at[..., None], left[..., None], values[:, _LOWEST_BIT[::-1]].ravel(), starts

    def predict(self, inputs: Array) -> Array:
        """From numbers by input and row. Each split that sends a row right rules out the leaves on its left, and the
        row's leaf is the first that remains, as in QuickScorer (Lucchese et al., 2015).
        """
        source, at, left, values, starts = self._tables
        total = np.empty(inputs.shape[1])
        for start in range(0, len(total), _ROWS_AT_ONCE):
            some = inputs[:, start : start + _ROWS_AT_ONCE]
            filled = np.concatenate([np.fmax(some, -np.inf), np.fmin(some, np.inf)])
            ruled_out = np.bitwise_or.reduce((filled[source] > at).view(np.uint8) * left, axis=1)
            total[start : start + _ROWS_AT_ONCE] = values.take(starts + ruled_out).sum(axis=0)
        return total


def _flattened(tree: Split) -> tuple[list[tuple[Split, int]], list[float]]:
    """Each split with the bits of the leaves on its left, and the leaves from left to right."""
    splits: list[tuple[Split, int]] = []
    leaves: list[float] = []

    def visit(node: Split | float) -> None:
        if not isinstance(node, Split):
            leaves.append(node)
            return
        first = len(leaves)
        visit(node.left)
        splits.append((node, (1 << len(leaves)) - (1 << first)))
        visit(node.right)

    visit(tree)
    return splits, leaves
