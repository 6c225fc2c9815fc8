"""What a served model accepts, and where it runs."""

import io
import os
import subprocess
import sys
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scripts import SCRIPT

import whenfit
from whenfit.data.request import read_request
from whenfit.deploy.serving import ServingModel
from whenfit.deploy.serving_inputs import describe_inputs
from whenfit.deploy.trainers.packing import Packed, pack
from whenfit.deploy.training import read_training

DAYS = np.datetime64("2024-01-01") + np.arange(70)
ROW = {"price": 35.0, "colour": "red", "zip": "007", "member": True}
CARD = {"version": 1, "trained_through": "2024-03-10T00:00:00Z", "correction": {}}


class Echo:
    def predict(self, rows):
        is_as_trained = (rows["colour"] == "red") & (rows["zip"] == "007") & (rows["member"] == "true")
        return rows["price"].fill_null(-1) * is_as_trained


def served(*, is_old=False):
    training = pl.DataFrame({"time": DAYS.repeat(2), "actual": 5.0})
    training = training.with_columns(**{name: pl.lit(value) for name, value in ROW.items()})
    request = read_request({"training": training}, None, needs="training")
    inputs = describe_inputs(read_training(request), request.settings)
    assert "red" not in str(inputs)
    if is_old:
        del inputs["categories"]
    return ServingModel("all", CARD, pack(Packed(Echo(), inputs)))


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("price", ["oops", "$35.00", "35 kg", date(2024, 1, 1), [35.0], {"net": 35}, b"x", object()])
def test_a_number_is_read_rightly_or_refused(price, is_old):
    model, rows = served(is_old=is_old), [ROW, ROW | {"price": price}]
    for given in (rows, rows[1:], rows[::-1], {name: [row[name] for row in rows] for name in ROW}):
        with suppress(whenfit.InputError):
            assert set(model.predict(given)["prediction"]) == {35}


@pytest.mark.parametrize("change", [{"colour": 3}, {"colour": True}, {"zip": 7}, {"member": "maybe"}, {"member": 2}])
def test_a_category_of_another_kind_is_refused(change):
    with pytest.raises(whenfit.InputError, match=next(iter(change))):
        served().predict([ROW | change])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"price": " 35 "}, 35),
        ({"price": None}, -1),
        ({"price": "n/a"}, -1),
        ({"member": 1}, 35),
        ({"member": "TRUE"}, 35),
        ({"colour": "mauve"}, 0),
    ],
)
def test_other_spellings_gaps_and_new_categories_are_served(change, expected):
    assert served().predict([ROW | change])["prediction"].item() == expected


def test_an_absent_feature_is_refused():
    lacking = {name: value for name, value in ROW.items() if name != "price"}
    for rows in ([lacking], [ROW, lacking]):
        with pytest.raises(whenfit.InputError, match="price"):
            served().predict(rows)


def test_a_project_with_a_command_still_serves_once_it_has_moved():
    Path("old").mkdir()
    Path("old/train.py").write_text(SCRIPT)
    pl.DataFrame({"time": DAYS, "y": 5.0}).write_csv("old/sales.csv")
    Path("old/whenfit.toml").write_text(f"training = 'sales.csv'\ntrainer = ['{sys.executable}', 'train.py']\n")
    assert whenfit.apply(config="old/whenfit.toml").ok
    Path("old").rename("new")
    for where in ({"config": "new/whenfit.toml"}, {"store": "new/models"}):
        assert whenfit.load_model(**where).predict({"time": DAYS[:1]})["prediction"].item() == 5
    log = pl.DataFrame({"time": DAYS + 70, "y": 5.0, "prediction": 5.0})
    history = pl.concat([pl.DataFrame({"time": DAYS, "y": 5.0}), log.drop("prediction")])
    later = whenfit.apply(log, training=history, actual="y", config="new/whenfit.toml")
    assert (later.ok, [event for event in later.events if event.get("is_repair")]) == (True, [])
    with pytest.raises(whenfit.Failure, match="old, which is gone"):
        whenfit.load_model(store=Path("new/models").rename("alone")).predict({"time": DAYS[:1]})


@pytest.mark.skipif(os.name != "posix", reason="Windows has no ASCII locale")
@pytest.mark.parametrize(
    "locale", [{"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}, {"PYTHONIOENCODING": "ascii"}]
)
def test_accents_in_an_ascii_locale(locale):
    pl.DataFrame({"segment": "Zürich", "time": DAYS, "prévu": 5.0, "actual": 6.0}).write_csv("données.csv")
    arguments = [sys.executable, "-m", "whenfit", "explain", "Zürich", "données.csv", "--prediction", "prévu"]
    done = subprocess.run(arguments, env=os.environ | locale, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "Zürich".encode() in done.stdout or b"Z\\xfcrich" in done.stdout


def test_a_result_prints_where_accents_cannot(monkeypatch):
    found = whenfit.gate(pl.DataFrame({"segment": "Zürich", "incumbent": 1, "candidate": 2, "actual": [5, 6]}))
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert "Z\\xfcrich" in str(found)
