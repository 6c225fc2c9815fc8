"""`whenfit.plan` and `whenfit.explain`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from whenfit.budget.funding import fund
from whenfit.budget.prospects import add_up, assess
from whenfit.core.arrays import ratio
from whenfit.core.blocks import by_block
from whenfit.core.errors import InputError
from whenfit.core.findings import Diagnosis
from whenfit.core.loss import DecisionCost
from whenfit.core.metrics import Evidence
from whenfit.core.settings import Settings
from whenfit.core.view import Progress, Scope, View
from whenfit.corrector.advice import Learning
from whenfit.corrector.format import Corrections
from whenfit.corrector.savings import add_savings
from whenfit.diagnose.classes import combine
from whenfit.diagnose.correctable import Correctable
from whenfit.diagnose.verdicts import diagnose
from whenfit.ledger.events import Event, instant_of
from whenfit.monitoring.exhibits import PlanExhibits
from whenfit.read.config import Request, read_request
from whenfit.read.losses import read_loss
from whenfit.read.tables import Source, reading
from whenfit.read.view import read_view
from whenfit.report.corrections import corrections_of
from whenfit.report.explanation import Explanation
from whenfit.report.page.loop import KINDS
from whenfit.report.plan import Plan
from whenfit.run.flips import count_flips
from whenfit.run.learn import learn, recent_losses
from whenfit.run.measure import gather_evidence
from whenfit.run.recall import has_ledger, recall


def plan(
    log: Source | None = None,
    labels: Source | None = None,
    *,
    reference: Source | None = None,
    model: Any = None,
    config: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Plan:
    """Say what each segment needs: fix, wait, hold, widen, recalibrate, refit or respecify.

    Args:
        log: Predictions: a path (file, folder or glob), or a Polars, pandas or Arrow frame.
        labels: Outcomes, where the log lacks them. They join on `id`, else on segment and time.
        reference: Baseline rows for the inputs. By default the log's own early periods serve.
        model: To count the decisions that shifted inputs flip: a scikit-learn estimator, a function of a Polars
            frame, a mapping of segments to either, or "file.py:name".
        config: A settings file. By default `./whenfit.toml` serves, unless `log` is a frame.
        progress: Called with the name of a stage and the share of it that is done.
        **settings: Column roles such as `time="ts"`, and options such as `as_of`, `period`, `label_delay`
            and `budget`. docs/inputs.md lists them all.

    Raises:
        InputError: With the place, the fault and the repair.
    """
    request = read_request({"log": log, "labels": labels, "reference": reference, **settings}, config)
    return plan_request(request, progress, model)


def plan_request(request: Request, progress: Progress | None = None, model: Any = None) -> Plan:
    require_period(request.settings)
    with reading(request.name):
        read = read_view(request)
        view, settings, held = recall(request, read)
        found = plan_view(view, settings, progress, held, model)
    # `recall` adds a note where the ledger is another project's.
    if view.scope.notes != read.scope.notes or not has_ledger(request):
        return found
    return replace(found, _history=partial(_changes, request.loop.ledger, view.scope.as_of))


def _changes(address: str, as_of: int) -> list[Event]:
    from whenfit.ledger.ledger import Ledger

    # An override made before any step has no date of its own.
    return [each for each in Ledger(address).read(kinds=KINDS) if not each["at"] or instant_of(each["at"]) <= as_of]


def require_period(settings: Settings) -> None:
    if settings.budget is not None and settings.period is None:
        raise InputError("budget", "a budget is earned each period, but no period is given.", "Add --period week, say.")


def plan_view(
    view: View,
    settings: Settings,
    progress: Progress | None = None,
    held: Mapping[str, str] | None = None,
    model: Any = None,
) -> Plan:
    """`held` gives the reason for each model or segment whose refits a person has stopped."""
    scope = view.scope
    has_intervals = "lower" in scope.roles and settings.loss is not None
    loss = read_loss(
        settings, is_classifier=scope.task == "classifier", has_intervals=has_intervals, quantile=scope.aim
    )
    keeps_decisions = loss.link == "logit" and not isinstance(loss, DecisionCost) and _is_deciding(scope, settings)
    evidence: list[Evidence] = []
    diagnoses, prospects, learnings = [], [], []
    for each in view.by_class():
        evidence.append(gather_evidence(each, settings, progress, evidence[0] if evidence else None))
        found = diagnose(evidence[-1], settings, keeps_decisions=keeps_decisions)
        learning = learn(each, evidence[-1], found, loss, progress, keeps_decisions=keeps_decisions)
        if learning:
            found, learning = Correctable().revise(found, learning, loss, each.scope)
        diagnoses.append(found)
        learnings.append(learning)
        prospects.append(by_block(assess, each.scope, evidence[-1], found, recent_losses(learning, each.scope)))
    first, diagnosis = evidence[0], combine(diagnoses, list(scope.classes))
    savings = add_savings(learnings, loss, scope)
    funding = fund(scope, diagnosis, add_up(prospects), savings, settings, held or {})
    total = sum(each.weighed["log_loss" if each.ranking else "absolute_error"] for each in evidence)
    losses = np.where(diagnosis.usable, ratio(total, first.weighed["labelled"]), np.nan)
    flips = count_flips(model, view, first, diagnosis)
    exhibits = PlanExhibits(evidence, diagnosis, settings)
    corrections = cache(partial(_corrections, view, settings, diagnoses, learnings))
    return Plan(
        first.scope,
        first.alarm,
        diagnosis,
        funding,
        savings,
        learnings,
        corrections,
        flips,
        losses,
        first.maturity.matured,
        exhibits,
    )


def _is_deciding(scope: Scope, settings: Settings) -> bool:
    return not scope.classes and (settings.threshold is not None or "decision" in scope.roles)


def _corrections(
    view: View, settings: Settings, diagnoses: list[Diagnosis], learnings: list[Learning | None]
) -> Corrections:
    scope = view.scope
    columns = list(scope.classes.values()) or [scope.roles["prediction"]]
    learnt = {name: each for name, each in zip(columns, learnings, strict=True) if each}
    tables = {name: each.table for name, each in zip(columns, diagnoses, strict=True)}
    is_uncorrected = "served" in view.rows.collect_schema()
    return corrections_of(scope, learnt, tables, view.versions, settings.date_format, is_uncorrected=is_uncorrected)


def explain(segment: str, /, log: Source | None = None, labels: Source | None = None, **options: Any) -> Explanation:
    """The questions that led to one segment's verdict, with their evidence. Takes the arguments of `plan`."""
    return plan(log, labels, **options).explain(segment)
