"""Which outcomes the corrector may learn from, and from when."""

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, known, last_true, only, quantile, ratio
from whenfit.core.findings import Diagnosis
from whenfit.core.metrics import Evidence
from whenfit.summarise.batches import segments_of

_NEARLY_ALL = 0.95
_LAGS_TO_SETTLE = 3
"""A log that is younger than so many of its delays has seen only the quick ones."""
_SAME_DELAY = 0.05
"""In periods."""
_DELAY_GROUPS, _UNEVEN = 4, 3.5
"""Outcomes are uneven where one such group's share above its predictions is this many standard errors off."""


def fair_rows(sample: pl.DataFrame, evidence: Evidence, diagnosis: Diagnosis) -> tuple[pl.DataFrame, Array]:
    """The sound rows, marked where one `is_one_off`; and by segment, how long an outcome must wait to be used.

    Where the delay has nothing to do with the outcome, each counts as soon as it arrives. Otherwise the first to
    arrive are no fair sample, so a period counts only once nearly all of it is in.
    """
    scope, maturity, outcomes = evidence.scope, evidence.maturity, evidence.outcomes
    has_settled = known(maturity.lag) < (scope.as_of - scope.log_start) / _LAGS_TO_SETTLE
    is_even = _arrive_evenly(sample, evidence, has_settled)
    share = ratio(outcomes["labelled"], outcomes["rows"])
    # Where only a sample is ever labelled, nearly all is less.
    usual = np.where(has_settled, quantile(only(share, maturity.matured), 0.75), 1)[:, None]
    noise = np.sqrt(ratio(usual * (1 - usual), outcomes["rows"]))
    is_in = maturity.matured & (share >= _NEARLY_ALL * usual - 2 * noise)

    is_usable = (is_even[:, None] | is_in) & diagnosis.is_sound
    is_usable[np.flatnonzero(diagnosis.is_spike), last_true(diagnosis.usable)[diagnosis.is_spike]] = False
    is_usable[(diagnosis.table["cause"] == "one_class_late").to_numpy()] = False
    cell = segments_of(sample), sample["period"].to_numpy()
    is_kept = is_usable[cell] & (sample["weight"].to_numpy() > 0 if "weight" in sample.columns else True)
    sample = sample.with_columns(is_one_off=diagnosis.is_one_off[cell])
    return sample if is_kept.all() else sample.filter(is_kept), known(maturity.lag) * ~is_even


def _arrive_evenly(sample: pl.DataFrame, evidence: Evidence, has_settled: Array) -> Array:
    """By segment. It must be shown: outcomes that are revised, or whose arrival is not logged, never count as even."""
    arrivals, never = evidence.maturity.arrivals, np.zeros_like(has_settled)
    if "known" not in sample.columns or sample.is_empty() or (arrivals and arrivals.settling.any()):
        return never
    delay = known((sample["known"] - sample["time"]).to_numpy() / evidence.scope.periods.rhythm.length)
    is_above = (sample["actual"] > sample["prediction"]).to_numpy()
    usual = is_above.mean()
    if evidence.scope.task == "classifier" and usual in (0, 1):
        return never
    if np.ptp(delay) < _SAME_DELAY:
        return ~never
    group = np.searchsorted(np.quantile(delay, np.arange(1, _DELAY_GROUPS) / _DELAY_GROUPS), delay)
    many = np.bincount(group)
    is_off = np.abs(np.bincount(group, is_above) - usual * many) > _UNEVEN * np.sqrt(usual * (1 - usual) * many)
    return never if is_off.any() else has_settled
