"""A replay in a process of its own. Planning is mostly Python, so threads would not share it out."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace

from whenfit.act.vintages import Vintages
from whenfit.budget.policies import follow_plan
from whenfit.core.errors import Failure, InputError
from whenfit.run.replay import Entrant, Run, replay
from whenfit.run.stage import Stage

_START = "import json, sys; sys.path[:] = json.loads(sys.argv[1]); from whenfit.run.aside import work; work()"


def can_go_aside(entrant: Entrant, stage: Stage) -> bool:
    """Where no user's code is involved, and fits are too quick for the shared cache to matter."""
    return entrant.policy is follow_plan and stage.project.request.loop.trainer is None


def replay_aside(entrant: Entrant, stage: Stage) -> Run:
    request = stage.project.request
    request = replace(
        request, log=None, labels=None, training=None, loop=request.loop.model_copy(update={"policy": ""})
    )
    brief = pickle.dumps((entrant, replace(stage.project, request=request, policy=follow_plan), stage.first))
    command = [sys.executable, "-P", "-c", _START, json.dumps(sys.path, default=str)]
    done = subprocess.run(command, input=brief, capture_output=True, check=False)
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Failure(f"The process that replayed {entrant.name} ended ({last or done.returncode}). Try --jobs 1.")
    answer: Run | InputError = pickle.loads(done.stdout)
    if isinstance(answer, InputError):
        raise answer
    return answer


def work() -> None:
    entrant, project, first = pickle.load(sys.stdin.buffer)
    answer: Run | InputError
    try:
        answer = replay(entrant, Stage(project, first), Vintages(project.trainer, project.training), map, lambda: None)
    except InputError as error:
        answer = error
    pickle.dump(answer, sys.stdout.buffer)
