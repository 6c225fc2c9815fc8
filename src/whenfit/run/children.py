"""Child processes that talk to their parent over standard input and output."""

import json
import os
import sys
from typing import BinaryIO


def child_command(module: str) -> list[str]:
    """Runs the module's `work` in this Python, with the imports that this process has."""
    start = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); from {module} import work; work()"
    return [sys.executable, "-P", "-c", start, json.dumps(sys.path, default=str)]


def private_pipes() -> tuple[BinaryIO, BinaryIO]:
    """In the child, the pipes from and to the parent. A trainer then reads nothing, and prints to standard error."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return pipes
