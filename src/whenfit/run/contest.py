"""Every entrant's replay, on as many cores as will help."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from whenfit.act.gate import find_fault
from whenfit.act.vintages import Vintages
from whenfit.core.trainer import TrainerError
from whenfit.core.view import Progress
from whenfit.run.aside import can_go_aside, replay_aside
from whenfit.run.entrants import foresee
from whenfit.run.replay import Entrant, Run, replay
from whenfit.run.stage import Stage

_SLOW_FIT = 0.005
"""In seconds. Quicker fits are mostly Python, and threads would only get in each other's way."""
_WORTH_A_PROCESS = 30
"""In periods."""
_PLANNING = 10
"""How much longer a step takes if it plans."""


def replay_all(
    entrants: list[Entrant], stage: Stage, workshop: Vintages, jobs: int | None, progress: Progress | None
) -> list[Run]:
    """The first entrant is whenfit. The result does not depend on `jobs`."""
    jobs, runs = jobs or os.cpu_count() or 1, dict[int, Run]()
    is_slow, pool = _time_a_fit(stage, workshop) > _SLOW_FIT, ThreadPoolExecutor(jobs)
    each: Callable[..., Iterable[Any]] = pool.map if is_slow and jobs > 1 else map
    aside: dict[int, Future[Run]] = {}
    if jobs > 1 and stage.shape[1] >= _WORTH_A_PROCESS:
        aside = {n: pool.submit(replay_aside, e, stage) for n, e in enumerate(entrants) if can_go_aside(e, stage)}
    effort = [_PLANNING if entrant.advised is None else entrant.steps for entrant in entrants]
    done = 0.0

    def advance(place: int, periods: int = 1) -> None:
        nonlocal done
        done += effort[place] * periods / (sum(effort) * stage.shape[1])
        if progress:
            progress(f"Replaying {entrants[place].name}", min(done, 1.0))

    try:
        # Whatever must wait for another process comes last.
        for place in sorted(range(len(entrants)), key=lambda n: (entrants[n].name == "timer_corrected", n in aside)):
            entrant = entrants[place]
            if place in aside:
                advance(place, 0)
                runs[place] = aside[place].result()
                workshop.take(runs[place].log.workshop)
                advance(place, stage.shape[1])
                continue
            if entrant.name == "timer_corrected":
                entrant = replace(entrant, advised=runs[0].advised)
            elif entrant.name == "hindsight":
                money = entrants[0].budget * (stage.shape[1] - 1) + stage.project.request.settings.banked
                entrant = replace(entrant, policy=foresee(stage, workshop, money, each))
            runs[place] = replay(entrant, stage, workshop, each, partial(advance, place))
    finally:
        pool.shutdown(cancel_futures=True)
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
