"""Kill `apply` all through a step, run it again, and compare the ledger and the models with a run left alone.

The kills fall before distinct lines of the code that writes, and at random moments.
Under .ci/with-postgres it also kills runs whose ledger is in PostgreSQL.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import kills
import shops
from conftest import run_sql

import whenfit

SERVER = os.environ.get("WHENFIT_TEST_POSTGRES")


@contextmanager
def copy_of(template):
    """With an empty schema of its own, in case its ledger is in PostgreSQL."""
    with tempfile.TemporaryDirectory() as name:
        if SERVER:
            schema = f"kills_{uuid.uuid4().hex}"
            run_sql(SERVER, f"CREATE SCHEMA {schema}")
            os.environ["PGOPTIONS"] = f"-csearch_path={schema}"
        yield Path(shutil.copytree(template, name, dirs_exist_ok=True))


def slopes(folder):
    return tuple(shops.slope_of(name, config=folder / "whenfit.toml") for name in ("north", "south"))


def kill_after(folder, seconds):
    with suppress(subprocess.TimeoutExpired):
        subprocess.run([sys.executable, "-m", "whenfit", "apply"], cwd=folder, capture_output=True, timeout=seconds)
        return False
    return True


def trial(template, kill, story, wanted):
    """What the kill left behind, or what went wrong."""
    with copy_of(template) as folder:
        if not kill(folder):
            return "ended before the kill"
        left, recorded = slopes(folder), len(kills.story(folder))
        if any(slope not in (old, new) for slope, old, new in zip(left, slopes(template), wanted, strict=True)):
            return f"WRONG: served {left}"
        whenfit.apply(config=folder / "whenfit.toml")
        if (kills.story(folder), slopes(folder)) != (story, wanted):
            return "WRONG: ended differently"
        return f"{recorded} of {len(story)} events recorded, slopes {left} serving"


def sweep(template, lines, moments):
    with copy_of(template) as whole:
        start = time.perf_counter()
        met = kills.lines_met(whole)
        seconds, story, wanted = time.perf_counter() - start, kills.story(whole), slopes(whole)
    first_write = next(place for place, line in enumerate(met) if "self.ledger.append" in line)
    chance, places = random.Random(0), list(enumerate(met, 1))[first_write:]
    chance.shuffle(places)
    points = list({line: place for place, line in places}.values())
    killers = [lambda folder, at=at: kills.run(folder, at).returncode == -9 for at in points[:lines]]
    killers += [lambda folder: kill_after(folder, chance.uniform(0.3, 1) * seconds)] * moments
    print(f"{len(points)} distinct lines; {len(killers)} kills", flush=True)
    return Counter(trial(template, kill, story, wanted) for kill in killers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=60, help="the most lines to kill at, in each project")
    parser.add_argument("--moments", type=int, default=10, help="kills at random moments, in each project")
    arguments, is_wrong = parser.parse_args(), False
    new = partial(shops.write, log=shops.rows(("north", "south")))
    projects = {"A project with models": shops.with_old_models, "A new project": new}
    if SERVER:
        projects["A new project on PostgreSQL"] = partial(new, ledger=SERVER)
    for title, make in projects.items():
        with tempfile.TemporaryDirectory() as name:
            make(Path(name))
            print(title, end=": ")
            for outcome, many in sorted(sweep(Path(name), arguments.lines, arguments.moments).items()):
                print(f"{many:5}  {outcome}", flush=True)
                is_wrong |= outcome.startswith("WRONG")
    sys.exit(is_wrong)
