"""The built-in forecaster, the adapters and the checks."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from histories import Constant, Mean, series, week
from scripts import SCRIPT
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, StackingRegressor, VotingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whenfit
from whenfit.config.plugins import load_plugin
from whenfit.deploy.process_pool import ProcessPool
from whenfit.deploy.trainers.forecaster import SeasonalForecaster
from whenfit.deploy.trainers.models import predict
from whenfit.example.series import generated_history

JOB = whenfit.Job("a", "forecast", "week")


def seasonal(every, cycle, steps):
    times = pl.select(pl.lit(week(0)).dt.offset_by(pl.format(f"{{}}{every}", pl.int_range(steps)))).to_series()
    actual = 100 + 10 * np.sin(2 * np.pi * np.arange(steps) / cycle)
    return pl.DataFrame({"segment": "a", "time": times, "actual": actual})


@pytest.mark.parametrize(("every", "cycle"), [("h", 168), ("d", 7), ("w", 1), ("mo", 12), ("q", 4)])
def test_the_forecaster_continues_a_season_through_gaps(every, cycle):
    rows = seasonal(every, cycle, 5 * cycle + 9)
    model = SeasonalForecaster().fit(rows[:-6].gather([n for n in range(len(rows) - 6) if n != cycle + 1]), JOB)
    assert predict(model, rows[-6:]).prediction == pytest.approx(rows["actual"][-6:].to_numpy())


def test_the_forecaster_takes_no_jump_for_a_season_and_covers_its_level():
    rows = seasonal("mo", 12, 60).with_columns(pl.col("actual") * pl.when(pl.int_range(60) > 40).then(0.1).otherwise(1))
    served = predict(SeasonalForecaster().fit(rows[:48], JOB), rows[48:])
    assert served.prediction == pytest.approx(rows["actual"][48:].to_numpy(), rel=0.02)
    rows, covered = series(dict.fromkeys(map(str, range(60)), 100), noise=5).rename({"y": "actual"}), []
    for own in rows.partition_by("segment"):
        served, actual = predict(SeasonalForecaster().fit(own[:70], JOB), own[70:]), own["actual"][70:].to_numpy()
        covered.append(np.mean((served.lower <= actual) & (actual <= served.upper)))
    assert np.mean(covered) == pytest.approx(0.8, abs=0.08)


def test_an_estimator_predicts_as_it_would_by_itself():
    rows = generated_history(is_binary=True, segments=1).with_columns(segment=pl.lit("a"), weight=pl.col("x2").abs())
    job, inputs = whenfit.Job("a", "classifier", "week", ("x1", "x2")), rows.select("x1", "x2").to_numpy()
    direct = LogisticRegression().fit(inputs, rows["actual"], rows["weight"]).predict_proba(inputs)[:, 1]
    assert whenfit.SklearnTrainer(LogisticRegression()).fit(rows, job).predict(rows) == pytest.approx(direct)


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


WEIGHTED = pl.DataFrame(
    {"segment": "a", "x": np.arange(60.0) // 3, "actual": [0, 0, 1] * 20, "weight": [1, 1, 18] * 20}
)
"""The outcomes average 1/3, and 0.9 by weight."""


@pytest.mark.parametrize(
    "estimator",
    [
        scaled(LinearRegression()),
        GridSearchCV(LinearRegression(), {"positive": [True, False]}),
        GridSearchCV(scaled(DummyRegressor(strategy="constant")), {"dummyregressor__constant": [1 / 3, 0.9]}),
        GridSearchCV(scaled(LinearRegression()), {"linearregression": [scaled(LinearRegression())]}, scoring="r2"),
        VotingRegressor([("bare", LinearRegression()), ("scaled", scaled(LinearRegression()))]),
        StackingRegressor([("scaled", scaled(LinearRegression()))]),
        TransformedTargetRegressor(transformer=StandardScaler()),
        TransformedTargetRegressor(scaled(LinearRegression()), transformer=StandardScaler()),
        CalibratedClassifierCV(scaled(LogisticRegression())),
    ],
    ids=lambda each: type(each).__name__,
)
def test_weights_reach_the_models_within_a_wrapper(estimator):
    before = repr(estimator)
    model = whenfit.SklearnTrainer(estimator).fit(WEIGHTED, whenfit.Job("a", "classifier", "week", ("x",)))
    assert model.predict(WEIGHTED) == pytest.approx(0.9, abs=0.02)
    assert repr(estimator) == before


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsRegressor(),
        GridSearchCV(scaled(LinearRegression()), {"linearregression": [LinearRegression(), KNeighborsRegressor()]}),
        CalibratedClassifierCV(KNeighborsClassifier()),
    ],
)
def test_a_model_that_would_drop_weights_is_refused(estimator):
    with pytest.raises(whenfit.Failure, match=r"KNeighbors\w+ takes no sample_weight"):
        whenfit.SklearnTrainer(estimator).fit(WEIGHTED, whenfit.Job("a", "classifier", "week", ("x",)))


def test_the_forecaster_keeps_the_mean_of_sparse_demand():
    rows = seasonal("w", 1, 40).with_columns(actual=pl.Series([0.0, 0, 0, 100] * 10))
    assert predict(SeasonalForecaster().fit(rows, JOB), rows[-1:]).prediction == pytest.approx([25])


def test_a_bare_estimator_copes_with_categories_gaps_and_no_features():
    rows = seasonal("d", 7, 28).with_columns(kind=pl.col("time").dt.strftime("%a"), x=pl.Series([None, 1.0] * 14))
    for features in (("kind", "x"), ()):
        model = whenfit.SklearnTrainer(LinearRegression()).fit(rows, whenfit.Job("a", "forecast", "week", features))
        assert model.predict(rows) == pytest.approx(rows["actual"].to_numpy())
        assert np.isfinite(model.predict(rows.with_columns(kind=pl.lit("new")))).all()


def test_a_statsforecast_model_forecasts_as_it_would_by_itself():
    models = pytest.importorskip("statsforecast.models", reason="statsforecast is an extra")
    rows = seasonal("d", 7, 70).with_columns(pl.col("actual") + np.random.default_rng(0).normal(size=70))
    direct = models.AutoETS(season_length=7).fit(rows["actual"][:63].to_numpy()).predict(h=7, level=[80])
    served = predict(whenfit.StatsForecastTrainer(models.AutoETS(season_length=7)).fit(rows[:63], JOB), rows[63:])
    assert [served.prediction, served.upper] == [pytest.approx(np.asarray(direct[key])) for key in ("mean", "hi-80")]
    whenfit.check_trainer(models.AutoETS(season_length=7))
    whenfit.check_trainer(models.WindowAverage(window_size=7))


def test_a_command_gets_its_arguments_and_files_and_no_shell():
    Path("my trainer.py").write_text(SCRIPT)
    rows, trainer = seasonal("d", 7, 14), whenfit.CommandTrainer([sys.executable, "my trainer.py", "; touch ran"])
    model = trainer.fit(rows, whenfit.Job("$(touch ran)", "forecast", "week", factor=2))
    assert predict(model, rows).prediction == pytest.approx([200] * 14)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no-such-program"], "cannot be started"),
        ([sys.executable, "-c", "raise SystemExit('out of memory')"], "status 1. out of memory"),
        ([sys.executable, "-c", "pass"], "wrote nothing"),
    ],
)
def test_a_failing_command_is_explained(arguments, message):
    with pytest.raises(whenfit.Failure, match=message):
        whenfit.check_trainer(arguments)


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot fork")
@pytest.mark.parametrize("kind", ["function", "detached", "command"])
def test_a_trainer_that_forks_and_dies_is_not_waited_for(kind):
    code = (
        f"import os, time\nif os.fork() == 0:\n    {'os.setsid(); ' * (kind == 'detached')}time.sleep(8)\nos._exit(7)"
    )
    began, processes = time.monotonic(), ProcessPool(dict, 1, "It ended ({}).")
    if kind == "command":
        with pytest.raises(whenfit.Failure, match="status 7"):
            whenfit.CommandTrainer([sys.executable, "-c", code]).fit(seasonal("d", 7, 7), JOB)
    else:
        with pytest.raises(whenfit.Failure, match="status 7"):
            processes.ask(lambda _, text: exec(text), code)
    processes.close()
    assert time.monotonic() - began < 8


def test_a_command_that_hangs_is_stopped():
    trainer = whenfit.CommandTrainer([sys.executable, "-c", "import time; time.sleep(60)"], seconds=0.2)
    with pytest.raises(whenfit.Failure, match="did not fit within"):
        trainer.fit(seasonal("d", 7, 7), JOB)


@pytest.mark.parametrize(
    "trainer",
    [None, Mean(), HistGradientBoostingRegressor(max_iter=2), make_pipeline(StandardScaler(), LogisticRegression())],
    ids=lambda trainer: type(trainer).__name__,
)
def test_sound_trainers_pass_the_check(trainer):
    assert whenfit.check_trainer(trainer) is None


class Answers:
    def __init__(self, answer):
        self.predict = answer

    def fit(self, rows, job):
        return self


class Overwrites(Constant):
    def fit(self, rows, job):
        self.value = rows["actual"].mean()
        return self


@pytest.mark.parametrize(
    ("trainer", "message"),
    [
        (lambda rows, job: None, "no predict method"),
        (Answers(lambda rows: [1.0]), "shape"),
        (Answers(lambda rows: {"yhat": rows["x1"]}), 'no column "prediction"'),
        (Answers(lambda rows: rows["actual"]), "ColumnNotFoundError"),
        (Answers(lambda rows: rows["x1"] / 0), "non-finite"),
        (Answers(lambda rows: rows["x1"] - rows["x1"].mean()), "depends on the other rows"),
        (lambda rows, job: Constant(np.random.default_rng().random()), "Fix the seed"),
        (lambda rows, job: Constant(1, -1), "reversed interval"),
        (Overwrites(0), "changed an earlier model"),
    ],
)
def test_the_check_names_the_broken_promise(trainer, message):
    with pytest.raises(whenfit.Failure, match=message):
        whenfit.check_trainer(trainer)


def test_a_policy_may_have_no_memory():
    whenfit.check_policy("ralf")
    turns = iter(range(1000))
    with pytest.raises(whenfit.Failure, match="no memory"):
        whenfit.check_policy(lambda past: list(past.ages)[: next(turns) % 3])


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("mine.py", "names no code"),
        ("lost.py:fit", "no file"),
        ("mine.py:fti", 'Did you mean "fit"'),
        ("broken.py:fit", "SyntaxError"),
        ("no_such_module:fit", "cannot be imported"),
    ],
)
def test_a_bad_reference_is_explained(reference, message):
    Path("mine.py").write_text("fit = 1")
    Path("broken.py").write_text("def")
    with pytest.raises(whenfit.InputError, match=message):
        load_plugin(reference, "trainer")


def test_a_scikit_learn_too_old_for_polars_is_named(monkeypatch):
    monkeypatch.setattr("sklearn.__version__", "1.7.2")
    with pytest.raises(whenfit.Failure, match=r"scikit-learn 1\.7\.2 cannot read"):
        whenfit.check_trainer(LogisticRegression())
