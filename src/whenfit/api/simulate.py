"""`whenfit.simulate`."""

from datetime import date
from typing import Literal, Unpack, overload

from whenfit.allocation.amounts import Layout
from whenfit.allocation.evidence import ChangeLog
from whenfit.allocation.trials import check_simulation, read_trial
from whenfit.api.arguments import FilePath, RateKeywords
from whenfit.data.sources.tables import Source
from whenfit.report.simulated import fleet_simulation, paper_simulation
from whenfit.report.simulation import FleetSimulation, PaperSimulation, Simulation


@overload
def simulate(
    *, paper: Literal[True], runs: int = ..., seed: int = ..., out: FilePath | None = ...
) -> PaperSimulation: ...
@overload
def simulate(
    table: Source,
    *,
    paper: Literal[False] = ...,
    budget: float,
    horizon: float | None = ...,
    runs: int = ...,
    seed: int = ...,
    out: FilePath | None = ...,
    min_refits: float | None = ...,
    max_refits: float | None = ...,
    changes: Source | None = ...,
    since: str | date | None = ...,
    until: str | date | None = ...,
    **reading: Unpack[RateKeywords],
) -> FleetSimulation: ...
def simulate(
    table: Source | None = None,
    *,
    paper: bool = False,
    budget: float | None = None,
    horizon: float | None = None,
    runs: int = 50,
    seed: int = 0,
    out: FilePath | None = None,
    min_refits: float | None = None,
    max_refits: float | None = None,
    changes: Source | None = None,
    since: str | date | None = None,
    until: str | date | None = None,
    **reading: Unpack[RateKeywords],
) -> Simulation:
    """Play refit policies against the same random changes, and measure how much weight each leaves stale.

    Give a `table` and a `budget` as for `allocate`, whose options apply, or `paper=True` for the
    paper's tables and figures. Each of the `runs` is scored over `horizon` periods, by default forty
    turns of the timer. `out` is a folder for the figures and a page.

    Returns:
        A `FleetSimulation` for a table, or a `PaperSimulation`. `to_frame()` has each policy's saving over a timer.

    Example:
        >>> import polars as pl, whenfit
        >>> segments = pl.DataFrame({"segment": ["lisbon", "porto"], "weight": [8, 1], "rate": [0.3, 0.05]})
        >>> played = whenfit.simulate(segments, budget=2, runs=20).to_frame()
        >>> played.filter(name="optimal")["saving"].item() > 0
        True
    """
    terms = {"budget": budget, "horizon": horizon, "min_refits": min_refits, "max_refits": max_refits}
    watched = ChangeLog(changes, since, until)
    runs, seed = check_simulation(runs, seed, paper=paper, table=table, of_table={**terms, **vars(watched), **reading})
    trial = None if paper else read_trial(table, Layout.of(reading), watched, **terms)
    result = paper_simulation(runs, seed) if trial is None else fleet_simulation(trial, runs, seed)
    if out is not None:
        result.write(out)
    return result
