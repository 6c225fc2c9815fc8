"""The settings `loss`, `error_costs` and `threshold` into the `Loss` that suits a table."""

from whenfit.config.errors import InputError, suggest
from whenfit.config.plugins import load_plugin
from whenfit.config.settings import Settings
from whenfit.stats.loss import Absolute, Brier, Custom, DecisionCost, Interval, Log, Loss, Pinball, Squared

_PINBALL_AT = "pinball:"


def read_loss(settings: Settings, *, is_classifier: bool, has_intervals: bool = False, quantile: float = 0.5) -> Loss:
    """`quantile` is the one that the prediction is meant to be. Pass the result through `suited_to`."""
    given = settings.loss
    if settings.error_costs is not None:
        return _decision_cost(settings, is_classifier=is_classifier)
    if given is None and is_classifier:
        return Log()
    if given is None and quantile != 0.5:
        return Pinball(quantile)
    if given is None:
        return Interval(settings.level, is_default=True) if has_intervals else Absolute(is_default=True)
    loss = _as_loss(given, settings.level, quantile, is_classifier=is_classifier)
    if loss.link == "logit" and not is_classifier:
        raise InputError("loss", f"{loss.name} loss needs outcomes of 0 and 1.", "Name the class with --positive.")
    if loss.link == "value" and is_classifier:
        fault = f"{loss.name} loss is for amounts, and these are a classifier's probabilities."
        raise InputError("loss", fault, "Use log or brier, or give --task regression.")
    if isinstance(loss, Interval) and not has_intervals:
        raise InputError("loss", "the table has no intervals to score.", "Name their ends, or use another loss.")
    return loss


def read_loop_loss(settings: Settings, *, is_classifier: bool) -> Loss:
    """For models that are yet to be trained. Their intervals are scored only where the user asks for that."""
    return read_loss(settings, is_classifier=is_classifier, has_intervals=settings.loss is not None)


def _decision_cost(settings: Settings, *, is_classifier: bool) -> Loss:
    costs = settings.error_costs
    assert costs is not None
    if not is_classifier:
        repair = "For amounts, price the loss with --prices loss=N, or give your own loss function."
        raise InputError("error_costs", "they price a classifier's decisions, and this is no classifier.", repair)
    if settings.loss not in (None, DecisionCost.name):
        raise InputError("error_costs", "they are a loss, and another loss is given.", "Leave one out.")
    best = DecisionCost.break_even(costs.false_positive, costs.false_negative)
    threshold = best if settings.threshold is None else settings.threshold
    return DecisionCost(costs.false_positive, costs.false_negative, threshold)


def _as_loss(given: object, level: float, quantile: float, *, is_classifier: bool) -> Loss:
    losses: list[Loss] = [Log(), Brier(), Absolute(), Pinball(quantile), Interval(level)]
    named = {each.name: each for each in losses} | {"squared": Brier() if is_classifier else Squared()}
    if isinstance(given, str) and given.startswith(_PINBALL_AT):
        return Pinball(_quantile(given))
    if given == DecisionCost.name:
        raise InputError("loss", "the costs are not given.", "Add --error-costs false_positive=1,false_negative=10.")
    if isinstance(given, str) and ":" not in given:
        if given not in named:
            repair = f'{suggest(given, named)}Give one of {", ".join(named)}, or your own as "file.py:name".'
            raise InputError("loss", f'there is none named "{given}".', repair)
        return named[given]
    own = load_plugin(given, "loss") if isinstance(given, str) else given
    if not callable(own):
        raise InputError("loss", f"a {type(own).__name__} is not a loss.", "Give a name, or a function of two arrays.")
    return own if isinstance(own, Loss) else Custom(own, "logit" if is_classifier else "value")


def _quantile(given: str) -> float:
    try:
        quantile = float(given.removeprefix(_PINBALL_AT))
    except ValueError:
        quantile = 0
    if not 0 < quantile < 1:
        raise InputError("loss", f'"{given}" names no quantile.', "Give one between 0 and 1, as in pinball:0.9.")
    return quantile
