"""Which inputs have moved, alone or together, and how much the model depends on them."""

import numpy as np
import polars as pl

from whenfit.config.words import listed
from whenfit.diagnose.findings import Finding
from whenfit.monitoring.metrics import Evidence
from whenfit.stats.arrays import fill_nan, median, pick
from whenfit.stats.frames import lists_of_structs, structs

MOVED, _MOST_LISTED = 0.1, 5
_JOINT_CHANGE, _JOINT_ERRORS = 0.3, 4.5


class Shifts:
    """Arrays are by segment, and then by feature."""

    def __init__(self, evidence: Evidence) -> None:
        scope, self._threshold = evidence.scope, evidence.alarm.psi_threshold
        self._names = np.array([column.name for column in scope.columns[:-1]], dtype=object)
        is_whole = (evidence.inputs["rows"] > 0) & ~evidence.maturity.partial
        latest = np.argsort(is_whole, axis=1, kind="stable")[:, -3:]
        at = np.arange(len(latest))[:, None], latest
        recent = np.stack([track.psi[at] for track in evidence.tracks], axis=1)
        recent = np.where(is_whole[at][:, None], fill_nan(recent), np.nan)
        self.is_alert = pick(evidence.psi, latest[:, -1]) >= self._threshold
        self.psi = fill_nan(median(recent[:, :-1]))
        self.has_shifted = (self.psi >= self._threshold).any(axis=1)
        self._importance = np.full(self.psi.shape, np.nan)
        self._pair, self._correlations = (
            np.full((2, len(self.psi)), "", dtype=object),
            np.full((2, len(self.psi)), np.nan),
        )
        self.is_joint = np.zeros(len(self.psi), dtype=bool)
        if shapes := evidence.shapes:
            places = np.array([scope.columns.index(column) for column in shapes.columns])
            self._importance[:, places] = shapes.importance
            before, now = (each.reshape(len(self.psi), -1) for each in (shapes.before, shapes.now))
            change = np.abs(np.arctanh(0.99 * now) - np.arctanh(0.99 * before))
            # Two features that each look as they did, and no longer go together as they did.
            is_calm = self.psi[:, places] < MOVED
            is_real = (np.abs(now - before) >= _JOINT_CHANGE) & (change >= _JOINT_ERRORS * shapes.noise[:, None])
            is_real &= (is_calm[:, :, None] & is_calm[:, None]).reshape(is_real.shape)
            pair, self.is_joint = np.argmax(np.where(is_real, change, 0), axis=1), is_real.any(axis=1)
            self._pair = np.sort(self._names[places[np.array(np.divmod(pair, len(places)))]], axis=0)
            self._correlations = np.array([pick(before, pair), pick(now, pair)], dtype=np.float64)
        # PSI grows as the square of a shift, so its root times the importance is the move in the prediction.
        self._order = np.argsort(-np.sqrt(self.psi) * (fill_nan(self._importance, 1) + 0.01), axis=1, kind="stable")

    def shifted(self, s: int, threshold: float = np.inf) -> list[str]:
        """Those past the alarm's threshold or this one, the most consequential first."""
        return [self._names[place] for place in self._order[s] if self.psi[s, place] >= min(threshold, self._threshold)]

    def pair(self, s: int) -> list[str]:
        return list(self._pair[:, s])

    def say_joint(self, s: int) -> str:
        before, now = self._correlations[:, s]
        change = f"their correlation has gone from {before:z.2f} to {now:z.2f}"
        return f"{listed(self.pair(s))} each look as they did, but {change}"

    def finding(self) -> Finding:
        psi, importance = (np.take_along_axis(each, self._order, axis=1) for each in (self.psi, self._importance))
        has_moved, names = psi >= min(MOVED, self._threshold), self._names[self._order]
        has_moved &= has_moved.cumsum(axis=1) <= _MOST_LISTED

        def say(s: int) -> str:
            moved = [
                f"{name} (PSI {index:.2f}" + (")" if np.isnan(weight) else f", importance {weight:.2f})")
                for name, index, weight in zip(
                    *(each[s, has_moved[s]] for each in (names, psi, importance)), strict=True
                )
            ]
            clauses = [
                f"Shifted inputs, by their effect on the predictions: {listed(moved, most=_MOST_LISTED)}"
            ] * bool(moved)
            return "; ".join(clauses + [self.say_joint(s)] * int(self.is_joint[s]))

        (first, second), (before, now) = self._pair, self._correlations
        columns = {
            "alert": pl.Series(self.is_alert),
            "drivers": lists_of_structs(has_moved, column=names, psi=psi, importance=importance),
            "joint_shift": structs(self.is_joint, first=first, second=second, before=before, now=now),
        }
        return Finding(columns, say)
