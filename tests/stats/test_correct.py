"""Saved corrections, applied to the rows that are being served."""

import json
import stat
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from logs import after, scored_log
from polars.testing import assert_frame_equal
from scipy.special import expit, logit
from serving_cases import CLASSES, ENDS, at, random_corrections, random_forest, random_rows, simple

import whenfit
from whenfit import Corrections, correct
from whenfit.stats.corrections.forest import Forest, Input, Split
from whenfit.stats.corrections.format import Line

FORMAT_1 = """{"format": 1, "as_of": "2024-07-29T00:00:00Z", "period": "week", "segment": ["city"],
"ends": ["lo", "hi"], "classes": [], "time": "day", "issued_at": "issue", "corrections": [
{"on": "value", "intercept": 1.0, "slope": 2.0, "factor": 3.0, "segment": "007", "column": "point", "horizons": {}},
{"on": "value", "intercept": 0.0, "slope": 1.0, "factor": 1.0, "segment": "oslo", "column": "point",
 "horizons": {"0": 1.0, "2": 2.0}}]}"""
OUTPUTS = ["prediction", *ENDS]


def served(rows, *corrections):
    return correct(rows, *corrections)["prediction"].to_list()


def format_1(*entries, **fields):
    return Corrections.from_json(json.dumps(json.loads(FORMAT_1) | fields | {"corrections": entries}))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_in_format_1_still_applies(encoding):
    Path("saved.json").write_text(FORMAT_1, encoding)
    rows = {"city": ["007", "oslo", "oslo", "rome"], "day": [after(1), after(1), after(3), after(3)], "issue": after(0)}
    mended = correct(pl.DataFrame({**rows, "point": 10, "lo": 9, "hi": 12}), "saved.json")
    assert mended.select("point", "lo", "hi").rows() == [(21, 15, 33), (10, 9, 12), (10, 8, 14), (10, 9, 12)]


def test_format_1_counts_horizons_in_steps_where_times_are():
    rows = pl.DataFrame({"city": "oslo", "day": [11, 13], "issue": 10, "point": 10, "lo": 9, "hi": 12})
    assert correct(rows, Corrections.from_json(FORMAT_1))["hi"].to_list() == [12, 14]


def test_format_1_moves_logits_and_reads_no_time_that_it_does_not_need():
    line = {"segment": "a", "on": "logit", "intercept": 0.5, "slope": 0.8}
    rows = {"city": "a", "day": "01/02/2024", "lo": 0.1, "point": 0.3, "hi": 0.6}
    moved = expit(0.5 + 0.8 * logit([0.1, 0.3, 0.6]))
    assert correct(rows, format_1(line | {"column": "point"})).row(0)[2:5] == pytest.approx(moved)
    classes = format_1(line | {"column": "point"}, classes=["lo", "point", "hi"], ends=[])
    assert correct(rows, classes).row(0)[2:5] == pytest.approx(np.array([0.1, moved[1], 0.6]) / (0.7 + moved[1]))


@pytest.mark.parametrize(
    "text",
    [
        *("", "[]", "[" * 100_000, FORMAT_1.replace("3.0", "NaN")),
        *(FORMAT_1.replace('"format": 1', f'"format": {number}') for number in (2, 3)),
        simple().to_json().replace("[10.0]", "[1, 2]"),
        simple().to_json().replace('"column": "prediction"', '"column": "other"'),
    ],
    ids=range(8),
)
def test_a_file_that_is_not_understood_is_refused(text):
    Path("saved.json").write_text(text)
    with pytest.raises(whenfit.InputError, match=r"saved\.json"):
        correct(pl.DataFrame({"city": ["007"], "point": 1.0}), "saved.json")


@pytest.mark.parametrize(
    ("rows", "corrections", "fault"),
    [
        ({"prediction": 1}, {"format": 1}, "a dict is not a set of corrections"),
        ({"prediction": 1}, "absent.json", "cannot be read"),
        ({"predicton": 1}, simple(), 'no column "prediction"'),
        ({"prediction": 1}, simple(segment=["city"]), 'no column "city"'),
        ({"prediction": "high"}, simple(), "is not a number"),
        ({"prediction": 1, "time": "soon"}, simple(good_until=at(1), expires=at(2)), "is not a date"),
        ({"prediction": [1, 2], "x": [1, 2, 3]}, simple(), "do not make a table"),
        ([1, 2], simple(), "does not make a table"),
    ],
)
def test_bad_input_is_refused(rows, corrections, fault):
    with pytest.raises(whenfit.InputError, match=fault):
        correct(rows, corrections)


@pytest.mark.parametrize("flag", ["--corrections", "--sql"])
@pytest.mark.parametrize("name", ["log.parquet", "log.json", "notes.sql"])
def test_corrections_are_not_saved_over_other_files(command, flag, name):
    scored_log(3).write_parquet("log.parquet")
    Path("log.json").write_text('{"format": 1, "corrections": 0, "prediction": 0.5}')
    Path("notes.sql").write_text("SELECT 1")
    before = Path(name).read_bytes()
    outcome = command("plan", "log.parquet", flag, name)
    assert (outcome.status, Path(name).read_bytes()) == (2, before)
    assert "something other than corrections" in outcome.err


@pytest.mark.parametrize("kind", ["value", "logit", "classes"])
def test_a_saved_file_is_private_and_gives_the_same_rows(kind):
    corrections, rows = random_corrections(0, kind), random_rows(0, kind)
    Path("saved.json").write_text(FORMAT_1)
    corrections.save("saved.json")
    corrections.save("saved.json")
    loaded = Corrections.load("saved.json")
    assert stat.S_IMODE(Path("saved.json").stat().st_mode) == 0o600
    assert_frame_equal(correct(rows, loaded), correct(rows, corrections), check_exact=True)
    assert loaded == corrections


def test_correcting_needs_no_boosting_library_and_no_pickle():
    random_corrections(0).save("saved.json")
    random_rows(0).write_parquet("rows.parquet")
    script = """
import sys, whenfit
sys.addaudithook(lambda event, _: event == "pickle.find_class" and sys.exit("unpickled"))
assert len(whenfit.correct("rows.parquet", "saved.json")) == 400
assert not {"sklearn", "scipy", "cloudpickle", "joblib"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_forest_equals_a_walk_down_each_tree():
    def walk(node, row):
        if not isinstance(node, Split):
            return node
        goes_left = node.missing == "left" if np.isnan(row[node.input]) else row[node.input] <= node.at
        return walk(node.left if goes_left else node.right, row)

    rng = np.random.default_rng(0)
    forest = random_forest(rng, [Input(kind="prediction")] * 4, trees=12)
    inputs = rng.choice([*rng.normal(size=20), *range(7), np.nan, np.nan, np.inf, -np.inf], (4, 4200))
    walked = [sum(walk(tree, row) for tree in forest.trees) for row in inputs.T.tolist()]
    assert forest.predict(inputs) == pytest.approx(walked, abs=1e-12)


def written(rows, name):
    getattr(rows, f"write_{Path(name).suffix[1:]}")(name)
    return name


TIMES = pl.selectors.datetime()
ZONED = TIMES.dt.replace_time_zone("Europe/Oslo", non_existent="null").dt.convert_time_zone("Asia/Tokyo")
FORMS = {
    "lazy": pl.DataFrame.lazy,
    "pandas": pl.DataFrame.to_pandas,
    "arrow": pl.DataFrame.to_arrow,
    "parquet": lambda rows: written(rows, "rows.parquet"),
    "csv": lambda rows: written(rows, "rows.csv"),
    "csv from pandas": lambda rows: (
        rows.cast({"line": pl.Float64}).to_pandas().to_csv("rows.csv", index=False) or "rows.csv"
    ),
    "dicts": pl.DataFrame.to_dicts,
    "columns": lambda rows: rows.to_dict(as_series=False),
    "categoricals": lambda rows: rows.cast({pl.String: pl.Categorical, pl.Int32: pl.Float32}),
    "text times": lambda rows: rows.with_columns(TIMES.dt.to_string("%F %T")),
    "zoned times": lambda rows: rows.with_columns(ZONED),
    "zoned text times": lambda rows: rows.with_columns(ZONED.dt.to_string("%FT%T%:z")),
    "nanoseconds": lambda rows: rows.with_columns(TIMES.dt.cast_time_unit("ns")),
    "capitals": lambda rows: rows.rename({name: name.upper() for name in ("city", "time", "x")}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("size", [0, 1, 30, 200])
def test_every_kind_of_table_gives_the_same_numbers(form, size):
    corrections, rows = random_corrections(1), random_rows(1, rows=200).filter(pl.col("time") < after(12))
    if (form, size) == ("dicts", 0):
        with pytest.raises(whenfit.InputError, match="no column"):
            correct([], corrections)
        return
    found = correct(FORMS[form](rows.head(size)), corrections).select(*OUTPUTS, "uncorrected")
    assert_frame_equal(found, correct(rows, corrections).select(found.columns).head(size), rel_tol=1e-9)


def test_one_row_may_be_a_dict_of_values():
    corrections, rows = random_corrections(1), random_rows(1, rows=40, gaps=0.15)
    assert [served(row, corrections)[0] for row in rows.to_dicts()] == pytest.approx(served(rows, corrections))


@pytest.mark.parametrize(("logged", "given"), [("7", 7.0), ("7.0", 7), ("7.0", 7.0), ("True", True), ("1.5", 1.5)])
def test_a_name_matches_whatever_type_its_column_has(logged, given):
    tree = Split(input=0, at=0.5, missing="right", left=1.0, right=0.0)
    forest = Forest(inputs=[Input(kind="category", column="key", codes={logged: 0})], trees=[tree])
    entry = {"segment": logged, "model_version": logged, "trees": (1, 0)}
    corrections = simple(segment=["key"], model_version="key", forest=forest, entry=entry)
    assert served({"key": given, "prediction": 0}, corrections) == [11]


def test_an_unseen_category_counts_as_missing_and_an_absent_column_drops_only_the_trees():
    tree = Split(input=0, at=0.5, missing="right", left=1.0, right=-1.0)
    forest = Forest(inputs=[Input(kind="category", column="shop", codes={"a": 0})], trees=[tree])
    corrections = simple(forest=forest, entry={"trees": (1, 0)})
    assert served({"shop": ["a", "new", None], "prediction": 0}, corrections) == [11, 9, 9]
    assert served({"prediction": 0}, corrections) == [10]


def test_the_line_follows_the_calendar_and_the_lead_and_takes_their_means_without_a_time():
    entry = {"near": Line(intercept=range(7)), "far": Line(intercept=(23,)), "newest": at(0)}
    corrections = simple(calendar="weekday", leads=(1, 3), entry=entry)
    days = [(after(0) + timedelta(days)).date() for days in (0, 4, 14, 30)]
    assert served({"time": [*days, None], "prediction": 0}, corrections) == pytest.approx([0, 4, 11.5, 23, 13])
    assert served({"prediction": 0}, corrections) == [13]


def test_corrections_fade_to_no_change():
    corrections = simple(good_until=at(2), expires=at(6), ends=["upper"], entry={"widths": [(3, 3)]})
    found = correct({"time": [after(week) for week in (0, 2, 3, 6, 9)], "prediction": 0, "upper": 1}, corrections)
    assert found.select("prediction", "upper").rows() == [(10, 13), (10, 13), (7.5, 10), (0, 1), (0, 1)]
    steps = simple(good_until=at(2), expires=at(6), date_format="steps")
    assert served({"time": [1200, 1203, 1206], "prediction": 0}, steps) == [10, 7.5, 0]  # Step 1200 is in 2024.


@pytest.mark.parametrize(
    ("role", "own", "values"),
    [("trained_through", at(-4), [after(-4), after(1)]), ("model_version", "v1", ["v1", "v2"])],
)
def test_the_rows_of_another_model_are_not_changed(role, own, values):
    corrections = simple(**{role: "model"}, entry={role: own})
    assert served({"model": values, "prediction": 0}, corrections) == [10, 0]
    assert served({"prediction": 0}, corrections) == [10]


def test_what_is_no_prediction_stays_as_it_is():
    found = correct({"prediction": [None, np.inf, 1.0], "upper": [5, 5, None]}, simple(ends=["upper"]))
    assert found.select("prediction", "upper").rows() == [(None, 5), (np.inf, 5), (11, None)]
    assert served({"prediction": [-1, 2]}, simple(on="logit")) == [-1, 2]


@pytest.mark.parametrize("kind", ["value", "logit", "classes"])
def test_correcting_twice_does_not_compound(kind):
    once = correct(random_rows(2, kind), random_corrections(2, kind))
    assert_frame_equal(correct(once, random_corrections(2, kind)), once, check_exact=True)


def test_files_apply_in_turn_unless_one_replaces_the_earlier():
    double = {"near": Line(slope=(2,))}
    assert correct({"prediction": 1}, simple(), simple(entry=double)).row(0) == (22, 1)
    assert correct({"prediction": 1}, simple(), simple(entry=double, replaces_earlier=True)).row(0) == (2, 1)


@pytest.mark.parametrize("kind", ["value", "logit"])
@pytest.mark.parametrize("seed", range(15))
def test_quantiles_never_cross(seed, kind):
    rows = random_rows(seed, kind, gaps=0)
    found = correct(rows, random_corrections(seed, kind)).select(*ENDS[:2], "prediction", *ENDS[2:]).to_numpy()
    assert (found[:, 2] != rows["prediction"].to_numpy()).mean() > 0.1
    assert np.diff(found).min() > -1e-15
    assert kind == "value" or 0 <= found.min() <= found.max() <= 1


def test_classes_add_up_to_one_and_a_row_that_lacks_one_is_kept():
    rows = random_rows(0, "classes")
    found, is_whole = correct(rows, random_corrections(0, "classes")), pl.all_horizontal(pl.col(CLASSES).is_not_null())
    assert (found["cat"] != rows["cat"]).mean() > 0.1
    assert found.filter(is_whole).select(CLASSES).sum_horizontal().to_numpy() == pytest.approx(1)
    assert_frame_equal(found.filter(~is_whole).select(CLASSES), rows.filter(~is_whole).select(CLASSES))


def test_a_plan_with_no_corrections_still_keeps_the_models_own_output():
    corrections = whenfit.plan(scored_log(3)).corrections
    assert not corrections.corrections
    assert correct({"prediction": 0.25}, corrections).to_dicts() == [{"prediction": 0.25, "uncorrected": 0.25}]


def test_a_saved_file_names_the_serving_version_and_the_common_categories_and_no_others(command):
    rng, log = np.random.default_rng(0), scored_log(16, rows=1500)
    shop, is_rare = rng.integers(0, 30, len(log)), np.arange(len(log)) >= len(log) - 9
    truth = expit(logit(log["prediction"].to_numpy()) + 1.5 * (shop % 2))
    log.with_columns(
        shop=pl.Series(np.where(is_rare, "secret", np.char.add("shop", shop.astype(str)))),
        email=pl.format("secret{}@example.com", pl.Series(rng.integers(0, 10**6, len(log)))),
        model_version=pl.when(pl.col("time") < after(3)).then(pl.lit("v1")).otherwise(pl.lit("v2")),
        actual=1.0 * (rng.random(len(log)) < truth),
    ).write_parquet("log.parquet")
    assert command("plan", "log.parquet", "--period", "week", "--corrections", "saved.json").status == 0
    assert "secret" not in Path("saved.json").read_text()
    (shops,) = (each for each in Corrections.load("saved.json").forest.inputs if each.column == "shop")
    assert len(shops.codes) == 30
    rows = {"time": after(16), "x": 0, "y": 0, "spare": 0, "prediction": 0.3, "shop": ["shop0", "shop1", "shop1"]}
    even, outliers, refitted = served(rows | {"model_version": ["v2", "v2", "v3"]}, "saved.json")
    assert (outliers - even > 0.1, refitted) == (True, 0.3)
