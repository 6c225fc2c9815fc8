"""The column names of NannyML's documentation and data sets."""

from whenfit.data.columns.numbers import is_textual
from whenfit.data.layouts.inputs import Inputs, first_of, has
from whenfit.data.sources.tables import Table

_SCORE = "y_pred_proba"


def fits(log: Table) -> bool:
    return has(log, "timestamp") and (has(log, "y_pred") or _has_scores(log))


def _has_scores(log: Table) -> bool:
    return any(name.lower().startswith(_SCORE) for name in log.schema)


def adapt(inputs: Inputs) -> Inputs:
    log, is_classifier = inputs.log, _has_scores(inputs.log)
    # It says which rows are the reference.
    split = [name for name in map(log.find, ("period", "partition")) if name and is_textual(log.schema[name])]
    return inputs.implying(
        time=log.find("timestamp"),
        prediction=_SCORE if is_classifier else log.find("y_pred"),
        decision=log.find("y_pred") if is_classifier and inputs.settings.threshold is None else None,
        id=first_of(log, "id", "identifier"),
        actual=_find_target(inputs),
        ignore=split,
    )


def _find_target(inputs: Inputs) -> str | None:
    """Its name is the user's own, but it is the one column that the labels add to the log."""
    added = [name for name in (inputs.labels.schema if inputs.labels else ()) if not inputs.log.find(name)]
    added = [name for name in added if name != (inputs.settings.actual_at or "actual_at")]
    return inputs.outcome("actual", "y_true", "target") or (added[0] if len(added) == 1 else None)
