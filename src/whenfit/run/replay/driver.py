"""One policy through history: the step of a live run, once a period."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from whenfit.act.vintages import Vintages
from whenfit.budget.baselines import never
from whenfit.core.decisions import Decision, Standing
from whenfit.core.loop import Promotion
from whenfit.core.past import Advice, Past, Policy, advice_from
from whenfit.run.plan import plan_view
from whenfit.run.project import make_loop
from whenfit.run.replay.stage import Log, Stage
from whenfit.run.step import step

Advised = Mapping[int, Mapping[str, Advice]]
"""By the instant of the step."""


@dataclass(frozen=True)
class Entrant:
    name: str
    policy: Policy
    budget: float
    promote: Promotion = "always"
    advised: Advised | None = field(default_factory=dict)
    """Another run's plans, or none at all. With `None` it plans its own log, as a live run does."""
    steps: int = 1
    """In a period."""

    @property
    def is_plain(self) -> bool:
        return self.advised == {} and self.promote == "always"


@dataclass(frozen=True)
class Run:
    entrant: Entrant
    log: Log
    decisions: list[Decision]
    advised: Advised


def replay(
    entrant: Entrant, stage: Stage, workshop: Vintages, each: Callable[..., Iterable[Any]], tick: Callable[[], None]
) -> Run:
    """`each` maps over a step's orders, and `tick` is called once a period."""
    loop = make_loop(stage.project.request, stage.training, workshop)
    loop = replace(loop, settings=loop.settings.model_copy(update={"promote": entrant.promote}))
    if entrant.is_plain:
        loop = replace(loop, cooldown=0)
    log, standings, banked = Log(stage, workshop), dict[str, Standing](), stage.project.request.settings.banked
    decisions: list[Decision] = []
    advised: dict[int, Mapping[str, Advice]] = {}
    for instant in _instants(stage.edges, entrant.steps, tick):
        is_started = not log.is_empty(instant)
        budget = entrant.budget if is_started else 0.0
        if is_started and entrant.advised is None:
            advised[instant] = advice_from(plan_view(*log.view(instant, budget, banked)).to_frame())
        elif entrant.advised:
            advised[instant] = entrant.advised.get(instant, {})
        reads = partial(log.for_policies, instant), partial(advised.setdefault, instant, {})
        past = Past(instant, stage.training.periods, budget + banked, stage.costs, standings, *reads, budget)
        made = step(entrant.policy if is_started else never, past, loop, each)
        standings = dict(standings)
        for decision in made:
            standings[decision.segment] = standings.get(decision.segment, Standing()).after(decision)
            if decision.kind == "promoted" and decision.version is not None:
                log.install(decision.version, instant)
        banked = max(banked + budget - sum(decision.cost for decision in made), 0.0)
        decisions += made
    return Run(entrant, log, decisions, advised)


def _instants(edges: list[int], steps: int, tick: Callable[[], None]) -> Iterator[int]:
    for start, length in zip(edges, np.diff(edges).tolist(), strict=False):
        yield from (start + length * part // steps for part in range(steps))
        tick()
