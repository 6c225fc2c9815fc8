"""A loss and a model store from outside the package, with no change to it. The feed check is in diagnose/."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import shops

import whenfit

STORE = """\
import hashlib

KEPT = {}


class MemoryStore:
    def __init__(self, address):
        self.name, self.kept = address, KEPT.setdefault(address, {})

    def put(self, data, content="fit"):
        key = hashlib.sha256(data).hexdigest()
        self.kept[content, key] = data
        return key

    def get(self, key, content="fit"):
        return self.kept[content, key]

    def has(self, key):
        return ("fit", key) in self.kept

    def owner(self):
        return self.kept.get("owner")

    def claim(self, owner):
        self.kept["owner"] = owner

    def serve(self, card):
        self.kept["card", card["segment"]] = card

    def withdraw(self, segment):
        del self.kept["card", segment]

    def serving(self, segment):
        return self.kept.get(("card", segment))

    def install(self, index):
        self.kept["index"] = index

    def installed(self):
        return self.kept.get("index", {})
"""


@dataclass(frozen=True)
class Shortage(whenfit.Loss):
    name = "shortage"

    def __call__(self, prediction, actual):
        return np.where(actual > prediction, 9, 1) * np.abs(actual - prediction)


@pytest.fixture
def memory_store(tmp_path, monkeypatch):
    """As pip would install a package that declares the entry point."""
    about = tmp_path / "site" / "memory_store-1.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: memory-store\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[whenfit.stores]\nmemory = memory_store:MemoryStore\n")
    (about.parent / "memory_store.py").write_text(STORE)
    monkeypatch.syspath_prepend(about.parent)
    yield "memory://shop"
    sys.modules.pop("memory_store", None)


def test_a_store_from_another_package_keeps_serves_and_rolls_back(memory_store):
    shops.write(store=memory_store)
    assert shops.of_kind(whenfit.apply(), "promoted", "refit") == ["north", "south"]
    assert shops.slope_of("north") == 5
    whenfit.rollback("north")
    assert (shops.slope_of("north"), shops.slope_of("south")) == (None, 5)
    assert not Path("models").exists()


def test_a_url_that_no_package_serves_is_refused_without_its_password():
    with pytest.raises(whenfit.InputError, match="no installed package") as refusal:
        whenfit.load_model(store="memory://shop:hunter2@host")
    assert "hunter2" not in str(refusal.value)


def test_a_loss_from_outside_moves_the_corrections_and_the_gate():
    log = shops.rows(names=("calm",))
    assert whenfit.correct(log, whenfit.plan(log, period="week").corrections)["prediction"].equals(log["prediction"])
    plan = whenfit.plan(log, period="week", loss=Shortage())
    raised = whenfit.correct(log.tail(70), plan.corrections)
    assert plan.to_dict()["loss"] == "shortage"
    assert (raised["prediction"] - raised["uncorrected"]).mean() > 0
    pairs = log.select("time", "actual", incumbent="prediction", candidate=pl.col("prediction") + 1)
    assert whenfit.gate(pairs, loss=Shortage()).promote
    assert not whenfit.gate(pairs).promote
