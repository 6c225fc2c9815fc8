"""Models that were serving before whenfit. It knows them only by their predictions in the log."""

from collections.abc import Collection, Mapping

import polars as pl

from whenfit.core.decisions import Fit, Standing, Version
from whenfit.core.loss import Served
from whenfit.core.settings import Settings
from whenfit.core.training import Cases
from whenfit.core.view import View
from whenfit.run.recall import model_of

_PARTS = ("prediction", "lower", "upper")


class LoggedModels:
    def __init__(self, view: View, settings: Settings) -> None:
        self._view, names = view, view.scope.segments["segment"]
        self._segments = pl.DataFrame({"name": names, "model": [model_of(name, settings) for name in names]})

    def _rows(self, models: Collection[str]) -> pl.LazyFrame:
        """Those made by each segment's latest model. Where the log does not say, that is all of them."""
        rows = self._view.rows
        kind = rows.collect_schema()["segment"]
        wanted = self._segments.with_columns(segment=pl.int_range(pl.len()).cast(kind))
        rows = rows.join(wanted.filter(pl.col("model").is_in(list(models))).lazy(), on="segment")
        first = (pl.col("made").min() - 1).over("segment")
        trained = pl.col("trained").fill_null(first) if "trained" in rows.collect_schema() else first
        latest = pl.col("trained").filter(pl.col("made") == pl.col("made").max()).max().over("segment")
        return rows.with_columns(trained=trained).filter(pl.col("trained") == latest)

    def newcomers(self, standings: Mapping[str, Standing]) -> dict[str, Version]:
        """Where no model of whenfit's own serves, the one in the log, unless the ledger already knows it."""
        serving = {name: each.serving for name, each in standings.items() if each.serving}
        models = {name for name in self._segments["model"] if name not in serving or serving[name].fit.is_logged}
        if not models:
            return {}
        newest = self._rows(models).group_by("model").agg(pl.col("trained").max()).sort("model").collect()
        found = {name: Version(Fit(name, at, at, is_logged=True)) for name, at in newest.iter_rows()}
        return {name: version for name, version in found.items() if version != serving.get(name)}

    def predictions(self, cases: Mapping[str, Cases]) -> dict[str, Served]:
        """For each training row of these models; unknown where the log has no such row."""
        if not cases:
            return {}
        logs = self._rows(cases).collect().partition_by("model", as_dict=True)
        return {str(name): self._match(cases[name], log) for (name,), log in logs.items()}

    def _match(self, cases: Cases, log: pl.DataFrame) -> Served:
        wanted = pl.DataFrame({"name": cases.inputs["segment"], "time": cases.time})
        if cases.id is not None and "id" in log.columns:
            wanted = cases.id.cast(pl.String).to_frame("id")
        elif wanted.is_duplicated().any():
            shared = [column for column in self._view.scope.columns[:-1] if column.name in cases.inputs.columns]
            wanted = wanted.with_columns(cases.inputs[column.name].alias(column.key) for column in shared)
        keys, parts = wanted.columns, [part for part in _PARTS if part in log.columns]
        # Of several forecasts for one row, the last was the incumbent's best chance.
        log = log.cast(dict(wanted.schema), strict=False).sort("made", *parts).unique(keys, keep="last")  # type: ignore[arg-type]
        matched = wanted.join(log.select(*keys, *parts), on=keys, how="left", nulls_equal=True, maintain_order="left")
        return Served(*(matched[part].to_numpy() for part in parts if part == "prediction" or matched[part].count()))
