"""The commands, the demo and the printed views."""

import io
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest
from logs import classifier_log, forecast_log, last, spoil
from typer.main import get_command

import whenfit
from whenfit.cli import app, flags, output
from whenfit.config.settings import Settings
from whenfit.diagnose.findings import VERDICTS


@pytest.fixture
def project(monkeypatch):
    plan = whenfit.demo(out="project")
    monkeypatch.chdir("project")
    return plan


def test_the_demo_shows_every_verdict_and_says_it_is_generated(command):
    assert {row["verdict"] for row in command("demo", "--json").json["segments"]} == set(VERDICTS)
    assert "This data is generated" in command("demo").out


def test_the_demo_overwrites_nothing_of_the_users(command):
    Path("whenfit.toml").write_text('log = "mine.csv"')
    assert command("demo", "--out", ".").status == 2
    assert Path("whenfit.toml").read_text() == 'log = "mine.csv"'


def test_json_is_the_python_result(project, command):
    assert command("plan", "--json").json == project.to_dict()
    assert (
        command("plan", "--json", "--budget", "0.5", "--banked", "2").json
        == whenfit.plan(budget=0.5, banked=2).to_dict()
    )
    assert command("explain", "paris", "--json").json == project.explain("paris").to_dict()
    assert command("monitor", "--json").json["volume"] == whenfit.monitor().to_dict()["volume"]


def test_a_segment_carries_its_separate_values():
    log = classifier_log(2).with_columns(country=pl.lit("pt"), product=None)
    (row,) = whenfit.plan(log, segment="country,product").to_dict()["segments"]
    assert (row["segment"], row["values"]) == ("pt/(missing)", {"country": "pt", "product": None})


def test_the_view_leads_with_action_and_folds_the_healthy(project, command):
    shown = command("plan").out
    assert shown.index("FIX") < shown.index("REFIT") < shown.index("WAIT") < shown.index("HOLD 9 segments")
    assert "berlin" not in shown
    assert "One more refit would go to" in command("plan", "--budget", "1").out


def test_explain_stops_at_the_first_yes(project, command):
    steps = command("explain", "madrid", "--json").json["steps"]
    assert [step["answer"] for step in steps] == [False] * 6 + [True]
    assert "1. Is a feed broken? Yes." in command("explain", "lisbon").out
    outcome = command("explain", "madird")
    assert outcome.status == 2
    assert 'Did you mean "madrid"?' in outcome.err


@pytest.mark.parametrize(("verdicts", "status"), [("fix,refit", 3), ("REFIT", 3), ("fix", 0), ("refitt", 2)])
def test_fail_on(verdicts, status, command):
    forecast_log({"a": last(8, 0.3)}).write_parquet("log.parquet")
    assert command("plan", "log.parquet", "--fail-on", verdicts).status == status


def test_monitor_saves_its_tables(project, command):
    assert "Latest matured period (outcomes take up to 3 days)" in command("monitor", "--out", "tables").out
    assert pl.read_parquet("tables/performance.parquet").equals(whenfit.monitor().performance)
    assert len(list(Path("tables").iterdir())) == 9
    assert command("monitor", "--out", "whenfit.toml").status == 2


def test_names_stay_text_in_a_terminal_and_a_notebook():
    name = "[red]<script>\x1b[2J"
    log = spoil(classifier_log(segments=[name]), "x", None, 10).rename({"x": name + "x"})
    plan = whenfit.plan(log)
    for result in (plan, plan.explain(name), whenfit.monitor(log)):
        assert "[red]<script>\\x1b[2J" in repr(result)
        assert "<script>" not in result._repr_html_()
        assert "\x1b" not in repr(result)


def test_every_setting_has_a_flag():
    assert set(Settings.model_fields) - {"accept", "events", "assumptions", "past_incidents"} <= set(flags.PLANNING)


def test_progress_is_reported_and_drawn_on_a_terminal(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(output, "_PATIENCE", 0)
    with output.progress_bar() as progress:
        stages = []
        whenfit.plan(classifier_log(), progress=lambda stage, share: (stages.append(stage), progress(stage, share)))
        while not terminal.getvalue():
            time.sleep(0.01)
    assert "Counting features" in stages
    assert stages[-1] in terminal.getvalue()


def test_help_cuts_no_summary_short_and_the_version_is_the_packages(command):
    assert "...\n" not in command("--help").out.partition("Commands:")[2]
    assert command("--version").out == f"whenfit {version('whenfit')}\n"


@pytest.mark.parametrize("call", ["plan", "monitor"])
@pytest.mark.parametrize("segments", [None, ["Évora 😀", 'a"\x9b\n']])
def test_json_is_ascii_and_equals_to_dict_however_many_parts_it_is_written_in(command, monkeypatch, call, segments):
    monkeypatch.setattr("whenfit.report.result._ROWS_AT_ONCE", 1)
    log = classifier_log(3, segments=segments) if segments else classifier_log(3).drop("segment")
    log.write_parquet("log.parquet")
    printed = command(call, "log.parquet", "--json")
    assert printed.out.isascii()
    assert printed.json == getattr(whenfit, call)("log.parquet").to_dict()


def test_help_loads_nothing_heavy():
    code = "import sys, whenfit.cli; print(sorted({'polars', 'numpy', 'pydantic'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_the_public_names():
    assert all(getattr(whenfit, name).__doc__ for name in whenfit.__all__ if name != "Policy")  # An alias has none.
    assert {"plan", "monitor", "explain", "demo", "allocate", "simulate", "equivalence"} <= set(dir(whenfit))


@pytest.mark.parametrize("name", ["plan", "apply", "backtest"])
def test_help_shows_every_flag_once_with_the_usual_ones_first(name, command):
    _, *sections = re.split(r"(?m)^(?=[A-Z][\w ]+:$)", command(name, "--help").out)
    shown = {section.partition(":")[0]: re.findall(r"(?m)^  (--[\w-]+)", section) for section in sections}
    assert list(shown)[:2] == ["Arguments", "Usual options"]
    assert {"--period", "--budget", "--segment"} <= set(shown["Usual options"])
    assert max(map(len, shown.values())) <= 15
    offered = [flag for each in get_command(app).commands[name].params for flag in each.opts if flag.startswith("--")]
    assert sorted(flag for each in shown.values() for flag in each) == sorted([*offered, "--help"])
