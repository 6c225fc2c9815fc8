"""Classes that would pass for amounts. A loss for amounts can rank their models the wrong way round."""

import numpy as np

from whenfit.config import words
from whenfit.config.errors import InputError
from whenfit.stats.arrays import Array
from whenfit.stats.loss import SPARSE

_MOST_CODES = 20
_FEW = 0.1
_AS_AMOUNTS = "If they are amounts, pass --task regression."


def refuse_disguised_classes(actual: Array, incumbent: Array, candidate: Array, place: str) -> None:
    """For a table that is taken for amounts, though the user has not said that it is."""
    is_whole = np.isfinite(actual) & np.isfinite(incumbent) & np.isfinite(candidate)
    actual, scores = actual[is_whole], np.array([incumbent[is_whole], candidate[is_whole]])
    values = np.unique(actual)
    if len(values) < 2:
        return
    seen = words.listed([f"{value:g}" for value in values[:_MOST_CODES]], most=6)
    are_codes = len(values) <= _MOST_CODES and (values == values.round()).all()
    are_shares = ((scores >= 0) & (scores <= 1)).all()
    if _are_classes_with_ties(actual):
        fault = f"the outcomes are 0 and 1, but for some between: {seen}."
        raise InputError(place, fault, f"Remove or round the ties, or give --loss squared. {_AS_AMOUNTS}")
    if _are_scores_of_two_classes(values, scores):
        fault = f"the outcomes are {seen}, but the predictions are not probabilities."
        raise InputError(place, fault, f"Convert them to probabilities between 0 and 1. {_AS_AMOUNTS}")
    if are_codes and are_shares and values.tolist() != [0, 1] and not _are_rare_counts(actual, scores):
        fault = f"the predictions look like probabilities, but the outcomes are {seen}."
        raise InputError(place, fault, f"Name the class that they score with --positive. {_AS_AMOUNTS}")
    if are_codes and np.isin(scores, values).all() and _is_nearer_but_wrong_more_often(actual, scores):
        fault = f"{seen} may be codes of classes, and the candidate is nearer to them but right less often."
        raise InputError(place, fault, f"Give one class's probabilities, with --positive. {_AS_AMOUNTS}")


def _are_classes_with_ties(actual: Array) -> bool:
    between = actual[(actual != 0) & (actual != 1)]
    if not len(between) or (actual.min(), actual.max()) != (0, 1):
        return False
    return len(between) <= _FEW * len(actual) or np.ptp(between) == 0


def _are_scores_of_two_classes(values: Array, scores: Array) -> bool:
    """Logits, margins or percentages. Forecasts of a count would stay close to it, and not below zero."""
    if values.tolist() not in ([0, 1], [1, 2], [-1, 1]):
        return False
    return bool(values[0] < 0 or scores.min() < 0 or scores.max() > values[1] + 1)


def _are_rare_counts(actual: Array, scores: Array) -> bool:
    """Counts whose forecasts are all below 1 are often zero, and add up to about what one of the models expects."""
    expected = scores.sum(axis=1).max()
    is_near = actual.sum() <= 1.5 * expected + 3 * np.sqrt(expected + 1)
    return bool(actual.min() == 0 and np.mean(actual == 0) >= SPARSE / 2 and is_near)


def _is_nearer_but_wrong_more_often(actual: Array, scores: Array) -> bool:
    error = np.abs(scores - actual)
    misses, absolute, squared = (np.diff(each.sum(axis=1))[0] for each in (error > 0, error, error**2))
    return bool(misses > 0 > min(absolute, squared))
