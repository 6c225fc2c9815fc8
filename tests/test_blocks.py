"""A large fleet is judged in blocks, and reads as if it had been judged whole."""

import numpy as np
import polars as pl
from logs import after, forecast_log, last, spoil

import whenfit
from whenfit.core import blocks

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
    for name in ("7 drifted", "20 built in", "3 broken"):
        assert dealt.explain(name).steps == whole.explain(name).steps
    assert dealt.to_frame()["smallest_drop"].to_list() != whole.to_frame()["smallest_drop"].to_list()
    assert "whenfit" in dealt.to_html()
