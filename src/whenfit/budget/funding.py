"""Which segments are refitted now, and why the others are not."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from whenfit.budget.benefit import RefitBenefit
from whenfit.budget.market import buy, going_price
from whenfit.budget.prices import price_choices
from whenfit.budget.results import Funding, NextRefit
from whenfit.budget.savings import Savings
from whenfit.budget.steps import next_steps
from whenfit.budget.terms import RefitTerms, read_terms
from whenfit.config.settings import EVERY_OTHER, Settings
from whenfit.config.words import counted, number
from whenfit.data.history import Scope
from whenfit.diagnose.findings import Diagnosis, remarks_of
from whenfit.stats.arrays import Array, fill_nan, ratio, within
from whenfit.stats.periods import DAY, MICROSECOND

_SPOILT = 1 / 3
"""The share of a shared model's recent rows whose feeds must be broken to block it."""
_BEYOND_CORRECTION = 0.25
"""The least share of a recoverable loss that a refit is taken to add to a correction, which always lags."""


def fund(
    scope: Scope,
    diagnosis: Diagnosis,
    benefit: RefitBenefit,
    savings: Savings,
    settings: Settings,
    held: Mapping[str, str],
) -> Funding:
    """`held` gives the reason for each model or segment whose refits a person has stopped."""
    terms = read_terms(settings, scope.segments["segment"])
    verdict = diagnosis.table["verdict"].to_numpy()
    age = terms.most(benefit.age)
    pauses = _pauses(diagnosis, held, scope.segments["segment"], terms)
    is_broken, is_paused = _is_spoilt(verdict == "fix", benefit.rows, terms), terms.any(pauses != "")
    is_blocked = is_broken | is_paused
    prices, is_dear = price_choices(settings.prices, scope.periods, diagnosis, benefit, terms)
    is_cooling = age < (settings.cooldown // MICROSECOND if settings.cooldown else 0)
    is_overdue = age >= (np.inf if settings.max_age is None else settings.max_age // MICROSECOND)
    is_futile = (verdict == "respecify") & ~benefit.refits_help
    # Where outcomes have yet to vouch for a model, its age must speak for it.
    is_unseen = benefit.unseen >= scope.periods.rhythm.lasting
    is_mended = (verdict == "recalibrate") & savings.is_corrected & ~is_unseen & settings.can_correct
    added = _added_share(benefit, savings) if settings.can_correct else 1.0
    counts = terms.weight * added * ~(is_futile | is_mended | diagnosis.is_spike | (verdict == "fix"))
    is_called_for = terms.any((verdict == "refit") & (terms.weight > 0))
    priorities = terms.total(benefit.score * counts[:, None]) / terms.cost[:, None]
    priority = priorities[:, -1]
    is_dear &= ~is_overdue
    is_open = ~is_blocked & ~is_cooling & ~is_dear
    wanted = is_called_for | is_overdue
    if settings.budget is None:
        funded, too_dear = wanted & is_open, np.zeros_like(wanted)
    else:
        # In a fleet whose errors are mere noise, a refit has nothing to recover.
        may_gain = savings.shows_decay | is_unseen | (diagnosis.since < scope.shape[1])
        price, periods_old = going_price(priorities, terms.cost, settings.budget), age / scope.periods.rhythm.length
        if len(terms.cost) == 1:
            # One model has no rival to save for, so its routine refits keep the pace of the budget.
            may_gain |= periods_old[0] >= scope.periods.rhythm.lasting
            is_due = (periods_old[0] + 0.5) * settings.budget >= terms.cost[0]
            price = -np.inf if is_due or is_called_for[0] else np.inf
        wanted |= terms.any(may_gain & (counts > 0))
        # Overdue models come before all others, the oldest first.
        order = np.where(is_overdue, (3 * priority.max() + 1) * (1 + age / max(age.max(), 1)), priority)
        funded, too_dear = buy(order, terms.cost, wanted & is_open, is_overdue, price, settings.budget, settings.banked)

    def of_model(values: Array) -> Array:
        return np.asarray(values[terms.model])

    states = [
        (verdict == "fix", "blocked", "A refit would learn from the broken feed."),
        (of_model(is_broken), "blocked", "It shares its model with segments whose feeds are broken."),
        (of_model(is_paused), "blocked", "It shares its model with a segment whose refits are on hold."),
        (of_model(funded & is_overdue), "funded", "The model has reached its maximum age."),
        (of_model(funded & (terms.total(np.ones(len(verdict))) > 1)), "funded", "Its shared model is due."),
        (of_model(funded) & (verdict == "respecify"), "funded", "A stopgap until the model is changed."),
        (of_model(funded) & (verdict == "refit"), "funded", "Its verdict is refit."),
        (
            of_model(funded) & is_unseen,
            "funded",
            "Outcomes are late or thin, and at its rate of change it is due.",
        ),
        (of_model(funded), "funded", "A routine refit: it has run up the most recoverable loss for its cost."),
        (of_model(wanted & is_cooling), "deferred", "The model was refitted within the cooldown."),
        (of_model(wanted & is_dear), "deferred", "At the given prices, a refit would cost more than it saves."),
        (of_model(too_dear), "deferred", "The gain is below what a refit usually buys, so the budget is banked."),
        (of_model(wanted), "deferred", "The budget does not reach it this period."),
        (is_mended, "not_needed", "A correction does as well as a refit would."),
        (is_futile, "not_needed", "Its refits have not lowered its loss."),
        (diagnosis.is_spike, "not_needed", "A refit now would absorb a spike that may prove a one-off."),
        (np.full(len(verdict), settings.budget is None), "not_needed", "Its verdict calls for no refit."),
        (verdict == "wait", "not_needed", "Nothing yet shows that a refit would gain, and its model is not old."),
        (np.ones(len(verdict), dtype=bool), "not_needed", "A refit would recover no more than noise."),
    ]
    state = np.argmax([applies for applies, _, _ in states], axis=0)
    own = np.flatnonzero((pauses != "") & ~of_model(is_broken))
    gain = benefit.expected_gain * terms.weight * added * ~(is_futile | is_mended)
    gain = np.where(of_model(is_blocked) | (verdict == "fix"), np.nan, gain)
    steps = next_steps(verdict, funded, is_broken, gain, savings, terms, settings)
    table = pl.DataFrame(
        {
            "refit_now": of_model(funded) & (verdict != "fix"),
            "funding": pl.Series([name for _, name, _ in states]).gather(state),
            "funding_reason": pl.Series([reason for _, _, reason in states])
            .gather(state)
            .scatter(own, pauses[own].tolist()),
            "expected_gain": gain,
            **steps.columns,
            "priority": of_model(np.where(is_blocked, np.nan, priority)),
            "change_rate": benefit.rate,
            "age_days": benefit.age / DAY,
            "model": terms.model_names.gather(terms.model),
            "cost": of_model(terms.cost),
            **prices.columns,
        },
        nan_to_null=True,
    ).with_columns(pl.col("expected_gain", "priority", "change_rate", "age_days").round_sig_figs(6))
    spent = float(terms.cost[funded].sum())
    banked = settings.banked if settings.budget is None else max(settings.budget + settings.banked - spent, 0.0)
    upcoming = _next_refit(terms, wanted & is_open & ~funded, priority, gain)
    notes = tuple(_notes(scope, terms, settings))
    return Funding(
        table, steps.shared, steps.gains, settings.budget, spent, banked, upcoming, notes, remarks_of([prices])
    )


def _is_spoilt(is_broken: Array, rows: Array, terms: RefitTerms) -> Array:
    """By model: so many of its new rows are broken that a refit without them would not be one on fresh data."""
    return np.asarray(terms.any(is_broken) & (terms.total(rows * is_broken) >= _SPOILT * terms.total(rows)))


def _added_share(benefit: RefitBenefit, savings: Savings) -> Array:
    """By segment, the share of what a refit recovers that its correction does not."""
    return within(1 - fill_nan(ratio(savings.correction_lately, benefit.expected_gain)), _BEYOND_CORRECTION, 1)


def _pauses(diagnosis: Diagnosis, held: Mapping[str, str], segments: pl.Series, terms: RefitTerms) -> Array:
    """By segment, why its refits are on hold; or empty."""
    reasons, is_eventful = np.full(len(segments), "", dtype=object), diagnosis.paused_by != ""
    reasons[is_eventful] = 'A refit now would take in "' + diagnosis.paused_by[is_eventful] + '".'
    for name, reason in held.items():
        is_named = (segments == name) | (terms.model_names.gather(terms.model) == name) | (name == EVERY_OTHER)
        reasons[is_named.to_numpy()] = reason
    return reasons


def _next_refit(terms: RefitTerms, waiting: Array, priority: Array, gain: Array) -> NextRefit | None:
    if not waiting.any():
        return None
    model = int(np.argmax(np.where(waiting, priority, -1)))
    own = gain[terms.model == model]
    total = np.nan if np.isnan(own).all() else float(np.nansum(own))
    return NextRefit(
        terms.model_names[model], float(terms.cost[model]), None if np.isnan(total) else float(f"{total:.6g}")
    )


def _notes(scope: Scope, terms: RefitTerms, settings: Settings) -> Iterator[str]:
    if len(terms.cost) == 1 < len(terms.model):
        note = f"One model serves all {counted(len(terms.model), 'segment')}, so refits are decided for it as a whole."
        if settings.budget:
            periods, unit = terms.cost[0] / settings.budget, scope.periods.unit
            every = unit if periods <= 1 else f"{number(periods)} {unit}s"
            note += f" Any trigger on its age alone equals a timer: on this budget, a refit every {every}."
        yield note
