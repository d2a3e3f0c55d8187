"""Bins that are missing in one region of the design."""

import numpy as np
from scipy.stats import qmc

from scanengine.emulation.bases.noise_aware import NoiseAware
from scanengine.emulation.emulator import fit_emulator
from scanengine.emulation.gaps import group_by_gaps

X = np.linspace(0, 1, 20)
UNIT = qmc.LatinHypercube(3, rng=0).random(80)
GAPS = {
    "one edge": lambda unit: (unit[:, :1] > 0.6) & (X > 0.5),
    "a staircase": lambda unit: unit[:, :1] > 1.1 - 0.65 * X,
}


def curves(unit):
    return np.sin(3 * unit[:, :1] + 6 * X * unit[:, 1:2] + 5 * X) + unit[:, 2:] * X


def fitted(missing, **settings):
    value = np.where(missing, np.nan, np.random.default_rng(1).normal(curves(UNIT), 0.01))
    return fit_emulator(UNIT, value, np.full_like(value, 0.01), seed=1, **settings)


def pull_width(gap):
    fresh = np.random.default_rng(2).random((1000, 3))
    value, std = fitted(gap(UNIT)).predict(fresh)
    return np.sqrt(np.mean(((value - curves(fresh)) / std)[gap(fresh)] ** 2))


def test_the_errors_in_a_gap_cover_the_misses(monkeypatch):
    # The misses of an extrapolation are a few independent numbers. Three of unit variance have a
    # width above 2 less than once in a hundred.
    assert max(map(pull_width, GAPS.values())) < 2
    monkeypatch.setattr(NoiseAware, "minds_gaps", False)
    assert max(map(pull_width, GAPS.values())) > 2


def test_the_groups_stay_one_block_with_one_count_of_components():
    missing = GAPS["one edge"](UNIT)
    whole, fewer = (fitted(missing, kernel="rbf", n_pc=count) for count in (5, 3))
    assert whole.rank.tolist() == [0, 1, 2, 3, 4] and not whole.block.any()
    assert whole.explained_variance.sum() <= 1
    np.testing.assert_array_equal(whole.truncated(3).predict(UNIT), fewer.predict(UNIT))


def test_only_values_that_are_missing_together_make_a_gap():
    rng = np.random.default_rng(3)
    assert not group_by_gaps(UNIT, rng.random((80, 20)) < 0.3).any()
    assert group_by_gaps(UNIT, GAPS["one edge"](UNIT)).tolist() == [0] * 10 + [1] * 10
    ragged = (UNIT[:, :1] > 0.5) & (rng.random((80, 2000)) < 0.8)
    assert len(np.unique(group_by_gaps(UNIT, ragged))) <= 10
