"""What the corrector's measurements add to the verdicts.

The other rules look for a change from a segment's own past. These find a model that is simply off, however gradually
or long ago that came about. What a level recovers speaks for `recalibrate`. What only the features recover says that
the relationship has changed, which speaks for `refit`.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from whenfit.data.history import Scope
from whenfit.diagnose.facts import Facts, Observation
from whenfit.diagnose.findings import Diagnosis
from whenfit.diagnose.performance.timeline import Timeline
from whenfit.stats.arrays import Array, lowest, mask
from whenfit.stats.corrector.corrector import TRIES, Learnt
from whenfit.stats.corrector.learning import Learning
from whenfit.stats.frames import structs
from whenfit.stats.loss import Loss

_UNDECIDED = ("young_miss", "young_shock", "scores_shifted", "estimated_change", "drift_alert")
"""Causes of `wait` that are about the newest periods, and say nothing against the evidence of earlier ones."""
_PASSING = ("fading_shock", "young_shock", "young_miss")
"""Causes under which a large saving may be all but over."""
_PLAIN = ("steady", "input_shift", "joint_shift")


@dataclass(frozen=True)
class CorrectionRule:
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
    min_widening_share: float = 0.75
    """Of the factor that the latest misses call for. A correction that widens by less is pointed out."""

    def revise(self, diagnosis: Diagnosis, learning: Learning, loss: Loss, scope: Scope) -> tuple[Diagnosis, Learning]:
        """The verdicts, and the learning with the segments that get a correction marked."""
        table, (is_material, is_large, by_features) = diagnosis.table, self._weigh(learning.learnt, loss)
        verdict, cause = table["verdict"].to_numpy(), table["cause"].to_numpy()
        is_current, side = learning.is_current, self._find_bias(diagnosis, learning, scope)
        is_open = is_current & (((verdict == "hold") & (cause != "declared_event")) | np.isin(cause, _UNDECIDED))
        is_off_level = (verdict == "recalibrate") & ~table["provisional"].to_numpy()
        has_failed = self._has_failed(diagnosis, learning, loss, scope)
        changes = {
            ("refit", "changed_relationship"): by_features
            & (is_open | is_current & (is_off_level | (verdict == "widen"))),
            ("refit", "uncorrectable"): is_off_level & is_current & has_failed,
            ("recalibrate", "correctable"): is_open & ((is_large & ~np.isin(cause, _PASSING)) | (side != 0)),
            ("hold", "corrected"): is_open & np.isin(cause, _PLAIN) & is_material,
            ("wait", "new_model"): is_off_level & learning.is_replaced,
        }
        is_changed = np.any(list(changes.values()), axis=0)
        verdict = np.select(list(changes.values()), [new for new, _ in changes], verdict)
        cause = np.select(list(changes.values()), [new for _, new in changes], cause)
        learning, is_action = learning.serving(verdict, loss.material), ~np.isin(verdict, ["hold", "wait"])
        keeps_reason = ~is_changed | (cause == "uncorrectable")
        is_corrected = is_changed & ~np.isin(cause, ["uncorrectable", "new_model"])
        is_mentioned = is_corrected | (~is_changed & learning.moves & (is_material | is_action))
        revisions = (
            Facts.of("uncorrectable").about(is_changed & (cause == "uncorrectable")),
            Facts.of("replaced_model").about(is_changed & (cause == "new_model")),
            Facts.of("steady_bias", side=side, length=self.biased_periods).about(is_corrected & (side != 0)),
            _correction_facts(learning, by_features).about(is_mentioned),
            *self._partial_widening(learning, verdict == "widen", table["factor"].to_numpy()),
        )
        rationale = replace(
            diagnosis.rationale, revisions=revisions, is_overruled=is_changed, keeps_reason=keeps_reason
        )
        is_new_action = pl.Series(is_changed & is_action)
        line = structs(learning.moves, intercept=learning.line.intercept, slope=learning.line.slope)
        table = table.with_columns(
            verdict=pl.Series(verdict.tolist()),
            cause=pl.Series(cause.tolist()),
            columns=pl.when(is_new_action).then(pl.lit([scope.columns[-1].name, scope.actual])).otherwise("columns"),
            known_by=pl.when(~is_new_action).then("known_by"),
            factor=pl.when(pl.Series(verdict == "widen")).then("factor"),
            correction=pl.when("provisional").then("correction").otherwise(line),
        )
        return replace(diagnosis, table=table, rationale=rationale), learning

    def _weigh(self, learnt: Learnt, loss: Loss) -> tuple[Array, Array, Array]:
        """Where the saving is material; where it is also large and sure; and where it is also mostly the features'."""
        payoff, lately, features = learnt.payoff, learnt.lately, learnt.from_features
        is_material = payoff.has_paid(loss.material) & (payoff.share >= loss.material) & (lately.gain >= 0)
        is_sure = payoff.deviate + min(payoff.support, 0) >= self.min_deviate
        goes_on = (lately.share >= loss.material) & (lately.deviate >= self.min_recent_deviate)
        is_large = is_material & is_sure & goes_on & (payoff.share >= self.action_multiple * loss.material)
        by_features = (features.gain >= self.feature_share * payoff.gain) & (features.deviate >= self.min_deviate)
        return is_material, is_large, is_large & by_features

    def _has_failed(self, diagnosis: Diagnosis, learning: Learning, loss: Loss, scope: Scope) -> Array:
        """The miss is old enough for corrections to have been tried on it, and they saved too little."""
        learnt = learning.learnt
        tries = scope.shape[1] - diagnosis.since - 2 * learnt.far
        saving = np.maximum(learnt.payoff.share, learnt.lately.share)
        return np.asarray((tries >= TRIES) & (learnt.lately.loss > 0) & (saving < loss.material / 2))

    def _partial_widening(self, learning: Learning, is_narrow: Array, needed: Array) -> list[Observation]:
        """Where the correction does much less than the latest misses call for, as in a shock that may turn."""
        if learning.learnt.widths is None:
            return []
        factor = learning.learnt.widths.factors.mean(axis=2).max(axis=1)
        falls_short = learning.widens & is_narrow & (factor < self.min_widening_share * needed)
        return [Facts.of("partial_widening", factor=factor).about(falls_short)]

    def _find_bias(self, diagnosis: Diagnosis, learning: Learning, scope: Scope) -> Array:
        """The side, 1 or -1, of the serving model on which a busy segment's last matured periods all lay; or 0."""
        bias, noise = (each[:-1].T for each in (learning.learnt.bias, learning.learnt.bias_noise))
        later_refits = np.cumsum(learning.rows.is_new_model[:0:-1], axis=0)[::-1].T
        timeline = Timeline.of(
            diagnosis.usable[:, -bias.shape[1] :] & (learning.learnt.losses[:-1].T > 0), scope.periods
        )
        order = timeline.period[:, -self.biased_periods :]
        bias, noise = (np.take_along_axis(each, order, axis=1) for each in (mask(bias, later_refits == 0), noise))
        side = np.sign(bias[:, -1])
        is_one_sided = (timeline.n_periods >= self.biased_periods) & (lowest(bias * side[:, None]) >= self.min_bias)
        is_clear = np.abs(bias.sum(axis=1)) >= self.min_bias_deviate * np.sqrt(np.square(noise).sum(axis=1))
        return np.where(is_one_sided & is_clear, side, 0)


def _correction_facts(learning: Learning, by_features: Array) -> Facts:
    line, payoff = learning.line, learning.learnt.payoff
    return Facts.of(
        "correction",
        by_features=by_features,
        on_logit=learning.link == "logit",
        level=line.level,
        factor=line.factor,
        has_saved=payoff.gain > 0,
        saving=payoff.share,
    )
