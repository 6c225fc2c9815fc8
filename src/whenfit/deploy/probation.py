"""A promotion is on probation: the model before it is scored on each new outcome, and may come back."""

from collections.abc import Iterator

from whenfit.deploy.decisions import Decision, DeploymentState, Order, Version
from whenfit.deploy.gate.judge import judge
from whenfit.deploy.loop import Loop
from whenfit.deploy.trainers.protocol import TrainerError

_CONFIDENCE = (0.8, 0.7, 0.6, 0.5, 0.9, 0.9, 0.9, 0.9)
"""How sure it must be that the previous model is better, in each period after the promotion.

The bar falls as outcomes add up, until at four periods the better of the two serves. A fixed bar would keep too many
worse models, or undo too many better ones on their first few rows: see benchmarks/probation.py.
"""


def is_on_probation(deployment: DeploymentState, at: int, loop: Loop) -> bool:
    if deployment.previous is None or deployment.promoted_at is None or loop.settings.promote == "always":
        return False
    return at > deployment.promoted_at and loop.periods_between(deployment.promoted_at, at) <= len(_CONFIDENCE)


def review_promotion(order: Order, deployment: DeploymentState, loop: Loop) -> Iterator[Decision]:
    """The previous model's return, if the outcomes since the promotion call for it. It comes back uncorrected."""
    serving, previous, since = deployment.serving, deployment.previous, deployment.promoted_at
    if serving is None or previous is None or since is None or not is_on_probation(deployment, order.at, loop):
        return
    rows = loop.training.between(order.segment, since, order.at, order.exclude)
    if len(rows) < loop.settings.gate.min_rows:
        return
    try:
        new, old = (loop.provider.predict(fit, rows) for fit in (serving.fit, previous))
    except TrainerError:
        return  # A model that fails cannot come back, and one that serves is replaced.
    confidence = _CONFIDENCE[max(loop.periods_between(since, order.at), 1) - 1]
    rule = loop.settings.gate.model_copy(update={"confidence": confidence, "margin": 0.0})
    holdout = loop.training.holdout(order.segment, rows)
    ruling = judge(new, old, holdout, rule)
    if ruling.promote and serving.is_corrected:
        # A miss that the new model's correction already removes is no reason to go back.
        ruling = judge(loop.served(serving, rows), old, holdout, rule)
    if ruling.promote:
        reason = f"The promotion is undone, as the previous model has done better since. {ruling.reason}"
        yield Decision("promoted", order.segment, "restore", order.at, reason, 0.0, Version(previous), ruling)
