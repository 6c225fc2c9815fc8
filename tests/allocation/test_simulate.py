import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import whenfit
from whenfit.allocation import experiments
from whenfit.allocation.simulation import Changes, by_priority, changes_by_period, compare, score

FLEET = pl.DataFrame(
    {"segment": list("abcd"), "weight": [8.0, 4, 1, 0.5], "rate": [0.05, 0.3, 0.6, 3], "cost": [1.0, 2, 1, 0.5]}
)


@pytest.fixture(scope="module")
def paper():
    return whenfit.simulate(paper=True)


def test_table_1_is_within_four_points_of_the_paper(paper):
    assert len(paper.analytical) == 12
    assert all(abs(ours - theirs) < 0.04 for ours, theirs in paper.analytical["saving", "published"].rows())


def test_the_optimum_beats_the_timer_and_the_naive_threshold_in_every_row(paper):
    assert len(paper.realized) == 6
    for row in paper.realized.to_dicts():
        assert row["win_share"] >= 0.8
        assert row["optimal"] > 0.03 > row["naive"]
        assert row["index"] == pytest.approx(row["optimal"], abs=0.025)


def test_the_gain_survives_noise_in_the_rates(paper):
    exact, noisy = (paper.noise.filter(noise=noise)["saving"].to_numpy() for noise in (0, 0.5))
    assert len(exact) == 3
    assert (noisy < exact).all()
    assert (noisy > 0.7 * exact).all()


def test_the_figures_are_data_and_a_page_that_needs_no_network(paper):
    figures = json.loads(json.dumps(paper.to_dict(), allow_nan=False))["figures"]
    assert (np.diff([point["score"] for point in figures["equivalence"]["curve"]]) > 0).all()
    assert figures["square_root_law"]["slope"] == pytest.approx(0.5, abs=0.01)
    page = paper.write("out").read_text(encoding="utf-8")
    assert (page.count("<svg"), page.count("<script"), page.count("src=")) == (3, 0, 0)
    assert "(29.5)" in page
    assert "Figure 3" in "".join(ElementTree.parse("out/figure-3.svg").getroot().itertext())


def test_exposure_runs_from_the_first_change_to_the_next_refit():
    world = experiments.paper_world("low", 10, runs=1, seed=0)
    world = replace(world, changes=Changes(np.array([0, 0, 0, 0, 1]), np.array([8.0, 13, 14, 19, 2])))
    outcome = score(world, Changes(np.array([0, 0, 0, 2]), np.array([16.0, 5, 11, 12])))
    first, second = world.fleets[0].weight[:2]
    assert outcome.exposure == pytest.approx([(first * (1 + 3 + 1) + second * 10) / 10])
    assert outcome.spent.tolist() == [3]


def test_every_policy_spends_the_same():
    policies = {name: experiments.following(rule) for name, rule in experiments.RULES.items()} | experiments.RIVALS
    outcomes = compare(experiments.paper_world("high", 20, runs=5, seed=3), policies)
    assert {spent for outcome in outcomes.values() for spent in outcome.spent} == {40 * 20}


def test_a_policy_that_sees_the_changes_can_be_compared_on_the_same_runs():
    def informed(world):
        changes, stale = changes_by_period(world, 100), np.zeros(world.shape)

        def priority(period, age):
            if period:
                stale[:] = changes[..., period - 1] + stale * (age > 1.5 * world.horizon / 100)
            return stale

        return by_priority(world, 100, priority)

    rows = list(experiments.realized_table(3, 0, {"informed": informed}))
    assert all(row["informed"] > row["optimal"] + 0.2 for row in rows)


def test_realized_exposure_agrees_with_the_formula():
    policies = whenfit.simulate(FLEET, budget=5, min_refits=0.2, horizon=5000, runs=10).to_frame()
    assert policies["exposure"].to_list() == pytest.approx(policies["expected_exposure"].to_list(), rel=0.02)
    assert policies["spent"].to_list() == pytest.approx([5] * 4, rel=1e-3)
    assert policies.sort("exposure")["name"][0] == "optimal"


def test_a_seed_fixes_the_result(command):
    FLEET.write_csv("fleet.csv")
    printed = command("simulate", "fleet.csv", "--budget", 5, "--runs", 4, "--seed", 7, "--json").json
    assert printed == whenfit.simulate(FLEET, budget=5, runs=4, seed=7).to_dict()
    assert printed["policies"] != whenfit.simulate(FLEET, budget=5, runs=4, seed=8).to_dict()["policies"]


def test_a_users_text_stays_text_on_the_page():
    whenfit.simulate(FLEET.with_columns(pl.lit(1).alias("<script>")), budget=5, runs=2, out="out")
    page = Path("out/simulation.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "one of a table and --paper"),
        ("fleet.csv --paper", "one of a table and --paper"),
        ("fleet.csv", "needs a budget"),
        ("--paper --budget 3", "does not apply to --paper"),
        ("--paper --runs 0", "--runs: it cannot be 0"),
        ("--paper --seed -1", "--seed: it cannot be -1"),
        ("fleet.csv --budget 3 --horizon 1e9", "The limits are"),
        ("fleet.csv --budget 3 --runs 1 --out fleet.csv", "cannot be written"),
    ],
)
def test_bad_input_is_refused(command, flags, message):
    FLEET.write_csv("fleet.csv")
    outcome = command("simulate", *flags.split())
    assert outcome.status == 2
    assert message in outcome.err
