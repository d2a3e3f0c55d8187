"""The split of the variance, on events whose shared and own noise are known."""

import numpy as np
import pytest
from scipy.stats import qmc

from scanengine.emulation.emulator import fit_emulator
from scanengine.simulators.protocol import Sums
from scanengine.spectra.columns import Columns
from scanengine.spectra.correlation import estimated_correlation
from scanengine.spectra.merge import merge, standard_residuals
from scanengine.spectra.sharing import plane_terms, shared_size, split_noise

EVENTS = 50


def table(truth, shared, own, rng, batches=10, squares=True):
    """Return (point, stratum, batch, column) rows. `shared` is (point, batch, event, bin) noise."""
    points, bins = truth.shape
    events = truth[:, None, None] * (
        1 + shared + own * rng.normal(size=(points, batches, EVENTS, bins))
    )
    head = np.broadcast_to([EVENTS, EVENTS, 1, 1], (points, batches, 4))
    parts = [head, events.sum(axis=2), (events**2).sum(axis=2)][: 2 + squares]
    return np.concatenate(parts, axis=-1)[:, None], Columns({"y": bins}, squares)


def split(rows, columns, terms):
    return split_noise((standard_residuals(point, columns) for point in rows), terms)


def design(points, seed=0):
    return qmc.LatinHypercube(2, seed=seed).random(points)


@pytest.mark.parametrize("squares", [True, False])
def test_the_own_fraction_and_the_shared_correlation_are_found(squares):
    rng, fraction = np.random.default_rng(0), np.array([0.2, 0.2, 0.5, 1.0])
    common = rng.normal(size=(400, EVENTS, 4))
    common[..., 1] = -common[..., 0]
    noise = common * np.sqrt(1 - fraction), np.sqrt(fraction)
    rows, columns = table(np.ones((12, 4)), *noise, rng, batches=400, squares=squares)
    found = split(rows, columns, terms := plane_terms(design(12), []))
    # The own variance has 9 x 399 degrees of freedom, or 2.4%. Without squares, the total adds 6%.
    np.testing.assert_allclose(found.own, fraction, rtol=0.08 if squares else 0.2)
    # The points' own noise dilutes it by 2%, and 400 batches give an error of 0.05 about zero.
    correlation = estimated_correlation(found.residuals, columns.slices.values())
    np.testing.assert_allclose(correlation[0, :3], [1, -1, 0], atol=0.15)
    unrelated = np.array([rng.permutation(point, axis=1) for point in rows])
    assert (split(unrelated, columns, terms).own > 0.92).all()


def test_noise_that_changes_smoothly_or_with_the_category_is_shared():
    rng, unit = np.random.default_rng(1), design(18)
    unit[:, 1] = (category := np.arange(18) % 3) / 2
    slope, *offsets = rng.normal(size=(4, 200, EVENTS, 1))
    shared = (unit[:, 0, None, None, None] - 0.5) * 12**0.5 * slope + np.array(offsets)[category]
    rows, columns = table(np.ones((18, 1)), shared, 0.5, rng, batches=200)
    fraction = np.mean(0.25 / (1.25 + 12 * (unit[:, 0] - 0.5) ** 2))
    terms = plane_terms(unit, [1])
    # In units of each point's error the plane is slightly bent, which adds a few percent of all.
    assert split(rows, columns, terms).own == pytest.approx(fraction, abs=0.05)
    assert split(rows, columns, terms[:, :1]).own > 0.7, "a common shift alone must fail"


def test_missing_batches_failed_points_and_empty_bins_do_not_spoil_it():
    rng = np.random.default_rng(2)
    truth = np.ones((12, 3))
    truth[:4, 1] = truth[1:, 2] = 0
    rows, columns = table(truth, rng.normal(size=(400, EVENTS, 3)), 1, rng, batches=400)
    rows[5] = rows[6, :, 1:] = rows[7, :, :4] = np.nan
    found = split(rows, columns, plane_terms(design(12), []))
    # The second bin has 3 x 399 degrees of freedom, or 4%. The third is filled at a single point.
    np.testing.assert_allclose(found.own, [0.5, 0.5, 1], rtol=0.13)
    assert np.isfinite(found.residuals).all()


def test_a_mean_does_not_share_the_noise_of_its_divisor():
    rng, columns = np.random.default_rng(3), Columns({"count": 1, "mean": 1}, True, ("mean",))
    jets = rng.poisson(1.0, (200, EVENTS))

    def row(d):
        n = d * rng.normal(5, 1, EVENTS)
        sums, squares = ({"count": [(d**k).sum()], "mean": [(n**k).sum()]} for k in (1, 2))
        return columns.pack(
            Sums(EVENTS, sums, squares, norms={"mean": [[d.sum()], [d @ d], [n @ d]]})
        )

    rows = np.array([[[row(d) for d in jets]] for _ in range(8)])
    # The error is 4.5%, from 5 x 199 degrees of freedom.
    own = split(rows, columns, plane_terms(design(8), [])).own
    assert own[0] < 1e-9 and own[1] > 0.86


def test_the_size_is_absolute_where_a_relative_one_would_mislead():
    rising = np.linspace(0.1, 1, 10)
    value = np.column_stack([rising, rising, rising - 0.5, rising])
    std = np.column_stack([0.03 * rising, [0.02] * 10, [0.02] * 10, 0.03 * rising])
    value[0] = np.nan
    size, is_absolute = shared_size(value, std**2, np.arange(4) == 3)
    assert is_absolute.tolist() == [False, True, True, False]
    np.testing.assert_allclose(size, [0.03, 0.02, 0.02, 0.03])
    assert not shared_size(value, std**2, np.ones(4, bool))[1].any()


def pulls(seed, turn):
    """Return an emulator's (treatment, place, bin) pulls: as the engine does, and two controls.

    The first control takes all noise for independent, and the second knows only a common shift.
    The shared noise turns by the angle `turn` across the design, so it is not a common shift.
    """

    def model(unit):
        return 1 + unit @ [[0.5, 0.3, 0.1], [0.1, -0.2, 0.4]]

    rng, unit, places = np.random.default_rng(seed), design(24, seed), design(20, seed + 1000)
    one, other = rng.normal(size=(2, 10, EVENTS, 3))
    angle = turn * unit[:, 0, None, None, None]
    rows, columns = table(
        model(unit), 0.3 * (np.cos(angle) * one + np.sin(angle) * other), 0.2, rng
    )
    spectra = [merge(point, columns) for point in rows]
    value, variance = (np.array([getattr(s, k) for s in spectra]) for k in ("value", "variance"))
    terms, found = plane_terms(unit, []), []
    for own in (split(rows, columns, terms).own, 1.0, split(rows, columns, terms[:, :1]).own):
        size, _ = shared_size(value, (1 - own) * variance, np.ones(3, bool))
        emulator = fit_emulator(unit, value, np.sqrt(own * variance), n_pc=3, seed=0)
        mean, std = emulator.predict(places)
        found.append((mean - model(places)) / np.hypot(std, size * mean))
    return found


@pytest.mark.parametrize("turn", [0, np.pi])
def test_the_emulator_covers_the_truth_only_if_it_is_told_what_is_shared(turn):
    found = np.array([pulls(seed, turn) for seed in range(40)])
    told, untold, shifted = np.sqrt((found**2).mean(axis=(0, 2, 3)))
    # 40 seeds of 3 independent bins give the width to 6.5%, and the mean to 0.09.
    assert told == pytest.approx(1, abs=0.2)
    assert abs(found[:, 0].mean()) < 0.28
    assert untold > 1.4
    assert shifted > 1.2 or not turn
