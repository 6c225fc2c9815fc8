import numpy as np
import pytest
from logs import weeks_of
from scipy.stats import poisson

import whenfit
from whenfit.aggregate.novelty import is_novel


@pytest.mark.parametrize(("among", "usual_among"), [(48, 512), (770, 15_000), (24, 100)])
def test_what_is_novel_is_rarer_than_its_bound_by_chance(among, usual_among):
    times, usual = np.meshgrid(np.arange(1, among + 1), np.arange(0, usual_among // 3, 7))
    novel = is_novel(times, np.array(among), usual, np.array(usual_among))
    chance = poisson.sf(times - 1, among * (usual + 1) / (usual_among + 1))
    assert novel.any()
    assert chance[novel].max() < np.exp(-12)


def test_a_new_default_gets_a_slot_among_many_repeated_values():
    rng = np.random.default_rng(0)
    weeks = [rng.integers(0, 12, 3000).astype(float) for _ in range(9)]
    weeks[-1][::20] = 4.5
    weeks[-1][1::6] = 4.5
    last = whenfit.monitor(weeks_of(*weeks)).columns.filter(column="x").row(-1, named=True)
    assert (last["default_value"], last["default_rate"]) == (4.5, pytest.approx(np.mean(weeks[-1] == 4.5)))
