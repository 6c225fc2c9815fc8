"""What holding, refitting and respecifying are each expected to cost, in the user's money."""

import numpy as np

from whenfit.budget.benefit import RefitBenefit
from whenfit.budget.terms import RefitTerms
from whenfit.config.settings import Prices
from whenfit.config.words import number, percent
from whenfit.diagnose.findings import Diagnosis, Finding
from whenfit.stats.arrays import Array, fill_nan
from whenfit.stats.frames import structs
from whenfit.stats.periods import Periods

_STOPGAP = 0.3
"""The share of a built-in miss that refits remove, where they help at all."""
_PASSING = ("young_miss", "young_shock", "fading_shock", "passing_shock", "one_off", "declared_event")


def price_choices(
    prices: Prices | None, periods: Periods, diagnosis: Diagnosis, benefit: RefitBenefit, terms: RefitTerms
) -> tuple[Finding, Array]:
    """The prices, and the models whose refit would cost more than it saves."""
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
    respecify = (
        (np.nan if given.respecify is None else given.respecify) + meanwhile + risk * (hold - meanwhile) + harm + echo
    )
    best = np.array(["hold", "refit", "respecify"])[
        np.argmin(fill_nan(np.array([hold, refit, respecify]), np.inf), axis=0)
    ]
    is_priced = (prices is not None) & (verdict != "fix") & ~np.isnan(hold) & ~diagnosis.table["provisional"].to_numpy()

    def say(s: int) -> str:
        third = "" if given.respecify is None else f" and respecifying {number(respecify[s])}"
        return bool(is_priced[s]) * (
            f"Over {periods.count(ahead)}, holding is expected to cost {number(hold[s])}, refitting {number(refit[s])}"
            f"{third}, with a {percent(risk)} risk that a new model is worse"
        )

    table = structs(is_priced, hold=hold, refit=refit, respecify=respecify, best=best)
    return Finding({"prices": table}, say), terms.total(np.where(is_priced, refit - hold, 0)) > 0
