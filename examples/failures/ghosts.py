"""A lockdown cuts demand by 30%, and the forecast is cut to match. Demand comes back; the cut stays through refits."""

import numpy as np
from common import WEEK, WEEKS, compare, date, demand, plan_at, refitted

shock = np.where((WEEK >= 60) & (WEEK < 100), 0.7, 1)
actual = demand(shock)
# Refits look clean, since they estimate the level that demand would have without a lockdown.
level, vintage = refitted(actual / shock, range(13, 156, 13))
cut = -0.3 * level * (WEEK >= 63)
lockdown = {"name": "lockdown", "reason": "Travel bans", "since": date(63), "effect": "cut"}

retired = np.full(len(actual), WEEKS)
for week in (96, 102, 104, 108):
    plan = plan_at(week, actual, level + cut, vintage, {"assumptions": [lockdown]}, cut=cut)
    retired = np.where([each.status == "retire" for each in plan.assumptions], np.minimum(retired, week), retired)
errors = compare(actual, slice(100, WEEKS), wrong=level + cut, ours=level + cut * (retired[:, None] > WEEK))

print("\nHad the assumption never been declared, whenfit would say:")
plan_at(135, actual, level + cut, vintage)
