"""A diagnosis is plain data, and every kind of fact in it has a sentence."""

import ast
import pickle
from inspect import signature
from pathlib import Path
from string import Formatter

from logs import after, forecast_log, last, spoil

import whenfit
from whenfit.wording.describe import SENTENCES
from whenfit.wording.rules import TEMPLATES
from whenfit.wording.verdicts import steps_of


def stated_facts():
    """The kind and the names of the values, for each `Facts.of(...)` in the source."""
    for path in (Path(whenfit.__file__).parent / "diagnose").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "Facts.of":
                yield node.args[0].value, {keyword.arg for keyword in node.keywords if keyword.arg}


def test_every_fact_fits_a_sentence_and_every_sentence_is_used():
    stated = list(stated_facts())
    assert sorted({kind for kind, _ in stated}) == sorted([*SENTENCES, *TEMPLATES])
    for kind, names in stated:
        if kind in TEMPLATES:
            assert names == {name for _, name, _, _ in Formatter().parse(TEMPLATES[kind]) if name}, kind
        else:
            signature(SENTENCES[kind]).bind("scope", **dict.fromkeys(names))


def test_a_diagnosis_can_be_pickled_and_still_explains_itself():
    log = forecast_log({"calm": 0, "drifted": last(9, 0.3), "broken": 0})
    plan = whenfit.plan(spoil(log, "actual", None, 55, log["segment"] == "broken"), as_of=after(60))
    copy = pickle.loads(pickle.dumps(plan._data.diagnosis))
    assert {"fix", "hold"} < set(copy.table["verdict"])
    for segment, name in enumerate(plan.scope.segments["segment"]):
        assert tuple(steps_of(copy, segment, plan.scope)) == plan.explain(name).steps
