"""Categories that are renamed: new ones take the place of old ones that vanish."""

from collections.abc import Callable, Iterator

import numpy as np

from whenfit.diagnose.checks import facts
from whenfit.diagnose.runs import Found, Runs, facts_by_run
from whenfit.monitoring.metrics import ColumnSeries
from whenfit.stats.arrays import Array, carried, fill_nan, last_true, pick, ratio

_LEAST_SHARE, _LEAST_SHARE_AMONG_MANY, _MANY = 0.04, 0.15, 8
# A category that should have had this many rows is not absent by chance.
_TELLING_ROWS = 12
_RECENT_PERIODS = 4


def find_renamings(track: ColumnSeries, was_varied: Callable[[Runs], Array]) -> Iterator[Found]:
    present, periods = track.present, track.present.shape[1]
    held = np.concatenate([track.held, (present - track.held.sum(axis=1))[:, None]], axis=1)
    first_seen = np.where(held.any(axis=2), np.argmax(held > 0, axis=2), periods)
    # A category that arrives late in a period shows its share only in the next.
    arrivals = np.zeros((len(held), periods + 1))
    arrival = np.minimum(first_seen, periods - 1), np.minimum(first_seen + 1, periods - 1)
    arrived = np.fmax(*(ratio(pick(held, at), np.take_along_axis(present, at, axis=1)) for at in arrival))
    np.add.at(arrivals, (np.arange(len(held))[:, None], first_seen), fill_nan(arrived))
    earlier_rows = present.cumsum(axis=1) - present
    onsets = Runs.of((arrivals[:, :-1] >= _LEAST_SHARE) & (arrivals[:, :-1] * earlier_rows >= _TELLING_ROWS))
    # Campaigns and app versions come and go; such a column has no fixed names to break.
    onsets = onsets.where((np.bincount(onsets.row)[onsets.row] <= 2) & (onsets.stop - onsets.start <= 2))
    if not onsets:
        return
    onsets = onsets.where(was_varied(onsets))

    held, present, start = held[onsets.row], present[onsets.row], onsets.start[:, None]
    is_new = (first_seen[onsets.row] >= start) & (first_seen[onsets.row] <= start + 1)
    occupied = np.cumsum(present > 0, axis=1)
    is_recent = (np.arange(periods) < start) & (occupied >= np.take_along_axis(occupied, start, 1) - _RECENT_PERIODS)
    usual = ratio((held * is_recent[:, None]).sum(axis=2), (present * is_recent).sum(axis=1, keepdims=True))
    is_gone = held <= 0.05 * usual[..., None] * present[:, None]
    new_share, gone_share = ratio((held * is_new[..., None]).sum(axis=1), present), (is_gone * usual[..., None]).sum(1)
    # Among many categories, a few are always coming and going.
    least = np.where((usual > 0.005).sum(axis=1, keepdims=True) > _MANY, _LEAST_SHARE_AMONG_MANY, _LEAST_SHARE)
    replaced = (new_share >= least) & (gone_share >= 0.6 * new_share)
    replaced = (carried(np.where(present > 0, replaced, np.nan)) == 1) & (np.arange(periods) >= start)

    runs = Runs.of(replaced)
    lost_rows = runs.during(gone_share * present) * (runs.stop - runs.start)
    runs = runs.where((runs.start <= onsets.start[runs.row] + 2) & (lost_rows >= _TELLING_ROWS))
    onset, share = runs.row, runs.during(new_share)
    last = last_true((present[onset] > 0) & (np.arange(periods) < runs.stop[:, None]))
    new = np.argmax(held[onset, :, last] * is_new[onset], axis=1)
    old = np.argmax(is_gone[onset, :, last] * usual[onset], axis=1)

    names = np.concatenate([track.values[onsets.row[onset]], np.full((len(runs), 1), None)], axis=1)
    found = facts_by_run(facts.NewCategories, runs, new=pick(names, new), old=pick(names, old), share=share)
    yield "renamed_categories", Runs(onsets.row[onset], onsets.start[onset], runs.stop), found
