"""How long outcomes take: to arrive, class by class, and to stop being revised."""

import numpy as np

from whenfit.aggregate.summary import LAG_EDGES, Aggregates
from whenfit.data.history import Scope
from whenfit.monitoring.metrics import Arrivals
from whenfit.stats.arrays import Array, fill_nan, last_true, ratio

_ARRIVED_SHARE = 0.95
_ENOUGH = 20
# So that one early batch that came very late is not taken for the rule.
_LEAST_AT_RISK = 0.25
_UNSETTLED = {False: 0.1, True: 0.03}
"""The net revision still to come that would bias a verdict, as a share of the errors' size; less for a classifier."""
_UPPER_ENDS = np.r_[LAG_EDGES, np.inf]


def learn_arrivals(scope: Scope, aggregates: Aggregates) -> Arrivals:
    """Young rows can show only short delays, so each delay counts against the rows that are old enough to show it."""
    rows, edges = aggregates.outcomes["rows"], scope.periods.edges
    ages = scope.as_of - (edges[:-1] + np.minimum(edges[1:], scope.as_of)) / 2
    at_risk = fill_nan(ratio(rows @ (ages[:, None] >= np.r_[0, LAG_EDGES]), rows.sum(axis=1, keepdims=True)), 1)
    at_risk = np.maximum(at_risk, _LEAST_AT_RISK)
    arrivals = aggregates.lags / at_risk[:, None]
    by_class = _usual(arrivals, aggregates.longest_lag, aggregates.lags)
    overall = _usual(arrivals.sum(axis=1), aggregates.longest_lag.max(axis=1), aggregates.lags.sum(axis=1))
    curve = ratio(arrivals.cumsum(axis=2), arrivals.sum(axis=2, keepdims=True))
    ends = np.minimum(_UPPER_ENDS, aggregates.longest_lag[..., None])
    return Arrivals(ends, curve, by_class, overall, *_settling(scope, aggregates, at_risk))


def _usual(arrivals: Array, longest: Array, seen: Array) -> Array:
    """The time within which nearly all arrive. A segment that has seen few takes at least the fleet's."""

    def nearly_all(counts: Array, longest: Array) -> Array:
        bin_index = np.argmax(counts.cumsum(axis=-1) >= _ARRIVED_SHARE * counts.sum(axis=-1, keepdims=True), axis=-1)
        return np.where(counts.any(axis=-1), np.minimum(_UPPER_ENDS[bin_index], longest), np.nan)

    own, fleet = nearly_all(arrivals, longest), nearly_all(arrivals.sum(axis=0), longest.max(axis=0))
    return np.where(seen.sum(axis=-1) >= _ENOUGH, own, np.fmax(own, fleet))


def _settling(scope: Scope, aggregates: Aggregates, at_risk: Array) -> tuple[Array, Array]:
    """The time until revisions no longer matter, and their net size a row."""
    if not aggregates.revisions:
        return np.zeros(len(at_risk)), np.zeros(len(at_risk))
    is_classifier, sums, changes = scope.task == "classifier", aggregates.outcomes, aggregates.revisions
    size = (2 * sums["weight"] if is_classifier else sums["absolute_error"]).sum(axis=1)
    net, gross = (fill_nan(ratio(changes[name] / at_risk, size[:, None])) for name in ("net", "gross"))

    def settled(net: Array, gross: Array, longest: Array) -> Array:
        to_come, churn = (each[..., ::-1].cumsum(axis=-1)[..., ::-1] for each in (net, gross))
        bin_index = last_true((np.abs(to_come) > _UNSETTLED[is_classifier]) | (churn > 5 * _UNSETTLED[is_classifier]))
        return np.where(bin_index >= 0, np.minimum(_UPPER_ENDS[bin_index], longest), 0)

    longest = changes["longest"].max(axis=1)
    fleet = settled(net.mean(axis=0), gross.mean(axis=0), longest.max())
    lag = np.where(changes["many"].sum(axis=1) >= _ENOUGH, settled(net, gross, longest), fleet)
    return lag, fill_nan(ratio((changes["net"] / at_risk).sum(axis=1), sums["labelled"].sum(axis=1)))
