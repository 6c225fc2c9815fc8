"""Which periods are whole, and whose outcomes are due."""

import numpy as np

from whenfit.core.arrays import Array, last_true
from whenfit.core.metrics import Maturity
from whenfit.core.periods import DAY, HOUR, MICROSECOND
from whenfit.core.settings import Settings
from whenfit.core.summary import LAG_EDGES, Tally
from whenfit.core.view import Scope

_ARRIVED_SHARE = 0.95
_ENOUGH_LAGS = 20
# With no delay declared, outcomes that the whole fleet lacks for this many periods are taken to be on their way.
_UNDECLARED_PERIODS = 2


def measure_maturity(scope: Scope, tally: Tally, settings: Settings) -> Maturity:
    starts, ends = scope.periods.edges[:-1], scope.periods.edges[1:]
    # Daily rows fill a week by Sunday midnight, and a continuous log may fall silent shortly before its end.
    slack = scope.grain * 1.1 if scope.grain > DAY else scope.grain or (ends - starts) // 25
    slack = np.where(scope.grain == DAY, DAY + HOUR, slack)
    partial = (scope.log_end + slack <= ends) | (
        scope.log_start - starts >= max(scope.grain, 1) + slack * (scope.grain == 0)
    )
    if scope.grain >= 0.9 * scope.periods.rhythm.length:
        partial[:] = False
    if scope.delay_is_known:
        lag = _lags(tally, settings)
        newest = np.minimum(ends - scope.grain, scope.as_of - 1)
        if scope.grain == 0 and scope.log_end < scope.as_of:
            newest = np.minimum(newest, scope.log_end - 1)
        matured = np.maximum(newest, starts) + lag[:, None] <= scope.as_of + (scope.grain == 0) * slack
        return Maturity(lag, np.broadcast_to(partial, scope.shape), matured)
    outcomes = tally.outcomes
    arrived, rows = (outcomes["rows"] - outcomes["waiting"]).sum(axis=0), outcomes["rows"].sum(axis=0)
    usual = arrived.sum() / max(rows[arrived > 0].sum(), 1)
    behind = last_true(rows > 0) - last_true(arrived > 0.7 * usual * rows)
    behind = behind if behind <= max(_UNDECLARED_PERIODS, scope.periods.rhythm.cycle) + partial[-1] else 0
    matured = (np.arange(len(starts)) <= last_true(rows > 0) - behind) | (behind == 0)
    lag = np.full(scope.shape[0], float(behind * scope.periods.rhythm.length))
    return Maturity(lag, np.broadcast_to(partial, scope.shape), np.broadcast_to(matured, scope.shape))


def _lags(tally: Tally, settings: Settings) -> Array:
    def usual(counts: Array, longest: Array) -> Array:
        slot = np.argmax(counts.cumsum(axis=-1) >= _ARRIVED_SHARE * counts.sum(axis=-1, keepdims=True), axis=-1)
        return np.asarray(np.minimum(np.r_[LAG_EDGES, np.inf][slot], longest))

    if not tally.lags.any():
        return np.full(len(tally.lags), settings.label_delay // MICROSECOND if settings.label_delay else np.nan)
    fleet = usual(tally.lags.sum(axis=0), tally.longest_lag.max())
    own = usual(tally.lags, tally.longest_lag)
    seen = tally.lags.sum(axis=1)
    return np.where(seen >= _ENOUGH_LAGS, own, np.maximum(own, fleet))
