"""The default emulator: its average, its logarithms, and what it does with many points or bins."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import qmc

from scanengine.emulation.bases import noise_aware
from scanengine.emulation.emulator import fit_emulator
from scanengine.emulation.gp import powers
from scanengine.emulation.gp.process import Processes

PT = np.geomspace(10, 400, 24)


def spectrum(unit):
    return (1 + unit[:, :1]) * ((PT + 5 * unit[:, 2:3]) / 10) ** -(4 + 2 * unit[:, 1:2])


def test_a_falling_spectrum_is_emulated_in_the_logarithm():
    rng = np.random.default_rng(0)
    unit, fresh = qmc.LatinHypercube(3, rng=rng).random(50), rng.random((500, 3))
    error = 0.03 * spectrum(unit)
    value = rng.normal(spectrum(unit), error)

    def miss(**settings):
        predicted = fit_emulator(unit, value, error, seed=1, **settings).predict(fresh)[0]
        return np.sqrt(np.mean((predicted / spectrum(fresh) - 1) ** 2))

    # Least squares would fit an offset and three loadings in each bin, and a quadratic for each
    # of three scores. The limit is three standard deviations above the miss that it leaves.
    unknowns = 4 * len(PT) + 3 * 10
    limit = 0.03 * np.sqrt(unknowns / value.size) * (1 + 3 / np.sqrt(2 * unknowns))
    assert miss() < limit < miss(transform="none")


@pytest.mark.parametrize("edge", [0, 1])
def test_a_root_is_taken_of_a_parameter_with_a_singular_edge(monkeypatch, edge):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 10)
    unit, fresh = qmc.LatinHypercube(2, rng=rng).random(60), rng.random((500, 2))

    def model(unit, power=0.5):
        return np.abs(unit[:, :1] - edge) ** power * (1 + x) + np.sin(2 * unit[:, 1:] + x)

    def fit(power):
        value = model(unit, power) + np.random.default_rng(1).normal(0, 0.001, (60, 10))
        return fit_emulator(unit, value, np.full((60, 10), 0.001), transform="none", seed=1)

    rooted = fit(0.5)
    assert 0 < (1 - 2 * edge) * rooted.processes.power[0] < 1
    assert fit(1).processes.power.tolist() == [1, 1]
    monkeypatch.setattr(powers, "_LEAST_POWER", 1)
    with_root, without = (
        np.std(each.predict(fresh)[0] - model(fresh)) for each in (rooted, fit(0.5))
    )
    assert with_root < 0.001 < without  # the error of one run


def test_noise_that_bins_share_does_not_count_twice(make_model):
    """With a given `n_pc` the errors are not rescaled, which is the control."""
    squares = []
    for seed in range(8):
        model, rng = make_model(points=480, seed=seed), np.random.default_rng(seed)
        noise = 0.8 * np.repeat(rng.normal(size=(480, 5)), 4, axis=1) + rng.normal(
            0, 0.6, (480, 20)
        )
        value, error = model.truth(model.unit) + 0.02 * noise, np.full((80, 20), 0.02)
        for n_pc in (None, 3):
            arrays = model.unit[:80], value[:80], error
            emulator = fit_emulator(*arrays, n_pc=n_pc, transform="none", seed=1)
            predicted, std = emulator.predict(model.unit[80:])
            squares.append(np.mean((predicted - value[80:]) ** 2 / (std**2 + 0.02**2)))
    # The variances are learnt from five independent groups of bins at 8 x 80 points.
    tolerance = 3 * np.sqrt(2 / (5 * 8 * 80))
    assert np.mean(squares[::2]) == pytest.approx(1, abs=tolerance)
    assert np.mean(squares[1::2]) < 1 - tolerance


@pytest.mark.parametrize("points", [3, 60])
def test_awkward_bins_and_points_keep_finite_errors(make_model, points):
    model = make_model(points=points)
    model.unit[0], model.unit[1, 0] = 0, -0.1
    value = np.sqrt(np.abs(model.unit[:, :1])) + model.value
    value[:, 0], value[2:, 1], value[2, 10:] = 7, np.nan, np.nan
    model.error[:, 2], model.error[::2, 3], model.error[1::3, 4] = np.nan, 0, np.inf
    emulator = fit_emulator(model.unit, value, model.error, blocks=np.arange(20) // 10, seed=1)
    predicted, std = emulator.predict(np.vstack([model.unseen, np.zeros(3), np.full(3, -0.1)]))
    assert (predicted[:, 0] == 7).all() and (std[:, 0] == 0).all()
    assert np.isfinite([predicted, std]).all() and (std[:, 1:] > 0).all()


def test_a_linear_response_and_bins_that_change_sign_keep_their_scale(model):
    line = 0.02 + model.unit @ np.random.default_rng(1).random((3, 20)) ** 4
    line += np.random.default_rng(2).normal(0, 0.001, line.shape)
    assert not fit_emulator(model.unit, line, seed=1).log.any()
    mixed = np.hstack([spectrum(model.unit), model.unit[:, :1] - 0.5])
    assert fit_emulator(model.unit, mixed, seed=1).log.tolist() == [True] * 24 + [False]


def test_the_average_is_the_mixture_of_its_members(model):
    average = model.fit("noise-aware", kernel="average", n_pc=2).processes

    def member(kernel, power, hyper):
        unit, unseen = (powers.bend(points, power) for points in (model.unit, model.unseen))
        return Processes.condition(kernel, unit, average.score, average.noise, hyper).predict(
            unseen
        )

    fitted = average.member_kernel, average.member_power, average.member_hyper.swapaxes(0, 1)
    mean, variance = np.transpose(list(map(member, *fitted)), (1, 2, 0, 3))
    share, found = average.share[..., None], average.predict(model.unseen)
    centre = np.sum(share * mean, axis=1)
    assert found[0] == pytest.approx(centre, abs=1e-6)
    exact = average.inflation[:, None, None] * variance + (mean - centre[:, None]) ** 2
    assert np.abs(np.sqrt(found[1] / np.sum(share * exact, axis=1)) - 1).mean() < 0.1
    assert (average.share > 0).sum(axis=1).min() > 1


def test_noise_is_not_fitted_as_structure(monkeypatch):
    """With 24 noisy points, the prediction should not move along two parameters that are idle."""
    x = np.linspace(0, 1, 20)

    def ripple(**settings):
        found = []
        for seed in range(12):
            rng = np.random.default_rng(seed)
            unit, first = qmc.LatinHypercube(4, rng=rng).random(24), rng.random((200, 4))
            value = np.exp(-(0.3 + 2 * unit[:, :1]) * (1 + 0.4 * unit[:, 1:2]) / np.sqrt(1 + 3 * x))
            value += 0.03 * (rng.normal(size=(24, 20)) + 0.5 * rng.normal(size=(24, 1)))
            emulator = fit_emulator(unit, value, np.full((24, 20), 0.03), seed=1, **settings)
            moved = np.hstack([first[:, :2], rng.random((200, 2))])
            found.append(np.mean((emulator.predict(first)[0] - emulator.predict(moved)[0]) ** 2))
        return np.mean(found)

    # This is how far a mere straight line through the noise of the bins' mean would move it.
    line = 2 * 2 * 0.03**2 * (0.5**2 + 1 / 20) / 24
    assert ripple(transform="none") < line
    plain = noise_aware.NoiseAware
    monkeypatch.setattr(plain, "ranges", replace(plain.ranges, roughness_cost=0))
    assert ripple(kernel="rbf", n_pc=3, transform="none") > line


def test_more_than_ten_components_are_kept_if_the_design_supports_them():
    rng = np.random.default_rng(0)
    unit, fresh, waves = rng.random((90, 2)), rng.random((200, 2)), rng.normal(0, 4, (2, 40))
    full = fit_emulator(unit, np.sin(unit @ waves + np.arange(40)), seed=1)
    exact = np.sin(fresh @ waves + np.arange(40))
    miss, cut = (np.std(each.predict(fresh)[0] - exact) for each in (full, full.truncated(10)))
    assert full.n_pc > 10
    assert miss < 0.5 * cut
    noisy = np.outer(unit[:, 0], np.ones(40)) + rng.normal(0, 0.05, (90, 40))
    assert fit_emulator(unit, noisy, seed=1).n_pc <= 3


def test_a_large_campaign_uses_all_its_points_and_has_honest_errors(make_model):
    model = make_model(points=500, noise=0.03)
    emulator = fit_emulator(model.unit, model.value, model.error, transform="none", seed=1)
    assert emulator.processes.anchor.sum() == 200
    value, std = emulator.predict(model.unseen)
    assert 0.7 < np.std((value - model.truth(model.unseen)) / std) < 1.25
    few = (each[:200] for each in (model.unit, model.value, model.error))
    assert model.miss(emulator) < 0.8 * model.miss(fit_emulator(*few, transform="none", seed=1))


def test_many_bins_are_regressed_on_the_scores_of_a_sample(monkeypatch):
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 600)
    unit, fresh = rng.random((30, 2)), rng.random((100, 2))
    value, exact = (np.sin(u[:, :1] * x + 2 * u[:, 1:] * x**2 + 1) for u in (unit, fresh))
    value += rng.normal(0, 0.01, value.shape)
    value[rng.random(value.shape) < 0.02] = np.nan

    def miss():
        emulator = fit_emulator(unit, value, np.full(value.shape, 0.01), transform="none", seed=1)
        assert max(array.size for _, array in emulator.to_arrays().values()) <= value.size
        return np.std(emulator.predict(fresh)[0] - exact)

    whole = miss()
    monkeypatch.setattr(noise_aware, "MOST_BINS", 400)
    assert miss() < 1.3 * whole


def test_a_narrow_feature_is_kept_and_covered_and_a_failed_run_is_not():
    x = np.linspace(0, 1, 20)

    def model(unit, centre):
        height = 3 * np.exp(-np.sum((unit - centre) ** 2, axis=1, keepdims=True) / (2 * 0.05**2))
        smooth = np.exp(-(0.3 + unit[:, :1]) * (1 + x * unit[:, 1:]))
        return smooth + height * np.exp(-(((x - 0.5) / 0.15) ** 2))

    covered = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        unit = qmc.LatinHypercube(2, rng=rng).random(60)
        distance = np.linalg.norm(unit - 0.5, axis=1)
        centre, failed = unit[distance.argmin()] + 0.02, distance.argmax()
        value = rng.normal(model(unit, centre), 0.005)
        value[failed] *= 1000
        emulator = fit_emulator(unit, value, np.full(value.shape, 0.005), seed=1)
        assert np.flatnonzero(emulator.outliers.any(axis=1)).tolist() == [failed]
        near = rng.normal(centre, 0.035, (100, 2))
        predicted, std = emulator.predict(near)
        covered.append(np.abs(predicted - model(near, centre))[:, 10] < 1.645 * std[:, 10])
    assert np.mean(covered) > 0.8
