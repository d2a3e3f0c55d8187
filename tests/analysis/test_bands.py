import numpy as np
import pytest
from scipy.stats import norm

from scanengine.analysis.bands import information_gain
from scanengine.analysis.predictive import predictive_bands
from scanengine.inference.assembly import CommonError
from scanengine.inference.quantities import PROBABILITIES, finite_quantiles

PRIOR = norm.ppf((np.arange(2**15) + 0.5) / 2**15)


def draws(mean, std):
    return np.random.default_rng(0).normal(mean, std, 8192)


@pytest.mark.parametrize(("mean", "std"), [(0, 1), (0.5, 0.8), (1, 0.3), (-1.5, 0.1), (0, 0.02)])
def test_the_gain_between_normals_matches_the_closed_form(mean, std):
    exact = (std**2 + mean**2 - 1) / 2 - np.log(std)
    assert information_gain(PRIOR, draws(mean, std)) == pytest.approx(exact, rel=0.02, abs=0.01)


def test_the_gain_does_not_depend_on_the_scale():
    posterior = draws(1, 0.3)
    assert information_gain(np.exp(5 * PRIOR), np.exp(5 * posterior)) == pytest.approx(
        information_gain(PRIOR, posterior)
    )


def test_values_of_finite_probability_count_as_such():
    assert information_gain(np.ones(2**15), np.ones(8192)) == 0
    posterior = np.arange(8192) < 0.9 * 8192
    exact = 0.9 * np.log(0.9 / 0.5) + 0.1 * np.log(0.1 / 0.5)
    assert information_gain(1.0 * (PRIOR > 0), 1.0 * posterior) == pytest.approx(exact, abs=0.02)


def test_bands_leave_out_what_is_not_finite():
    values = np.column_stack([draws(0, 1)] * 3)
    values[:100, 1], values[100:200, 1], values[:, 2] = np.nan, -np.inf, np.nan
    found = finite_quantiles(values)
    np.testing.assert_allclose(found[0], np.quantile(values[:, 0], PROBABILITIES))
    np.testing.assert_allclose(found[1], np.quantile(values[200:, 1], PROBABILITIES))
    assert np.isnan(found[2]).all() and np.isnan(information_gain(PRIOR, values[:, 2]))


def test_the_predictive_band_holds_the_emulators_error(linear):
    fit = linear.fit()
    none = CommonError(np.zeros(12), np.zeros(12))
    found = predictive_bands(fit.emulator, none, fit.unit, np.random.default_rng(0))
    own = (fit.unit @ linear.basis).var(axis=0)
    total = own + (linear.noise - fit.problem.covariance).diagonal()
    for quantiles, variance in ((found["quantiles"], total), (found["parameter_quantiles"], own)):
        scores = (quantiles - 1 - (fit.mode @ linear.basis)[:, None]) / np.sqrt(variance)[:, None]
        assert abs(scores - norm.ppf(PROBABILITIES)).max() < 0.1
    assert (total > 1.5 * own).all()
