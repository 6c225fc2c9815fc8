"""The step: budget, vetoes, the gate and earlier models."""

import numpy as np
import pytest
from histories import Constant, instant, series, step_at, week
from steps import Fleet, kinds

import whenfit
from whenfit import Proposal
from whenfit.deploy.policies.past import Advice


def test_the_budget_pays_in_the_policys_order_and_once_for_each():
    fleet = Fleet(series(dict.fromkeys("abc", step_at(6))))
    decisions = fleet.step(12, *map(Proposal, "bbac"), money=3, costs={"b": 2, "a": 1.5})
    assert kinds(decisions) == [("a", "deferred"), ("b", "promoted"), ("c", "promoted")]
    assert [each.cost for each in decisions] == [0, 2, 1]


def test_a_blocked_segment_reaches_no_trainer_and_keeps_its_money():
    fleet = Fleet(series(dict.fromkeys("ab", step_at(6))))
    proposals = [Proposal("a", action) for action in ("refit", "recalibrate", "widen", "restore")]
    decisions = fleet.step(12, *proposals, "b", money=1, a=Advice(blocked="The feed is broken."))
    assert kinds(decisions) == [("a", "deferred")] * 4 + [("b", "promoted")]
    assert {job.segment for _, job in fleet.trainer.calls} == {"b"}


def test_a_rejected_candidate_is_paid_for_and_starts_the_cooldown():
    fleet = Fleet(series({"a": lambda weeks: np.where(weeks == 9, 150, 100)}), cooldown="3w")
    before = fleet.serving()
    (decision,) = fleet.step(12, "a")
    assert (decision.kind, decision.cost, fleet.serving()) == ("rejected", 1, before)
    assert "cooldown" in fleet.step(14, Proposal("a"))[0].reason
    assert fleet.step(15, "a")[0].cost == 1


@pytest.mark.parametrize(("way", "through"), [("refit", 12), ("holdout", 10), ("always", 12)])
def test_the_gate_judges_on_rows_that_neither_model_saw(way, through):
    fleet = Fleet(series({"a": step_at(6)}), promote=way)
    (decision,) = fleet.step(12, "a")
    assert fleet.serving().fit.trained_through == instant(through - 1 / 7)
    if way != "always":
        assert decision.ruling.rows == 14
        assert decision.ruling.incumbent_loss == pytest.approx(50, abs=2)
        assert {rows["time"].max() for rows, _ in fleet.trainer.calls} >= {week(4 - 1 / 7), week(10 - 1 / 7)}


def test_a_young_model_leaves_the_trial_something_new():
    fleet = Fleet(series({"a": step_at(4)}))
    assert kinds(fleet.step(5, "a")) == [("a", "promoted")]


@pytest.mark.parametrize(("lasts", "kind"), [(99, "promoted"), (12, "rejected")])
def test_a_shadow_serves_only_once_later_outcomes_favour_it(lasts, kind):
    fleet = Fleet(series({"a": lambda weeks: np.where((weeks >= 11) & (weeks < lasts), 150, 100)}), promote="shadow")
    before = fleet.serving()
    assert (kinds(fleet.step(12, "a")), fleet.serving()) == ([("a", "shadowed")], before)
    deferred, ruled = fleet.step(13, Proposal("a"))
    assert (deferred.kind, ruled.kind, ruled.cost) == ("deferred", kind, 0)
    assert (fleet.standings["a"].shadow, fleet.serving() == before) == (None, kind == "rejected")


@pytest.mark.parametrize("rubbish", [np.nan, np.inf, 1e9])
def test_a_recipe_that_passes_cannot_carry_a_broken_last_fit_through(rubbish):
    def trainer(rows, job):
        return Constant(rubbish if rows["time"].max() > week(11) else rows["actual"][-1])

    assert kinds(Fleet(series({"a": step_at(6)}), trainer).step(12, "a")) == [("a", "rejected")]


def test_a_failing_trainer_costs_one_segment():
    def trainer(rows, job):
        return Constant(rows["actual"][-1] / (job.segment == "b" or len(rows) < 30))

    failed, promoted = Fleet(series(dict.fromkeys("ab", step_at(6))), trainer).step(12, "a", "b")
    assert (failed.kind, failed.cost, promoted.kind) == ("failed", 1, "promoted")
    assert "ZeroDivisionError" in failed.reason


def test_an_earlier_model_returns_after_a_shock_in_place_of_a_refit():
    fleet = Fleet(series({"a": lambda weeks: np.where((weeks >= 6) & (weeks < 12), 150, 100)}))
    first = fleet.serving()
    fleet.step(10, "a")
    assert kinds(fleet.step(12, Proposal("a", "restore"))) == [("a", "rejected")]
    (decision,) = fleet.step(15, "a", Proposal("a", "restore"))
    assert (decision.action, decision.cost, fleet.serving()) == ("restore", 0, first)


def test_a_trainer_gets_the_window_less_the_excluded_periods_and_the_factor():
    fleet = Fleet(series({"a": step_at(6)}), window="4w", label_delay="3d", promote="always")
    fleet.step(12, "a", a=Advice(exclude=("2024-01-08", "2024-03-04"), factor=2.5))
    rows, job = fleet.trainer.calls[-1]
    days = [day for day in range(81 - 27, 82) if day // 7 != 9]
    assert rows["time"].to_list() == [week(day / 7) for day in days]
    assert (job.exclude, job.factor, rows.columns) == (("2024-03-04",), 2.5, ["segment", "time", "actual"])


@pytest.mark.parametrize(("proposal", "message"), [("nobody", "no segment"), (3, "Yield names")])
def test_a_bad_proposal_is_explained(proposal, message):
    with pytest.raises(whenfit.InputError, match=message):
        Fleet(series({"a": 100})).step(12, proposal)
