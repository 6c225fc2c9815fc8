"""Random corrections that use every part of the format, and rows to apply them to."""

from datetime import UTC, timedelta

import numpy as np
import polars as pl
from logs import after

from whenfit import Corrections
from whenfit.stats.corrections.forest import Forest, Input, Split
from whenfit.stats.corrections.format import Entry, Line
from whenfit.stats.corrector.rows import SLOTS

NAMES = ("oslo", "o'hare", 'say "hi"', "back\\slash\\", "two\nlines", "${x} {0} 5% `a` -- ;", "Łódź")
ENDS = ("q10", "q30", "q70", "q90")
CLASSES = ("cat", "dog", "fox")


def at(weeks):
    return after(weeks).replace(tzinfo=UTC)


def simple(**fields):
    """Adds 10 to every prediction, unless `entry` says otherwise."""
    entry = {"segment": "all", "column": "prediction", "near": Line(intercept=(10,))} | fields.pop("entry", {})
    usual = {"as_of": at(0), "period": "week", "segment": (), "prediction": "prediction", "time": "time"}
    return Corrections(**usual | fields, corrections=[entry])


def random_forest(rng, inputs, trees=20):
    def grow(leaves):
        if leaves == 1:
            return float(rng.normal(0, 0.05))
        left, place = int(rng.integers(1, leaves)), int(rng.integers(len(inputs)))
        cut = rng.choice([rng.normal(), rng.integers(7), rng.integers(24)])
        sides = {"left": grow(left), "right": grow(leaves - left)}
        return Split(input=place, at=float(cut), missing=str(rng.choice(["left", "right"])), **sides)

    return Forest(inputs=inputs, trees=[grow(int(rng.integers(2, 9))) for _ in range(trees)])


def random_corrections(seed, kind="value", segments=NAMES[:-1], shop="shop", **fields):
    """`kind` is value, logit or classes."""
    rng, calendar = np.random.default_rng(seed), fields.pop("calendar", "weekday")

    def line():
        size = rng.choice([1, SLOTS[calendar]])
        return Line(intercept=rng.normal(0, 0.5, size).tolist(), slope=rng.uniform(0.7, 1.3, size).tolist())

    def entry(segment, column):
        parts = {
            "far": line(),
            "trees": rng.normal(size=2).tolist(),
            "within": (0.5, 4.0) if kind == "value" else None,
            "widths": rng.uniform(0.3, 3, (rng.choice([1, 3]), 2)).tolist(),
            "trained_through": at(-4),
            "model_version": "v'2",
        }
        some = {name: part for name, part in parts.items() if rng.random() < 0.7}
        return Entry(segment=f"{segment}/7", column=column, near=line(), newest=at(-1), unit=2.0, **some)

    inputs = [
        Input(kind="number", column="x"),
        Input(kind="category", column=shop, codes={name: code for code, name in enumerate(NAMES[1:])}),
        Input(kind="category", column="member", codes={"true": 0, "false": 5}),
        Input(kind="segment", codes={f"{name}/7": code for code, name in enumerate(segments[:7])}),
        *(Input(kind=kind) for kind in ("prediction", "weekday", "hour")),
    ]
    columns = CLASSES if kind == "classes" else ["prediction"]
    usual = {
        **{"as_of": at(0), "good_until": at(4), "expires": at(9), "period": "week", "timezone": "Europe/Oslo"},
        **{"segment": ("city", "line"), "time": "time", "issued_at": "issue", "on": "logit"},
        **{"trained_through": "trained", "model_version": "version"},
        **{"calendar": calendar, "leads": (1.5, 6), "horizons": (0, 2, 3), "ahead": 1.5},
        **({"classes": CLASSES} if kind == "classes" else {"prediction": "prediction", "ends": ENDS, "on": kind}),
    }
    entries = [entry(segment, column) for segment in segments for column in columns if rng.random() < 0.9]
    return Corrections(**usual | fields, forest=random_forest(rng, inputs), corrections=entries)


def random_rows(seed, kind="value", rows=400, segments=NAMES, gaps=0.03):
    """With a share of `gaps` in every column."""
    rng = np.random.default_rng(seed)
    issue = np.datetime64(after(0), "us") + rng.integers(0, 12 * 7 * 86_400, rows) * np.timedelta64(1, "s")
    if kind == "classes":
        outputs = dict(zip(CLASSES, rng.dirichlet([1, 1, 1], rows).T, strict=True))
    else:
        values = rng.normal(2, 2, (rows, 5)) * (rng.random((rows, 5)) > 0.05)
        values = np.sort(values if kind == "value" else 1 / (1 + np.exp(2 - values)))
        outputs = dict(zip([*ENDS[:2], "prediction", *ENDS[2:]], values.T, strict=True))
    frame = pl.DataFrame(
        {
            "city": pl.Series(segments).gather(rng.integers(0, len(segments), rows)),
            "line": 7,
            "issue": issue,
            "time": issue + rng.integers(0, 5 * 7 * 24, rows) * np.timedelta64(1, "h"),
            "trained": pl.Series([after(-4) + timedelta(hours=1), after(1)]).gather(1 * (rng.random(rows) < 0.1)),
            "version": rng.choice(["v'2", "v3"], rows, p=[0.9, 0.1]),
            "x": rng.normal(size=rows),
            "shop": rng.choice(NAMES, rows),
            "member": rng.random(rows) < 0.5,
            **outputs,
        }
    )
    return frame.select(pl.when(pl.Series(rng.random(rows) >= gaps)).then(name).alias(name) for name in frame.columns)
