"""Carrying out one segment's order: train, gate, and say what came of it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from whenfit.act.correctors import recalibrate, rewiden
from whenfit.act.gate import find_fault, judge
from whenfit.act.loop import Loop
from whenfit.act.models import serve
from whenfit.act.probation import review_promotion
from whenfit.act.replacement import replace_if_failing
from whenfit.core.arrays import Array, known, mean
from whenfit.core.decisions import Decision, Fit, Kind, Order, Proposal, Standing, Version
from whenfit.core.gate import Holdout, Ruling
from whenfit.core.loss import Served
from whenfit.core.trainer import TrainerError
from whenfit.core.training import Cases

_CORRECTION_PERIODS, _SHADOW_HOLDOUTS = 8, 3
_SURE = 0.95
"""The least confidence with which an earlier model may displace a refit."""
_WITHOUT_PROBATION = 0.9
"""The least confidence with which a model trained elsewhere is replaced, since it cannot be scored again."""
_ABSURD = 10
"""How many times the incumbent's loss, on rows that it was itself trained on, marks a model as broken."""


def carry_out(order: Order, standing: Standing, loop: Loop) -> list[Decision]:
    """Pure but for the workshop: the same order on the same rows gives the same decisions."""
    if not order.may_train:
        return list(review_promotion(order, standing, loop))
    if decisions := list(replace_if_failing(order, standing, loop)):
        return decisions
    for undone in review_promotion(order, standing, loop):
        decisions, standing = [undone], standing.after(undone)
        # The model that has come back may be corrected or refitted, but is not at once displaced by an older one.
        order = replace(order, proposals=tuple(each for each in order.proposals if each.action != "restore"))
    first = standing.serving
    for proposal in (*([None] if standing.shadow else []), *order.proposals):
        if first and standing.serving and standing.serving.fit != first.fit:
            break  # The other proposals were about a model that no longer serves.
        attempt = _Attempt(order, proposal or Proposal(order.segment), standing, loop, is_review=proposal is None)
        for decision in attempt.run():
            decisions.append(decision)
            standing = standing.after(decision)
    return decisions


class _Attempt:
    def __init__(self, order: Order, proposal: Proposal, standing: Standing, loop: Loop, *, is_review: bool) -> None:
        self._order, self._proposal, self._standing, self._loop = order, proposal, standing, loop
        self._training, self._rule, self._is_review = loop.training, loop.settings.gate, is_review
        self._cases = loop.training.cases[order.segment]

    def run(self) -> Iterator[Decision]:
        serving, action = self._standing.serving, self._proposal.action
        try:
            if self._is_review:
                yield from self._review()
            elif action == "refit":
                yield self._refit()
            elif serving is not None:
                decision = self._restore(serving) if action == "restore" else self._correct(serving)
                if decision.kind == "promoted" or not self._proposal.is_routine:
                    yield decision
        except TrainerError as error:
            yield self._say("failed", str(error), self._standing.shadow if self._is_review else None)

    def _say(self, kind: Kind, reason: str, version: Version | None = None, ruling: Ruling | None = None) -> Decision:
        order, action = self._order, self._proposal.action
        cost = order.cost if action == "refit" and not self._is_review else 0.0
        return Decision(kind, order.segment, action, order.at, reason, cost, version, ruling)

    def _rule_on(self, version: Version, ruling: Ruling) -> Decision:
        return self._say("promoted" if ruling.promote else "rejected", ruling.reason, version, ruling)

    def _holdout(self, rows: Array) -> Holdout:
        return self._training.holdout(self._order.segment, rows)

    def _served(self, version: Version, rows: Array) -> Served:
        return serve(self._loop.workshop.predict(version.fit, rows), version.correction)

    def _compare(self, incumbent: Fit, candidate: Fit, rows: Array) -> Ruling:
        """Both without corrections, since the incumbent's was fitted on these very rows."""
        predict, rule = self._loop.workshop.predict, self._rule
        if incumbent.is_logged:
            rule = rule.model_copy(update={"confidence": max(rule.confidence, _WITHOUT_PROBATION)})
        ruling = judge(predict(incumbent, rows), predict(candidate, rows), self._holdout(rows), rule)
        if incumbent.is_logged and ruling.promote:
            return replace(ruling, reason=f"{ruling.reason} No probation follows: the old model was trained elsewhere.")
        return ruling

    def _fit_at(self, instant: int) -> Fit | None:
        return self._training.fit_at(self._order.segment, instant, self._order.exclude, self._order.factor)

    def _refit(self) -> Decision:
        serving, way = self._standing.serving, self._loop.settings.promote
        fresh = self._fit_at(self._order.at)
        assert fresh is not None
        if serving is None or way in ("always", "shadow"):
            if serving is not None and fresh == serving.fit:
                self._loop.workshop.discard(fresh)
            if fault := self._inspect(fresh, None):
                return self._say("rejected", fault, Version(fresh))
            if serving is not None and way == "shadow":
                return self._say("shadowed", "It runs in shadow until outcomes decide.", Version(fresh))
            return self._say("promoted", "No gate is set." if serving else "The first model.", Version(fresh))
        unseen = self._loop.unseen(serving.fit, self._order)
        # At most the later half, or the trial would have nothing that the incumbent lacks.
        later = unseen[-max(len(unseen) // 2, self._rule.min_rows) :]
        rows = self._loop.recent(later, fresh.segment, self._loop.holdout_length)
        if not len(rows):
            return self._say("rejected", "The log has no prediction for any recent training row to compare with.")
        trial = self._fit_at(int(self._cases.known[rows[0]]) - 1)
        if trial is None:
            return self._say("rejected", "The holdout leaves no rows to train on.")
        ruling = self._compare(serving.fit, trial, rows)
        if way == "holdout" or not ruling.promote:
            return self._rule_on(Version(trial), ruling)
        if fault := self._inspect(fresh, ruling.incumbent_loss):
            return self._say("rejected", fault, Version(fresh), ruling)
        return self._rule_on(Version(fresh), ruling)

    def _inspect(self, fit: Fit, usual_loss: float | None) -> str | None:
        """What is wrong with a model that no holdout can vouch for, on the newest of its own rows."""
        rows = self._training.newest(fit)
        served, holdout = self._served(Version(fit), rows), self._holdout(rows)
        if fault := find_fault(served, holdout.loss):
            return f"The candidate has {fault}."
        if usual_loss is None or (serving := self._standing.serving) is None:
            return None
        before = known(mean(holdout.losses(self._served(serving, rows))))
        after = holdout.losses(served).mean()
        if after > _ABSURD * max(float(before), usual_loss) + 1e-9 * np.abs(holdout.actual).max():
            return "Refitted on all the rows, it misses the newest of them by far more than the incumbent does."
        return None

    def _review(self) -> Iterator[Decision]:
        serving, shadow = self._standing.serving, self._standing.shadow
        assert serving is not None
        assert shadow is not None
        rows = self._loop.unseen(max(serving.fit, shadow.fit, key=lambda fit: fit.known_by), self._order)
        rows = self._loop.answered(serving.fit, rows)
        if len(rows) < self._rule.min_rows:
            return
        ruling = self._compare(serving.fit, shadow.fit, rows)
        has_time = self._order.at - shadow.fit.known_by < _SHADOW_HOLDOUTS * self._loop.holdout_length
        if not (has_time and ruling.cause in ("unproven", "worse") and (ruling.low or 0) <= 0):
            yield self._rule_on(shadow, ruling)

    def _restore(self, serving: Version) -> Decision:
        earlier = self._standing.earlier
        newest = max((serving.fit, *earlier), key=lambda fit: fit.known_by)
        rows = self._loop.recent(self._loop.unseen(newest, self._order), newest.segment, self._loop.holdout_length)
        if not earlier or len(rows) < self._rule.min_rows:
            return self._say("deferred", "There is no earlier model, or too few outcomes that none was trained on.")
        holdout, incumbent = self._holdout(rows), self._served(serving, rows)
        tried = {}
        for fit in earlier:
            with suppress(TrainerError):  # One that is lost or fails is no candidate, and must not fail every step.
                tried[fit] = self._served(Version(fit), rows)
        if not tried:
            return self._say("deferred", "No earlier model still works.")
        best = min(tried, key=lambda fit: np.nan_to_num(_loss(tried[fit], holdout), nan=np.inf))
        # The best of several looks good by chance, so they share the chance of a false promotion.
        rule = self._rule.model_copy(update={"confidence": 1 - (1 - max(self._rule.confidence, _SURE)) / len(tried)})
        return self._rule_on(Version(best), judge(incumbent, tried[best], holdout, rule))

    def _correct(self, serving: Version) -> Decision:
        """A correction serves for as long as its recipe beats the model without it."""
        if serving.fit.is_logged:
            repair = "Correct it with whenfit.correct, or ask for a refit with whenfit override."
            return self._say("deferred", f"The model was trained elsewhere. {repair}")
        cases, length = self._cases, self._training.periods.rhythm.length
        unseen = self._loop.unseen(serving.fit, self._order)
        rows = self._loop.recent(unseen, serving.fit.segment, _CORRECTION_PERIODS * length)
        if not len(rows):
            return self._say("deferred", "No outcome has arrived since its last refit.")
        if self._training.task == "classifier" and _has_uneven_delays(cases, self._order.at, length):
            return self._say("deferred", "One outcome arrives sooner than the other, so the newest are no fair sample.")
        raw, is_widening = self._served(Version(serving.fit), rows), self._proposal.action == "widen"
        if fault := find_fault(raw, self._training.loss):
            return self._say("deferred", f"The serving model has {fault}.")
        if is_widening and raw.lower is None:
            return self._say("deferred", "The model gives no intervals to widen.")
        batch = _batches(cases.known[rows], self._training.periods.edges)
        revise = rewiden if is_widening else recalibrate
        correction, ruling = revise(raw, serving.correction, self._holdout(rows), batch, self._rule)
        if correction == serving.correction:
            return self._say("deferred" if ruling.promote else "rejected", ruling.reason, None, ruling)
        reason = ruling.reason if ruling.promote else f"The correction is lifted. {ruling.reason}"
        return self._say("promoted", reason, Version(serving.fit, correction), ruling)


def _batches(arrived: Array, edges: Array) -> Array:
    """The periods of arrival, numbered from 0. Where there is only one, its two halves."""
    period = edges.searchsorted(arrived)
    if period[0] == period[-1]:
        return np.asarray(arrived > arrived[(len(arrived) - 1) // 2], dtype=np.intp)
    return np.concatenate([[0], np.cumsum(period[1:] != period[:-1])])


def _has_uneven_delays(cases: Cases, instant: int, least: int) -> bool:
    seen = slice(cases.known_by(instant))
    delay, is_yes = cases.known[seen] - cases.time[seen], cases.actual[seen] == 1
    if is_yes.all() or not is_yes.any():
        return False
    gap, noise = delay[is_yes].mean() - delay[~is_yes].mean(), delay.std() / np.sqrt(is_yes.var() * len(delay))
    return bool(abs(gap) > max(least, 3 * noise))


def _loss(served: Served, holdout: Holdout) -> float:
    losses = holdout.losses(served)
    return float(losses.sum() if holdout.weight is None else losses @ holdout.weight)
