"""One prediction column's corrections as arrays, and their arithmetic. It needs NumPy alone."""

from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Protocol
from zoneinfo import ZoneInfo

import numpy as np

from whenfit.core.arrays import Array, known, logistic, logit
from whenfit.core.periods import DAY, HOUR, RHYTHMS, to_instant
from whenfit.corrector.forest import Input
from whenfit.corrector.rows import SLOTS, Calendar

if TYPE_CHECKING:
    from whenfit.corrector.format import Corrections, Entry

LARGEST_GROWTH = 4.0
"""Of an interval with its prediction. A prediction near zero may be multiplied by far more, and sets no scale."""


class Rows(Protocol):
    """The rows to correct. A method gives None where they lack the column."""

    def places(self, column: str | None, names: dict[str, float]) -> Array | None:
        """What `names` gives for each row's text, else NaN. The column None is the segment."""

    def numbers(self, column: str) -> Array | None: ...

    def clock(self, column: str) -> Array | None:
        """Microseconds since 1970 on the clocks of the log's time zone, as floats."""


def slot_of(clock: Array, calendar: Calendar) -> Array:
    """The weekday from Monday or the month from January, counted from 0."""
    if calendar == "month":
        return np.asarray(clock.astype("datetime64[us]").astype("datetime64[M]").astype(np.intp) % 12)
    return np.asarray((clock // DAY + 3) % SLOTS[calendar], dtype=np.intp)


def hour_of(clock: Array) -> Array:
    return np.asarray(clock // HOUR % 24)


def interval_growth(before: Array, after: Array, is_positive: Array) -> Array:
    """A positive amount's interval grows and shrinks with its prediction."""
    is_scaled = is_positive & (before > 0)
    return np.where(is_scaled, np.minimum(after / np.where(is_scaled, before, 1), LARGEST_GROWTH), 1)


class Tables:
    def __init__(self, saved: "Corrections", entries: Sequence["Entry"]) -> None:
        self._saved, self._length = saved, RHYTHMS[saved.period].length
        self._places = {entry.segment: float(place) for place, entry in enumerate(entries)}
        slots, bands = SLOTS[saved.calendar], len(saved.horizons)
        lines = [
            [
                [part * (slots // len(part)) for part in (line.intercept, line.slope)]
                for line in (each.near, each.far or each.near)
            ]
            for each in entries
        ]
        # By lead, term, entry and slot. One more slot holds the mean, for rows that have no time.
        table = np.array(lines).transpose(1, 2, 0, 3)
        self._lines = np.concatenate([table, table.mean(axis=3, keepdims=True)], axis=3).reshape(2, 2, -1)
        self._trees = np.array([entry.trees or (0, 0) for entry in entries]).T
        self._unit = np.array([entry.unit for entry in entries])
        self._low, self._high = np.array([entry.within or (-np.inf, np.inf) for entry in entries]).T
        self._widths = np.array([entry.widths * (bands // len(entry.widths)) for entry in entries])
        self._newest = np.array([self._on_clock(entry.newest) for entry in entries])
        self._trained = np.array([self._on_clock(entry.trained_through) for entry in entries])
        versions = dict.fromkeys(entry.model_version for entry in entries if entry.model_version is not None)
        self._versions = {name: float(code) for code, name in enumerate(versions)}
        self._version = np.array([self._versions.get(entry.model_version or "", np.nan) for entry in entries])
        self._fade = self._on_clock(saved.good_until), self._on_clock(saved.expires)

    def _on_clock(self, when: datetime | None) -> float:
        if when is None:
            return np.nan
        local = when.astimezone(ZoneInfo(self._saved.timezone)) if when.tzinfo else when
        return float(to_instant(local.replace(tzinfo=None), "UTC"))

    def apply(self, rows: Rows, prediction: Array, ends: Sequence[Array]) -> tuple[list[Array], Array]:
        """The corrected prediction and then each end; and which rows were corrected. The others stay as they are."""
        saved, found = self._saved, rows.places(None, self._places)
        assert found is not None
        place = known(found).astype(np.intp)
        time = rows.clock(saved.time)
        time = np.full(len(place), np.nan) if time is None else time
        issued = rows.clock(saved.issued_at) if saved.issued_at else None
        strength = self._strength(rows, place, time - saved.ahead * self._length if issued is None else issued)
        is_possible = (prediction >= 0) & (prediction <= 1) if saved.on == "logit" else np.isfinite(prediction)
        is_corrected = ~np.isnan(found) & (strength > 0) & is_possible
        own = np.where(is_corrected, prediction, 0.5)
        x, is_positive = logit(own) if saved.on == "logit" else own, np.isfinite(self._high[place])
        change = strength * self._change(rows, place, time, own, x)
        if saved.on == "logit":
            centre = np.where(change == 0, own, logistic(x + change))
        else:
            centre = np.where(is_positive, np.maximum(x + change, np.minimum(x, 0)), x + change)
        corrected = [np.where(is_corrected, centre, prediction)]
        if len(ends):
            widths = self._widths_of(place, None if issued is None else time - issued)
            below, above = (1 + strength * (widths - 1)) * interval_growth(own, centre, is_positive)
        for end in ends:
            moved = centre + (end - own) * np.where(end < own, below, above)
            # Zero bounds a lower end only where the model's own respects it.
            moved = np.where(is_positive & (end >= 0), np.maximum(moved, 0), moved)
            is_moved = is_corrected & ((centre != own) | (below != 1) | (above != 1))
            corrected.append(np.where(is_moved, moved, end))
        return corrected, is_corrected

    def _strength(self, rows: Rows, place: Array, made: Array) -> Array:
        """From 1 down to 0 as the corrections age, and 0 for the rows of another model."""
        saved, (good_until, expires) = self._saved, self._fade
        strength = known(np.minimum(np.maximum((expires - made) / max(expires - good_until, 1), 0), 1), 1.0)
        if saved.trained_through and (trained := rows.clock(saved.trained_through)) is not None:
            strength = strength * ~(np.abs(trained - self._trained[place]) > 1e6)
        if self._versions and (version := rows.places(saved.model_version, self._versions)) is not None:
            strength = strength * ((version == self._version[place]) | np.isnan(self._version[place]))
        return strength

    def _change(self, rows: Rows, place: Array, time: Array, prediction: Array, x: Array) -> Array:
        saved, slots = self._saved, SLOTS[self._saved.calendar]
        has_time, (near, far) = ~np.isnan(time), saved.leads
        slot = np.where(has_time, slot_of(known(time), saved.calendar), slots)
        lead = (time - self._newest[place]) / self._length
        distance = known(np.minimum(np.maximum((lead - near) / max(far - near, 1e-9), 0), 1), 0.5)
        at_near, at_far = self._lines.take(place * (slots + 1) + slot, axis=2)
        intercept, slope = at_near + distance * (at_far - at_near)
        inside = np.minimum(np.maximum(x, self._low[place]), self._high[place])
        change = intercept + (slope - 1) * inside
        if saved.forest and self._trees.any():
            inputs = [self._input(each, rows, place, time, prediction) for each in saved.forest.inputs]
            # The trees add up to about nothing, so the rest stands without them.
            if all(each is not None for each in inputs):
                change += saved.forest.predict(np.array(inputs)) * (
                    self._trees[0, place] + self._trees[1, place] * inside
                )
        return np.asarray(change * np.where(inside == x, 1, np.maximum(x, 0) / np.maximum(inside, 1e-300)))

    def _input(self, source: Input, rows: Rows, place: Array, time: Array, prediction: Array) -> Array | None:
        match source.kind:
            case "number":
                return rows.numbers(source.column or "")
            case "category" | "segment":
                return rows.places(source.column, source.codes)
            case "prediction":
                return np.asarray(prediction / self._unit[place])
            case "weekday":
                return np.where(np.isnan(time), np.nan, slot_of(known(time), "weekday"))
            case "hour":
                return np.where(np.isnan(time), np.nan, hour_of(known(time)))

    def _widths_of(self, place: Array, lead: Array | None) -> Array:
        """By side and row. Without a horizon, a row gets the mean over horizons."""
        if lead is None:
            return np.asarray(self._widths.mean(axis=1)[place].T)
        ahead = RHYTHMS[self._saved.period].ahead(known(lead))
        return np.asarray(
            self._widths[place, np.maximum(np.searchsorted(self._saved.horizons, ahead, "right") - 1, 0)].T
        )
