"""Examples in the docs and docstrings run."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from whenfit.core import words

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert "whenfit" in names


def test_the_readme_session_runs_and_prints_what_it_shows(command, monkeypatch):
    (session,) = blocks(ROOT / "README.md", "console")
    for line, *shown in (part.splitlines() for part in session.split("$ ")[1:]):
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        outcome = command(*arguments)
        assert outcome.status == 0
        assert all(" ".join(each.split()) in " ".join(outcome.out.split()) for each in shown if each != "...")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_docstring_examples_run():
    assert doctest.testmod(words) == (0, 3)
