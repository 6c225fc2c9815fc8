"""Logs of every kind, and the data inside a page."""

import base64
import gzip
import json
import re
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from logs import MONDAY, after, classifier_log, forecast_log, last, spread

import whenfit

MARKUP = '</script><img src=x onerror="window.hit=1">&amp;{{ 7*7 }}'


def unpack(html, name="data"):
    (packed,) = re.findall(rf'<script id="{name}" type="application/gzip">([^<]*)<', html)
    text = gzip.decompress(base64.b64decode(packed))
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def three_classes():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([1, 1, 1], 3600)
    drawn = (rng.random((3600, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    time = np.concatenate([spread(week, 300) for week in range(12)])
    log = pl.DataFrame({"time": time, **dict(zip("abc", chances.T, strict=True)), "actual": np.array([*"abc"])[drawn]})
    return whenfit.plan(log, classes={name: name for name in "abc"}, period="week")


def wide():
    log = classifier_log(weeks=8, rows=60)
    noise = np.random.default_rng(0).normal(size=(500, len(log)))
    return whenfit.plan(log.hstack([pl.Series(f"f{i}", each) for i, each in enumerate(noise)]), period="week")


def declared():
    log = forecast_log({"a": last(12, 0.2)}, refit_weeks=(20, 40))
    events = [{"name": "Expo", "since": after(10), "until": after(12)}]
    assumptions = [{"name": "Lockdown", "since": after(30)}]
    return whenfit.plan(log, period="week", events=events, assumptions=assumptions)


def hostile():
    log = classifier_log(segments=(MARKUP, "50% + a/b#c")).with_columns(
        pl.when(pl.col("time") < after(10)).then(pl.col("x")).alias(f"{MARKUP}x"), kind=pl.lit(MARKUP)
    )
    events = [{"name": MARKUP, "since": after(2)}]
    return whenfit.plan(log.drop("x"), period="week", as_of=after(12), events=events)


KINDS = {
    "no outcomes": lambda: whenfit.plan(classifier_log().drop("actual"), period="week"),
    "forecasts with no outcomes": lambda: whenfit.plan(forecast_log({"a": 0}).drop("actual"), task="forecast"),
    "one period": lambda: whenfit.plan(classifier_log(weeks=1), period="week"),
    "one row": lambda: whenfit.plan(pl.DataFrame({"time": [MONDAY], "prediction": 7.0, "actual": 9.0}), period="day"),
    "three classes": three_classes,
    "500 features": wide,
    "hours": lambda: whenfit.plan(classifier_log(weeks=3, rows=2000), period="hour", label_delay=timedelta(hours=30)),
    "declared spans": declared,
}
