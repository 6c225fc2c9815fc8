"""Models that were serving before whenfit. It knows them only by their predictions in the log."""

from collections.abc import Collection, Mapping

import polars as pl

from whenfit.config.errors import InputError
from whenfit.config.settings import Settings
from whenfit.data.history import History
from whenfit.deploy.decisions import DeploymentState, Fit, Version
from whenfit.deploy.ledger.recall import model_of
from whenfit.deploy.live.pairing import pair_with_log
from whenfit.deploy.training import Cases
from whenfit.stats.arrays import Array
from whenfit.stats.loss import Served


class LoggedModels:
    def __init__(self, history: History, settings: Settings) -> None:
        self._history, names = history, history.scope.segments["segment"]
        self._segments = pl.DataFrame({"name": names, "model": [model_of(name, settings) for name in names]})

    def _rows(self, models: Collection[str]) -> pl.LazyFrame:
        """Those made by each segment's latest model. Where the log does not say, that is all of them."""
        rows = self._history.rows
        kind = rows.collect_schema()["segment"]
        wanted = self._segments.with_columns(segment=pl.int_range(pl.len()).cast(kind))
        rows = rows.join(wanted.filter(pl.col("model").is_in(list(models))).lazy(), on="segment")
        first = (pl.col("made").min() - 1).over("segment")
        trained = pl.col("trained").fill_null(first) if "trained" in rows.collect_schema() else first
        latest = pl.col("trained").filter(pl.col("made") == pl.col("made").max()).max().over("segment")
        return rows.with_columns(trained=trained).filter(pl.col("trained") == latest)

    def newcomers(self, standings: Mapping[str, DeploymentState]) -> dict[str, Version]:
        """Where no model of whenfit's own serves, the one in the log, unless the ledger already knows it."""
        serving = {name: each.serving for name, each in standings.items() if each.serving}
        models = {name for name in self._segments["model"] if name not in serving or serving[name].fit.is_logged}
        if not models:
            return {}
        newest = self._rows(models).group_by("model").agg(pl.col("trained").max()).sort("model").collect()
        found = {name: Version(Fit(name, at, at, is_logged=True)) for name, at in newest.iter_rows()}
        return {
            name: version for name, version in found.items() if name not in serving or version.fit != serving[name].fit
        }

    def predictions(self, cases: Mapping[str, Cases], used: Mapping[str, Array]) -> dict[str, Served | InputError]:
        """For each training row of the models in `used`, which gives the rows that must pair with the log's."""
        logs = self._rows(used).collect().partition_by("model", as_dict=True)
        found: dict[str, Served | InputError] = {}
        for (name,), log in logs.items():
            try:
                found[name] = pair_with_log(name, cases[name], used[name], log, self._history.scope.columns[:-1])
            except InputError as error:
                found[name] = error
        return found
