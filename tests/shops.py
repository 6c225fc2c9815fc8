"""A small live project: a log, training data, and a trainer that misbehaves on request."""

import json
from pathlib import Path

import numpy as np
import polars as pl
from logs import MONDAY, after, spread

import whenfit

WEEKS = 24
NOW = after(WEEKS)

TRAINER = """\
import json, os, signal, subprocess, sys, time
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


class Line:
    def __init__(self, slope, intercept):
        self.slope, self.intercept = slope, intercept

    def predict(self, rows):
        return self.slope * rows["x"].to_numpy() + self.intercept


class Short(Line):
    def predict(self, rows):
        return [1.0]


def trainer(rows, job):
    print("Fitting", job.segment)
    with open(HERE / "calls.jsonl", "a") as calls:
        seen = {"segment": job.segment, "nulls": rows["x"].null_count(), "pid": os.getpid()}
        print(json.dumps(seen), file=calls)
    fault = HERE / f"{job.segment}.fault"
    if fault.exists() and (answer := eval(fault.read_text())) is not None:
        return answer
    return Line(*np.polyfit(rows["x"], rows["actual"], 1))
"""
SETTINGS = {
    "log": "log.parquet",
    "training": "log.parquet",
    "period": "week",
    "window": "3w",
    "budget": 2,
    "as_of": str(NOW),
    "task": "regression",
}


def rows(names=("calm", "north", "south"), weeks=WEEKS, seed=0):
    """The log of a model that was right until, at week 17, x came to matter more everywhere but in `calm`."""
    rng, time = np.random.default_rng(seed), np.concatenate([spread(week, 70) for week in range(weeks)])
    parts = []
    for name in names:
        x = rng.uniform(0, 10, len(time))
        slope = 2 + 3.0 * (time >= np.datetime64(after(17))) * (name != "calm")
        actual = 100 + slope * x + rng.normal(0, 1, len(time))
        parts.append(pl.DataFrame({"time": time, "segment": name, "x": x, "prediction": 100 + 2 * x, "actual": actual}))
    return pl.concat(parts).with_columns(trained_through=pl.lit(MONDAY))


def write(folder=Path(), log=None, *, trainer=True, **more):
    (rows(weeks=WEEKS + 6) if log is None else log).write_parquet(folder / "log.parquet")
    (folder / "trainer.py").write_text(TRAINER)
    settings = {**SETTINGS, **({"trainer": "trainer.py:trainer"} if trainer else {}), **more}
    lines = [f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if value is not None]
    (folder / "whenfit.toml").write_text("".join(lines))


def misbehave(segment, expression):
    """The trainer evaluates this for the segment, and returns the value unless that is None."""
    Path(f"{segment}.fault").write_text(expression)


def calls():
    path = Path("calls.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def of_kind(result, kind, action=None):
    return sorted(
        event["segment"] for event in result.events if event["kind"] == kind and action in (None, event.get("action"))
    )


def slope_of(segment, **where):
    """What the serving model makes of x; None if whenfit serves none."""
    model = whenfit.load_model(segment, missing_ok=True, **where)
    if model is None:
        return None
    low, high = model.predict(pl.DataFrame({"x": [0, 1], "time": NOW}))["prediction"]
    return round(high - low)


def with_old_models(folder, **more):
    """Two segments that serve models from before the change."""
    write(folder, rows(("north", "south"), WEEKS + 1), **more)
    config = folder / "whenfit.toml"
    whenfit.apply(config=config, as_of=after(16), policy=everything, promote="always")
    (folder / "calls.jsonl").unlink()
    return folder


def everything(past):
    return sorted(past.ages)


def levels(weeks=WEEKS + 8, step=17, back=99):
    """Daily sales that double at week `step` in `north`, with the log of a forecast that never changed."""
    day = np.arange(7 * weeks)
    return pl.concat(
        pl.DataFrame({"time": np.datetime64(after(0), "D") + day, "segment": name, "prediction": 100.0 + day % 2 / 10})
        .with_columns(actual=100 + np.random.default_rng(seed).normal(0, 2, len(day)))
        .with_columns(pl.col("actual") + 100.0 * (name == "north") * ((day >= 7 * step) & (day < 7 * back)))
        for seed, name in enumerate(["calm", "north"])
    )


def served(segment="north"):
    model = whenfit.load_model(segment, missing_ok=True)
    return model and round(model.predict(pl.DataFrame({"time": [NOW]}))["prediction"].item(), -2)
