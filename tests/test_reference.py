"""docs/reference.md lists what the code offers, and nothing else."""

import inspect
import re
import tomllib
from pathlib import Path
from typing import Literal, get_args, get_origin

import polars as pl
import pytest
import typer
from pydantic import BaseModel

import whenfit
from whenfit.allocation.latency import Drop
from whenfit.cli import app
from whenfit.config.loop import GateRule, LoopSettings
from whenfit.config.settings import Settings
from whenfit.data.request import TABLES

ROOT = Path(__file__).parent.parent
COMMANDS = typer.main.get_command(app).commands
FIELDS = Settings.model_fields | LoopSettings.model_fields


def sections(text, marks):
    parts = re.split(rf"(?m)^{marks} (.+)\n", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def rows(text):
    """The rest of each table row, by every quoted name in its first cell."""
    cells = re.findall(r"(?m)^\| (`.*?) \|(.*)", text)
    named = [(name, rest) for first, rest in cells for name in re.findall("`(.+?)`", first)]
    assert len(dict(named)) == len(named), "A name has two rows."
    return dict(named)


PARTS = sections((ROOT / "docs/reference.md").read_text(encoding="utf-8"), "##")
LISTED, SETTINGS = sections(PARTS["Commands"], "###"), rows(PARTS["Settings"]) | {"config": "The file itself"}
OTHERS = {written.partition("(")[0]: (written, rest) for written, rest in rows(PARTS["Other Python names"]).items()}


def signature_of(name):
    signature = inspect.signature(getattr(whenfit, name))
    bare = [
        each.replace(
            annotation=each.empty, default=str(each.default) if isinstance(each.default, Path) else each.default
        )
        for each in signature.parameters.values()
    ]
    return f"{name}{inspect.Signature(bare)}"


def flags_of(name):
    flags = (flag for parameter in COMMANDS[name].params for flag in parameter.opts if flag.startswith("--"))
    return {keyword_of(flag) for flag in flags} - {"json"}


def keyword_of(option):
    return option.removeprefix("--").replace("-", "_")


def words_of(hint):
    """The choices that a type allows, and the keys of a table within it."""
    if get_origin(hint) is Literal:
        return set(get_args(hint))
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return set(hint.model_fields)
    return {word for inner in get_args(hint) for word in words_of(inner)}


def test_every_public_name_is_listed():
    assert set(LISTED) == set(COMMANDS)
    assert sorted([*LISTED, *OTHERS]) == sorted(whenfit.__all__)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_its_signature_and_its_flags(name):
    assert f"    whenfit.{signature_of(name)}\n" in LISTED[name]
    own = set(map(keyword_of, rows(LISTED[name])))
    shared = set(SETTINGS) if "(#settings)" in LISTED[name] else set()
    assert own <= flags_of(name)
    assert flags_of(name) - own - shared == set()


@pytest.mark.parametrize("name", [name for name, (written, _) in OTHERS.items() if "(" in written])
def test_another_call_has_its_signature(name):
    assert OTHERS[name][0] == signature_of(name)


@pytest.mark.parametrize("name", ["Plan", "Monitor", "Backtest", "Corrections"])
def test_a_result_has_the_methods_that_are_named(name):
    methods = re.findall(r"`(\w+)`", OTHERS[name][1].partition(", with")[2])
    assert methods
    assert set(methods) <= set(dir(getattr(whenfit, name)))


def test_every_setting_is_listed():
    assert set(SETTINGS) == {*FIELDS, *TABLES, "config"}


def test_settings_have_their_choices_and_defaults_and_say_if_they_lack_a_flag():
    flags = {flag for name in COMMANDS if "(#settings)" in LISTED[name] for flag in flags_of(name)}
    for name in FIELDS.keys() & SETTINGS.keys():
        field, row = FIELDS[name], SETTINGS[name]
        assert words_of(field.annotation) <= set(re.findall("`(.+?)`", row)), name
        assert ("No flag" in row) == (name not in flags), name
        if isinstance(field.default, str | int | float):
            assert row.split("|")[-2].strip(" `") == str(field.default), name


@pytest.mark.parametrize(("name", "options"), [("gate", GateRule), ("latency", Drop)])
def test_a_command_has_its_numeric_defaults(name, options):
    for option, field in options.model_fields.items():
        if isinstance(field.default, int | float):
            assert f"{field.default:g}" in rows(LISTED[name])[option].split("|")[-2].strip().split(", "), option


def test_the_fields_of_a_plan_are_those_of_its_page():
    plan = whenfit.demo().to_dict()
    assert set(rows((ROOT / "docs/plan.md").read_text(encoding="utf-8"))) == {*plan, *plan["segments"][0]}


def test_every_extra_is_listed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert set(rows(PARTS["Extras"])) == set(project["optional-dependencies"])


def test_each_exit_status_occurs_as_described(command):
    pl.DataFrame({"incumbent": [1, 2], "candidate": [1, 2], "actual": [2, 3]}).write_csv("holdout.csv")
    Path("trainer.py").write_text("def fit(rows, job):\n    raise RuntimeError\n")
    days = pl.date_range(pl.date(2024, 1, 1), pl.date(2024, 4, 28), eager=True)
    pl.DataFrame({"time": days, "y": range(100, 100 + len(days))}).write_csv("sales.csv")
    runs = {
        "0": ("latency", "--before", 0.6, "--after", 0.5, "--cases-per-month", 300, "--label-delay", "90d"),
        "1": ("backtest", "sales.csv", "--trainer", "trainer.py:fit", "--jobs", 1),
        "2": ("plan", "absent.csv"),
        "3": ("gate", "holdout.csv"),
    }
    assert re.findall(r"(?m)^\| (\d+) ", PARTS["Exit status"]) == list(runs)
    assert [str(command(*arguments).status) for arguments in runs.values()] == list(runs)
