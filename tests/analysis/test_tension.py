from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from scanengine.analysis import tension as module
from scanengine.analysis.tension import goodness, significance, tension, tension_limit
from scanengine.inference.discrepancy import SIZES, infer_term
from scanengine.inference.residuals import Residuals, overall_shift


def exact_tension(linear, data, bins):
    miss, covariance = data - linear.marginal.mean, linear.marginal.cov
    rest = np.linalg.solve(covariance[np.ix_(~bins, ~bins)], miss[~bins])
    return miss @ np.linalg.solve(covariance, miss) - miss[~bins] @ rest


@pytest.mark.parametrize("left_out", [False, True])
def test_tension_is_the_conditional_chi_square(linear, left_out):
    for bins in linear.sets:
        fit = linear.fit(fitted=~bins) if left_out else linear.fit()
        chi2, unit, _ = tension(fit, bins, np.random.default_rng(0))
        assert chi2 == pytest.approx(exact_tension(linear, fit.problem.data, bins), rel=0.06)
        without = linear.fit(fitted=~bins).unit
        assert (abs(unit.mean(0) - without.mean(0)) < 0.12 * without.std(0)).all()


def test_the_markov_chains_that_stand_by_give_the_same(linear, monkeypatch):
    lost = type("Lost", (), {"ess": [1.0]})
    monkeypatch.setattr(module, "importance_sample", lambda *_: lost)
    chi2, _, ess = tension(linear.fit(), linear.sets[0], np.random.default_rng(0))
    exact = exact_tension(linear, linear.problem.data, linear.sets[0])
    assert chi2 == pytest.approx(exact, rel=0.06) and ess > 1000


def test_a_set_that_fits_alone_but_at_other_parameters_is_in_tension(linear):
    bins = linear.sets[1]
    data = linear.problem.data + bins * 0.3 * linear.basis[0]
    chi2, *_ = tension(linear.fit(data=data), bins, np.random.default_rng(0))
    assert chi2 == pytest.approx(exact_tension(linear, data, bins), rel=0.1)
    assert significance(np.array(chi2), np.array(4))[1] > 3


def test_a_lone_data_set_has_nothing_to_disagree_with(linear):
    bins = linear.sets[0]
    assert np.isnan(tension(linear.fit(fitted=bins), bins, np.random.default_rng(0))[0])


def test_goodness_of_fit_uses_the_sets_own_covariance(linear):
    fit, bins = linear.fit(), linear.sets[2]
    miss = (fit.problem.data - 1 - np.vstack([fit.mode, fit.unit]) @ linear.basis)[:, bins]
    chi2 = np.vecdot(miss, miss @ np.linalg.inv(linear.noise[np.ix_(bins, bins)]))
    found, p_value = goodness(fit, bins)
    assert found == pytest.approx(chi2[0])
    assert p_value == pytest.approx(stats.chi2.sf(chi2[1:], 4).mean(), abs=0.02)
    spoilt = linear.fit(data=fit.problem.data + 0.3 * bins * (-1) ** np.arange(12))
    assert goodness(spoilt, bins)[1] < 1e-4


def test_significance_outlasts_an_underflowing_p_value():
    sigma = np.array([0, 1, 3, 30, 60, np.nan])
    np.testing.assert_allclose(significance(sigma**2, np.ones(6))[1], sigma, rtol=1e-5)


def test_a_pull_is_the_posterior_of_the_nuisance_parameter(linear):
    fit = linear.fit(data=linear.problem.data + 2 * linear.shared)
    link = overall_shift(linear.shared, np.outer(linear.shared, linear.shared))[None]
    residuals = Residuals(fit.problem, fit.emulator, fit.unit)
    gain = np.linalg.solve(linear.marginal.cov, linear.shared)
    exact = gain @ (fit.problem.data - linear.marginal.mean)
    assert residuals.expected(link)[0] == pytest.approx(exact, abs=0.01)
    variance = residuals.spread(link, np.eye(1))[0, 0]
    assert variance == pytest.approx(1 - gain @ linear.shared, rel=0.02)


def test_the_overall_shift_of_independent_errors_is_their_normalised_sum():
    shift = np.array([1.0, -2.0, 0.0, 4.0])
    np.testing.assert_allclose(overall_shift(shift, np.diag(shift**2)), shift / 3**0.5)


@pytest.mark.parametrize("size", [0.0, 0.3])
def test_the_posterior_of_the_discrepancys_size_matches_the_closed_form(linear, size):
    data = linear.problem.data + size * np.random.default_rng(3).normal(size=12)
    problem, marginal = replace(linear.problem, data=data), linear.marginal
    rng = np.random.default_rng(0)
    (found,), (error,), converged = infer_term(problem, linear.emulator, [np.eye(12)], SIZES, rng)
    widened = (marginal.cov + each**2 * np.eye(12) for each in SIZES)
    exact = np.array([stats.multivariate_normal(marginal.mean, c).pdf(data) for c in widened])
    assert converged
    assert (abs(found - exact / exact.sum()) < 4 * error + 1e-4).all()
    assert (SIZES[np.searchsorted(found.cumsum(), 0.5)] > 0.1) == bool(size)


def test_many_sound_data_sets_rarely_pass_the_limit():
    sigma = abs(np.random.default_rng(0).standard_normal((4000, 52)))
    assert np.mean(sigma.max(axis=1) > tension_limit(sigma[0])) == pytest.approx(0.05, abs=0.011)
    assert np.mean(sigma.max(axis=1) > 3) > 0.1 and tension_limit(sigma[0, :5]) == 3
