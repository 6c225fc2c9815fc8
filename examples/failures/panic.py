"""A currency swing takes 25% off demand, and fades. The reflex is a new model, built around the new regime."""

import numpy as np
from common import NOISE, WEEK, compare, demand, excluded, plan_at, refitted

actual = demand(1 - 0.25 * (WEEK >= 106) * 0.8 ** np.maximum(WEEK - 108, 0))
cadence = range(13, 156, 13)
routine, vintage = refitted(actual, cadence, window=52)
ends = {"lower": routine * (1 - 1.2816 * NOISE), "upper": routine * (1 + 1.2816 * NOISE)}

rows = plan_at(110, actual, routine, vintage, **ends).to_frame()
leave_out = excluded(plan_at(117, actual, routine, vintage, **ends))
# The new model trusts only the last four weeks, which are the shock.
rebuilt = np.where(WEEK < 110, routine, refitted(actual, [*cadence, 110], window=4)[0])
is_rebuilt = (rows["verdict"] == "respecify").to_numpy()[:, None]
ours = np.where(is_rebuilt, rebuilt, refitted(actual, cadence, window=52, exclude=leave_out)[0])
errors = compare(actual, slice(110, 136), wrong=rebuilt, ours=ours)

miss, reach = np.abs(actual - routine)[:, 110:114], (ends["upper"] - routine)[:, 110:114]
widened = reach * rows["factor"].fill_null(1).to_numpy()[:, None]
print(f"Coverage in weeks 110 to 113: as it was {np.mean(miss <= reach):.0%}, widened {np.mean(miss <= widened):.0%}")
