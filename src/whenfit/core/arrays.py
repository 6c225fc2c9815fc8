"""Whole-array helpers. NaN stands for unknown throughout, and time runs along the last axis."""

from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[Any]


def ratio(top: ArrayLike, bottom: ArrayLike) -> Array:
    """`top / bottom`, unknown where `bottom` is zero."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        quotient = np.asarray(np.true_divide(top, bottom))
    np.copyto(quotient, np.nan, where=np.equal(bottom, 0))
    return quotient


def logarithm(values: Array) -> Array:
    """The natural logarithm, unknown where there is none."""
    return np.asarray(np.log(np.where(values > 0, values, np.nan)))


def known(values: Array, otherwise: ArrayLike = 0.0) -> Array:
    """Unknown entries replaced. Where there are none, this is `values` itself and not a copy."""
    is_unknown = np.isnan(values)
    return np.where(is_unknown, otherwise, values) if is_unknown.any() else values


def count(values: Array) -> Array:
    return np.asarray(values.shape[-1] - np.isnan(values).sum(axis=-1, dtype=np.int32))


def mean(values: Array) -> Array:
    return ratio(known(values).sum(axis=-1), count(values))


def highest(values: Array) -> Array:
    return np.asarray(np.fmax.reduce(values, axis=-1, initial=np.nan))


def pick(values: Array, index: Array) -> Array:
    """One entry from each row."""
    return np.take_along_axis(values, index[..., None], axis=-1)[..., 0]


def quantile(values: Array, share: float) -> Array:
    """Like `np.nanquantile`, which loops over rows in Python and warns on empty ones."""
    if values.shape[-1] == 0:
        return np.full(values.shape[:-1], np.nan)
    ordered = np.sort(values, axis=-1)
    place = share * np.maximum(count(values) - 1, 0)
    below, above = pick(ordered, np.floor(place).astype(np.intp)), pick(ordered, np.ceil(place).astype(np.intp))
    return np.asarray(below + (above - below) * (place % 1))


def median(values: Array) -> Array:
    return quantile(values, 0.5)


def shifted(values: Array, by: int = 1) -> Array:
    """What each entry was `by` periods earlier."""
    earlier = np.empty(values.shape)
    earlier[..., :by] = np.nan
    earlier[..., by:] = values[..., : max(values.shape[-1] - by, 0)]
    return earlier


def preceding(values: Array, width: int, every: int = 1) -> Array:
    """For each period, on a new last axis, the `width` periods before it, `every` apart."""
    padded = np.concatenate([np.full((*values.shape[:-1], width * every), np.nan), values[..., :-1]], axis=-1)
    return sliding_window_view(padded, width * every, axis=-1)[..., ::every]


def last_true(mask: Array) -> Array:
    """The index of the last true entry of each row, or -1."""
    return np.where(mask.any(axis=-1), mask.shape[-1] - 1 - np.argmax(mask[..., ::-1], axis=-1), -1)


def carried(values: Array) -> Array:
    """Unknown entries replaced by the last known one."""
    if not np.isnan(values).any():
        return values
    source = np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(values.shape[-1])), axis=-1)
    return np.take_along_axis(values, source, axis=-1)


def logit(shares: Array) -> Array:
    inside = np.clip(shares, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(inside / (1 - inside)))


def logistic(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def expected_size(mean: Array, sd: Array) -> Array:
    """The mean absolute value of a normal variable, within 1%. Exact for one row, whose `sd` is 0."""
    floor = np.sqrt(2 / np.pi) * sd
    distance = np.minimum(np.abs(mean) / np.maximum(floor, 1e-300), 50)
    return np.asarray(np.abs(mean) + floor * np.exp(-distance - 0.182 * distance**2 - 0.04 * distance**3))
