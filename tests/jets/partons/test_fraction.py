"""The coarse draw of z under `conventions: jetscape`."""

import numba
import numpy as np
import pytest
from scipy.integrate import quad

from scanengine.jets.partons.jetscape.fraction import coarse_fraction, kernel_integral
from scanengine.jets.partons.model import build_model
from scanengine.jets.partons.records import GLUON, JetRun
from scanengine.jets.partons.settings import TransportSettings
from scanengine.jets.partons.splitting import gluon_share, pair_share, shower_share

MODEL = build_model(TransportSettings(conventions="jetscape"))


@numba.njit
def integral(pid, first, z, induced):
    return kernel_integral(pid, first, z, induced)


@numba.njit
def kernel(z, model, pid, first, induced):
    """Return the kernel that the Sudakov factor uses, as its share times its envelope."""
    if pid != GLUON:
        share = shower_share(model, pid, z, 100.0, induced)
    else:
        share = gluon_share(model, z, induced) if first == GLUON else pair_share(model, z, induced)
    power = 2 if induced else 1
    return share * (1 / z**power + 1 / (1 - z) ** power)


@numba.njit
def fractions(model, rng, pid, first, t, induced):
    run = JetRun(model, rng, 0, 0, 0)
    return [coarse_fraction(run, pid, first, t, induced) for _ in range(20_000)]


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize(("pid", "first"), [(1, 1), (4, 4), (GLUON, GLUON), (GLUON, 2)])
def test_the_integrals_are_those_of_the_sudakov_factors_kernels(pid, first, induced):
    edges = [0.001, 0.02, 0.3, 0.5, 0.9, 0.999]
    found = np.diff([integral(pid, first, z, induced) for z in edges])
    expected = np.array(
        [quad(kernel, *edges[i : i + 2], (MODEL, pid, first, induced))[0] for i in range(5)]
    )
    assert found / found.sum() == pytest.approx(expected / expected.sum(), rel=1e-7)


def test_a_quark_gives_away_at_least_a_128th_of_its_range():
    t, low = 1e4, MODEL["t0"] / 1e4
    z = fractions(MODEL, np.random.default_rng(1), 1, 1, t, True)
    assert 1 - max(z) == pytest.approx(low + (1 - 2 * low) / 128)


def test_a_heavy_pair_stays_within_its_range():
    t, low = 10.0, (MODEL["t0"] + MODEL["charm2"]) / 10
    z = fractions(MODEL, np.random.default_rng(1), GLUON, 4, t, False)
    assert low < min(z) < low + 0.01
    assert low < 1 - max(z) < low + 0.01
