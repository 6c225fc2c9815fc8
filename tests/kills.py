"""Run `apply` in the current folder, and kill it just before the Nth line of the code that writes.

    python kills.py N

With 0 it runs to the end, and prints each such line that it met.
"""

import json
import linecache
import os
import signal
import subprocess
import sys
from pathlib import Path

WRITERS = (
    "deploy/ledger/ledger.py",
    "v1_events.py",
    "deploy/stores/store.py",
    "config/files.py",
    "deploy/live/journal.py",
    "deploy/live/executor.py",
    "apply.py",
)
_IDENTITY = ("id", "recorded_at", "file")


def run(folder, fatal):
    here = Path(__file__).resolve()
    return subprocess.run([sys.executable, here, str(fatal)], cwd=folder, capture_output=True, text=True, timeout=300)


def lines_met(folder):
    return json.loads(run(folder, 0).stdout)


def story(folder):
    """What the ledger says, without what differs between any two runs."""
    import whenfit

    events = whenfit.history(config=folder / "whenfit.toml").events
    return [{name: value for name, value in event.items() if name not in _IDENTITY} for event in events]


def _main(fatal):
    import whenfit.api.apply

    home, met = str(Path(whenfit.__file__).parent), []

    def on_line(frame, event, _):
        if event == "line":
            met.append(linecache.getline(frame.f_code.co_filename, frame.f_lineno).strip())
            if len(met) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
        return on_line

    def on_call(frame, *_):
        path = frame.f_code.co_filename
        return on_line if path.startswith(home) and path.endswith(WRITERS) else None

    sys.settrace(on_call)
    whenfit.apply()
    sys.settrace(None)
    print(json.dumps(met))


if __name__ == "__main__":
    _main(int(sys.argv[1]))
