"""Editors and type checkers know every keyword and result."""

import inspect
import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import pytest
from typer.main import get_command

import whenfit
from whenfit.allocation.latency import Drop
from whenfit.cli import app
from whenfit.config.loop import LoopSettings
from whenfit.config.settings import Settings
from whenfit.data.request import TABLES

ROOT = Path(__file__).parents[2]
CALLS = [name for name in whenfit.__all__ if inspect.isfunction(getattr(whenfit, name))]
COMMANDS = get_command(app).commands
AS_IN_DOCS = "# mypy: allow-untyped-defs, allow-untyped-calls\n"
SAVING = {"json", "html", "title", "chart", "markdown", "prometheus", "corrections", "sql", "sql_table", "sql_dialect"}


def keywords_of(name):
    parameters = inspect.signature(getattr(whenfit, name)).parameters.values()
    found = {each.name for each in parameters if each.kind is not each.VAR_KEYWORD}
    for each in (each for each in parameters if each.kind is each.VAR_KEYWORD):
        assert typing.get_origin(each.annotation) is typing.Unpack
        found |= typing.get_args(each.annotation)[0].__optional_keys__
    return found


def test_mistakes_are_type_errors_and_the_docs_and_ordinary_code_are_not(tmp_path):
    for place, page in enumerate([ROOT / "README.md", *ROOT.glob("docs/*.md")]):
        code = "".join(re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8")))
        typed = AS_IN_DOCS + code
        if "duckdb.sql" in code:
            typed = "# mypy: disable-error-code=union-attr\n" + typed  # DuckDB says that a query may give None.
        (tmp_path / f"page_{place}_{page.stem.replace('-', '_')}.py").write_text(typed, encoding="utf-8")
    # From the project's folder, mypy has its strict settings and its cache.
    command = [sys.executable, "-m", "mypy", tmp_path, Path(__file__).with_name("typed_usage.py")]
    checked = subprocess.run(command, cwd=ROOT, env=os.environ | {"MYPYPATH": "src"}, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_a_keyword_that_an_editor_shows(name):
    flags = {flag[2:].replace("-", "_") for each in COMMANDS[name].params for flag in each.opts if flag[:2] == "--"}
    of_the_command = {"plan": {"fail_on"}, "monitor": {"out"}, "init": {"dry_run"}}.get(name, set())
    assert flags - SAVING - keywords_of(name) == of_the_command


def test_the_keywords_are_those_that_are_checked():
    assert keywords_of("apply") >= {*Settings.model_fields, *LoopSettings.model_fields, *TABLES}
    assert keywords_of("latency") == set(Drop.model_fields)


@pytest.mark.parametrize("name", CALLS)
def test_the_type_of_every_result_is_exported(name):
    result = inspect.signature(getattr(whenfit, name)).return_annotation
    for kind in typing.get_args(result) or [result]:
        if isinstance(kind, type) and kind.__module__.startswith("whenfit."):
            assert getattr(whenfit, kind.__name__) is kind


def test_importing_loads_no_call_and_a_wrong_name_is_an_error():
    code = "import sys, whenfit; dir(whenfit); print([name for name in sys.modules if name.startswith('whenfit.')])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
    with pytest.raises(AttributeError, match="plann"):
        whenfit.plann  # noqa: B018
