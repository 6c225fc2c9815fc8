"""Generated segments that each live through one story, with the verdicts that are right for it.

Stories come in several effect sizes and row counts. `benchmarks/stories.py` scores them over many seeds.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

import whenfit

DAY = np.timedelta64(86_400_000_000, "us")
START = np.datetime64("2023-01-02", "us")
FIX, HOLD, QUIET = {"fix"}, {"hold"}, {"hold", "wait"}


def logistic(values):
    return 1 / (1 + np.exp(-values))


def wander(rng, length, sd, memory):
    """A stationary AR(1) series."""
    values = rng.normal(size=length)
    for place in range(1, length):
        values[place] = memory * values[place - 1] + np.sqrt(1 - memory**2) * values[place]
    return sd * values


@dataclass(frozen=True)
class Story:
    right: set
    change: dict


def story(right, **change):
    return Story(right, change)


def some(rng, chosen, share):
    return chosen & (rng.random(len(chosen)) < share)


def scored_segment(rng, weeks, change, *, classifier):
    """A model of five features whose outcomes come ten days late. `change` says what happens, by keyword."""
    get = change.get
    onset = weeks - get("ago", rng.uniform(7, 11))
    by_week = np.arange(weeks)
    pace = (
        get("rows", 600) * (1 + get("growth", 0)) ** by_week * np.exp(wander(rng, weeks, get("volume_sd", 0.04), 0.3))
    )
    pace *= 1 + get("volume_season", 0) * np.sin(by_week / 8.28 + rng.uniform(0, 6.3))
    pace *= np.where((by_week >= onset) & (by_week < onset + get("lasts", 99)), get("surge", 1), 1)
    when = np.repeat(by_week, rng.poisson(pace))
    when = when + rng.random(len(when))
    when = when[~some(rng, (when >= onset) & (when < onset + get("lasts", 99)), 1 - get("volume", 1))]
    week, rows = when.astype(int), len(when)
    after = (when >= onset) & (when < onset + get("lasts", 99))

    age = rng.normal(0, get("narrow", 1) ** after, rows) + get("shift", 0) * after
    age += (
        get("season", 0) * np.sin(when / 8.28 + rng.uniform(0, 6.3)) + wander(rng, weeks, get("wobble", 0), 0.5)[week]
    )
    income = rng.lognormal(get("richer", 0) * after, get("tail", 0.6), rows)
    visits = rng.poisson(np.where(after, get("visits", 3), 3)).astype(float)
    spare = rng.normal(size=rows) + get("spare", 0) * after
    plan = np.where(some(rng, after, get("mix", 0)), 2, rng.choice(3, rows, p=[0.55, 0.3, 0.15]))
    plan = np.where(some(rng, after, get("launch", 0)), 3, plan)

    signal = age + 0.8 * np.log(income) - 0.2 * (visits - 3) - 1.2
    turn = get("concept", 0) * after
    truth = signal * get("slope", 1) ** after + turn * (spare - age) + get("level", 0) * after
    truth += wander(rng, weeks, get("outcome_wobble", 0), 0.4)[week]
    if classifier:
        prediction, actual = logistic(signal), (rng.random(rows) < logistic(truth)).astype(float)
    else:
        noise = rng.standard_t(3, rows) if get("heavy") else rng.normal(size=rows)
        prediction, actual = 100 + 8 * signal, 100 + 8 * truth + 6 * noise * get("noise", 1) ** after

    columns = {"age": 45 + 9 * age, "income": 30_000 * income, "visits": visits, "spare": spare}
    columns["income"][rng.random(rows) < 0.03] = np.nan
    columns |= {"plan": np.array(["basic", "plus", "pro", "trial"], dtype=object)[plan]}
    columns |= {"prediction": prediction, "actual": actual}
    if get("campaigns"):
        columns["plan"] = np.array([f"campaign {number}" for number in week // 4], dtype=object)
    if "spoil" in change:
        column, share, how = change["spoil"]
        hit = some(rng, after, share)
        columns[column][hit] = how(columns[column][hit]) if callable(how) else how
    columns["plan"] = pl.Series(columns["plan"].tolist(), dtype=pl.String)
    time = START + when * 7 * DAY
    trained = START + (week // get("refit_every", 999) * get("refit_every", 0) * 7 - 10) * DAY
    frame = pl.DataFrame(
        {"time": time, **columns, "actual_at": time + 10 * DAY, "trained_through": trained}, nan_to_null=True
    )
    return pl.concat([frame, frame.filter(some(rng, after, get("copies", 0)))])


CLASSIFIER = {
    "calm": story(HOLD),
    "calm, 40 rows a week": story(QUIET, rows=40),
    "calm, 8,000 rows a week that wobble": story(QUIET, rows=8000, wobble=0.15, outcome_wobble=0.12),
    "seasons in a feature and in volume": story(QUIET, season=1.5, volume_season=0.5),
    "fast growth": story(HOLD, rows=150, growth=0.07),
    "restless volume": story(HOLD, volume_sd=0.25),
    "a heavy-tailed feature": story(HOLD, tail=2.2),
    "campaigns come and go": story(HOLD, campaigns=True),
    "a category is launched": story(HOLD, launch=0.25),
    "the category mix moves": story(HOLD, mix=0.4),
    "customers grow richer": story(HOLD, richer=0.5),
    "visits fall": story(HOLD, visits=1.2),
    "the population narrows": story(HOLD, narrow=0.4),
    "an odd week, since reverted": story(HOLD, level=1.5, lasts=1),
    "nulls for two weeks, since repaired": story(HOLD, spoil=("age", 1, np.nan), lasts=2),
    "a volume dip, since recovered": story(HOLD, volume=0.2, lasts=1.5),
    "a campaign triples volume and ends": story(HOLD, surge=3, lasts=4),
    "nulls in 3% more rows": story(HOLD, spoil=("age", 0.03, np.nan)),
    "drift whose outcomes are not in": story(QUIET, concept=1, ago=1.3),
    **{f"an ignored feature moves {sd} sd": story(HOLD, spare=sd) for sd in (0.5, 1.5, 3)},
    **{f"a used feature moves {sd} sd": story(HOLD, shift=sd) for sd in (0.5, 1.2)},
    **{f"nulls in {s:.0%} of rows": story(FIX, spoil=("income", s, np.nan)) for s in (0.15, 0.4, 1)},
    "nulls in 50% of 40 rows a week": story(FIX, rows=40, spoil=("age", 0.5, np.nan)),
    "nulls for the last three days": story(FIX, ago=0.43, spoil=("age", 1, np.nan)),
    "a category turns null": story(FIX, spoil=("plan", 0.6, None)),
    **{f"zeros in {s:.0%} of rows": story(FIX, spoil=("age", s, 0.0)) for s in (0.2, 0.5, 1)},
    "an imputed mean in 30% of rows": story(FIX, spoil=("age", 0.3, 44.7)),
    "-999 in 25% of counts": story(FIX, spoil=("visits", 0.25, -999.0)),
    "zeros in 50% of counts": story(FIX, spoil=("visits", 0.5, 0.0)),
    "unknown in 30% of categories": story(FIX, spoil=("plan", 0.3, "unknown")),
    "a category freezes": story(FIX, spoil=("plan", 1, "basic")),
    **{f"units times {k}": story(FIX, spoil=("income", 1, lambda x, k=k: x * k)) for k in (0.001, 0.1, 12, 100)},
    "kilograms become pounds": story(FIX, spoil=("age", 1, lambda x: x * 2.2)),
    "a centred feature times 10": story(FIX, spoil=("spare", 1, lambda x: x * 10)),
    "Celsius becomes Kelvin": story(FIX, spoil=("age", 1, lambda x: x + 273)),
    "cents in 30% of rows": story(FIX, spoil=("income", 0.3, lambda x: x * 100)),
    "all categories are renamed": story(FIX, spoil=("plan", 1, lambda x: [v.upper() for v in x])),
    "one category is renamed": story(FIX, spoil=("plan", 1, lambda x: np.where(x == "pro", "premium", x))),
    **{f"{s:.0%} of rows are duplicated": story(FIX, copies=s) for s in (0.3, 1)},
    **{f"volume falls to {s:.0%}": story(FIX, volume=s) for s in (0, 0.2, 0.45)},
    "the score freezes": story(FIX, spoil=("prediction", 1, 0.5)),
    "the score falls back in 40% of rows": story(FIX, spoil=("prediction", 0.4, 0.25)),
    "the score becomes a percentage": story(FIX, spoil=("prediction", 1, lambda x: x * 100)),
    **{f"{s:.0%} of outcomes stop": story(FIX, spoil=("actual", s, np.nan)) for s in (0.6, 1)},
    "outcomes are all 0": story(FIX, spoil=("actual", 1, 0.0)),
    "outcomes are -1 in 30% of rows": story(FIX, spoil=("actual", 0.3, -1.0)),
    "outcomes are swapped": story(FIX, spoil=("actual", 1, lambda x: 1 - x)),
    **{f"the level moves {by}": story({"recalibrate"}, level=by) for by in (-0.8, 0.45, 1.2)},
    "the level moves, 120 rows a week": story({"recalibrate"}, level=1, rows=120),
    **{f"the relationship turns {by}": story({"refit"}, concept=by) for by in (0.55, 0.8, 1.5)},
    "the relationship and the level move": story({"refit"}, concept=0.8, level=0.7),
    "a level survives monthly refits": story({"respecify"}, level=0.8, ago=18, refit_every=4),
}

REGRESSION = {
    "calm regression": story(HOLD),
    "calm regression, 40 rows a week": story(HOLD, rows=40),
    "heavy-tailed errors": story(QUIET, heavy=True),
    "errors that wobble": story(QUIET, outcome_wobble=0.15, rows=3000),
    "inputs move, model still right": story(HOLD, shift=1.2),
    "errors shrink": story(HOLD, noise=0.5),
    **{f"outcomes move {by}": story({"refit"}, level=by) for by in (-1.5, 0.4)},
    **{f"coefficients turn {by}": story({"refit"}, concept=by) for by in (0.5, 1.5)},
    "noise doubles": story({"widen"}, noise=2),
    "outcomes in cents": story(FIX, spoil=("actual", 1, lambda x: x * 100)),
    "outcomes in thousands": story(FIX, spoil=("actual", 1, lambda x: x / 1000)),
    "outcomes are zero in 30% of rows": story(FIX, spoil=("actual", 0.3, 0.0)),
    "outcomes are 9999 in 5% of rows": story(FIX, spoil=("actual", 0.05, 9999.0)),
}


def forecast_segment(rng, weeks, change, *, step):
    """A forecast with 80% intervals, a row every `step` days, refitted each quarter."""
    get = change.get
    day = np.arange(0, 7 * weeks, step)
    week = day // 7
    ago = weeks - week
    after = (ago <= get("ago", rng.integers(6, 10))) & (ago > get("until", 0))
    level = get("level", rng.lognormal(6, 1.2)) * (1 + get("growth", 0)) ** week
    prediction = level * (1 + get("season", 0.25) * np.sin(week / 8.28 + rng.uniform(0, 6.3)))
    sd = rng.uniform(0.02, 0.07) * prediction
    errors = rng.standard_t(3, len(day)) / 1.28 if get("heavy") else wander(rng, len(day), 1, get("memory", 0))
    errors *= np.where(after, get("noise", 1), get("always", 1))
    sign, every = rng.choice([-1, 1]), get("refit_every", 13)
    vintage = (week + get("phase", 0)) // every
    errors += sign * get("bias", 0) * after * get("fade", 1) ** np.maximum(get("ago", 0) - ago, 0)
    errors += sign * get("annual", 0) * ((ago - 1) % 52 < 5) + get("swing", 0) * after * (-1.0) ** vintage
    actual = (prediction + sd * errors) * np.where(after, get("times", 1), 1)
    if get("counts"):
        actual, sd = rng.poisson(prediction).astype(float), np.sqrt(prediction) + 0.3
    if "spoil" in change:
        actual[after] = actual[~after][-1] if change["spoil"] == "stale" else change["spoil"]
    frame = pl.DataFrame(
        {
            "time": START + day * DAY,
            "prediction": prediction,
            "lower": prediction - 1.2816 * sd,
            "upper": prediction + 1.2816 * sd,
            "actual": actual,
            "trained_through": START + ((vintage * every - get("phase", 0)) * 7 - step) * DAY,
        },
        nan_to_null=True,
    )
    return pl.concat([frame.filter(~(after & get("missing", False))), frame.filter(after & get("copies", False))])


FORECAST = {
    "calm forecast": story(HOLD),
    **{f"errors with memory {m}": story(QUIET, memory=m) for m in (0.4, 0.7)},
    "heavy-tailed misses": story(QUIET, heavy=True),
    "demand grows fourfold": story(HOLD, growth=0.013),
    "a deep season": story(HOLD, season=0.85),
    **{f"counts near {level}": story(QUIET, counts=True, level=level) for level in (0.3, 4)},
    "a miss that comes every year": story(HOLD | {"recalibrate"}, annual=3.5),
    "an old spike": story(HOLD, bias=8, ago=6, until=5),
    "a spike last week": story(QUIET, bias=8, ago=1),
    "a shock that has passed": story(QUIET, bias=4, ago=12, until=5),
    "a shock that has faded": story(QUIET, bias=7, ago=12, fade=0.65),
    "a bias that a refit cured": story(HOLD, bias=3, ago=24, until=13),
    "a bias, refitted last week": story(QUIET, bias=3, ago=9, until=1, phase=1),
    "a young shock, refitted weekly": story({"hold", "wait", "widen", "refit"}, bias=4, ago=4, refit_every=1),
    **{f"a shift of {sd} sd": story({"refit"}, bias=sd) for sd in (2.5, 5)},
    **{f"demand falls to {s:.0%}": story({"refit"}, times=s) for s in (0.04, 0.1, 0.3)},
    **{f"a bias of {sd} sd survives refits": story({"respecify"}, bias=sd, ago=40) for sd in (1.3, 3)},
    "a bias as old as the log": story({"respecify"}, bias=2, ago=999),
    "refits swing": story({"respecify"}, swing=3.5, ago=26, refit_every=4, phase=1),
    **{f"errors grow {k} times": story({"widen"}, noise=k, ago=22) for k in (2.8, 5)},
    "intervals were always too narrow": story({"widen"}, always=2.5, noise=2.5),
    "actuals stop": story(FIX, spoil=np.nan),
    "actuals turn to zero": story(FIX, spoil=0.0),
    "actuals turn to -999": story(FIX, spoil=-999.0),
    "actuals go stale": story(FIX, spoil="stale"),
    "one absurd actual": story(FIX, times=3000, ago=1),
    **{f"actuals times {k}": story(FIX, times=k) for k in (0.001, 10, 100)},
    "forecasts stop": story(FIX, missing=True),
    "forecasts are duplicated": story(FIX, copies=True),
}

FLEETS = {
    "classifier": (CLASSIFIER, 34, lambda *given: scored_segment(*given, classifier=True)),
    "regression": (REGRESSION, 34, lambda *given: scored_segment(*given, classifier=False)),
    "weekly forecast": (FORECAST, 104, lambda *given: forecast_segment(*given, step=7)),
    "daily forecast": (FORECAST, 104, lambda *given: forecast_segment(*given, step=1)),
}


def tell(fleet, names, seed):
    """The arguments of `plan` for a log in which each segment is named after its story."""
    stories, weeks, build = FLEETS[fleet]
    rng = np.random.default_rng(seed)
    segments = [build(rng, weeks, stories[name].change).with_columns(segment=pl.lit(name)) for name in names]
    return {"log": pl.concat(segments), "as_of": (START + weeks * 7 * DAY).item(), "period": "week"}


def verdicts(fleet, seeds, *, alone=False):
    """For each story, how often each verdict and cause was given: in one fleet, or each in a log of its own."""
    stories, given = FLEETS[fleet][0], defaultdict(Counter)
    for seed in seeds:
        for place, names in enumerate([[name] for name in stories] if alone else [list(stories)]):
            plan = whenfit.plan(**tell(fleet, names, [seed, place])).to_frame()
            for name, verdict, cause in plan.select("segment", "verdict", "cause").rows():
                given[name][verdict, cause] += 1
    return given


def score(fleet, given):
    """Each story's share of right verdicts, and the share of actions where none was needed."""
    stories = FLEETS[fleet][0]

    def share(counts, right):
        return sum(times for (verdict, _), times in counts.items() if verdict in right) / counts.total()

    healthy = sum((counts for name, counts in given.items() if stories[name].right <= QUIET), Counter())
    return {name: share(counts, stories[name].right) for name, counts in given.items()}, 1 - share(healthy, QUIET)
