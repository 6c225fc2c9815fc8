"""The monitors, against SciPy, scikit-learn and values worked by hand."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from logs import MONDAY, WEEK, after, classifier_log, spread, weeks_of
from polars.testing import assert_frame_equal
from scipy import stats
from sklearn import metrics

import whenfit
from whenfit.aggregate import batches, bins, columns
from whenfit.monitoring import histograms


def compare(baseline, current, how, **settings):
    """The row of `columns` for the current values, with the baseline as an early week or as a reference."""
    if how == "reference":
        result = whenfit.monitor(weeks_of(current), reference=pl.DataFrame({"x": baseline}), period="week", **settings)
    else:
        result = whenfit.monitor(weeks_of(baseline, current), period="week", **settings)
    return result.columns.filter(column="x").row(-1, named=True)


@pytest.fixture(params=["reference", "early week"])
def how(request):
    return request.param


@pytest.mark.parametrize("values", [["a", "b", "c"], [1.0, 2.0, 3.0]])
def test_psi_stays_finite_when_a_bin_empties(values, how):
    row = compare(np.repeat(values, [50, 30, 20]), np.repeat(values, [60, 40, 0]), how)
    assert row["psi"] == pytest.approx(0.7775, abs=1e-4)
    assert (row["psi_band"], row["cardinality"]) == ("large", 2)


def test_values_beyond_the_baseline_are_counted(how):
    row = compare(np.arange(100.0), np.r_[np.arange(100.0), [1000] * 100], how)
    assert (row["rows"], row["ks"], row["out_of_range_share"]) == (200, pytest.approx(0.5), pytest.approx(0.5))
    assert (row["default_value"], row["default_rate"]) == (1000, 0.5)


def test_an_unseen_category_is_named(how):
    row = compare(["a"] * 50 + ["b"] * 50, ["a"] * 40 + ["b"] * 40 + ["c"] * 20, how)
    assert (row["unseen_value"], row["unseen_share"], row["psi"]) == ("c", 0.2, pytest.approx(0.7752, abs=1e-4))


@pytest.mark.parametrize("value", [7.0, 0.0, "a"])
def test_a_constant_column_has_not_moved(value, how):
    row = compare([value] * 80, [value] * 50, how)
    assert (row["psi"], row["ks"] or 0, row["cardinality"]) == (0, 0, 1)


def test_a_constant_that_changes_has_moved(how):
    row = compare([7.0] * 80, [8.0] * 80, how)
    assert (row["ks"], row["psi_band"]) == (1, "large")


def test_an_empty_column_has_no_distance(how):
    row = compare(np.arange(100.0), np.full(100, np.nan), how)
    assert (row["null_rate"], row["psi"], row["ks"], row["mean"], row["psi_band"]) == (1, None, None, None, None)


@pytest.mark.parametrize("nudge", [1e-9, -1e-9])
def test_rounding_noise_is_no_drift(nudge, how):
    prices = np.repeat([0.0, 1.0, 2.0, 3.0], 50)
    row = compare(prices, prices + nudge, how)
    assert (row["psi"], row["ks"], row["out_of_range_share"]) == (0, 0, 0)


def test_declared_codes_have_no_order(how):
    row = compare(np.repeat([1, 2, 30], [50, 30, 20]), np.repeat([1, 2, 30], [60, 40, 0]), how, categorical="x")
    assert (row["ks"], row["mean"], row["psi"]) == (None, None, pytest.approx(0.7775, abs=1e-4))


def test_a_small_baseline_is_a_sample_too(how):
    row = compare(["a"] * 5 + ["b"] * 5, ["a"] * 700 + ["b"] * 300, how)
    assert row["psi"] > 0.1
    assert row["psi_band"] == "noise"


def test_placeholders_are_a_category_columns_defaults(how):
    assert compare(["a"] * 100, ["a"] * 70 + ["Unknown"] * 30, how)["default_rate"] == 0.3


@pytest.mark.parametrize("seed", range(4))
def test_distances_and_moments_match_scipy_whatever_the_segments_scale(seed):
    rng = np.random.default_rng(seed)
    draws = {
        "tiny": lambda shift: 1e-6 * rng.normal(shift, 1, 3000),
        "huge": lambda shift: 1e7 * rng.lognormal(shift, 2, 3000),
        "narrow": lambda shift: 1013 + rng.normal(shift, 1, 3000),
        "counts": lambda shift: rng.poisson(2 + shift, 3000).astype(float),
    }
    samples = {name: (draw(0), draw(rng.uniform(0, 1))) for name, draw in draws.items()}
    log = pl.concat(weeks_of(*pair).with_columns(segment=pl.lit(name)) for name, pair in samples.items())
    table = whenfit.monitor(log, period="week").columns.filter(column="x", baseline=False)
    assert len(table) == 4
    for row in table.rows(named=True):
        baseline, current = samples[row["segment"]]
        assert -1e-9 <= stats.ks_2samp(baseline, current).statistic - row["ks"] < 0.012
        assert row["ks_critical"] == pytest.approx(stats.kstwobign.isf(0.05) * np.sqrt(2 / 3000), rel=1e-3)
        assert (row["mean"], row["sd"]) == pytest.approx((current.mean(), current.std(ddof=1)), rel=1e-9)
        assert (row["min"], row["max"]) == (current.min(), current.max())
        assert row["cardinality"] == pytest.approx(len(set(current)), rel=0.35)
        for name, share in {"p05": 0.05, "p50": 0.5, "p95": 0.95}.items():
            low, high = np.quantile(current, [share - 0.03, share + 0.03])
            assert low - 1e-5 * abs(low) - 1e-6 * current.std() <= row[name] <= high + 1e-5 * abs(high)


def test_quantiles_survive_a_change_of_units():
    values = np.random.default_rng(0).lognormal(0, 0.3, (2, 2000))
    assert compare(values[0], 100 * values[1], "early week")["p50"] == pytest.approx(100, rel=0.05)


def test_psi_noise_is_the_chi_square_quantile():
    _, noise = histograms.psi(np.full((1, 10), 5.0), np.full((1, 10), 20.0))
    assert noise[0] == pytest.approx((1 / 50 + 1 / 200) * stats.chi2.ppf(0.99, 9), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_the_slot_search_is_searchsorted(seed):
    rng = np.random.default_rng(seed)
    edges = np.sort(rng.integers(-9, 9, (5, 15)), axis=1).astype(np.float32)
    row, values = rng.integers(0, 5, 500), rng.integers(-10, 10, 500).astype(np.float32)
    wanted = [np.searchsorted(edges[r], v, side="right") for r, v in zip(row, values, strict=True)]
    assert bins.find_bins(edges, row, values).tolist() == wanted


@pytest.mark.parametrize("squeeze", [1, 0.001])
def test_classifier_metrics_match_scikit_learn(squeeze):
    log = classifier_log(weeks=3, rows=2000).with_columns(prediction=0.5 + squeeze * (pl.col("prediction") - 0.5))
    table = whenfit.monitor(log, period="week").performance
    for week, row in enumerate(table.rows(named=True)):
        actual, score = log.slice(2000 * week, 2000).select("actual", "prediction").to_numpy().T
        assert row["auc"] == pytest.approx(metrics.roc_auc_score(actual, score), abs=5e-4)
        assert row["precision"] == pytest.approx(metrics.precision_score(actual, score >= 0.5))
        assert row["recall"] == pytest.approx(metrics.recall_score(actual, score >= 0.5))
        assert row["log_loss"] == pytest.approx(metrics.log_loss(actual, score))
        assert row["brier"] == pytest.approx(metrics.brier_score_loss(actual, score))
        assert row["calibration_error"] == pytest.approx(abs(score.mean() - actual.mean()), abs=0.04)
    assert len(table) == 3


def test_value_metrics_match_scikit_learn():
    rng = np.random.default_rng(0)
    prediction = rng.normal(50, 10, 300)
    actual = prediction + rng.normal(2, 5, 300)
    log = pl.DataFrame({"time": spread(0, 300), "prediction": prediction, "actual": actual})
    log = log.with_columns(lower=pl.col("prediction") - 5, upper=pl.col("prediction") + 5)
    row = whenfit.monitor(log, period="week").performance.row(0, named=True)
    assert row["mae"] == pytest.approx(metrics.mean_absolute_error(actual, prediction))
    assert row["rmse"] == pytest.approx(metrics.root_mean_squared_error(actual, prediction))
    assert row["wape"] == pytest.approx(np.abs(actual - prediction).sum() / actual.sum())
    assert row["bias"] == pytest.approx((prediction - actual).mean())
    assert row["coverage"] == pytest.approx(np.mean(np.abs(actual - prediction) <= 5))
    assert row["auc"] is None


def performance(**values):
    rows = len(values["prediction"])
    settings = values.pop("settings", {})
    return whenfit.monitor(pl.DataFrame({"time": spread(0, rows), **values}), period="week", **settings)


def test_one_class_leaves_ranking_undefined():
    result = performance(prediction=[0.1, 0.2, 0.3], actual=[0, 0, 0])
    row = result.to_dict()["performance"][0]
    assert (row["auc"], row["precision"], row["recall"]) == (None, None, None)
    assert row["brier"] == pytest.approx(0.0467, abs=1e-4)


def test_unlabelled_rows_count_as_rows_only():
    row = performance(prediction=[10.0] * 4, actual=[12, 6, None, None]).performance.row(0, named=True)
    assert (row["mae"], row["rows"], row["labelled"], row["thin"]) == (3, 4, 2, True)


def test_segments_are_not_pooled():
    result = performance(segment=list("aabb"), prediction=[0.9, 0.1, 0.9, 0.1], actual=[1, 0, 0, 1])
    assert result.performance.select("auc", "precision", "recall").rows() == [(1, 1, 1), (0, 0, 0)]


def test_the_served_decision_outranks_the_threshold():
    values = {"prediction": [0.9, 0.9, 0.1, 0.1], "actual": [1, 0, 1, 0], "sent": [1, 0, 1, 0]}
    assert performance(**values).performance["precision"].item() == 0.5
    assert performance(**values, settings={"decision": "sent"}).performance["precision"].item() == 1


def test_performance_states_the_lag_and_what_has_matured():
    table = whenfit.monitor(classifier_log(weeks=6), label_delay="14d", as_of=after(6), period="week").performance
    assert table["lag_days"].to_list() == [14] * 6
    assert table["matured"].to_list() == [True] * 4 + [False] * 2
    assert table["labelled"].to_list() == [400] * 4 + [0] * 2


def test_decision_impact_counts_the_extra_decisions():
    scores = [[0.8] * 20 + [0.2] * 80, [0.8] * 90 + [0.2] * 110]
    log = weeks_of(*scores, name="score").select("time", prediction="score")
    assert whenfit.monitor(log, period="week").volume["decisions_changed"].to_list() == [0, 50]
    reference = pl.DataFrame({"prediction": [0.8, 0.2]})
    assert whenfit.monitor(log, reference=reference, period="week").volume["decisions_changed"].to_list() == [-30, -10]


def test_volume_is_set_against_earlier_periods_and_an_empty_one_shows():
    log = weeks_of([1.0] * 100, [1.0] * 100, [1.0], [1.0] * 50).filter(~pl.col("time").is_between(after(2), after(3)))
    volume = whenfit.monitor(log, period="week", as_of=after(4)).volume
    assert volume.select("rows", "expected_rows", "ratio").rows()[1:] == [(100, 100, 1), (0, 100, 0), (50, 100, 0.5)]


def test_a_busy_log_is_also_shown_by_hour_and_day():
    log = classifier_log(weeks=2, rows=168 * 10).filter(
        pl.col("time").dt.truncate("1h") != after(1) + timedelta(hours=9)
    )
    result = whenfit.monitor(log, period="week")
    assert result.hourly.filter(rows=0).select("hour", "rows_last_week").rows() == [(after(1) + timedelta(hours=9), 10)]
    monday = log.filter(pl.col("time").dt.date() == MONDAY.date())["prediction"]
    assert result.daily.row(0)[2:] == pytest.approx((240, monday.mean(), (monday >= 0.5).mean()))
    assert whenfit.monitor(classifier_log(weeks=2, rows=50), period="week").hourly.is_empty()


def test_an_empty_period_in_the_baseline_is_skipped_and_counted():
    log = classifier_log(weeks=15).filter(~pl.col("time").is_between(after(1), after(2)))
    result = whenfit.monitor(log, period="week")
    assert "The baseline skips 1 empty week in 1 segment." in result.to_dict()["notes"]
    assert result.columns["psi_noise"].is_finite().all(ignore_nulls=False)


def test_the_last_hour_is_a_partial_period():
    log = pl.DataFrame({"time": spread(0, 169 * 5, WEEK + timedelta(hours=1)), "prediction": 0.3})
    volume = whenfit.monitor(log, period="day").volume
    assert volume["partial"].to_list() == [False] * 7 + [True]
    assert volume["ratio"][-1] is None


def test_each_segment_is_compared_with_its_own_reference_or_else_its_own_past():
    log = classifier_log(weeks=3, segments="ab")
    reference = classifier_log(weeks=1, rows=2000, seed=1).with_columns(pl.col("x") + 3)
    table = whenfit.monitor(log, reference=reference, period="week").columns.filter(column="x")
    assert table.filter(segment="a")["ks"].min() > 0.8
    assert table.filter(segment="b")["ks"].max() < 0.15


def test_many_categories_and_identifiers_fit_the_slots():
    rng = np.random.default_rng(0)
    baseline, current = (rng.zipf(1.5, 4000).clip(max=300).astype(str) for _ in range(2))
    row = compare(baseline, current, "early week")
    assert (row["psi_band"], row["cardinality"]) == ("stable", pytest.approx(len(set(current)), rel=0.3))
    assert compare([f"a{i}" for i in range(3000)], [f"b{i}" for i in range(3000)], "early week")["cardinality"] > 2000


def test_order_batches_and_slices_change_nothing(monkeypatch):
    log = classifier_log(weeks=6, rows=3000, segments="abc").with_columns(kind=pl.col("x").round().cast(pl.String))
    whole = whenfit.monitor(log, period="week")
    monkeypatch.setattr(batches, "BATCH_ROWS", 5000)
    monkeypatch.setattr(columns, "_CUBE_BYTES", 1)
    pieces = whenfit.monitor(log.sample(fraction=1, shuffle=True, seed=1), period="week")
    for name in ("columns", "performance", "volume", "hourly", "daily"):
        assert_frame_equal(getattr(pieces, name), getattr(whole, name), rel_tol=1e-9)


def test_coarse_slots_for_huge_fleets_agree_with_fine_ones(monkeypatch):
    values = np.random.default_rng(0).normal([[0], [0.5]], 1, (2, 3000))
    fine = compare(*values, "early week")
    monkeypatch.setattr(columns, "_CELLS_WITH_FINE_BINS", 0)
    coarse = compare(*values, "early week")
    assert (coarse["psi"], coarse["ks"]) == pytest.approx((fine["psi"], fine["ks"]), abs=0.02)


@pytest.mark.parametrize(
    ("zone", "day", "hours"), [("America/Sao_Paulo", date(2018, 11, 4), 23), ("Europe/Lisbon", date(2018, 10, 28), 25)]
)
def test_a_day_on_which_the_clocks_change_is_one_period(zone, day, hours):
    times = pl.datetime_range(date(2018, 10, 20), date(2018, 11, 8), "1h", time_zone="UTC", eager=True)
    volume = whenfit.monitor(pl.DataFrame({"time": times, "prediction": 3.0}), timezone=zone, period="day").volume
    assert volume["period"].is_unique().all()
    assert volume.filter(~pl.col("partial"), pl.col("rows") != 24).select("period", "rows").rows() == [(day, hours)]
