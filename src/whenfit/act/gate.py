"""Whether a candidate may replace the incumbent. Pure arithmetic on the rows of one holdout."""

import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from whenfit.act.paired import Sample
from whenfit.core import words
from whenfit.core.arrays import Array
from whenfit.core.gate import Cause, GateRule, Holdout, Ruling
from whenfit.core.loss import Interval, Loss, Served

_LARGEST = 1e60
"""Beyond this a number is as good as infinite, and its squares' squares would overflow."""


def find_fault(served: Served, loss: Loss) -> str | None:
    """What makes these predictions unfit to serve, whatever the outcomes."""
    if isinstance(loss, Interval) and not loss.is_default and served.lower is None:
        return "no intervals for the interval loss to score"
    is_bad, fault = ~(np.abs(served.prediction) < _LARGEST), "a missing or non-finite prediction"
    if not is_bad.any() and loss.link == "logit":
        is_bad, fault = (served.prediction < 0) | (served.prediction > 1), "a probability outside 0 to 1"
    if not is_bad.any() and served.lower is not None and served.upper is not None:
        is_bad = ~((served.lower > -_LARGEST) & (served.lower <= served.upper) & (served.upper < _LARGEST))
        fault = "a missing, non-finite or reversed interval"
    return f"{fault} in {is_bad.sum():,} of {words.counted(len(is_bad), 'row')}" if is_bad.any() else None


def judge(incumbent: Served, candidate: Served, holdout: Holdout, rule: GateRule) -> Ruling:
    """Promote only where the saving is more than noise and no guard objects."""
    is_used = ~np.isnan(holdout.actual)
    if holdout.weight is not None:
        is_used &= holdout.weight > 0
    rows = int(is_used.sum())
    for name, served in (("candidate", candidate), ("incumbent", incumbent)):
        if len(served.prediction) != len(is_used):
            return Ruling("invalid", f"The {name} does not have one prediction for each row.", rows)
        if fault := find_fault(served, holdout.loss):
            return Ruling("invalid", f"The {name} has {fault}.", rows)
    if isinstance(holdout.loss, Interval) and (incumbent.lower is None) != (candidate.lower is None):
        return Ruling("invalid", "Only one of the models has intervals.", rows)
    if (np.abs(holdout.actual) >= _LARGEST).any():
        return Ruling("invalid", "Some outcomes are infinite.", rows)
    if not rows:
        return Ruling("too_few", "No row has an outcome.", rows)
    pair = _Pair(incumbent, candidate, holdout)
    return _rule_on(pair if rows == len(is_used) else pair.where(is_used), rule)


class _Pair:
    """Both models on the same rows."""

    def __init__(self, incumbent: Served, candidate: Served, holdout: Holdout) -> None:
        self.models, self.holdout, self.rows = (incumbent, candidate), holdout, len(holdout.actual)
        self.sample = Sample(np.ones(self.rows) if holdout.weight is None else holdout.weight, holdout.time)

    def where(self, wanted: Array) -> "_Pair":
        incumbent, candidate = self.models
        return _Pair(incumbent.where(wanted), candidate.where(wanted), self.holdout.where(wanted))

    def _losses(self, actual: Array) -> list[Array]:
        return [self.holdout.loss.of(served, actual) for served in self.models]

    def compare(self, confidence: float) -> tuple[float, float, float]:
        """Each model's loss, and how far their difference may be out."""
        before, after = map(self.holdout.losses, self.models)
        reach = self.sample.reach(after - before, confidence, self._chance_variance()) if self.rows > 1 else math.inf
        return self.sample.mean(before), self.sample.mean(after), reach

    def _chance_variance(self) -> float:
        """What the probabilities themselves imply. A holdout that happens to lack a rare class shows far less."""
        if self.holdout.loss.link != "logit":
            return 0.0
        (old_no, new_no), (old_yes, new_yes) = self._losses(np.zeros(1)), self._losses(np.ones(1))
        chance = (self.models[0].prediction + self.models[1].prediction) / 2
        return float((self.sample.share * (new_yes - old_yes - new_no + old_no)) ** 2 @ (chance * (1 - chance)))

    def are_identical(self) -> bool:
        incumbent, candidate = (vars(served).values() for served in self.models)
        return all(map(np.array_equal, incumbent, candidate))


def _rule_on(pair: _Pair, rule: GateRule) -> Ruling:
    before, after, reach = pair.compare(rule.confidence)
    difference = after - before
    losses = f"loss {words.number(after)} against {words.number(before)} on {words.counted(pair.rows, 'row')}"
    doubt = f", give or take {words.number(reach)}" if reach else ""
    cause: Cause
    if difference == 0 and pair.are_identical():
        cause, reason = "identical", "The predictions are identical."
    elif pair.rows < rule.min_rows:
        cause, reason = "too_few", f"Too few outcomes to tell: {losses}, where {rule.min_rows:,} are needed."
    elif difference + reach >= -rule.margin * before:
        cause = "worse" if difference > 0 else "unproven"
        wanted = f"a saving of {words.percent(rule.margin)}" if rule.margin > 0 else "a saving"
        verdict = "Worse" if difference > 0 else f"Not clearly {wanted}"
        reason = f"{verdict}: {losses}{doubt}."
    elif harm := next(_harmed_segments(pair, rule), None):
        cause, reason = "segment", f"{harm} Overall, {losses}."
    elif harm := next(_miscalibrations(pair, rule), None):
        cause, reason = "calibration", f"{harm} Overall, {losses}."
    else:
        verdict = "Better" if difference + reach < 0 else "Within the margin"
        cause, reason = "better", f"{verdict}: {losses}{doubt}."
    bounds = (difference - reach, difference + reach) if pair.rows > 1 else (None, None)
    return Ruling(cause, reason, pair.rows, before, after, difference, *bounds)


def _harmed_segments(pair: _Pair, rule: GateRule) -> Iterator[str]:
    """Segments that are clearly worse. The chance of a false objection is shared among them."""
    if pair.holdout.segment is None:
        return
    members = pl.DataFrame({"name": pair.holdout.segment}).with_row_index().group_by("name").agg("index").sort("name")
    for name, rows in zip(*members, strict=True):
        before, after, reach = pair.where(rows.to_numpy()).compare(1 - (1 - rule.confidence) / len(members))
        if after - reach > before * (1 + rule.tolerance):
            yield f"It harms {name}: loss {words.number(after)} against {words.number(before)}."


def _miscalibrations(pair: _Pair, rule: GateRule) -> Iterator[str]:
    """Ways in which the candidate's probabilities or intervals are clearly less true than the incumbent's."""
    actual, mean = pair.holdout.actual, pair.sample.mean

    def is_worse(before: Array, after: Array, allowed: float, sign: float) -> bool:
        excess = sign * mean(after) - abs(mean(before)) - allowed
        return excess > 0 and excess > pair.sample.reach(after, max(rule.confidence, 0.95))

    if pair.holdout.loss.link == "logit":
        old, new = (served.prediction for served in pair.models)
        allowed = rule.tolerance * mean(np.abs(old - actual))
        if is_worse(old - actual, new - actual, allowed, np.sign(mean(new - actual))):
            yield f"It predicts {words.percent(mean(new))} on average, where {words.percent(mean(actual))} occur."
        before, after = ((each - actual) * np.sign(each - mean(each)) for each in (old, new))
        if is_worse(before, after, allowed, 1):
            yield f"It is overconfident: its probabilities are {words.number(100 * mean(after))} points too extreme."
    level = pair.holdout.level
    shortfalls = [
        level - ((served.lower <= actual) & (actual <= served.upper))
        for served in pair.models
        if served.lower is not None and served.upper is not None
    ]
    if len(shortfalls) == 2 and is_worse(shortfalls[0], shortfalls[1], rule.tolerance * level, 1):
        yield f"Its {level:.0%} intervals cover {words.percent(level - mean(shortfalls[1]))} of outcomes."
