"""Folders of daily files, and what the cache saves of them."""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl

STORE = Path("cache/summaries.sqlite")


def write(table, folder, clock="time", every="1w", kind="parquet"):
    """One file for each week or day. Those that exist are left as they are."""
    Path(folder).mkdir(exist_ok=True)
    for (start,), rows in table.group_by(pl.col(clock).dt.truncate(every).alias("start")):
        if not (path := Path(folder, f"{start:%Y-%m-%d}.{kind}")).exists():
            getattr(rows.select(table.columns), f"write_{kind}")(path)
    return folder


def saved_frames():
    with closing(sqlite3.connect(STORE)) as database:
        return [
            (piece, pl.read_ipc_stream(value)) for piece, value in database.execute("SELECT piece, value FROM results")
        ]
