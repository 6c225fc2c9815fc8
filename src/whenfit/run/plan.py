"""`whenfit.plan` and `whenfit.explain`."""

import os
from typing import Any

from whenfit.budget.funding import fund
from whenfit.budget.prospects import assess
from whenfit.core.errors import InputError
from whenfit.core.view import Progress
from whenfit.diagnose.verdicts import diagnose
from whenfit.read.config import read_request
from whenfit.read.tables import Source, reading
from whenfit.read.view import read_view
from whenfit.report.explanation import Explanation
from whenfit.report.plan import Plan
from whenfit.run.measure import Measurement
from whenfit.summarise.residuals import tally_residuals


def plan(
    log: Source | None = None,
    labels: Source | None = None,
    *,
    reference: Source | None = None,
    config: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Plan:
    """Say what each segment needs: fix, wait, hold, widen, recalibrate, refit or respecify.

    Args:
        log: Predictions: a path (file, folder or glob), or a Polars, pandas or Arrow frame.
        labels: Outcomes, where the log lacks them. They join on `id`, else on segment and time.
        reference: Baseline rows for the inputs. By default the log's own early periods serve.
        config: A settings file. By default `./whenfit.toml` serves, unless `log` is a frame.
        progress: Called with the name of a stage and the share of it that is done.
        **settings: Column roles such as `time="ts"`, and options such as `as_of`, `period`, `label_delay`
            and `budget`. docs/inputs.md lists them all.

    Raises:
        InputError: With the place, the fault and the repair.
    """
    request = read_request({"log": log, "labels": labels, "reference": reference, **settings}, config)
    if request.settings.budget is not None and request.settings.period is None:
        raise InputError("budget", "a budget is earned each period, but no period is given.", "Add --period week, say.")
    with reading(request.name):
        view = read_view(request)
        evidence = Measurement(view, request.settings, progress).evidence()
        residuals = tally_residuals(view, progress)
    diagnosis = diagnose(evidence, request.settings.accept)
    funding = fund(view.scope, diagnosis, assess(evidence, diagnosis, residuals), request.settings)
    return Plan(evidence.scope, diagnosis, funding)


def explain(segment: str, /, log: Source | None = None, labels: Source | None = None, **options: Any) -> Explanation:
    """The questions that led to one segment's verdict, with their evidence. Takes the arguments of `plan`."""
    return plan(log, labels, **options).explain(segment)
