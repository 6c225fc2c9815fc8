import numpy as np
import polars as pl
import pytest

import whenfit

SOURCES = pl.DataFrame(
    {
        "segment": ["north", "north", "south"],
        "source": ["prices", "stock", "prices"],
        "weight": [5, 5, 1],
        "sensitivity": [1.0, 0.2, 2],
        "rate": [0.01, 4, 0.3],
    }
)


def score(age):
    return np.average(1 - np.exp(-np.outer(age, [0.01, 4, 0.3])), axis=1, weights=[5, 1, 2])


def test_the_trigger_fires_when_the_timer_does():
    result = whenfit.equivalence(SOURCES, threshold=0.3)
    ages = np.arange(0, 20, 0.001)
    assert result.timer == pytest.approx(ages[np.argmax(score(ages) >= 0.3)], abs=0.001)
    assert result.mean_score == pytest.approx(score(ages[ages < result.timer]).mean(), rel=1e-3)
    assert result.to_frame()["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("timer", [1e-9, 0.5, 30, 900])
def test_the_two_directions_undo_each_other(timer):
    threshold = whenfit.equivalence(SOURCES, timer=timer).threshold
    assert whenfit.equivalence(SOURCES, threshold=threshold).timer == pytest.approx(timer, rel=1e-7, abs=0)


def test_a_threshold_out_of_reach_never_fires(command):
    pl.DataFrame({"source": ["fixed", "moving"], "weight": [3, 1], "rate": [0, 1]}).write_csv("sources.csv")
    printed = command("equivalence", "sources.csv", "--threshold", 0.5, "--json").json
    assert (printed["timer"], printed["highest_score"]) == (None, 0.25)
    assert "never fires" in command("equivalence", "sources.csv", "--threshold", 0.5).out


def test_the_command_gives_the_timer_in_words(command):
    pl.DataFrame({"segment": ["all"], "weight": 1, "rate": np.log(2) / 3}).write_csv("one.csv")
    assert "refits every 3 weeks" in command("equivalence", "one.csv", "--threshold", 0.5, "--period", "week").out


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (SOURCES, {}, "needs a threshold or a timer"),
        (SOURCES, {"threshold": 0.2, "timer": 3}, "one of --threshold and --timer"),
        (SOURCES, {"threshold": 20}, "--threshold: it cannot be 20"),
        (SOURCES, {"timer": 0}, "--timer: it cannot be 0"),
        (SOURCES.with_columns(weight=0), {"timer": 1}, "every weight is 0"),
    ],
)
def test_bad_input_is_refused(table, options, message):
    with pytest.raises(whenfit.InputError, match=message):
        whenfit.equivalence(table, **options)
