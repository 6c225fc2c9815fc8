"""A real MLflow registry on a local store."""

import os

import polars as pl
import pytest
import shops
from logs import after
from shops import slope_of

import whenfit

# MLflow's own warnings, about its dependencies and its files, are not ours to mend.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def mlflow(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {name: each for name, each in os.environ.items() if "MLFLOW" not in name})
    os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db"}
    return pytest.importorskip("mlflow")


def test_the_alias_follows_promotions_and_rollbacks(mlflow, tmp_path, command):
    def champion():
        return int(client.get_model_version_by_alias("shops-north", "champion").version)

    shops.with_old_models(tmp_path, store="mlflow:shops")
    client = mlflow.MlflowClient()
    assert (champion(), slope_of("north")) == (1, 2)
    assert command("apply", "--json").json["ok"]
    assert (champion(), slope_of("north")) == (2, 5)
    rows = shops.rows().head(3)
    theirs = mlflow.pyfunc.load_model("models:/shops-north@champion").predict(rows.to_pandas())
    assert list(theirs["prediction"]) == list(whenfit.load_model("north").predict(rows)["prediction"])

    whenfit.rollback("north")
    assert (champion(), slope_of("north")) == (1, 2)
    # As if a run had been killed between the ledger and the alias.
    client.set_registered_model_alias("shops-north", "champion", 2)
    whenfit.apply()
    assert (champion(), len(client.search_model_versions("name = 'shops-north'"))) == (1, 2)
    whenfit.rollback("north")
    assert (slope_of("north"), (tmp_path / "models").exists()) == (None, False)


def test_corrections_are_served_from_the_registry(mlflow):
    shops.write(log=shops.levels(), trainer=False, task="forecast", store="mlflow:shops", budget=0)
    rows = pl.DataFrame({"segment": "north", "time": [shops.NOW], "prediction": 100.0})
    whenfit.apply(as_of=after(16), budget=2, policy=shops.everything, promote="always")
    assert whenfit.load_corrections() == ()
    whenfit.apply()
    assert round(whenfit.correct(rows, *whenfit.load_corrections())["prediction"].item(), -2) == 200
    theirs = mlflow.pyfunc.load_model("models:/shops-north@champion").predict(rows.to_pandas())
    assert (round(theirs["prediction"][0], -2), round(theirs["uncorrected"][0], -2)) == (200, 100)
    whenfit.rollback("north")
    assert (whenfit.load_corrections(), shops.served()) == ((), 100)


@pytest.mark.parametrize("store", ["mlflow:", "mlflow:https://me:s3cret@server", "s3://me:s3cret@bucket"])
def test_a_store_is_a_folder_or_a_plain_name(store):
    with pytest.raises(whenfit.InputError) as error:
        whenfit.load_model("north", store=store)
    assert "s3cret" not in str(error.value)


@pytest.mark.parametrize("is_tagged", [True, False], ids=["new", "from_version_1"])
def test_two_projects_whose_names_run_together_keep_their_own_models(mlflow, is_tagged):
    def train(project, segment, level):
        rows = shops.levels().filter(segment="calm").with_columns(pl.col("actual") * level, segment=pl.lit(segment))
        assert whenfit.apply(training=rows, store=f"mlflow:{project}", ledger=f"{project}.db").ok

    def level_of(project, segment):
        model = whenfit.load_model(segment, store=f"mlflow:{project}", missing_ok=True)
        return model and round(model.predict({"time": [shops.NOW]})["prediction"].item() / 100)

    train("orders", "eu-madrid", 1)
    if not is_tagged:
        mlflow.MlflowClient().delete_registered_model_tag("orders-eu-madrid", "whenfit.segment")
    assert level_of("orders-eu", "madrid") is None
    train("orders-eu", "madrid", 3)
    assert (level_of("orders", "eu-madrid"), level_of("orders-eu", "madrid")) == (1, 3)


@pytest.mark.parametrize("uri", [None, "", " "])
def test_a_registry_needs_a_tracking_address(monkeypatch, uri):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    if uri is not None:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    with pytest.raises(whenfit.InputError, match="MLFLOW_TRACKING_URI is not set"):
        whenfit.apply(training=shops.levels(), store="mlflow:orders")
