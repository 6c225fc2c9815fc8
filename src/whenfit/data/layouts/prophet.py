"""Prophet's `cross_validation` and `predict`."""

from whenfit.data.layouts.inputs import Inputs, has
from whenfit.data.sources.tables import Table

_ENDS = ("_lower", "_upper")


def fits(log: Table) -> bool:
    return has(log, "ds", "yhat")


def adapt(inputs: Inputs) -> Inputs:
    log = inputs.log
    # `predict` also gives each component of the forecast, with its own interval.
    stems = [name for name in log.schema if name != log.find("yhat") and has(log, *(name + end for end in _ENDS))]
    components = [log.require(stem + end) for stem in stems for end in ("", *_ENDS)]
    return inputs.implying(
        time=log.find("ds"),
        prediction=log.find("yhat"),
        lower=log.find("yhat_lower"),
        upper=log.find("yhat_upper"),
        issued_at=log.find("cutoff"),
        actual=inputs.outcome("y"),
        segment=(log.find("unique_id"),),
        task="forecast",
        ignore=components,
    )
