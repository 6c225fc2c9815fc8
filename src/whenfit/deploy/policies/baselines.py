"""The policies that whenfit is measured against. Each ranks refits; the step pays for as many as the budget allows."""

from typing import cast

import numpy as np
import polars as pl
import polars.selectors as cs

from whenfit.allocation.exposure import refit_index, staleness
from whenfit.allocation.rates import rates_from_checks
from whenfit.deploy.policies.past import Past, Policy
from whenfit.stats.arrays import Array, fill_nan, mean, median, ratio, shifted

_WORSE, _CHANGED = 1.25, 1.5
"""Loss against its usual level: where a trigger fires, and what counts as a change."""
_MATERIAL_KS, _CRITICAL_KS = 0.2, 1.36
_RECENT = 2


class _Record:
    """The log by model and period."""

    def __init__(self, past: Past) -> None:
        log = past.log
        self.names: list[str] = cast("pl.Enum", log["model"].dtype).categories.to_list()
        self.age = np.array([past.ages.get(name, 0.0) for name in self.names])
        self.cost = np.array([past.costs.get(name, 1.0) for name in self.names])
        self.model = log["model"].to_physical().to_numpy().astype(np.intp)
        self.period = past.periods.index(log["time"].to_physical().to_numpy()).clip(0)
        self._log, self._shape = log, (len(self.names), int(self.period.max(initial=0)) + 1)
        self._cell, self._weight = self.model * self._shape[1] + self.period, log["weight"].to_numpy()
        refitted = past.periods.index(past.as_of - np.round(self.age * past.periods.rhythm.length).astype(np.int64))
        self.since_refit = np.arange(self._shape[1]) >= refitted[:, None]

    def total(self, values: Array) -> Array:
        return np.bincount(self._cell, fill_nan(values) * self._weight, self._shape[0] * self._shape[1]).reshape(
            self._shape
        )

    def losses(self) -> tuple[Array, Array]:
        """The total, and the mean a row."""
        loss = self._log["loss"].to_numpy()
        return (total := self.total(loss)), ratio(total, self.total(np.isfinite(loss).astype(np.float64)))

    def ranked(self, score: Array, wanted: Array | bool = True) -> list[str]:
        order = np.lexsort((-self.age, -fill_nan(score) / self.cost))
        return [self.names[model] for model in order[np.broadcast_to(wanted, len(order))[order]]]


def never(past: Past) -> list[str]:
    return []


def timer(past: Past) -> list[str]:
    """The oldest first."""
    return sorted(past.ages, key=lambda name: -past.ages[name])


def performance_trigger(past: Past) -> list[str]:
    record = _Record(past)
    _, per_row = record.losses()
    is_late = np.cumsum(~np.isnan(per_row[:, ::-1]), axis=1)[:, ::-1] <= _RECENT
    rise = ratio(mean(np.where(is_late & record.since_refit, per_row, np.nan)), median(per_row))
    return record.ranked(rise, rise > _WORSE)


def drift_trigger(past: Past) -> list[str]:
    """A Kolmogorov-Smirnov test of the latest periods against those before the refit, on each numeric input."""
    record, log = _Record(past), past.log
    inputs = log["inputs"].struct.unnest().select(cs.numeric()) if "inputs" in log.columns else pl.DataFrame()
    born = (record.total(np.ones(len(log))) > 0).argmax(axis=1)
    first = np.maximum(record.since_refit.argmax(axis=1), born + _RECENT)[record.model]
    is_now = record.period >= np.maximum(first, record.period.max(initial=0) + 1 - _RECENT)
    is_used = is_now | ((record.period < first) & (record.period >= first - past.periods.rhythm.baseline))
    drift = np.zeros(len(record.names))
    for column in inputs if inputs.width else [log["actual"]]:
        values = column.to_numpy()
        rows = np.flatnonzero(is_used & np.isfinite(values))
        drift = np.maximum(drift, significant_ks(record.model[rows], values[rows], is_now[rows], len(drift)))
    return record.ranked(drift, drift > _MATERIAL_KS)


def significant_ks(group: Array, values: Array, is_now: Array, groups: int) -> Array:
    """Each group's two-sample statistic, or 0 where chance explains it at the 5% level."""
    now, before = np.bincount(group, is_now, groups), np.bincount(group, ~is_now, groups)
    order = np.flatnonzero(((now > 0) & (before > 0))[group])
    order = order[np.argsort(values[order])]
    # Narrow integers are sorted by radix, which makes this several times quicker than a lexsort.
    order = order[np.argsort(group[order].astype(np.min_scalar_type(groups)), kind="stable")]
    group, values = group[order], values[order]
    # Each group's steps add up to zero, so one running sum serves them all.
    gap = np.abs(np.cumsum(np.where(is_now[order], 1 / now[group], -1 / before[group])))
    statistic = np.zeros(groups)
    np.maximum.at(statistic, group[:-1], gap[:-1] * (np.diff(values) != 0))
    return np.where(statistic > _CRITICAL_KS * np.sqrt(ratio(now + before, now * before)), statistic, 0)


def timer_and_drift(past: Past) -> list[str]:
    return drift_trigger(past) + timer(past)


def largest_first(past: Past) -> list[str]:
    """The most volume served since the last refit: cases for a classifier, else the predicted amount."""
    record, prediction = _Record(past), past.log["prediction"].to_numpy()
    is_share = np.all(fill_nan(prediction) <= 1) and np.all(fill_nan(prediction) >= 0)
    volume = record.total(np.ones(len(prediction)) if is_share else np.abs(prediction))
    return record.ranked((volume * record.since_refit).sum(axis=1))


def _weights_and_rates(record: _Record, past: Past) -> tuple[Array, Array]:
    total, per_row = record.losses()
    is_changed = per_row > _CHANGED * median(per_row)[:, None]
    checks = ~np.isnan(per_row) & (shifted(is_changed.astype(np.float64)) != 1)
    rates = rates_from_checks(checks.sum(axis=1), (checks & is_changed).sum(axis=1))
    return fill_nan(mean(np.where(np.isnan(per_row), np.nan, total))), fill_nan(rates, 1 / past.periods.rhythm.season)


def change_rates(past: Past) -> list[str]:
    """The index of the optimal allocation, with each model's mean loss as its weight."""
    record = _Record(past)
    return record.ranked(refit_index(*_weights_and_rates(record, past), 1.0, record.age))


def staleness_threshold(past: Past) -> list[str]:
    """The same weights and rates, ranked by the chance of being stale now."""
    record = _Record(past)
    weight, rate = _weights_and_rates(record, past)
    return record.ranked(weight * staleness(rate, record.age))


def ralf(past: Past) -> list[str]:
    """The largest loss since the last refit."""
    record = _Record(past)
    return record.ranked((record.losses()[0] * record.since_refit).sum(axis=1))


BASELINES: dict[str, Policy] = {
    policy.__name__: policy
    for policy in (
        never,
        timer,
        performance_trigger,
        drift_trigger,
        timer_and_drift,
        largest_first,
        change_rates,
        staleness_threshold,
        ralf,
    )
}
