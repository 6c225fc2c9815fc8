"""Processes that fit and replay for a backtest. Both are mostly Python, which threads would not share out."""

import os
import pickle
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from whenfit.act.packing import dumps
from whenfit.act.vintages import Vintage, Vintages, make_vintage
from whenfit.budget.baselines import never
from whenfit.core.decisions import Fit
from whenfit.core.errors import Failure, InputError
from whenfit.run.children import child_command, private_pipes
from whenfit.run.replay.driver import Entrant, Run, replay
from whenfit.run.replay.stage import Stage

T = TypeVar("T")

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Helpers:
    """Each thread that asks gets a process of its own, and waits for its answer."""

    def __init__(self, stage: Stage) -> None:
        project, loop = stage.project, stage.project.request.loop.model_copy(update={"trainer": None, "policy": None})
        request = replace(project.request, log=None, labels=None, reference=None, training=None, loop=loop)
        self._brief = dumps((replace(project, request=request, policy=never), stage.first))
        self._processes: dict[int, subprocess.Popen[bytes]] = {}

    def fit(self, fit: Fit) -> Vintage:
        return self._ask(_fit, fit)

    def replay(self, entrant: Entrant) -> Run:
        return self._ask(_replay, entrant)

    def close(self) -> None:
        for process in list(self._processes.values()):
            with suppress(OSError), process:
                process.kill()

    def _ask(self, task: Callable[[Stage, Any], T], about: Any) -> T:
        message = pickle.dumps((task, about))
        if (thread := threading.get_ident()) not in self._processes:
            command = child_command(__name__)
            pipe, message = subprocess.PIPE, self._brief + message
            self._processes[thread] = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=_ONE_THREAD | os.environ)
        process = self._processes[thread]
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(message)
            process.stdin.flush()
            answer: T | InputError = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Failure(f"A helper process ended with status {process.wait()}. Try --jobs 1.") from None
        if isinstance(answer, InputError):
            raise answer
        return answer


def _fit(stage: Stage, fit: Fit) -> Vintage:
    return make_vintage(stage.project.trainer, stage.training, fit)


def _replay(stage: Stage, entrant: Entrant) -> Run:
    return replay(entrant, stage, Vintages(stage.project.trainer, stage.training), map, lambda: None)


def work() -> None:
    """The child's side."""
    questions, answers = private_pipes()
    stage = Stage(*pickle.load(questions))
    with suppress(EOFError, KeyboardInterrupt, BrokenPipeError):
        while True:
            task, about = pickle.load(questions)
            try:
                answer = task(stage, about)
            except InputError as error:
                answer = error
            pickle.dump(answer, answers)
            answers.flush()
