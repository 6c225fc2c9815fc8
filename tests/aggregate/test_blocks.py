"""A large fleet is judged in blocks, and reads as if it had been judged whole."""

import numpy as np
import polars as pl
import pytest
from logs import after, classifier_log, forecast_log, last, spoil
from polars.testing import assert_frame_equal

import whenfit
from whenfit.aggregate import blocks

MISSES = {"calm": 0, "drifted": last(9, 0.3), "built in": last(40, 0.3), "young": last(3, 0.4), "broken": 0}


def test_blocks_change_no_verdict_incident_or_sentence(monkeypatch):
    misses = {f"{number} {name}": miss for number in range(21) for name, miss in MISSES.items()}
    log = forecast_log(misses, refit_weeks=range(0, 60, 13))
    log = log.with_columns(
        x=np.random.default_rng(0).normal(size=len(log)), cut=0.0, region=pl.col("segment").str.head(1)
    )
    log = spoil(log, "actual", None, 55, pl.col("segment").str.ends_with("broken"))
    options = {
        "as_of": after(60),
        "pool": "region",
        "events": [{"name": "Expo", "since": after(59), "segments": "7 drifted"}],
        "assumptions": [{"name": "cut", "since": after(5), "segments": "8 calm", "effect": "cut"}],
    }
    whole = whenfit.plan(log, **options)
    monkeypatch.setattr(blocks, "CELLS_A_BLOCK", 1500)
    monkeypatch.setattr(blocks, "LEAST_SEGMENTS", 10)
    dealt = whenfit.plan(log, **options)
    same = ["segment", "verdict", "cause", "columns", "since", "funding", "blind_days", "neighbours"]
    assert dealt.to_frame()[same].rows() == whole.to_frame()[same].rows()
    assert (dealt.incidents, dealt.assumptions) == (whole.incidents, whole.assumptions)
    assert (len(dealt.incidents[0].segments), len(dealt.assumptions)) == (21, 1)
    # Explaining reads the facts that were kept, and diagnoses nothing again.
    monkeypatch.delattr("whenfit.diagnose.verdicts._diagnose_block")
    for name in ("7 drifted", "20 built in", "3 broken"):
        assert dealt.explain(name).steps == whole.explain(name).steps
    assert dealt.to_frame()["smallest_drop"].to_list() != whole.to_frame()["smallest_drop"].to_list()
    assert "whenfit" in dealt.to_html()


@pytest.mark.parametrize("baseline", ["early", "rolling", "shared reference", "own reference"])
def test_measuring_in_pieces_and_checking_features_apart_change_nothing(monkeypatch, baseline):
    kind = pl.Series(np.random.default_rng(0).choice(["red", "blue", "unknown"], len(classifier_log(segments="abcde"))))
    log = classifier_log(segments="abcde").with_columns(y=pl.col("x") + 5, z=pl.col("x") * 2, kind=kind)
    early = log.filter(pl.col("time") < after(3))
    log = log.filter((pl.col("segment") != "b") | (pl.col("time") >= after(4)))
    log = spoil(spoil(log, "y", None, 9, pl.col("segment") == "c"), "z", pl.col("z") * 1000, 8, pl.col("segment") > "c")
    log = spoil(log, "kind", pl.lit("green"), 10, pl.col("segment") == "a", pl.col("kind") == "red")
    references = {"shared reference": early.drop("segment"), "own reference": early.filter(pl.col("segment") != "d")}
    options = {"reference": references[baseline]} if baseline in references else {"baseline": baseline}
    accept = [{"since": after(8), "columns": "z", "segments": "e"}]
    plan, monitor = whenfit.plan(log, accept=accept, **options), whenfit.monitor(log, **options)
    assert plan.to_frame()["verdict"].to_list() == ["fix", "hold", "fix", "fix", "hold"]
    monkeypatch.setattr("whenfit.monitoring.columns._VALUES_AT_ONCE", 1000)
    monkeypatch.setattr("whenfit.monitoring.performance._BINS_AT_ONCE", 1000)
    monkeypatch.setattr("whenfit.monitoring.volume._CELLS_AT_ONCE", 1)
    monkeypatch.setattr("whenfit.diagnose.checks.column_group._CELLS_AT_ONCE", 1)
    assert whenfit.plan(log, accept=accept, **options) == plan
    in_pieces = whenfit.monitor(log, **options)
    for table in ("columns", "performance", "volume"):
        assert_frame_equal(getattr(in_pieces, table), getattr(monitor, table))
