"""Row weights through scikit-learn's wrappers, several of which would drop them without an error."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from whenfit.deploy.trainers.protocol import TrainerError


class WeightedPipeline(Pipeline):  # type: ignore[misc]
    """Takes `sample_weight` as any estimator does, so that a search or a vote around it can pass weights on."""

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> Any:
        return super().fit(X, y, **params, **{f"{self.steps[-1][0]}__sample_weight": sample_weight})


def accept_weights(estimator: Any) -> None:
    """Make `fit(..., sample_weight=...)` reach every model within a clone, or raise `TrainerError`."""
    if type(estimator) is Pipeline:
        estimator.__class__ = WeightedPipeline
    is_pipeline = isinstance(estimator, Pipeline)
    members = list(_models_in(estimator.steps[-1] if is_pipeline else estimator.get_params(deep=False)))
    for member in members:
        accept_weights(member)
    # A wrapper that cannot pass weights on says so itself, when it is fitted.
    is_wrapper = any(has_fit_parameter(estimator, name) for name in ("params", "fit_params"))
    if not (is_wrapper or has_fit_parameter(estimator, "sample_weight")):
        raise TrainerError(
            f"{type(estimator).__name__} takes no sample_weight. Choose an estimator that does, leave weight out, or "
            "fit it in a function of your own."
        )


def _models_in(value: Any) -> Iterator[Any]:
    """Within parameters, named members and grids of choices."""
    if isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _models_in(each)
    elif hasattr(value, "get_params") and hasattr(type(value), "predict"):
        yield value
