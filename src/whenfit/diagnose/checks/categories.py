"""Categories that are renamed: new ones take the place of old ones that vanish."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.checks.check import Break, facts_by_run
from whenfit.diagnose.checks.column_group import ColumnCheck, ColumnGroup
from whenfit.diagnose.runs import Runs
from whenfit.stats.arrays import Array, carried, fill_nan, last_true, pick, ratio


@dataclass(frozen=True)
class RenamedCategories(ColumnCheck):
    """`held` is the rows by series, category and period, with the rare categories together in the last place."""

    name = "renamed_categories"
    min_share: float = 0.04
    """Of the rows, in new categories."""
    min_share_among_many: float = 0.15
    many: int = 8
    common_share: float = 0.005
    """Among more than `many` categories of this share, a few are always coming and going."""
    telling_rows: int = 12
    """A category that should have had this many rows is not absent by chance."""
    max_onsets: int = 2
    """Campaigns and app versions arrive more often; such a column has no fixed names to break."""
    rollout_periods: int = 2
    """A renaming is done within these."""
    recent_periods: int = 4
    """These give each category's usual share."""
    gone_ratio: float = 0.05
    """A category at this much of its usual share has vanished, but for stragglers."""
    min_replaced: float = 0.6
    """The vanished categories had at least this much of the new ones' share. Otherwise the new ones are additions."""

    def run(self, group: ColumnGroup) -> Iterator[Break]:
        series = group.series
        if series.column.numeric or series.column.is_identifier:
            return
        present, periods = series.present, np.arange(series.present.shape[1])
        held = np.concatenate([series.held, (present - series.held.sum(axis=1))[:, None]], axis=1)
        first_seen = np.where(held.any(axis=2), np.argmax(held > 0, axis=2), len(periods))
        if not (onsets := self._onsets(held, present, first_seen)):
            return
        onsets = onsets.where(group.was_varied(onsets))

        # From here, arrays lead with the onset.
        held, present, start = held[onsets.row], present[onsets.row], onsets.start[:, None]
        is_new = (first_seen[onsets.row] >= start) & (first_seen[onsets.row] <= start + 1)
        usual = self._usual_shares(held, present, start)
        is_gone = held <= self.gone_ratio * usual[..., None] * present[:, None]
        new_share = ratio((held * is_new[..., None]).sum(axis=1), present)
        gone_share = (is_gone * usual[..., None]).sum(axis=1)
        has_many = (usual > self.common_share).sum(axis=1, keepdims=True) > self.many
        min_share = np.where(has_many, self.min_share_among_many, self.min_share)
        is_replaced = (new_share >= min_share) & (gone_share >= self.min_replaced * new_share)

        runs = Runs.of((carried(np.where(present > 0, is_replaced, np.nan)) == 1) & (periods >= start))
        is_prompt = runs.start <= onsets.start[runs.row] + self.rollout_periods
        lost_rows = runs.during(gone_share * present) * runs.length
        runs = runs.where(is_prompt & (lost_rows >= self.telling_rows))

        onset = runs.row
        last = last_true((present[onset] > 0) & (periods < runs.stop[:, None]))
        names = np.concatenate([series.values[onsets.row[onset]], np.full((len(runs), 1), None)], axis=1)
        new = pick(names, np.argmax(held[onset, :, last] * is_new[onset], axis=1))
        old = pick(names, np.argmax(is_gone[onset, :, last] * usual[onset], axis=1))
        found = facts_by_run(facts.NewCategories, runs, new=new, old=old, share=runs.during(new_share))
        yield from group.breaks("renamed_categories", Runs(onsets.row[onset], onsets.start[onset], runs.stop), found)

    def _onsets(self, held: Array, present: Array, first_seen: Array) -> Runs:
        """The periods in which new categories took a share that they could not have had unseen before."""
        periods = present.shape[1]
        # A category that arrives late in a period shows its share only in the next.
        first_two = np.minimum(first_seen, periods - 1), np.minimum(first_seen + 1, periods - 1)
        first_share = np.fmax(*(ratio(pick(held, at), np.take_along_axis(present, at, axis=1)) for at in first_two))
        arrivals = np.zeros((len(held), periods + 1))
        np.add.at(arrivals, (np.arange(len(held))[:, None], first_seen), fill_nan(first_share))
        new_share, earlier_rows = arrivals[:, :-1], present.cumsum(axis=1) - present
        onsets = Runs.of((new_share >= self.min_share) & (new_share * earlier_rows >= self.telling_rows))
        is_rare = np.bincount(onsets.row)[onsets.row] <= self.max_onsets
        return onsets.where(is_rare & (onsets.length <= self.rollout_periods))

    def _usual_shares(self, held: Array, present: Array, start: Array) -> Array:
        occupied = np.cumsum(present > 0, axis=1)
        is_recent = occupied >= np.take_along_axis(occupied, start, axis=1) - self.recent_periods
        is_recent &= np.arange(present.shape[1]) < start
        return ratio((held * is_recent[:, None]).sum(axis=2), (present * is_recent).sum(axis=1, keepdims=True))
