"""What holding, refitting and respecifying are each expected to cost, in the user's money."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.budget.benefit import RefitBenefit
from whenfit.budget.terms import RefitTerms
from whenfit.config.records import Prices
from whenfit.diagnose.findings import Diagnosis
from whenfit.stats.arrays import Array, fill_nan
from whenfit.stats.frames import structs
from whenfit.stats.periods import Periods

_STOPGAP = 0.3
"""The share of a built-in miss that refits remove, where they help at all."""
_PASSING = ("young_miss", "young_shock", "fading_shock", "passing_shock", "one_off", "declared_event")


@dataclass(frozen=True)
class ChoiceCosts:
    """By segment, over the next `periods`."""

    periods: int
    risk: float
    """That a new model is worse."""
    is_priced: Array
    hold: Array
    refit: Array
    respecify: Array | None
    """Where it has a price."""

    def to_series(self) -> pl.Series:
        respecify = np.full_like(self.hold, np.nan) if self.respecify is None else self.respecify
        costs = {"hold": self.hold, "refit": self.refit, "respecify": respecify}
        cheapest = np.argmin(fill_nan(np.array(list(costs.values())), np.inf), axis=0)
        return structs(self.is_priced, **costs, best=np.array(list(costs))[cheapest])

    def is_refit_dearer(self, terms: RefitTerms) -> Array:
        """By model: a refit would cost more than it saves."""
        return terms.total(np.where(self.is_priced, self.refit - self.hold, 0)) > 0


def price_choices(
    prices: Prices | None, periods: Periods, diagnosis: Diagnosis, benefit: RefitBenefit, terms: RefitTerms
) -> ChoiceCosts:
    verdict, given = diagnosis.table["verdict"].to_numpy(), prices or Prices()
    lasting = periods.rhythm.lasting
    ahead = given.periods or max(periods.rhythm.season // 4, lasting)
    worth = given.loss * terms.weight
    is_passing = diagnosis.table["cause"].is_in(_PASSING).to_numpy()
    # More noise is no loss that any model recovers.
    excess = benefit.excess * ((verdict != "widen") | is_passing)
    stake = worth * np.maximum(excess, benefit.expected_gain)
    lasts = np.where(is_passing, min(lasting / 4, ahead), ahead)
    risk = benefit.refit_risk if given.risk is None else given.risk
    harm = risk * benefit.refit_harm * worth * fill_nan(benefit.usual_loss) * ahead
    # A model fitted to a passing shock carries it forward once it is over.
    echo = stake * (ahead - lasts) / 2
    cured = (1 - risk) * np.where(verdict == "respecify", _STOPGAP * benefit.refits_help, 1)
    share = terms.cost[terms.model] / terms.total(np.ones(len(verdict)))[terms.model]
    hold = stake * lasts
    refit = given.refit * share + (1 - cured) * hold + harm + echo
    # A new model takes a while to build, and the miss goes on meanwhile.
    meanwhile = stake * np.minimum(lasting / 2, lasts)
    respecify = None
    if given.respecify is not None:
        respecify = given.respecify + meanwhile + risk * (hold - meanwhile) + harm + echo
    is_priced = (prices is not None) & (verdict != "fix") & ~np.isnan(hold) & ~diagnosis.table["provisional"].to_numpy()
    return ChoiceCosts(ahead, risk, is_priced, hold, refit, respecify)
