"""Where a rising function of a positive number reaches a target."""

import math
from collections.abc import Callable

_TOLERANCE = 1e-12
_NARROWEST = 1e-8
_FURTHEST = 300.0


def bracket_root(rising: Callable[[float], float], target: float, guess: float) -> tuple[float, float]:
    """Two arguments on either side of the root, equal to eight digits or more. The function may jump.

    It works on logarithms, where the functions met here are nearly straight lines. A target that is
    never reached gives the furthest argument tried, twice.
    """

    def miss(at: float) -> float:
        return math.log(max(rising(math.exp(at)) / target, 1e-300))

    near = far = math.log(guess)
    near_miss = far_miss = miss(near)
    step = -math.copysign(min(max(1.5 * abs(near_miss), 1e-3), 2.0), near_miss)
    while near_miss * far_miss > 0 and abs(near_miss) > _TOLERANCE:
        if abs(near) > _FURTHEST:
            return math.exp(near), math.exp(near)
        far, far_miss = near, near_miss
        near += step
        near_miss = miss(near)
        step *= 2

    # Chandrupatla's method: inverse quadratic steps where the last three points allow, else halving.
    share = 0.5
    while abs(near_miss) > _TOLERANCE and abs(far - near) > _NARROWEST:
        margin = min(_NARROWEST / 2 / abs(far - near), 0.5)
        trial = near + min(max(share, margin), 1 - margin) * (far - near)
        trial_miss = miss(trial)
        if trial_miss * near_miss < 0:
            near, near_miss, far, far_miss = far, far_miss, near, near_miss
        old, old_miss, near, near_miss = near, near_miss, trial, trial_miss
        along, rise = (near - far) / (old - far), (near_miss - far_miss) / (old_miss - far_miss)
        share = 0.5
        if rise**2 < along and (1 - rise) ** 2 < 1 - along:
            share = near_miss / (far_miss - near_miss) * old_miss / (far_miss - old_miss)
            share += (old - near) / (far - near) * near_miss / (old_miss - near_miss) * far_miss / (old_miss - far_miss)
    if abs(near_miss) <= _TOLERANCE:
        far = near
    return math.exp(min(near, far)), math.exp(max(near, far))
