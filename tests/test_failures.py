"""The examples of chasing noise, ghosts and panic run, and whenfit's move beats the wrong one."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parent.parent / "examples" / "failures"


@pytest.mark.parametrize(
    ("name", "said"), [("chasing_noise", "absorbed_one_off"), ("ghosts", "suspected_ghost"), ("panic", "passing_shock")]
)
def test_our_move_has_the_smaller_error(name, said, monkeypatch, capsys):
    monkeypatch.syspath_prepend(EXAMPLES)
    errors = runpy.run_path(str(EXAMPLES / f"{name}.py"))["errors"]
    assert errors["ours"] < 0.8 * errors["wrong"]
    assert said in capsys.readouterr().out
