"""A fit with the estimated correlation has about the error that it states, from few batches too."""

import numpy as np
import pytest

from scanengine.spectra.columns import Columns
from scanengine.spectra.correlation import correlation, estimated_correlation
from scanengine.spectra.merge import merge

BIN, ALONE = np.arange(30), np.eye(30)
HISTOGRAMS = [slice(start, start + 10) for start in (0, 10, 20)]
TOGETHER = BIN[:, None] // 10 == BIN // 10
TRUTHS = {
    "independent": ALONE,
    "all alike": 0.7 * ALONE + 0.3,
    "neighbours": 0.7 ** abs(BIN[:, None] - BIN) * TOGETHER,
    "each histogram": 0.5 * ALONE + 0.5 * TOGETHER,
    "the same bin of each": 0.2 * ALONE + 0.8 * (BIN[:, None] % 10 == BIN % 10),
}
EFFECTS = np.array([np.ones(30), 1 + BIN % 10, BIN < 10]).T  # of a parameter on the bins


def scatter(truth, batches, rng):
    rows = rng.multivariate_normal(np.zeros(len(truth)), truth, batches)
    return rows - rows.mean(axis=0)


def pulls(estimate, truth, batches):
    """Return a linear fit's true error over the stated one, in closed form for each estimate."""
    rng, of_data, ratios = np.random.default_rng(1), 0.01 * ALONE, []
    for _ in range(100):
        weights = np.linalg.solve(estimate(scatter(truth, batches, rng)) + of_data, EFFECTS)
        true = np.sum(weights * ((truth + of_data) @ weights), axis=0)
        ratios.append(true / np.sum(weights * EFFECTS, axis=0))
    return np.sqrt(np.mean(ratios, axis=0))


@pytest.mark.parametrize("truth", TRUTHS.values(), ids=TRUTHS)
@pytest.mark.parametrize(("batches", "limit"), [(10, 1.5), (40, 1.25), (400, 1.1)])
def test_a_fit_has_about_the_error_that_it_states(truth, batches, limit):
    found = pulls(lambda rows: estimated_correlation(rows, HISTOGRAMS), truth, batches)
    assert 1 / limit < found.min() <= found.max() < limit


@pytest.mark.parametrize("batches", [10, 40])
def test_neither_the_batches_own_matrix_nor_none_would_do(batches):
    def own(rows):
        return correlation(rows, np.linalg.norm(rows, axis=0))

    assert pulls(own, ALONE, batches).min() > 3
    assert pulls(lambda _: ALONE, TRUTHS["all alike"], batches).min() > 1.5


def test_bins_without_noise_are_left_alone():
    rows = scatter(TRUTHS["all alike"], 12, np.random.default_rng(2))
    rows[:, :10], rows[:, 13] = 0, np.nan
    found, is_quiet = estimated_correlation(rows, HISTOGRAMS), (BIN < 10) | (BIN == 13)
    np.testing.assert_array_equal(found[is_quiet], ALONE[is_quiet])
    np.testing.assert_allclose(found.diagonal(), 1)
    assert np.linalg.eigvalsh(found).min() > 0.01


def test_a_references_covariance_has_noise_in_every_direction():
    """Many strata do not make up for few batches if one of them has nearly all of the noise."""
    rng, size = np.random.default_rng(3), np.array([1, *[1e-3] * 9])[:, None, None]
    sums = 100 + size * rng.normal(size=(10, 10, 30))
    rows = np.concatenate([np.broadcast_to([100, 100, 1, 1], (10, 10, 4)), sums], axis=-1)
    spectrum = merge(rows, Columns({"y": 30}, False), covariance=True)
    np.testing.assert_allclose(spectrum.covariance.diagonal(), spectrum.variance)
    std = np.sqrt(spectrum.variance)
    assert np.linalg.eigvalsh(spectrum.covariance / np.outer(std, std)).min() > 0.3
