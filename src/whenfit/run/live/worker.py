"""The process in which users' trainers run, so that a crash or a hang costs one segment and nothing more.

It writes to neither the ledger nor the store, and ends when its parent does.
"""

import os
import pickle
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any

from whenfit.act.bench import Assignment, Outcome, perform
from whenfit.act.packing import dumps
from whenfit.core.errors import InputError
from whenfit.core.loop import LoopSettings
from whenfit.core.trainer import TrainerError
from whenfit.run.children import child_command, private_pipes
from whenfit.run.project import find_trainer

_LEAST_START = 120.0


class Worker:
    """Starts at once, so that its imports overlap the planning, and again after it was stopped."""

    def __init__(self, settings: LoopSettings, folder: Path) -> None:
        try:
            self._brief = dumps((LoopSettings(trainer=settings.trainer, fit_limit=settings.fit_limit), folder))
        except Exception as error:
            fault = f"it cannot be pickled for the process that runs it ({error})."
            raise InputError("trainer", fault, 'Name it by its file instead, as "trainer.py:trainer".') from None
        self._patience = max(settings.fit_limit.total_seconds(), _LEAST_START)
        self._start()

    def _start(self) -> None:
        command = child_command(__name__)
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._answers: SimpleQueue[bytes | None] = SimpleQueue()
        Thread(target=_listen, args=(self._process.stdout, self._answers), daemon=True).start()
        self._is_ready = False
        self._send(self._brief)

    def wait_until_ready(self) -> None:
        """Raises `InputError` if the trainer cannot be loaded."""
        if self._process.returncode is not None:
            self._start()
        try:
            if not self._is_ready and (complaint := self._receive(self._patience)):
                raise complaint
        except TimeoutError:
            raise TrainerError(f"The trainer did not load within {self._patience:g} seconds.") from None
        self._is_ready = True

    def run(self, assignment: Assignment, seconds: float) -> Outcome:
        """The decisions, and the new models among them. Raises `TimeoutError`, or `TrainerError` after a crash."""
        self.wait_until_ready()
        self._send(pickle.dumps(assignment, protocol=5))
        answer: Outcome = self._receive(seconds)
        return answer

    def close(self) -> None:
        if self._process.returncode is None:
            _kill_group(self._process.pid)
            self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()  # type: ignore[union-attr]

    def _send(self, message: bytes) -> None:
        with suppress(OSError):  # It has died, which `_receive` will find.
            _say(self._process.stdin, message)

    def _receive(self, seconds: float) -> Any:
        try:
            answer = self._answers.get(timeout=max(seconds, 0))
        except Empty:
            self.close()
            raise TimeoutError from None
        if answer is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            _kill_group(self._process.pid)
            self.close()
            status = self._process.wait()
            how = f"exit status {status}" if status >= 0 else f"signal {-status}, {signal.strsignal(-status)}"
            raise TrainerError(f"The trainer's process ended ({how}).")
        return pickle.loads(answer)


class InProcess:
    """The built-in forecaster is no user's code, and takes less time than starting a process would."""

    def __init__(self, settings: LoopSettings, folder: Path) -> None:
        self._trainer = find_trainer(settings, folder)

    def wait_until_ready(self) -> None: ...

    def run(self, assignment: Assignment, seconds: float) -> Outcome:
        return perform(self._trainer, assignment)

    def close(self) -> None: ...


def hire(settings: LoopSettings, folder: Path) -> Worker | InProcess:
    return (InProcess if settings.trainer is None else Worker)(settings, folder)


def _say(pipe: IO[bytes] | None, message: bytes) -> None:
    assert pipe is not None
    pickle.dump(message, pipe, protocol=5)
    pipe.flush()


def _listen(pipe: IO[bytes], heard: "SimpleQueue[bytes | None]") -> None:
    with pipe, suppress(EOFError, pickle.UnpicklingError):
        while True:
            heard.put(pickle.load(pipe))
    heard.put(None)


def _kill_group(leader: int) -> None:
    """The trainer may have started processes of its own."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL) if os.name == "posix" else os.kill(leader, signal.SIGTERM)


def work() -> None:
    """The child's side."""
    orders, answers = private_pipes()
    heard: SimpleQueue[bytes | None] = SimpleQueue()

    def follow_parent() -> None:
        _listen(orders, heard)
        _kill_group(os.getpid())

    Thread(target=follow_parent, daemon=True).start()
    messages = map(pickle.loads, iter(heard.get, None))
    try:
        trainer = find_trainer(*next(messages))
    except InputError as error:
        return _say(answers, pickle.dumps(error))
    _say(answers, pickle.dumps(None))
    for assignment in messages:
        _say(answers, pickle.dumps(perform(trainer, assignment)))
    return None
