"""What a plan's corrections learn, and the one story that the plan tells of them."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from logs import MONDAY, after, classifier_log, forecast_log, last, late, row, rows_of, scored_log, spoil
from scipy import optimize, special
from sklearn.metrics import log_loss, mean_pinball_loss

import whenfit
from whenfit.stats.corrector.blend import least_squares

CALM = {f"calm {i}": 0 for i in range(12)}


def plan(log, weeks, **settings):
    return whenfit.plan(log, as_of=after(weeks), period="week", **settings)


def next_week(log, weeks, **settings):
    """The plan at the start of a week, and that week's rows as it would have them served."""
    result = plan(log, weeks, **settings)
    rows = log.filter(pl.col("time").is_between(after(weeks), after(weeks + 1), closed="left"))
    return result, whenfit.correct(rows, result.corrections)


def error(rows, column="prediction"):
    return (rows["actual"] - rows[column]).abs().mean()


def daily(weeks, miss, rows=1, seed=0, noise=0.03):
    """Forecasts near 200 with one feature, `x`. `miss` gives their relative miss from the day and that feature."""
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(7 * weeks), rows)
    x, prediction = rng.normal(size=len(day)), rng.uniform(150, 250, len(day))
    actual = prediction * (1 + miss(day, x) + rng.normal(0, noise, len(day)))
    time = np.datetime64(MONDAY, "us") + day * np.timedelta64(1, "D")
    return pl.DataFrame({"time": time, "x": x, "prediction": prediction, "actual": actual})


def weighted_classes(weeks, shift=0.0, since=99):
    """Scores from a model that was trained with class weights on rare positives."""
    log = scored_log(weeks, rows=3000, level=-3.3, shift=(since, shift))
    return log.with_columns(prediction=special.expit(special.logit(log["prediction"].to_numpy()) + 2.6))


@pytest.mark.parametrize("seed", range(5))
def test_the_blends_weights_are_those_of_scipy(seed):
    rng = np.random.default_rng(seed)
    design, target = rng.normal(size=(40, 12)) + rng.normal(size=(40, 1)), rng.normal(size=40)
    found = least_squares(design.T @ design, design.T @ target, rng.random(12) < 0.5)
    assert found == pytest.approx(optimize.nnls(design, target)[0], abs=1e-8)


def test_a_shift_in_the_odds_is_corrected_nearly_as_well_as_with_hindsight():
    log = scored_log(31, rows=2000, shift=(15, 2.0))
    result, served = next_week(log, 30)
    best = special.expit(special.logit(served["uncorrected"].to_numpy()) + 2)
    assert log_loss(served["actual"], served["prediction"]) == pytest.approx(log_loss(served["actual"], best), rel=0.01)
    (found,) = rows_of(result).values()
    assert (found["verdict"], found["next_step"], found["refit_now"]) == ("recalibrate", "correct", False)
    assert found["correction"] == pytest.approx({"intercept": 2, "slope": 1}, abs=0.12)


def test_the_saving_that_a_plan_states_is_the_one_that_follows():
    result, served = next_week(daily(21, lambda day, x: 0.1, rows=100), 20)
    assert result.gains.corrections.share == pytest.approx(1 - error(served) / error(served, "uncorrected"), abs=0.03)


def test_slow_growth_that_no_check_finds_calls_for_action():
    result, served = next_week(daily(26, lambda day, x: day / 250, rows=24, noise=0.25), 25)
    assert result.to_frame()["verdict"].item() in ("recalibrate", "refit")
    assert served["prediction"].sum() / served["uncorrected"].sum() == pytest.approx(1 + 178 / 250, rel=0.05)


def test_a_correction_fits_the_present_and_not_the_whole_miss():
    log = forecast_log({"closed": last(30, -0.2, of=61) + last(5, -0.76, of=61)} | CALM, weeks=61)
    log = log.with_columns(pl.col("actual").clip(10))
    served = next_week(log, 60)[1].filter(segment="closed")
    assert served["prediction"].item() < 0.12 * served["uncorrected"].item()


def test_weekdays_are_corrected_apart():
    served = next_week(daily(31, lambda day, x: 0.3 * (day % 7 >= 5)), 30)[1]
    assert error(served) < 0.45 * error(served, "uncorrected")


def test_what_only_the_features_recover_is_corrected_and_speaks_for_a_refit():
    result, served = next_week(daily(21, lambda day, x: 0.2 * np.sign(x), rows=40), 20)
    assert error(served) < 0.4 * error(served, "uncorrected")
    assert result.to_frame().select("verdict", "cause").row(0) == ("refit", "changed_relationship")


def test_one_segment_of_a_fleet_gets_trees_of_its_own():
    misses = {"turned": lambda day, x: 0.2 * np.sign(x), **dict.fromkeys("abcdefgh", lambda day, x: 0)}
    parts = [
        daily(21, miss, 10, seed).with_columns(segment=pl.lit(name)) for seed, (name, miss) in enumerate(misses.items())
    ]
    served = next_week(pl.concat(parts), 20)[1]
    turned, others = served.filter(segment="turned"), served.filter(pl.col("segment") != "turned")
    assert error(turned) < 0.5 * error(turned, "uncorrected")
    assert error(others) < 1.01 * error(others, "uncorrected")


def test_a_healthy_fleet_is_left_nearly_alone():
    logs = (forecast_log({f"s{i}": 0 for i in range(100)}, weeks=61, seed=seed) for seed in range(4))
    served = pl.concat(next_week(log, 60)[1] for log in logs)
    assert (served["prediction"] != served["uncorrected"]).mean() < 0.05
    assert error(served) < 1.005 * error(served, "uncorrected")


@pytest.mark.parametrize("ago", [1, 3, 6])
def test_a_one_off_does_not_reach_a_correction(ago):
    spike = 2.0 * (np.arange(61) == 60 - ago)
    served = next_week(forecast_log({"calm": spike, "biased": 0.25 + spike} | CALM, weeks=61), 60)[1]
    factors = dict(served.select("segment", pl.col("prediction") / pl.col("uncorrected")).rows())
    assert (factors["calm"], factors["biased"]) == pytest.approx((1, 1.25), abs=0.03)


def test_a_broken_feed_is_neither_corrected_nor_learnt_from():
    log = daily(31, lambda day, x: 0.2, rows=20)
    assert not plan(spoil(log, "x", None, 27), 30).corrections.corrections
    mended = spoil(log, "actual", pl.col("actual") * 1000, 24, pl.col("time") < after(27))
    served = next_week(mended, 30)[1]
    assert served["prediction"].sum() / served["uncorrected"].sum() == pytest.approx(1.2, abs=0.02)


@pytest.mark.parametrize("weeks", [6, 12, 30])
def test_an_outcome_that_arrives_sooner_than_the_other_moves_nothing(weeks):
    log = classifier_log(31, rows=1500)
    days = pl.Series(np.random.default_rng(0).exponential(1, len(log)))
    served = next_week(late(log, 2 * days, 50 * days), weeks)[1]
    assert served["prediction"].mean() == pytest.approx(served["uncorrected"].mean(), abs=0.01)


def test_outcomes_that_are_late_alike_count_as_soon_as_they_arrive():
    served = next_week(late(scored_log(31, rows=2000, shift=(20, 1.0)), 14, 14), 30)[1]
    assert served["prediction"].mean() == pytest.approx(served["actual"].mean(), abs=0.03)


def test_a_miss_that_a_refit_cured_is_not_carried_over():
    log = forecast_log({"a": last(21, 0.3, of=61) - last(6, 0.3, of=61)}, weeks=61, refit_weeks=[55])
    for weeks in (56, 60):
        served = next_week(log, weeks)[1]
        assert served["prediction"].item() == pytest.approx(served["uncorrected"].item(), rel=0.06)


def test_a_model_that_is_refitted_every_period_is_still_corrected():
    log = forecast_log({"a": 0.2}, weeks=61, refit_weeks=range(61))
    served = next_week(log, 60, label_delay="10d")[1]
    assert served["prediction"].item() == pytest.approx(1.2 * served["uncorrected"].item(), rel=0.03)


def test_a_steady_bias_is_good_for_longer_than_a_wandering_one():
    walk = np.random.default_rng(0).normal(0, 0.08, (12, 60)).cumsum(axis=1)
    logs = forecast_log({"a": 0.3}), forecast_log({f"s{i}": np.expm1(each) for i, each in enumerate(walk)})
    steady, wandering = (plan(log, 60).corrections for log in logs)
    assert (
        steady.good_until - steady.as_of
        > timedelta(weeks=8)
        > timedelta(weeks=3)
        > wandering.good_until - wandering.as_of
    )


def test_a_large_log_of_rare_positives_is_corrected_from_its_sample():
    log = scored_log(21, rows=30_000, level=-5.5, shift=(12, 1.0))
    assert row(log, 20)["correction"]["intercept"] + -5 * (row(log, 20)["correction"]["slope"] - 1) == pytest.approx(
        1, abs=0.2
    )


def test_sparse_demand_is_not_corrected_toward_zero():
    log = daily(41, lambda day, x: 0, rows=10).with_columns(prediction=3.0)
    log = log.with_columns(actual=10.0 * (np.random.default_rng(0).random(len(log)) < 0.3))
    result, served = next_week(log, 40)
    assert result.to_dict()["loss"] == "squared"
    assert served["prediction"].mean() == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    "loss", ["pinball:0.9", lambda actual, prediction: np.maximum(9 * (actual - prediction), prediction - actual)]
)
def test_corrections_lower_the_loss_that_is_asked_for(loss):
    served = next_week(daily(31, lambda day, x: 0, rows=50, noise=0.1), 30, loss=loss)[1]
    after_, before = (
        mean_pinball_loss(served["actual"], served[name], alpha=0.9) for name in ("prediction", "uncorrected")
    )
    assert after_ < 0.6 * before
    assert (served["actual"] <= served["prediction"]).mean() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("width", [0.4, 2.5])
def test_intervals_are_made_wider_or_narrower(width):
    reach = pl.col("prediction") * 0.03 * 1.2816 * width
    log = daily(31, lambda day, x: 0, rows=60).with_columns(
        lower=pl.col("prediction") - reach, upper=pl.col("prediction") + reach
    )
    served = next_week(log, 30)[1]
    assert served.select(pl.col("actual").is_between("lower", "upper").mean()).item() == pytest.approx(0.8, abs=0.05)


def test_with_a_threshold_scores_that_were_never_probabilities_are_left_alone():
    result, served = next_week(weighted_classes(21), 20, threshold=0.5)
    assert result.to_frame()["verdict"].item() == "hold"
    assert (served["prediction"] >= 0.5).sum() == pytest.approx((served["uncorrected"] >= 0.5).sum(), rel=0.03)


def test_with_a_threshold_only_the_drift_is_undone():
    found = row(weighted_classes(25, shift=1.0, since=14), 24, threshold=0.5)
    assert found["correction"] == pytest.approx({"intercept": 1, "slope": 1}, abs=0.2)


@pytest.mark.parametrize("log", [weighted_classes(21, 1.5, 10), scored_log(21, rows=3000, level=-3.3)])
def test_with_costs_corrections_lower_the_cost(log):
    result, served = next_week(log, 20, threshold=0.5, error_costs={"false_positive": 1, "false_negative": 13})

    def cost(column):
        return np.where(served[column] >= 0.5, 1 - served["actual"], 13 * served["actual"]).sum()

    assert cost("prediction") < 0.85 * cost("uncorrected")
    assert result.gains.corrections.money == pytest.approx(cost("uncorrected") - cost("prediction"), rel=0.5)


def test_with_neither_the_plan_says_what_flips_and_gives_the_equivalent_threshold():
    result, served = next_week(weighted_classes(21), 20)
    decisions, flagged = result.to_dict()["decisions"], (served["uncorrected"] >= 0.5).sum()
    assert decisions["flipped"] == pytest.approx(flagged - (served["prediction"] >= 0.5).sum(), rel=0.1)
    assert (served["prediction"] >= decisions["equivalent_threshold"]).sum() == pytest.approx(flagged, rel=0.05)
    assert "decisions would flip" in " ".join(str(result).split())


def test_a_log_of_corrected_predictions_is_judged_on_the_models_own():
    log = daily(31, lambda day, x: 0.25, rows=10)
    first = plan(log, 27).corrections
    served = whenfit.correct(log.filter(pl.col("time") >= after(27)), first)
    logged = pl.concat([log.filter(pl.col("time") < after(27)), served], how="diagonal")
    result, own = plan(logged, 31), plan(log, 31)
    assert rows_of(result)["all"]["correction"] == rows_of(own)["all"]["correction"]
    assert result.gains.served.share == pytest.approx(1 - error(served) / error(served, "uncorrected"), abs=0.001)
    assert own.gains.served is None


def test_the_demos_budget_goes_to_a_refit_and_not_to_what_a_correction_mends():
    whenfit.demo(out="demo")
    rows = rows_of(whenfit.plan(config="demo/whenfit.toml", budget=1))
    assert [name for name, each in rows.items() if each["refit_now"]] == ["madrid"]
    assert (rows["rome"]["next_step"], rows["rome"]["expected_gain"]) == ("correct", 0)
    alone = rows_of(whenfit.plan(config="demo/whenfit.toml", budget=1, can_correct=False))
    assert alone["rome"]["refit_now"]
    assert alone["madrid"]["expected_gain"] > 2 * rows["madrid"]["expected_gain"]


def test_one_global_model_gets_one_decision():
    log = forecast_log({"a": last(8, 0.3), "b": last(8, 0.2)} | CALM)
    result = plan(log, 60, budget=1, models="global")
    (model,) = result.to_dict()["models"]
    assert (model["next_step"], model["segments"], model["with_misses"]) == ("refit", 14, 2)
    assert str(result).count("Its shared model is due") == 1
    assert "The model is due for a refit" in result.to_markdown()


def test_a_small_broken_segment_does_not_block_the_model_that_it_shares():
    log = spoil(forecast_log({"a": last(8, 0.3)} | CALM), "actual", None, 53, pl.col("segment") == "calm 0")
    rows = rows_of(plan(log, 60, budget=1, models="global"))
    assert (rows["a"]["refit_now"], rows["calm 0"]["verdict"], rows["calm 0"]["funding"]) == (True, "fix", "blocked")


@pytest.mark.parametrize(("delay", "weeks"), [(0, 26), (21, 27), (21, 29), (42, 31), (42, 35)])
def test_a_step_is_corrected_by_about_its_size_however_late_the_outcomes(delay, weeks):
    result, served = next_week(scored_log(weeks + 1, shift=(22, 1.0)), weeks, label_delay=f"{delay}d")
    assert result.to_frame()["verdict"].item() == "recalibrate"
    added = special.logit(served["prediction"].to_numpy()) - special.logit(served["uncorrected"].to_numpy())
    assert 0.55 < added.mean() < 1.2
