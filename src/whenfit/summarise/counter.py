"""One column's running histogram and sums."""

import numpy as np
import polars as pl

from whenfit.core.arrays import Array
from whenfit.core.summary import CategorySlots, Counts, NumberSlots
from whenfit.summarise.batches import Totals
from whenfit.summarise.slots import codes_of, find_slots, single

_SKETCH_BITS = 6
_ONE = np.uint32(1)


class Counter:
    """`for_verdicts` keeps the sums that show a change of units, and leaves out the costly count of distinct values."""

    def __init__(self, layout: NumberSlots | CategorySlots | None, cells: int, *, for_verdicts: bool) -> None:
        self._layout, self._for_verdicts = layout, for_verdicts
        self._slots = np.zeros((cells, layout.width if layout else 0), dtype=np.uint32)
        self._totals = Totals(cells)
        self._sketch = None
        if isinstance(layout, CategorySlots):
            self._vocabulary = pl.Enum(layout.vocabulary)
        if not for_verdicts and not (isinstance(layout, CategorySlots) and layout.is_complete):
            self._sketch = np.zeros((cells, 1 << _SKETCH_BITS), dtype=np.uint32)

    def add(self, values: pl.Series, cell: Array, row: Array) -> None:
        """Count `values`, each in its `cell`, by the layout's `row` for it."""
        layout = self._layout
        if layout is not None and len(layout.centre if isinstance(layout, NumberSlots) else layout.code_of_slot) == 1:
            row = np.zeros_like(row)
        if isinstance(layout, CategorySlots):
            self._add_categories(layout, values, cell, row)
        else:
            self._add_numbers(layout, values.to_numpy(), cell, row)

    def result(self, rows: Array) -> Counts:
        return Counts(self._slots, {**self._totals.sums, "rows": rows}, self._sketch)

    def _add_categories(self, layout: CategorySlots, values: pl.Series, cell: Array, row: Array) -> None:
        if values.has_nulls():
            present = np.flatnonzero(values.is_not_null().to_numpy())
            values, cell, row = values.drop_nulls(), cell[present], row[present]
        codes = codes_of(values, self._vocabulary)
        self._add_slots(cell, layout.slot_of_code.reshape(-1).take(row * layout.slot_of_code.shape[1] + codes))
        if self._sketch is not None:
            _add_hashes(self._sketch, cell, values.hash().to_numpy().astype(np.uint32))

    def _add_numbers(self, layout: NumberSlots | None, values: Array, cell: Array, row: Array) -> None:
        finite = np.abs(values) < 1e100
        if not finite.all():
            present = np.flatnonzero(finite)
            values, cell, row = values.take(present), cell.take(present), row.take(present)
        rounded = single(values)
        if layout is None:
            around = values
            self._totals.add(cell, present=1.0)
        else:
            around = values - layout.centre.take(row)
            self._add_slots(cell, find_slots(layout.edges, row, rounded))
        self._totals.add(cell, sum=around, squares=around * around)
        self._totals.lower("low", cell, values)
        self._totals.lift("high", cell, values)
        if self._for_verdicts:
            is_zero = rounded == 0
            logs = np.log(np.abs(rounded) + is_zero)
            self._totals.add(cell, zeros=is_zero, logs=logs, log_squares=logs * logs)
        if self._sketch is not None:
            _add_hashes(self._sketch, cell, _scramble(rounded.view(np.uint32)))

    def _add_slots(self, cell: Array, slot: Array) -> None:
        np.add.at(self._slots.reshape(-1), cell * self._slots.shape[1] + slot, _ONE)


def _scramble(bits: Array) -> Array:
    mixed = (bits ^ (bits >> 15)) * np.uint32(0x2C1B3C6D) + _ONE
    mixed = (mixed ^ (mixed >> 13)) * np.uint32(0x297A2D39)
    return np.asarray(mixed ^ (mixed >> 15))


def _add_hashes(sketch: Array, cell: Array, hashes: Array) -> None:
    """A hash's low bits choose a register, which keeps the largest hash that it has met."""
    np.maximum.at(sketch.reshape(-1), (cell << _SKETCH_BITS) + (hashes & (sketch.shape[1] - 1)), hashes | _ONE)
