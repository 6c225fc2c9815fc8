from collections import Counter
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

import whenfit
from whenfit.allocation.exposure import drift_at, exposure, refit_index

WORKED = pl.DataFrame(
    {"segment": list("abcdef"), "weight": [8.0, 4, 2, 1, 1, 0.5], "rate": [0.02, 0.3, 0.05, 0.6, 0.01, 3]}
)


def random_table(seed, segments=12):
    weight, rate, cost = np.random.default_rng(seed).lognormal(0, [[1], [1], [0.5]], (3, segments))
    return pl.DataFrame({"segment": np.arange(segments), "weight": weight, "rate": rate, "cost": cost})


def refits_of(table, **options):
    return whenfit.allocate(table, **options).to_frame()["refits"].to_numpy()


def test_the_worked_case():
    result = whenfit.allocate(WORKED, budget=6)
    expected = [0.780059, 2.052763, 0.605139, 1.311999, 0.193332, 1.056707]
    assert result.to_frame()["refits"].to_list() == pytest.approx(expected, abs=1e-6)
    assert (result.exposure, result.uniform_exposure) == pytest.approx((1.017690, 1.267523), abs=1e-6)
    assert result.saving == pytest.approx(1 - 1.017690 / 1.267523, abs=1e-6)
    assert result.exposure < result.square_root_exposure < result.uniform_exposure


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("budget", "fewest", "most"), [(1, 0, None), (12, 0, None), (200, 0, None), (12, 0.4, 1.2)])
def test_a_general_solver_finds_nothing_better(seed, budget, fewest, most):
    table = random_table(seed)
    weight, rate, cost = (table[column].to_numpy() for column in ("weight", "rate", "cost"))
    solved = minimize(
        lambda x: np.sum(weight * (1 + x / rate * np.expm1(-rate / x))),
        np.full(len(table), budget / cost.sum()),
        method="SLSQP",
        jac="3-point",
        bounds=[(max(fewest, 1e-9), most)] * len(table),
        constraints={"type": "eq", "fun": lambda x: cost @ x - budget},
        options={"ftol": 1e-13, "maxiter": 1000},
    )
    result = whenfit.allocate(table, budget=budget, min_refits=fewest, max_refits=most)
    assert cost @ result.segments["refits"].to_numpy() == pytest.approx(budget, rel=1e-10)
    assert result.exposure == pytest.approx(solved.fun, rel=1e-7)
    assert result.segments["refits"].to_numpy() == pytest.approx(solved.x, rel=2e-3, abs=1e-4)


def test_funded_segments_share_one_index_that_the_unfunded_never_reach():
    table = random_table(0, segments=20_000)
    weight, rate, cost = (table[column].to_numpy() for column in ("weight", "rate", "cost"))
    refits = refits_of(table, budget=3000)
    funded = refits > 0
    index = refit_index(weight[funded], rate[funded], cost[funded], 1 / refits[funded])
    assert 1000 < funded.sum() < 19_000
    assert index == pytest.approx(index[0], rel=1e-7)
    assert refit_index(weight, rate, cost, np.inf)[~funded].max() < index[0]


def test_the_index_is_exact_at_the_extremes():
    drift = np.logspace(-12, 1, 200)
    assert drift_at(refit_index(1, 1, 1, drift)) == pytest.approx(drift, rel=1e-9, abs=0)
    assert refit_index(6, np.array([0, 0, 2, 2]), 3, np.array([1, np.inf, 0, np.inf])).tolist() == [0, 0, 0, 1]


def test_frequent_refits_follow_the_square_root_law():
    result = whenfit.allocate(random_table(1), budget=1e6)
    law = result.segments.select((pl.col("weight") * pl.col("rate") / pl.col("cost")).sqrt()).to_series()
    assert (result.segments["refits"] / law).to_list() == pytest.approx(
        [1e6 / law.dot(result.segments["cost"])] * 12, 1e-3
    )
    assert result.saving == pytest.approx(result.price_of_uniformity, abs=1e-4)


@pytest.mark.parametrize("budget", [1e-6, 0.05, 4, 1e9])
def test_identical_segments_get_a_timer_at_any_budget(budget):
    result = whenfit.allocate(WORKED.with_columns(weight=2.0, rate=3.0), budget=budget)
    assert result.segments["refits"].to_list() == pytest.approx([budget / 6] * 6, rel=1e-9)
    assert result.saving == pytest.approx(0, abs=1e-9)
    assert "A timer is about as good" in repr(result)


def test_a_segment_that_changes_too_fast_gets_nothing_unless_it_has_a_floor():
    result = whenfit.allocate(WORKED, budget=1)
    assert result.segments.select("refits", "every").row(5) == (0, None)
    assert "No refits for f" in repr(result)
    floored = whenfit.allocate(WORKED, budget=1, min_refits=0.05)
    assert floored.segments.select("refits", "limit").row(5) == (0.05, "min")


def test_a_segments_own_limit_outranks_the_option():
    table = WORKED.with_columns(
        min_refits=pl.Series([None, None, None, None, 2, None]), max_refits=pl.Series([0, 3, None, None, None, None])
    )
    refits = refits_of(table, budget=7, min_refits=0.1, max_refits=1)
    assert refits[[0, 3, 4]].tolist() == [0, 1, 2]
    assert refits[1] > 1


def test_budget_that_can_buy_nothing_is_left_unspent():
    table = WORKED.with_columns(rate=pl.Series([0.0, 1, 1, 1, 1, 1]))
    result = whenfit.allocate(table, budget=100, max_refits=2)
    assert result.spent == 10
    assert "90 per period is unspent" in repr(result)
    assert whenfit.allocate(table, budget=0).exposure == 8.5


def test_the_calendar_is_level_and_keeps_each_rate():
    table = random_table(2, segments=60).drop("cost")
    result = whenfit.allocate(table, budget=20, period="week", calendar=52, start="2024-01-01")
    loads = result.calendar.group_by("period").len().sort("period")
    assert loads["period"].to_list() == pl.date_range(date(2024, 1, 1), date(2024, 12, 23), "1w", eager=True).to_list()
    assert set(loads["len"]) <= {19, 20}
    counts = Counter(result.calendar["segment"])
    assert all(abs(counts[name] - 52 * refits) < 2 for name, refits in result.segments["segment", "refits"].rows())
    # Levelling moves refits off their ideal dates, which must cost little.
    gaps = result.calendar.select("segment", gap=pl.col("at").diff().over("segment").dt.total_seconds() / 604_800)
    gaps = gaps.drop_nulls().join(result.segments, on="segment")
    weight, rate, gap, ideal = (gaps[column].to_numpy() for column in ("weight", "rate", "gap", "refits"))
    assert gap @ exposure(weight, rate, 1 / gap) < 1.02 * (gap @ exposure(weight, rate, ideal))


def test_the_most_overdue_segment_goes_first_and_months_keep_their_day():
    table = WORKED.with_columns(age=pl.Series([0, 0, 9, 0, 90, None]))
    calendar = whenfit.allocate(table, budget=6, period="month", calendar=3, start=date(2024, 1, 31)).calendar
    assert calendar["segment"].head(2).to_list() == ["e", "c"]
    assert calendar["period"].unique().sort().to_list() == [date(2024, 1, 31), date(2024, 2, 29), date(2024, 3, 31)]


@pytest.mark.parametrize("age", [0, 1000])
def test_an_outsize_refit_neither_starves_nor_hurries_the_others(age):
    table = pl.DataFrame({"segment": ["big", "small"], "weight": [1e4, 1], "rate": 0.01, "cost": [1000, 1], "age": age})
    result = whenfit.allocate(table, budget=22, min_refits=0.001, period="day", calendar=30)
    counts = Counter(result.calendar["segment"])
    assert counts["big"] == (age > 0)
    assert counts["small"] == pytest.approx(30 * result.segments["refits"][1], abs=1.01)


def test_the_command_prints_the_python_result(command):
    Path("fleet.csv").write_text("Land;Shop;Umsatz;rate\nDE;007;1.200,5;0,2\nFR;;80;1,5\n", encoding="cp1252")
    options = {"segment": "Land,Shop", "weight": "Umsatz", "period": "day", "calendar": 2, "start": "2024-05-01"}
    flags = [f"--{name}={value}" for name, value in options.items()]
    printed = command("allocate", "fleet.csv", "--budget", 3, "--json", *flags).json
    assert printed == whenfit.allocate("fleet.csv", budget=3, **options).to_dict()
    assert [(row["segment"], row["weight"]) for row in printed["segments"]] == [
        ("DE/007", 1200.5),
        ("FR/(missing)", 80),
    ]
    assert printed["segments"][1]["values"] == {"Land": "FR", "Shop": None}
    assert printed["calendar"][0]["period"] == "2024-05-01"


def test_names_stay_text_and_unused_columns_are_named(command):
    WORKED.with_columns(segment="[bold]\x1b[2J" + pl.col("segment"), costs=2).write_parquet("fleet.parquet")
    shown = command("allocate", "fleet.parquet", "--budget", 6).out
    assert "[bold]\\x1b[2Ja" in shown
    assert 'Columns not used: "costs"' in shown


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("a,1,1,1\nb,-1,1,1", "", '"-1" in column "weight", row 2'),
        ("a,1,,1", "", 'an empty value in column "rate", row 1'),
        ("a,1,fast,1", "", '"fast" in column "rate"'),
        ("a,1,inf,1", "", '"inf" in column "rate"'),
        ("a,1,1,0", "", "not a positive number"),
        ("a,1,1,1\na,2,2,1", "", 'the segment "a" has more than one row'),
        ("a,1,1,1\nb,2,2,1\nAll,3,3,2", "", "row 3 is a total"),
        ("a,1,1,1", "--budget -1", "--budget: it cannot be -1"),
        ("a,1,1,1", "--budget nan", "--budget: it cannot be nan"),
        ("a,1,1,1", "--min-refits 3", "cannot pay for the minimum refits"),
        ("a,1,1,1", "--min-refits 1 --max-refits 0.5", "above --max-refits"),
        ("a,1,1,1", "--weight wieght", 'Did you mean "weight"'),
        ("a,1,1,1", "--calendar 4", "--period week"),
        ("a,1,1,1", "--start 2024-01-01", "it needs a calendar"),
        ("a,1,1,1", "--calendar 4 --period week --start soon", "--start: it cannot be 'soon'"),
        ("a,1,1,1", "--calendar 4 --period week --budget 1e9", "the limit is 1,000,000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(command, rows, flags, message):
    Path("fleet.csv").write_text(f"segment,weight,rate,cost\n{rows}\n")
    outcome = command("allocate", "fleet.csv", "--budget", 2, *flags.split())
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_misspelt_option_is_refused():
    with pytest.raises(whenfit.InputError, match='Did you mean "period"'):
        whenfit.allocate(WORKED, budget=1, peroid="week")
