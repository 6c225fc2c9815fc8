"""One prediction column's corrections as arrays, and their arithmetic. It needs NumPy alone."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Protocol
from zoneinfo import ZoneInfo

import numpy as np

from whenfit.stats.arrays import Array, fill_nan, logistic, logit
from whenfit.stats.corrections.forest import Input
from whenfit.stats.corrections.spellings import with_plain_spellings
from whenfit.stats.corrector.rows import SLOTS, Calendar
from whenfit.stats.periods import DAY, HOUR, RHYTHMS, to_instant

if TYPE_CHECKING:
    from whenfit.stats.corrections.format import Corrections, Entry

LARGEST_GROWTH = 4.0
"""Of an interval with its prediction. A prediction near zero may be multiplied by far more, and sets no scale."""
SAME_TIME = 1e6
"""In microseconds. Some stores drop the fractions of a second."""


class Rows(Protocol):
    """The rows to correct. A method gives None where they lack the column."""

    def places(self, column: str | None, names: dict[str, float]) -> Array | None:
        """What `names` gives for each row's text, else NaN. The column None is the segment."""

    def numbers(self, column: str) -> Array | None: ...

    def clock(self, column: str) -> Array | None:
        """Microseconds since 1970 on the clocks of the log's time zone, as floats."""


def on_clock(when: datetime | None, timezone: str) -> float:
    """As `Rows.clock` gives it."""
    if when is None:
        return np.nan
    local = when.astimezone(ZoneInfo(timezone)) if when.tzinfo else when
    return float(to_instant(local.replace(tzinfo=UTC), "UTC"))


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


class EntryArrays:
    """Its arrays go by entry, with NaN or an infinity for what an entry lacks."""

    def __init__(self, saved: "Corrections", entries: Sequence["Entry"]) -> None:
        self._saved, self._length = saved, RHYTHMS[saved.period].length
        self.places = with_plain_spellings({entry.segment: float(place) for place, entry in enumerate(entries)})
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
        self.lines = np.concatenate([table, table.mean(axis=3, keepdims=True)], axis=3).reshape(2, 2, -1)
        self.trees = np.array([entry.trees or (0, 0) for entry in entries]).T
        self.unit = np.array([entry.unit for entry in entries])
        self.low, self.high = np.array([entry.within or (-np.inf, np.inf) for entry in entries]).T
        # By entry, band and side, and likewise with the mean.
        widths = np.array([entry.widths * (bands // len(entry.widths)) for entry in entries])
        self.widths = np.concatenate([widths, widths.mean(axis=1, keepdims=True)], axis=1)
        self.newest = np.array([on_clock(entry.newest, saved.timezone) for entry in entries])
        self.trained = np.array([on_clock(entry.trained_through, saved.timezone) for entry in entries])
        versions = dict.fromkeys(entry.model_version for entry in entries if entry.model_version is not None)
        self.versions = with_plain_spellings({name: float(code) for code, name in enumerate(versions)})
        self.version = np.array(
            [np.nan if each.model_version is None else self.versions[each.model_version] for each in entries]
        )
        self.fade = on_clock(saved.good_until, saved.timezone), on_clock(saved.expires, saved.timezone)

        # A column is read only where it matters, so that no other can cause an error.
        self.forest = saved.forest if self.trees.any() else None
        self.fades = bool(saved.good_until and saved.expires)
        self.checks_training = not np.isnan(self.trained).all()
        self.has_leads = bool((table[0] != table[1]).any())
        self.has_calendar = bool((table != table[..., :1]).any())
        self.has_horizons = bool((widths != widths[:, :1]).any())
        has_clock_inputs = self.forest and any(each.kind in ("weekday", "hour") for each in self.forest.inputs)
        self._reads_time = any([self.fades, self.has_leads, self.has_calendar, self.has_horizons, has_clock_inputs])

    def apply(self, rows: Rows, prediction: Array, ends: Sequence[Array]) -> tuple[list[Array], Array]:
        """The corrected prediction and then each end; and which rows were corrected. The others stay as they are."""
        saved, found = self._saved, rows.places(None, self.places)
        assert found is not None
        place = fill_nan(found).astype(np.intp)
        time = rows.clock(saved.time) if self._reads_time else None
        time = np.full(len(place), np.nan) if time is None else time
        issued = rows.clock(saved.issued_at) if saved.issued_at and (self.fades or self.has_horizons) else None
        strength = self._strength(rows, place, time - saved.ahead * self._length if issued is None else issued)
        is_possible = (prediction >= 0) & (prediction <= 1) if saved.on == "logit" else np.isfinite(prediction)
        is_corrected = ~np.isnan(found) & (strength > 0) & is_possible
        own = np.where(is_corrected, prediction, 0.5)
        x, is_positive = logit(own) if saved.on == "logit" else own, np.isfinite(self.high[place])
        change = strength * self._change(rows, place, time, own, x)
        if saved.on == "logit":
            centre = np.where(change == 0, own, logistic(x + change))
        else:
            centre = np.where(is_positive, np.maximum(x + change, np.minimum(x, 0)), x + change)
        corrected = [np.where(is_corrected, centre, prediction)]
        if len(ends):
            widths = self._widths_of(place, None if issued is None else time - issued)
            below, above = (1 + strength * (widths - 1)) * interval_growth(own, centre, is_positive)
            is_moved = is_corrected & ((centre != own) | (below != 1) | (above != 1))
        for end in ends:
            gap = (logit(end) if saved.on == "logit" else end) - x
            gap = gap * np.where(gap < 0, below, above)
            if saved.on == "logit":
                moved = logistic(x + change + gap)
            else:
                # Zero bounds a lower end only where the model's own respects it.
                moved = np.where(is_positive & (end >= 0), np.maximum(centre + gap, 0), centre + gap)
            corrected.append(np.where(is_moved, moved, end))
        return corrected, is_corrected

    def _strength(self, rows: Rows, place: Array, made: Array) -> Array:
        """From 1 down to 0 as the corrections age, and 0 for the rows of another model."""
        saved, (good_until, expires) = self._saved, self.fade
        strength = fill_nan(np.minimum(np.maximum((expires - made) / max(expires - good_until, 1), 0), 1), 1.0)
        if (
            saved.trained_through
            and self.checks_training
            and (trained := rows.clock(saved.trained_through)) is not None
        ):
            strength = strength * ~(np.abs(trained - self.trained[place]) > SAME_TIME)
        if (
            saved.model_version
            and self.versions
            and (version := rows.places(saved.model_version, self.versions)) is not None
        ):
            strength = strength * ((version == self.version[place]) | np.isnan(self.version[place]))
        return strength

    def _change(self, rows: Rows, place: Array, time: Array, prediction: Array, x: Array) -> Array:
        saved, slots = self._saved, SLOTS[self._saved.calendar]
        has_time, (near, far) = ~np.isnan(time), saved.leads
        slot = np.where(has_time, slot_of(fill_nan(time), saved.calendar), slots)
        lead = (time - self.newest[place]) / self._length
        distance = fill_nan(np.minimum(np.maximum((lead - near) / max(far - near, 1e-9), 0), 1), 0.5)
        at_near, at_far = self.lines.take(place * (slots + 1) + slot, axis=2)
        intercept, slope = at_near + distance * (at_far - at_near)
        inside = np.minimum(np.maximum(x, self.low[place]), self.high[place])
        change = intercept + (slope - 1) * inside
        if self.forest:
            inputs = [self._input(each, rows, place, time, prediction) for each in self.forest.inputs]
            # The trees add up to about nothing, so the rest stands without them.
            if all(each is not None for each in inputs):
                change += self.forest.predict(np.array(inputs)) * (self.trees[0, place] + self.trees[1, place] * inside)
        return np.asarray(change * np.where(inside == x, 1, np.maximum(x, 0) / np.maximum(inside, 1e-300)))

    def _input(self, source: Input, rows: Rows, place: Array, time: Array, prediction: Array) -> Array | None:
        match source.kind:
            case "number":
                return rows.numbers(source.column or "")
            case "category" | "segment":
                return rows.places(source.column, source.spelt_codes)
            case "prediction":
                return np.asarray(prediction / self.unit[place])
            case "weekday":
                return np.where(np.isnan(time), np.nan, slot_of(fill_nan(time), "weekday"))
            case "hour":
                return np.where(np.isnan(time), np.nan, hour_of(fill_nan(time)))

    def _widths_of(self, place: Array, lead: Array | None) -> Array:
        """By side and row. Without a horizon, a row gets the mean over horizons."""
        if lead is None:
            return np.asarray(self.widths[place, -1].T)
        ahead = RHYTHMS[self._saved.period].ahead(fill_nan(lead))
        band = np.maximum(np.searchsorted(self._saved.horizons, ahead, "right") - 1, 0)
        return np.asarray(self.widths[place, np.where(np.isnan(lead), -1, band)].T)
