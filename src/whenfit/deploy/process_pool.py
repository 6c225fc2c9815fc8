"""Processes that work for this one. Each ends when its parent does, and takes its own children with it.

No library's pool does that. Those of `concurrent.futures` and Pebble also run the user's script again in each process,
and loky's does not notice that a process has died while one that it forked lives on.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from typing import IO, Any, Generic, TypeVar

import cloudpickle

from whenfit.config.errors import Failure, InputError

Held = TypeVar("Held")
T = TypeVar("T")

_START = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); from {__name__} import work; work()"
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_LAST_WORDS = 1.0
"""Seconds for a process that is ending to be heard out."""


class ProcessPool(Generic[Held]):
    """Processes that each hold what `prepare` returns. One is started whenever a thread asks and none is idle.

    Args:
        prepare: Called once in each process. `pickle.PicklingError` is raised here if it cannot be sent.
        jobs: How many will work at once, and so share the cores.
        if_ended: The message for a process that dies, with `{}` for how.
        patience: Seconds for `prepare`.
    """

    def __init__(self, prepare: Callable[[], Held], jobs: int, if_ended: str, patience: float | None = None) -> None:
        try:
            self._brief = cloudpickle.dumps(prepare, protocol=5)
        except Exception as error:  # Users' objects refuse in many ways.
            raise pickle.PicklingError(str(error)) from error
        threads = str(max((os.cpu_count() or 1) // jobs, 1))
        self._environment = dict.fromkeys(_THREAD_LIMITS if jobs > 1 else (), threads) | os.environ
        self._if_ended, self._patience = if_ended, patience
        self._idle: list[_Child] = []
        self._started: list[_Child] = []
        self._lock, self._is_closed = Lock(), False

    def start_one(self) -> None:
        """Without waiting for it, so that its imports overlap other work."""
        self._idle.append(self._take())

    def wait_until_ready(self) -> None:
        """Raises any `InputError` of `prepare`."""
        self._idle.append(self._take_ready())

    def ask(self, task: Callable[[Held, Any], T], about: Any, seconds: float | None = None) -> T:
        """`task(held, about)`. Raises its `InputError`, `Failure` if the process dies, or `TimeoutError`."""
        child = self._take_ready()
        child.send(cloudpickle.dumps((task, about), protocol=5))
        answer: T = child.receive(seconds)
        self._idle.append(child)
        return answer

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for child in self._started:
            child.close()

    def _take(self) -> "_Child":
        with self._lock:
            if self._is_closed:
                raise Failure(self._if_ended.format("stopped"))
            if self._idle:
                return self._idle.pop()
            self._started.append(child := _Child(self._environment, self._if_ended))
        child.send(self._brief)
        return child

    def _take_ready(self) -> "_Child":
        child = self._take()
        try:
            child.is_ready = child.is_ready or child.receive(self._patience)
        except TimeoutError:
            raise Failure(self._if_ended.format(f"it did not start within {self._patience:g} seconds")) from None
        return child


class _Child:
    def __init__(self, environment: dict[str, str], if_ended: str) -> None:
        command, pipe = [sys.executable, "-P", "-c", _START, json.dumps(sys.path, default=str)], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment, start_new_session=True)
        self._answers: SimpleQueue[bytes | None] = SimpleQueue()
        self._listener = Thread(target=_listen, args=(self._process.stdout, self._answers), daemon=True)
        self._listener.start()
        Thread(target=self._watch, daemon=True).start()
        self._if_ended, self.is_ready = if_ended, False

    def _watch(self) -> None:
        """A process that it forked holds the pipe open, so the pipe alone does not show that it has died."""
        self._process.wait()
        _kill_group(self._process.pid)
        self._listener.join(_LAST_WORDS)
        self._answers.put(None)

    def send(self, message: bytes) -> None:
        with suppress(OSError, ValueError):  # It has died or been closed, which `receive` will find.
            _say(self._process.stdin, message)

    def receive(self, seconds: float | None) -> Any:
        try:
            message = self._answers.get(timeout=seconds)
        except Empty:
            self.close()
            raise TimeoutError from None
        if message is None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_LAST_WORDS)
            self.close()
            status = self._process.wait()
            how = f"exit status {status}" if status >= 0 else f"signal {-status}, {signal.strsignal(-status)}"
            raise Failure(self._if_ended.format(how))
        if isinstance(answer := pickle.loads(message), InputError):
            raise answer
        return answer

    def close(self) -> None:
        if self._process.returncode is None:
            _kill_group(self._process.pid)
            self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()  # type: ignore[union-attr]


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
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL) if os.name == "posix" else os.kill(leader, signal.SIGTERM)


def work() -> None:
    """The child's side. A trainer reads nothing, and what it prints goes to standard error."""
    questions, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    heard: SimpleQueue[bytes | None] = SimpleQueue()

    def follow_parent() -> None:
        _listen(questions, heard)
        _kill_group(os.getpid())

    Thread(target=follow_parent, daemon=True).start()
    messages = map(pickle.loads, iter(heard.get, None))
    try:
        held = next(messages)()
        _say(answers, pickle.dumps(True))
        for task, about in messages:
            _say(answers, cloudpickle.dumps(task(held, about), protocol=5))
    except InputError as error:
        _say(answers, pickle.dumps(error))
