"""Which periods are whole, and whose outcomes are due."""

import numpy as np

from whenfit.core.arrays import Array, last_true
from whenfit.core.metrics import Maturity
from whenfit.core.periods import MICROSECOND
from whenfit.core.settings import Settings
from whenfit.core.summary import LAG_EDGES, Tally
from whenfit.core.view import Scope
from whenfit.core.words import counted

_ARRIVED_SHARE = 0.95
_ENOUGH_LAGS = 20
_BUSY_ROWS = 5
# With no delay declared, outcomes that the whole fleet lacks for this many periods are taken to be on their way.
_UNDECLARED_PERIODS = 2


def measure_maturity(scope: Scope, tally: Tally, settings: Settings) -> Maturity:
    partial = np.broadcast_to(_partial(scope), scope.shape)
    if scope.delay_is_known:
        lag = _lags(tally, settings)
        newest = np.clip(scope.periods.edges[1:] - scope.grain, scope.periods.edges[:-1], None)
        newest = np.minimum(newest, scope.as_of - 1 if scope.grain else scope.log_end - 1)
        return Maturity(lag, partial, newest + lag[:, None] <= scope.as_of + (0 if scope.grain else _slack(scope)))
    outcomes, rhythm = tally.outcomes, scope.periods.rhythm
    arrived, rows = (outcomes["rows"] - outcomes["waiting"]).sum(axis=0), outcomes["rows"].sum(axis=0)
    usual = arrived.sum() / max(rows[arrived > 0].sum(), 1)
    newest, newest_in = int(last_true(rows > 0)), int(last_true(arrived > 0.7 * usual * rows))
    is_late = 0 < newest - newest_in <= max(_UNDECLARED_PERIODS, rhythm.cycle) + partial[0, -1]
    matured = (np.arange(len(rows)) <= newest_in) | (not is_late)
    lag = np.full(scope.shape[0], float(is_late * (newest - newest_in) * rhythm.length))
    return Maturity(lag, partial, np.broadcast_to(matured, scope.shape))


def _slack(scope: Scope) -> int:
    """How far short of a period's edge the log may stop and still fill it: daily rows end on Sunday at midnight."""
    return scope.grain + scope.grain // 10 if scope.grain else scope.periods.rhythm.length // 25


def _partial(scope: Scope) -> Array:
    starts, ends = scope.periods.edges[:-1], scope.periods.edges[1:]
    if scope.grain >= 0.9 * scope.periods.rhythm.length:
        # A period has one row, which is either due already or not.
        return np.asarray(starts + (scope.log_start - starts[0]) >= scope.as_of)
    begins_late = scope.log_start - starts >= (scope.grain or _slack(scope))
    return np.asarray(begins_late | (scope.log_end + _slack(scope) <= ends))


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


def note_gaps(rows: Array, early: Array, scope: Scope) -> tuple[str, ...]:
    """Periods inside a baseline that have no rows, where the others have too many for that to be chance."""
    is_inside = (early.cumsum(axis=1) > 0) & (np.arange(rows.shape[1]) < last_true(early)[:, None])
    is_busy = (rows * early).sum(axis=1) >= _BUSY_ROWS * early.sum(axis=1)
    gaps = (is_inside & (rows == 0) & is_busy[:, None]).sum(axis=1)
    if not gaps.any():
        return ()
    where = counted(int(np.count_nonzero(gaps)), "segment")
    return (f"The baseline skips {counted(gaps.max(), f'empty {scope.periods.unit}')} in {where}.",)
