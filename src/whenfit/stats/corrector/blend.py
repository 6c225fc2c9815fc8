"""Weights for the candidates, learnt at each step from how they did on outcomes that they had not seen.

This is stacked regression (Breiman, 1996) run online. Weights are zero or more, and what they leave is no change.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whenfit.stats.arrays import Array, within
from whenfit.stats.corrector.residuals import Residuals

_HALF_LIFE = 1.6
"""Of the evidence on the weights, in multiples of `Rhythm.lasting`."""
_RIDGE = 1.0
"""Each weight is drawn toward zero as if by this many periods in which its candidate was useless."""
_SMOOTHING = 0.2
"""The same for the difference between a candidate's weights at the nearest and the farthest lead."""
_REACH = 1.1
"""Times the boldest level. Each is drawn toward zero, so a blend that stopped at it would fall short."""
_LEAST_SPAN = 0.25
"""In periods. Leads that vary less are taken as one."""


@dataclass(frozen=True)
class Blend:
    change: Array
    """By row, with the weights of its own step."""
    weights: Array
    """From now on: at the `near` and the `far` lead, by candidate."""
    near: float
    far: float


def blend(errors: Residuals, changes: Sequence[Array], fades: Array, levels: int) -> Blend:
    """`changes` has each candidate's by row, and `fades` says whose weight depends on the lead.

    The first few are `levels`, which all estimate the same miss.
    """
    rows = errors.rows
    near, far = rows.leads
    fading = np.flatnonzero(fades & (far - near >= _LEAST_SPAN))
    distance = np.clip((rows.lead - near) / max(far - near, _LEAST_SPAN), 0, 1).astype(np.float32)
    design = np.stack([*changes, *(changes[place] for place in fading.tolist())], axis=1, dtype=np.float32)
    design[:, fading] *= 1 - distance[:, None]
    design[:, len(changes) :] *= distance[:, None]
    penalty = _penalty(len(changes), fading)
    at_lead = np.tile(np.arange(len(changes)), (2, 1))
    at_lead[1, fading] = len(changes) + np.arange(len(fading))
    of_levels, estimates = np.unique(at_lead[:, :levels]), np.array(changes[:levels])

    gram, moment, (stakes, squares) = np.zeros(penalty.shape), np.zeros(len(penalty)), (0.0, 0.0)
    weights, change = np.zeros(len(penalty)), np.zeros(len(rows))
    kept = 0.5 ** (1 / (_HALF_LIFE * rows.rhythm.lasting))
    for arrived, made in zip(rows.arriving, rows.made, strict=True):
        if len(arrived):
            target, weight = errors.quadratic(change[arrived], arrived)
            seen = design.take(arrived, axis=0).astype(np.float64)
            newest = (seen.T * weight) @ seen
            gram, moment = kept * gram + newest, kept * moment + (weight * target) @ seen
            stakes, squares = kept * stakes + np.trace(newest), kept**2 * squares + np.trace(newest) ** 2
            # Few periods tell where one dwarfs the rest, and fewer still where their leads overlap.
            periods = (stakes**2 / squares if squares else 1) / rows.overlap**2
            weights = _solve(gram, moment, penalty / periods, weights > 0)
        own = design.take(made, axis=0)
        change[made] = own @ weights - overshoot(own[:, of_levels] @ weights[of_levels], estimates[:, made])
    return Blend(change, weights[at_lead], float(near), float(far))


def overshoot(blended: Array, levels: Array) -> Array:
    """How far a blend of the levels goes beyond the reach of the boldest. They lie along the first axis.

    Just after a step every level lags behind it, so the fit stacks them, and they are too much once they catch up.
    """
    least, most = np.minimum(levels.min(axis=0), 0), np.maximum(levels.max(axis=0), 0)
    return np.asarray(blended - np.clip(blended, _REACH * least, _REACH * most))


def _penalty(candidates: int, fading: Array) -> Array:
    penalty, far = _RIDGE * np.eye(candidates + len(fading)), candidates + np.arange(len(fading))
    penalty[fading, fading] = penalty[far, far] = _RIDGE / 2 + _SMOOTHING
    penalty[fading, far] = penalty[far, fading] = -_SMOOTHING
    return penalty


def _solve(gram: Array, moment: Array, penalty: Array, guess: Array) -> Array:
    size = np.sqrt(np.diag(gram))
    size[size == 0] = 1
    # No single candidate is served at more than its own strength.
    return within(least_squares(gram / np.outer(size, size) + penalty, moment / size, guess) / size, 0, 1)


def least_squares(gram: Array, moment: Array, guess: Array) -> Array:
    """The `w >= 0` that minimises `w @ gram @ w / 2 - moment @ w`, given a `guess` at which are positive.

    This is Murty's principal pivoting. SciPy's `nnls` agrees, but takes longer to import than a plan takes.
    """
    is_free, tolerance = guess.copy(), 1e-10 * np.abs(moment).max()
    for _ in range(20 * len(moment)):
        weights = np.zeros(len(moment))
        weights[is_free] = np.linalg.solve(gram[is_free][:, is_free], moment[is_free])
        if not len(wrong := np.flatnonzero(np.where(is_free, weights < 0, moment - gram @ weights > tolerance))):
            break
        is_free[wrong[0]] ^= True
    return np.maximum(weights, 0)
