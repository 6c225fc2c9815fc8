"""What a plan has learnt of one segment beside its verdict, for `explain` and the page."""

from whenfit.budget.planner import PlanData
from whenfit.budget.prices import ChoiceCosts
from whenfit.config.words import number, percent
from whenfit.stats.periods import Periods
from whenfit.wording.verdicts import sentences_about


def findings_of(plan: PlanData, segment: int) -> tuple[str, ...]:
    costs = plan.funding.choice_costs
    priced = [_describe_costs(costs, segment, plan.scope.periods)] if costs.is_priced[segment] else []
    remarks = plan.diagnosis.rationale.remarks + plan.flips.remarks
    return *sentences_about(remarks, segment, plan.scope), *priced


def _describe_costs(costs: ChoiceCosts, segment: int, periods: Periods) -> str:
    third = "" if costs.respecify is None else f" and respecifying {number(costs.respecify[segment])}"
    return (
        f"Over {periods.count(costs.periods)}, holding is expected to cost {number(costs.hold[segment])}, "
        f"refitting {number(costs.refit[segment])}{third}, with a {percent(costs.risk)} risk that a new model is worse."
    )
