"""`whenfit.plan` and `whenfit.explain`."""

import os
from functools import partial
from typing import Any

from whenfit.budget.planner import make_plan, require_period
from whenfit.data.history import Progress
from whenfit.data.load import read_history
from whenfit.data.request import Request, read_request
from whenfit.data.sources.tables import Source, reading
from whenfit.deploy.ledger.events import Event, instant_of
from whenfit.deploy.ledger.recall import recall
from whenfit.report.explanation import Explanation
from whenfit.report.page.loop import KINDS
from whenfit.report.plan import Plan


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
        recalled = recall(request, read_history(request))
        found = make_plan(recalled.history, recalled.settings, progress, recalled.held, model)
    return Plan(found, partial(_changes, request.loop.ledger, found.scope.as_of) if recalled.has_ledger else list)


def _changes(address: str, as_of: int) -> list[Event]:
    from whenfit.deploy.ledger.ledger import Ledger

    # An override made before any step has no date of its own.
    return [each for each in Ledger(address).read(kinds=KINDS) if not each["at"] or instant_of(each["at"]) <= as_of]


def explain(segment: str, /, log: Source | None = None, labels: Source | None = None, **options: Any) -> Explanation:
    """The questions that led to one segment's verdict, with their evidence. Takes the arguments of `plan`."""
    return plan(log, labels, **options).explain(segment)
