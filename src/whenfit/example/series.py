"""A small generated history, on which trainers and policies are checked."""

import numpy as np
import polars as pl


def generated_history(*, is_binary: bool = False, segments: int = 3, weeks: int = 20) -> pl.DataFrame:
    """Daily rows with the features `x1` and `x2`. The first segment's level rises halfway."""
    rng, each_day = np.random.default_rng(0), 8 if is_binary else 1
    segment, day, _ = np.indices((segments, 7 * weeks, each_day)).reshape(3, -1)
    x1, x2, noise = rng.normal(size=(3, len(day)))
    signal = x1 + 2.0 * (day % 7 > 4) + 8.0 * (segment == 0) * (day >= 3.5 * weeks)
    return pl.DataFrame(
        {
            "segment": [f"segment {each + 1}" for each in segment],
            "time": np.datetime64("2024-01-01") + day,
            "x1": x1,
            "x2": x2,
            "actual": 1.0 * (x1 + signal / 8 + noise > 0) if is_binary else 100 + 5 * signal + 3 * noise,
        }
    )
