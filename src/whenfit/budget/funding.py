"""Which segments are refitted now."""

import polars as pl


def fund_verdicts(verdict: pl.Series) -> pl.DataFrame:
    """With no budget, every `refit` is funded and nothing else."""
    funding = verdict.replace_strict({"fix": "blocked", "refit": "funded"}, default="not_needed")
    reasons = {
        "blocked": "A refit would learn from the broken feed.",
        "funded": "Its verdict is refit, and no budget limits refits.",
        "not_needed": "Its verdict calls for no refit.",
    }
    return pl.DataFrame(
        {
            "refit_now": funding == "funded",
            "funding": funding,
            "funding_reason": funding.replace_strict(reasons),
            "expected_gain": pl.Series([None] * len(verdict), dtype=pl.Float64),
        }
    )
