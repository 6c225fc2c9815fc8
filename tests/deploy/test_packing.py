"""A stored model does not depend on where whenfit keeps its classes."""

import pickle
from dataclasses import dataclass

import pytest
import shops
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import whenfit
from whenfit.deploy.trainers.forecaster import SeasonalForecaster
from whenfit.deploy.trainers.packing import Packed, pack, unpack
from whenfit.deploy.trainers.protocol import TrainerError

ROWS = shops.rows(("calm",), weeks=4).sort("time").with_columns(weight=2.0)
JOB = whenfit.Job("calm", "regression", "week", ("x",))


def test_built_in_models_are_stored_without_their_modules_even_inside_a_users_own():
    @dataclass
    class Ensemble:
        """A model of models."""

        members: list
        job: whenfit.Job

    trainers = [SeasonalForecaster(), whenfit.SklearnTrainer(make_pipeline(Ridge()))]
    model = Ensemble([trainer.fit(ROWS, JOB) for trainer in trainers], JOB)
    stored = pack(Packed(model, {}))
    assert b"whenfit." not in stored
    loaded = unpack(stored).model
    assert loaded.job == JOB
    assert (loaded.members[0].predict(ROWS)["upper"] == model.members[0].predict(ROWS)["upper"]).all()
    assert (loaded.members[1].predict(ROWS) == model.members[1].predict(ROWS)).all()


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("act.command", "CommandModel"),
        ("act.command", "CommandTrainer"),
        ("act.forecaster", "SeasonalModel"),
        ("act.sklearn", "SklearnModel"),
        ("act.sklearn", "SklearnTrainer"),
        ("act.statsforecast", "StatsForecastModel"),
        ("act.steps", "Steps"),
        ("core.errors", "InputError"),
        ("core.trainer", "Job"),
        ("run.correct", "correct"),
    ],
)
def test_every_name_that_version_1_could_store_is_found(module, name):
    reference = f"cwhenfit.{module}\n{name}\n.".encode()
    found = unpack(pickle.dumps({"python": None, "inputs": {}, "model": reference})).model
    assert found.__name__ == name
    assert unpack(pack(Packed(found, {}))).model is found


def test_a_newer_format_is_refused():
    with pytest.raises(TrainerError, match="has format 3"):
        unpack(pickle.dumps({"format": 3}))
