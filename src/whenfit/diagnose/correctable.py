"""What the corrector's measurements add to the verdicts.

The other checks look for a change from a segment's own past. These find a model that is simply off, however gradually
or long ago that came about. What a level recovers speaks for `recalibrate`. What only the features recover says that
the relationship has changed, which speaks for `refit`.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whenfit.core.arrays import Array, lowest, only
from whenfit.core.findings import Diagnosis, Step
from whenfit.core.frames import structs
from whenfit.core.loss import Loss
from whenfit.core.view import Scope
from whenfit.core.words import number, percent
from whenfit.corrector.advice import Learning, Line
from whenfit.diagnose.timeline import Timeline

_QUESTION = "Does a correction save a material share of the loss, or is the model plainly off?"
_UNDECIDED = ("young_miss", "young_shock", "scores_shifted", "estimated_change", "drift_alert")
"""Causes of `wait` that are about the newest periods, and say nothing against the evidence of earlier ones."""
_PASSING = ("fading_shock", "young_shock", "young_miss")
"""Causes under which a large saving may be all but over."""
_PLAIN = ("steady", "input_shift", "joint_shift")
_MISSES = ("refit", "respecify")


@dataclass(frozen=True)
class Correctable:
    min_deviate: float = 2.0
    """In standard errors of a saving. It takes more than four periods that agree."""
    min_recent_deviate: float = 1.2
    """The same for the serving model's last periods, so that a miss which a refit has cured counts no more."""
    action_multiple: float = 2.0
    """Of the loss's material share. Errors that merely persist for a week or two give a correction less than this."""
    feature_share: float = 0.5
    """Of the saving, from which the features' part makes it a changed relationship."""
    min_bias: float = 0.15
    """As a share of the predictions, or on the logit."""
    biased_periods: int = 4
    min_bias_deviate: float = 3.0

    def revise(self, diagnosis: Diagnosis, learning: Learning, loss: Loss, scope: Scope) -> tuple[Diagnosis, Learning]:
        """The verdicts, and the learning with the segments that get a correction marked."""
        table, learnt = diagnosis.table, learning.learnt
        payoff, features = learnt.payoff, learnt.from_features
        verdict, cause = table["verdict"].to_numpy(), table["cause"].to_numpy()
        can_move = learning.is_current & (verdict != "fix")
        is_open = can_move & (((verdict == "hold") & (cause != "declared_event")) | np.isin(cause, _UNDECIDED))
        is_biased, bias = self._find_bias(diagnosis, learning, scope)
        is_material = payoff.has_paid(loss.material) & (payoff.share >= loss.material) & (learnt.lately.gain >= 0)
        is_large = is_material & (payoff.share >= self.action_multiple * loss.material)
        is_large &= (payoff.deviate >= self.min_deviate) & (learnt.lately.share >= loss.material)
        is_large &= learnt.lately.deviate >= self.min_recent_deviate
        by_features = is_large & (features.gain >= self.feature_share * payoff.gain)
        by_features &= features.deviate >= self.min_deviate
        is_recalibrating = (verdict == "recalibrate") & ~table["provisional"].to_numpy()
        changes = {
            ("refit", "changed_relationship"): (is_open | (is_recalibrating & can_move)) & by_features,
            ("recalibrate", "correctable"): is_open & ((is_large & ~np.isin(cause, _PASSING)) | is_biased),
            ("hold", "corrected"): is_open & np.isin(cause, _PLAIN) & is_material,
            ("wait", "new_model"): is_recalibrating & learning.is_replaced,
        }
        is_changed = np.any(list(changes.values()), axis=0)
        verdict, cause = (
            np.select(list(changes.values()), [key[part] for key in changes], old)
            for part, old in enumerate((verdict, cause))
        )
        # A miss that the diagnosis has established needs no second proof.
        has_miss = (verdict == "recalibrate") | (np.isin(verdict, _MISSES) & learnt.lately.has_paid(loss.material))
        widens = np.zeros_like(has_miss)
        if widths := learnt.widths:
            widens = widths.payoff.has_paid(loss.material) | widths.shares_fault | (verdict == "widen")
        learning = learning.serving(
            moves=can_move & (payoff.has_paid(loss.material) | has_miss),
            widens=widens & learnt.has_outcomes & (verdict != "fix"),
        )

        def say(s: int) -> str:
            if cause[s] == "new_model":
                return "The model was off, but has been refitted since, and none of the new one's outcomes are in."
            saved = f"has saved {percent(payoff.share[s])} of the loss on outcomes that it had not seen"
            if by_features[s]:
                return f"A correction that reads the features {saved}, mostly beyond what any change of level could."
            lead = ""
            if cause[s] == "correctable" and is_biased[s]:
                side = "above" if bias[s] > 0 else "below"
                lately = scope.periods.count(self.biased_periods)
                lead = f"Outcomes have run well {side} the predictions in each of the last {lately}. "
            does = _describe(learning.line, s, loss)
            return f"{lead}A correction {does}{f', and {saved}' if payoff.gain[s] > 0 else ''}."

        reason = table["reason"].to_list()
        for s in np.flatnonzero(
            is_changed | (learning.moves & (is_material | ~np.isin(verdict, ["hold", "wait"])))
        ).tolist():
            reason[s] = say(s) if is_changed[s] else f"{reason[s]} {say(s)}"
        is_action = pl.Series(is_changed & ~np.isin(verdict, ["hold", "wait"]))
        line = structs(learning.moves, intercept=learning.line.intercept, slope=learning.line.slope)
        table = table.with_columns(
            verdict=pl.Series(verdict.tolist()),
            cause=pl.Series(cause.tolist()),
            reason=pl.Series(reason),
            columns=pl.when(is_action).then(pl.lit([scope.columns[-1].name, scope.actual])).otherwise("columns"),
            known_by=pl.when(~is_action).then("known_by"),
            correction=pl.when("provisional").then("correction").otherwise(line),
        )

        def walk(s: int) -> list[Step]:
            *earlier, deciding = diagnosis.walk(s)
            if is_changed[s]:
                return [*earlier, replace(deciding, answer=False), Step(_QUESTION, True, reason[s])]
            return [*earlier, replace(deciding, evidence=reason[s])]

        return replace(diagnosis, table=table, walk=walk), learning

    def _find_bias(self, diagnosis: Diagnosis, learning: Learning, scope: Scope) -> tuple[Array, Array]:
        """Busy segments whose last matured periods were all well to one side of the serving model; and that side."""
        bias, noise = (each[:-1].T for each in (learning.learnt.bias, learning.learnt.bias_noise))
        later_refits = np.cumsum(learning.rows.is_new_model[:0:-1], axis=0)[::-1].T
        timeline = Timeline.of(
            diagnosis.usable[:, -bias.shape[1] :] & (learning.learnt.losses[:-1].T > 0), scope.periods
        )
        order = timeline.period[:, -self.biased_periods :]
        bias, noise = (np.take_along_axis(each, order, axis=1) for each in (only(bias, later_refits == 0), noise))
        side = np.sign(bias[:, -1])
        is_one_sided = (timeline.many >= self.biased_periods) & (lowest(bias * side[:, None]) >= self.min_bias)
        is_clear = np.abs(bias.sum(axis=1)) >= self.min_bias_deviate * np.sqrt(np.square(noise).sum(axis=1))
        return is_one_sided & is_clear, side


def _describe(line: Line, s: int, loss: Loss) -> str:
    if loss.link == "logit":
        return f"multiplies the odds by about {number(np.exp(line.level[s]))}"
    if np.isnan(line.factor[s]):
        return f"adds about {number(line.level[s])} to the predictions"
    return f"multiplies the predictions by about {number(line.factor[s])}"
