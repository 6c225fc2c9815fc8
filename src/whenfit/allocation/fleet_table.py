"""The table of segments that `allocate` and `simulate` share."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whenfit.allocation.amounts import Layout, Sheet, check_amount
from whenfit.allocation.fleet import Fleet
from whenfit.config.errors import InputError
from whenfit.config.words import listed, number
from whenfit.data.columns.roles import as_text
from whenfit.data.sources.tables import Source
from whenfit.stats.arrays import Array

_ROLES = ("weight", "rate", "cost", "min_refits", "max_refits", "age", "checks", "changes", "interval")


@dataclass(frozen=True)
class CheckCounts:
    """Evenly spaced checks of each segment, `interval` periods apart, and how many found a change."""

    checks: Array
    changes: Array
    interval: Array


class FleetTable:
    def __init__(self, source: Source, layout: Layout) -> None:
        self._sheet = Sheet(source, "table", layout, _ROLES)
        self.name = self._sheet.table.name
        self.segments = self._sheet.segments()
        if self.segments.n_unique() < len(self.segments):
            repeated = self.segments.filter(self.segments.is_duplicated())[0]
            repair = "Give each segment one row, or name all the columns that make a segment with --segment."
            raise InputError(self.name, f'the segment "{repeated[:60]}" has more than one row.', repair)

    def labels(self) -> pl.DataFrame:
        """Each segment's name and, where several columns make it, their separate values."""
        table, columns = self._sheet.table, self._sheet.segment_columns
        if len(columns) == 1:
            return self.segments.to_frame()
        values = pl.struct(as_text(table, column) for column in columns).alias("values")
        return pl.DataFrame([self.segments, self._sheet.series(values)])

    def notes(self) -> list[str]:
        used = {*self._sheet.columns.values(), *self._sheet.segment_columns}
        unused = [f'"{column}"' for column in self._sheet.table.schema if column not in used]
        notes = self._sheet.table.noted("table")
        return [*notes, f"Columns not used: {listed(unused)}."] if unused else notes

    def rates(self) -> Array | CheckCounts:
        sheet = self._sheet
        if "rate" in sheet.columns or not {"checks", "changes"} & sheet.columns.keys():
            return sheet.amounts("rate")
        checks, changes = sheet.amounts("checks"), sheet.amounts("changes")
        sheet.refuse("changes", changes > checks, "within the number of checks")
        if not checks.any():
            raise InputError(self.name, "no segment has had a check.", 'Add checks, or a column "rate".')
        return CheckCounts(checks, changes, sheet.amounts("interval", absent=1.0, positive=True))

    def ages(self) -> Array:
        return self._sheet.amounts("age", absent=np.nan, blanks=True)

    def fleet(self, rate: Array, budget: float, min_refits: float | None, max_refits: float | None) -> Fleet:
        """A limit in a segment's own row outranks the option of the same name."""
        sheet = self._sheet
        floor = 0.0 if min_refits is None else check_amount("min_refits", min_refits)
        cap = np.inf if max_refits is None else check_amount("max_refits", max_refits)
        fewest, most = (sheet.amounts(role, absent=np.nan, blanks=True) for role in ("min_refits", "max_refits"))
        own_cap = ~np.isnan(most)
        fewest = np.where(np.isnan(fewest), np.where(own_cap, np.minimum(floor, most), floor), fewest)
        most = np.where(own_cap, most, np.maximum(cap, fewest))
        if floor > cap:
            raise InputError("--min-refits", f"{floor:g} is above --max-refits, {cap:g}.", "Correct one of them.")
        sheet.refuse("min_refits", fewest > most, "within the segment's max_refits")
        fleet = Fleet(sheet.weights(), rate, sheet.amounts("cost", absent=1.0, positive=True), fewest, most)
        if (needed := fleet.spend(fewest)) > budget * (1 + 1e-9):
            fault = f"{budget:g} cannot pay for the minimum refits, which cost {number(needed)} per period."
            raise InputError("--budget", fault, "Raise the budget, or lower min_refits.")
        return fleet
