"""Tables 1 to 3 of Amit Rajula, "Differential Refresh Policies for Models Trained on Lagging Data Snapshots".

They are shown beside our results, and nothing is computed from them.
"""

import polars as pl

_ANALYTICAL = {
    "low": (0.2, 0.2, 0.3),
    "moderate": (7.5, 7.1, 8.4),
    "high": (11.4, 12.9, 14.0),
    "extreme": (21.0, 24.1, 29.5),
}
_REALIZED = [
    ("moderate", 10, 8.6, -0.2, 98),
    ("moderate", 20, 7.7, -4.3, 86),
    ("moderate", 40, 8.6, -8.1, 94),
    ("high", 10, 11.0, -4.1, 100),
    ("high", 20, 12.7, -3.0, 100),
    ("high", 40, 16.0, -2.5, 100),
]
_NOISE = {
    "moderate": (7.0, 7.0, 6.6, 5.5),
    "high": (13.0, 12.9, 12.6, 11.3),
    "extreme": (24.3, 24.3, 24.0, 23.2),
}


def _table(rows: list[tuple[object, ...]], key: str, figures: list[str]) -> pl.DataFrame:
    frame = pl.DataFrame(rows, ["heterogeneity", key, *figures], orient="row")
    return frame.with_columns((pl.col(figures) / 100).round(3))


def _by_level(cells: dict[str, tuple[float, ...]], key: str, columns: tuple[object, ...]) -> pl.DataFrame:
    rows = [(level, *cell) for level, savings in cells.items() for cell in zip(columns, savings, strict=True)]
    return _table(list(rows), key, ["published"])


ANALYTICAL = _by_level(dict(_ANALYTICAL), "budget", ("sparse", "moderate", "frequent"))
REALIZED = _table(list(_REALIZED), "refreshes", ["published_optimal", "published_naive", "published_win_share"])
NOISE = _by_level(dict(_NOISE), "noise", (0.0, 0.1, 0.25, 0.5))


def beside(ours: pl.DataFrame, published: pl.DataFrame) -> pl.DataFrame:
    return ours.join(published, on=published.columns[:2], how="left", maintain_order="left")
