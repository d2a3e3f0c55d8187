"""From predictions to a posterior, on a linear model."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal, qmc

from scanengine.inference.calibration import calibrate, pressed_edges, quantiles
from scanengine.inference.prior import Interval, Normal, Prior
from scanengine.inference.problem import Problem, Setting
from scanengine.inference.samplers import SamplerSettings

CUBE = [Interval(0.0, 1.0)] * 2
FLAT = Prior(CUBE, CUBE)
SETTING = Setting("pca", "rbf", 2, seed=1)
EFFORT = SamplerSettings(chains=2, walkers=64, steps=80, ess=4000)
X = np.linspace(-1, 1, 8)
RESPONSE = np.array([1 + 0.5 * X, X + 0.6])
COVARIANCE = 0.05**2 * (np.eye(8) + 0.5)
BOX = [Interval(0.0, 1.0)] * 2


@pytest.fixture(scope="module")
def problem():
    unit = qmc.LatinHypercube(2, rng=0).random(40)
    value = unit @ RESPONSE
    data = np.array([0.45, 0.55]) @ RESPONSE + 0.03 * np.cos(5 * X)
    blocks, fitted = np.zeros(8, int), np.ones(8, bool)
    return Problem(FLAT, unit, value, value * np.nan, blocks, data, COVARIANCE, fitted)


def run(problem):
    return calibrate(problem.posterior(problem.fit(SETTING)), np.random.default_rng(0), EFFORT)


def closed_form(problem, prior_precision=(0, 0), prior_mean=(0, 0)):
    bins = problem.fitted
    weighted = RESPONSE[:, bins] @ np.linalg.inv(COVARIANCE[bins][:, bins])
    covariance = np.linalg.inv(weighted @ RESPONSE[:, bins].T + np.diag(prior_precision))
    pull = weighted @ problem.data[bins] + np.multiply(prior_precision, prior_mean)
    return covariance @ pull, covariance


def assert_gaussian(found, mean, covariance):
    draws, std = found.unit.reshape(-1, 2), np.sqrt(covariance.diagonal())
    assert found.chains.verdict.converged
    np.testing.assert_allclose((draws.mean(axis=0) - mean) / std, 0, atol=0.05)
    np.testing.assert_allclose((np.cov(draws.T) - covariance) / np.outer(std, std), 0, atol=0.06)
    np.testing.assert_allclose((found.mode - mean) / std, 0, atol=0.01)


def test_a_linear_gaussian_problem_gives_its_closed_form(problem):
    found, (mean, covariance) = run(problem), closed_form(problem)
    assert_gaussian(found, mean, covariance)
    density = multivariate_normal(mean @ RESPONSE, COVARIANCE).logpdf(problem.data)
    assert found.mode_log_density == pytest.approx(density, abs=0.01)
    residual = problem.data - mean @ RESPONSE
    assert found.mode_chi2 == pytest.approx(residual @ np.linalg.solve(COVARIANCE, residual), 0.01)
    with pytest.raises(AssertionError):
        uncorrelated = replace(problem, covariance=np.diag(COVARIANCE.diagonal()))
        assert_gaussian(run(uncorrelated), mean, covariance)


def test_a_normal_prior(problem):
    prior = Prior(BOX, [Normal(0, 1, 0.4, 0.02), BOX[1]])
    found = run(replace(problem, prior=prior))
    assert_gaussian(found, *closed_form(problem, (0.02**-2, 0), (0.4, 0)))


def test_unfitted_bins_do_not_count(problem):
    fitted = X < 0.6
    partial = replace(problem, fitted=fitted, data=np.where(fitted, problem.data, np.nan))
    assert_gaussian(run(partial), *closed_form(partial))


def test_a_fixed_parameter_gives_the_conditional(problem):
    found = run(replace(problem, prior=Prior(BOX, [BOX[0], 0.5])))
    mean, covariance = closed_form(problem, (0, 1e12), (0, 0.5))
    assert (found.unit[..., 1] == 0.5).all()
    assert found.mode[0] == pytest.approx(mean[0], abs=2e-4)
    assert found.unit[..., 0].var() == pytest.approx(covariance[0, 0], rel=0.06)


def test_the_mode_of_a_cut_posterior_is_its_edge_and_not_its_median(problem):
    prior = Prior(BOX, [Interval(0.46, 1.0), BOX[1]])
    found = run(replace(problem, prior=prior))
    draws = found.unit.reshape(-1, 2)
    assert found.mode[0] == pytest.approx(0.46)
    assert np.median(draws[:, 0]) > 0.47
    assert found.mode_log_density >= found.log_density.max()
    assert pressed_edges(draws, prior).tolist() == ["low", ""]


def test_a_flat_posterior_presses_on_no_edge():
    draws = np.random.default_rng(0).random((20_000, 2)) ** [1, 0.3]
    assert pressed_edges(draws, FLAT).tolist() == ["", "high"]


def test_each_peak_is_judged_by_its_own_width():
    rng, peak = np.random.default_rng(0), np.arange(20_000) % 2
    draws = abs(rng.normal(np.array([[0.05, 0.0], [0.95, 0.5]])[peak], 0.005))
    assert pressed_edges(draws, FLAT, peak=peak).tolist() == ["", "low"]


def test_a_prior_that_gathers_at_its_own_edge_is_not_pressed():
    prior = Prior(BOX, [Interval(0.01, 1.0, log=True)] * 2)
    z = np.random.default_rng(0).normal([0, -3], 1, (20_000, 2))
    assert pressed_edges(prior.to_unit(z), prior, z).tolist() == ["", "low"]


@pytest.mark.parametrize("factor", [1e-9, 1e6])
def test_the_units_of_the_data_do_not_matter(problem, factor):
    scaled = replace(
        problem,
        value=factor * problem.value,
        data=factor * problem.data,
        covariance=factor**2 * problem.covariance,
    )
    assert_gaussian(run(scaled), *closed_form(problem))


def test_quantile_errors_match_the_scatter_of_repeats():
    draws = np.random.default_rng(1).normal(size=(400, 2000))
    found = np.array([quantiles(row, np.array([0.05, 0.5]), 2000) for row in draws])
    np.testing.assert_allclose(found[:, 1].mean(axis=0), found[:, 0].std(axis=0), rtol=0.12)
