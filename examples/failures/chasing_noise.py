"""A three-week event lifts demand by 40%. The reflex is to refit at once, and the model takes it for the new level."""

import numpy as np
from common import WEEK, compare, demand, excluded, plan_at, refitted

actual = demand(1 + 0.4 * ((WEEK >= 95) & (WEEK < 98)))
cadence = range(13, 156, 13)
routine, vintage = refitted(actual, cadence)

# As the event ends, whenfit asks for no refit. By the routine one, it has named the weeks to leave out.
is_refit = plan_at(98, actual, routine, vintage).to_frame()["refit_now"].to_numpy()
leave_out = excluded(plan_at(104, actual, routine, vintage))
chased, chased_vintage = refitted(actual, [*cadence, 98])
ours = np.where(is_refit[:, None], chased, refitted(actual, cadence, exclude=leave_out)[0])
errors = compare(actual, slice(98, 117), wrong=chased, ours=ours)

print("\nHad the early refit been made, whenfit would say:")
plan_at(104, actual, chased, chased_vintage)
