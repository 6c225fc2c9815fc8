"""Whatever goes wrong, nothing is lost, nothing happens twice, and a whole model serves."""

import os
import resource
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import kills
import pytest
import shops
from logs import after
from shops import WEEKS, of_kind, slope_of

import whenfit

APPLY = [sys.executable, "-m", "whenfit", "apply"]
HANG = "time.sleep(600)"


def wait_for(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return bool(state.strip()) and "Z" not in state


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return shops.with_old_models(tmp_path_factory.mktemp("template"))


@pytest.fixture
def project(template, tmp_path):
    """`north` and `south` serve a slope of 2, and are due to get one of 5."""
    return shutil.copytree(template, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def unharmed(template, tmp_path_factory):
    """The lines that a whole run meets, and what it leaves in the ledger."""
    folder = shutil.copytree(template, tmp_path_factory.mktemp("whole"), dirs_exist_ok=True)
    return kills.lines_met(folder), kills.story(folder)


@pytest.mark.parametrize("moment", ["_EVENTS.insert()", "draft.replace(path)", "self.store.serve(wanted)"])
def test_killed_and_run_again_it_ends_as_if_never_killed(project, unharmed, moment):
    lines, story = unharmed
    places = [place for place, line in enumerate(lines, 1) if moment in line]
    assert kills.run(project, places[1] + (moment == "_EVENTS.insert()")).returncode == -9
    assert {slope_of("north"), slope_of("south")} <= {2, 5}
    whenfit.apply()
    assert (kills.story(project), slope_of("north"), slope_of("south")) == (story, 5, 5)


def test_two_runs_at_once_do_the_work_of_one(project, unharmed):
    runs = [subprocess.Popen(APPLY, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert (kills.story(project), len(shops.calls())) == (unharmed[1], 4)


@pytest.mark.parametrize(
    ("options", "said"),
    [([], "the models cannot be reached"), (["--can-correct", "false"], "the ledger cannot be used")],
)
def test_a_full_disk_loses_nothing(project, unharmed, options, said):
    """A step's first write is its corrections, if it has any, and then its intent."""

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    full = subprocess.run([*APPLY, *options], preexec_fn=fill, capture_output=True, text=True)
    assert (full.returncode, "Traceback" in full.stderr, slope_of("north")) == (1, False, 2)
    assert said in full.stderr
    whenfit.apply()
    assert kills.story(project) == unharmed[1]


def test_a_model_too_large_for_the_disk_fails_alone(project):
    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))

    shops.misbehave("north", "type('Large', (Line,), {'ballast': bytes(2 * 10**6)})(5, 100)")
    assert subprocess.run(APPLY, preexec_fn=fill, capture_output=True).returncode == 1
    assert (slope_of("north"), slope_of("south"), list(Path("models").rglob("*.tmp"))) == (2, 5, [])
    assert (whenfit.apply().spent, slope_of("north")) == (0, 5)


def test_a_bad_trainer_costs_only_its_own_segment_and_is_retried_free(command):
    faults = {
        "crashes": ("1 / 0", "failed", "ZeroDivisionError"),
        "dies": ("os.kill(os.getpid(), signal.SIGKILL)", "failed", "signal 9"),
        "exits": ("sys.exit(0)", "failed", "SystemExit"),
        "nothing": ("'a model'", "failed", "no predict method"),
        "short": ("Short(0, 0)", "failed", "shape (1,)"),
        "unpicklable": ("Line(5, __import__('threading').Lock())", "failed", "cannot be pickled"),
        "nan": ("Line(np.nan, 0)", "rejected", "non-finite"),
        "absurd": ("Line(1e9, 0)", "rejected", "Worse"),
        "well": ("None", "promoted", "Better"),
    }
    shops.write(log=shops.rows(faults), policy="timer")
    for name, (expression, _, _) in faults.items():
        shops.misbehave(name, expression)
    outcome = command("apply", "--json", "--budget", 9)
    last = {event["segment"]: event for event in outcome.json["events"]}
    for name, (_, kind, said) in faults.items():
        assert (last[name]["kind"], said in last[name]["reason"]) == (kind, True), last[name]
        assert slope_of(name) == (5 if name == "well" else None)
    assert (outcome.status, outcome.json["spent"]) == (1, 9)
    for path in Path().glob("*.fault"):
        path.unlink()
    retry = whenfit.apply(budget=9)
    assert (of_kind(retry, "promoted"), retry.spent, retry.ok) == (sorted(list(faults)[:6]), 0, True)


def test_a_hanging_trainer_is_stopped_with_its_children(project):
    shops.misbehave("north", f"(HERE / 'child').write_text(str(subprocess.Popen(['sleep', '600']).pid)) and {HANG}")
    result = whenfit.apply(fit_limit="3s")
    assert (result.failed, slope_of("north"), slope_of("south")) == (["north"], 2, 5)
    wait_for(lambda: not is_running(Path("child").read_text()))


def test_what_the_runs_time_limit_cuts_off_is_left_unpaid_for_the_next_run(project):
    cut = whenfit.apply(run_limit="0.001s")
    assert (sorted(cut.unfinished), cut.spent, cut.ok) == (["north", "south"], 0, False)
    whenfit.override("south", reason="Not now.", until="1d")
    resumed = whenfit.apply()
    assert (resumed.spent, of_kind(resumed, "deferred"), slope_of("north"), slope_of("south")) == (1, ["south"], 5, 2)


def test_work_left_from_an_earlier_period_is_dropped_and_its_money_kept(project):
    cut = whenfit.apply(run_limit="0.001s")
    later = whenfit.apply(as_of=after(WEEKS + 1), policy="never")
    assert (of_kind(later, "deferred"), later.banked_after) == (["north", "south"], cut.banked_after + 2)


@pytest.mark.parametrize(
    ("step_in", "slope"), [(partial(whenfit.override, until="1d"), 2), (whenfit.rollback, None)], ids=["hold", "undo"]
)
def test_a_person_need_not_wait_for_a_trainer_and_outranks_it(project, step_in, slope):
    for name in ("north", "south"):
        shops.misbehave(name, "any(time.sleep(0.02) for _ in iter((HERE / 'go').exists, True)) or None")
    with subprocess.Popen(APPLY, stdout=subprocess.DEVNULL) as run:
        try:
            wait_for(shops.calls)
            first = shops.calls()[0]["segment"]
            step_in(first, reason="Stop.")
        finally:
            Path("go").touch()
    assert (run.returncode, slope_of(first), slope_of(({"north", "south"} - {first}).pop())) == (0, slope, 5)


def test_the_trainer_ends_with_a_killed_run(project):
    for name in ("north", "south"):
        shops.misbehave(name, HANG)
    with subprocess.Popen(APPLY) as run:
        try:
            wait_for(shops.calls)
        finally:
            os.kill(run.pid, 9)
    wait_for(lambda: not is_running(shops.calls()[0]["pid"]))


def test_a_damaged_model_is_never_loaded(project):
    for path in Path("models/fits").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(whenfit.Failure, match="is damaged"):
        whenfit.load_model("north")
    assert whenfit.apply(promote="always").ok
    assert slope_of("north") == 5


def test_a_trainer_that_cannot_be_loaded_is_bad_input_and_leaves_no_record(project, command):
    before = whenfit.history().events
    outcome = command("apply", "--trainer", "trainer.py:trainr")
    assert (outcome.status, 'Did you mean "trainer"?' in outcome.err) == (2, True)
    assert whenfit.history().events == before


def test_with_two_jobs_a_slow_segment_holds_up_no_other(project):
    card = "(HERE / 'models/serving/south.json').read_text()"
    before = Path("models/serving/south.json").read_text()
    shops.misbehave("north", f"any(time.sleep(0.02) for _ in iter(lambda: {card} != {before!r}, True)) or None")
    assert whenfit.apply(jobs=2, policy=shops.everything, fit_limit="60s").ok
    assert [event["segment"] for event in whenfit.history(kinds="promoted").events[-2:]] == ["south", "north"]
    assert (slope_of("north"), slope_of("south"), len({call["pid"] for call in shops.calls()})) == (5, 5, 2)
