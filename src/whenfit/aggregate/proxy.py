"""Sums that relate a proxy to the predictions and, where they are in, to the outcomes."""

import numpy as np

from whenfit.aggregate.batches import worth_of
from whenfit.aggregate.outcomes import calibration_sums, due, is_possible, scorable
from whenfit.aggregate.passes import Pass, Scan, narrow_columns
from whenfit.aggregate.summary import Sums
from whenfit.aggregate.totals import Places, Totals
from whenfit.data.history import History
from whenfit.stats.arrays import logit


def aggregate_proxy(history: History) -> Sums:
    """By segment and period. In the names, p is the proxy, x the prediction, l its logit and e the error."""
    totals = Totals(Places.grid(history.scope))
    if "proxy" in history.rows.collect_schema():
        Pass(history, narrow_columns(history)).count(_aggregate_proxy, proxy=totals)
    return totals.sums


def _aggregate_proxy(scan: Scan, named: dict[str, Totals]) -> None:
    scope, totals = scan.scope, named["proxy"]
    for batch in scan.batches():
        has_both = (np.abs(batch["proxy"].to_numpy()) < 1e100) & is_possible(batch["prediction"].to_numpy(), scope)
        batch = due(batch.filter(has_both), scope)
        cell, worth, paired = totals.places.of(batch), worth_of(batch), scorable(batch, scope)[1]
        p, x, actual = batch.select("proxy", "prediction", "actual").to_numpy().T
        e = np.where(paired, actual - x, 0)
        sums = {"n": np.ones(len(p)), "p": p, "x": x, "pp": p * p, "px": p * x, "xx": x * x}
        totals.add(cell, rows=1.0)
        totals.add(cell, worth, **sums, **{f"paired_{name}": each * paired for name, each in sums.items()})
        totals.add(cell, worth, e=e, ee=e * e, pe=p * e, xe=x * e)
        if scope.task == "classifier":
            totals.add(cell, worth, l=logit(x), pl=p * logit(x), xl=x * logit(x), **calibration_sums(x, x))
