"""Every entrant's replay, on as many cores as will help."""

import math
import os
import pickle
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from whenfit.act.gate import find_fault
from whenfit.act.vintages import Vintage, Vintages, make_vintage
from whenfit.budget.baselines import never
from whenfit.budget.policies import corrected_timer, follow_plan
from whenfit.core.decisions import Fit
from whenfit.core.trainer import TrainerError
from whenfit.core.view import Progress
from whenfit.run.children import Crew
from whenfit.run.replay.driver import Entrant, Run, replay
from whenfit.run.replay.entrants import foresee
from whenfit.run.replay.stage import Stage

_WORTH_A_PROCESS = 30
"""In periods to plan."""
_SLOW_FIT, _LONG_FITTING = 0.005, 10.0
"""In seconds: one fit, and one for each segment and period."""
_MOST_JOBS = 8
"""Unless more are asked for. Each holds a copy of the data."""
_PLANNING = 10
"""How much longer a step takes if it plans."""


def replay_all(
    entrants: list[Entrant], stage: Stage, workshop: Vintages, jobs: int | None, progress: Progress | None
) -> list[Run]:
    """The first entrant is whenfit. The result does not depend on `jobs`."""
    jobs, seconds = jobs or min(os.cpu_count() or 1, _MOST_JOBS), _time_a_fit(stage, workshop)
    is_built_in = stage.project.request.loop.trainer is None
    is_slow = seconds >= _SLOW_FIT and seconds * math.prod(stage.shape) >= _LONG_FITTING
    crew = None
    if jobs > 1 and (stage.shape[1] >= _WORTH_A_PROCESS if is_built_in else is_slow):
        with suppress(pickle.PicklingError):  # Such a trainer runs here, one fit at a time.
            crew = _hire(stage, jobs)
    if crew is None:
        return _in_turn(entrants, stage, workshop, map, {}, progress)
    pool = ThreadPoolExecutor(jobs)
    try:
        if is_built_in:
            # Fits are quick and planning is not, so whole replays are handed out.
            ours = {n: e for n, e in enumerate(entrants) if e.policy in (follow_plan, corrected_timer)}
            aside = {place: pool.submit(crew.ask, _replay, entrant) for place, entrant in ours.items()}
            return _in_turn(entrants, stage, workshop, map, aside, progress)
        workshop.make = partial(crew.ask, _fit)
        return _in_turn(entrants, stage, workshop, pool.map, {}, progress)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        crew.close()


def _hire(stage: Stage, jobs: int) -> Crew[Stage]:
    """Fitting and replaying are mostly Python, which threads would not share out."""
    project, loop = stage.project, stage.project.request.loop.model_copy(update={"trainer": None, "policy": None})
    request = replace(project.request, log=None, labels=None, reference=None, training=None, loop=loop)
    prepare = partial(Stage, replace(project, request=request, policy=never), stage.first)
    return Crew(prepare, jobs, "A helper process ended ({}). Try --jobs 1.")


def _fit(stage: Stage, fit: Fit) -> Vintage:
    return make_vintage(stage.project.trainer, stage.training, fit)


def _replay(stage: Stage, entrant: Entrant) -> Run:
    return replay(entrant, stage, Vintages(stage.project.trainer, stage.training), map, lambda: None)


def _in_turn(
    entrants: list[Entrant],
    stage: Stage,
    workshop: Vintages,
    each: Callable[..., Iterable[Any]],
    aside: dict[int, Future[Run]],
    progress: Progress | None,
) -> list[Run]:
    runs: dict[int, Run] = {}
    effort = [_PLANNING if entrant.plans else entrant.steps for entrant in entrants]
    done = 0.0

    def advance(place: int, periods: int = 1) -> None:
        nonlocal done
        done += effort[place] * periods / (sum(effort) * stage.shape[1])
        if progress:
            progress(f"Replaying {entrants[place].name}", min(done, 1.0))

    # Whatever must wait for another process comes last.
    for place in sorted(range(len(entrants)), key=lambda n: n in aside):
        entrant = entrants[place]
        if place in aside:
            advance(place, 0)
            runs[place] = aside[place].result()
            workshop.made |= runs[place].log.workshop.made
            advance(place, stage.shape[1])
            continue
        if entrant.name == "hindsight":
            money = entrants[0].budget * (stage.shape[1] - 1) + stage.project.request.settings.banked
            entrant = replace(entrant, policy=foresee(stage, workshop, money, each))
        runs[place] = replay(entrant, stage, workshop, each, partial(advance, place))
    return [runs[place] for place in range(len(entrants))]


def _time_a_fit(stage: Stage, workshop: Vintages) -> float:
    """Also stops at once where the trainer works for no segment."""
    training, seconds, faults = stage.training, [], []
    for fit in filter(None, (training.fit_at(name, stage.edges[0]) for name in stage.names)):
        began = time.perf_counter()
        try:
            if fault := find_fault(workshop.predict(fit, training.newest(fit)), training.loss):
                raise TrainerError(f"The model has {fault}.")
            seconds.append(time.perf_counter() - began)
        except TrainerError as error:
            faults.append(f"{fit.segment}: {error}")
        if len(seconds) == 2:
            break
    if not seconds:
        raise TrainerError(f"No first model could be trained. {faults[0]}")
    return min(seconds)
