import numpy as np
import pytest

from scanengine.jets.events.counting import count
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.measures.spectrum import Spectrum
from scanengine.jets.events.record import DECAYED, Events
from scanengine.jets.generator import colourless
from scanengine.jets.generator.folding import fold
from scanengine.jets.generator.hadronisation import Hadroniser

rng = np.random.default_rng


def copies(number, *partons):
    """Each parton is (pid, status, px, py, pz)."""
    rows = np.tile(np.array(partons, float), (number, 1))
    momentum = np.c_[np.linalg.norm(rows[:, 2:], axis=1), rows[:, 2:]]
    offsets = np.arange(number + 1) * len(partons)
    return Events(offsets, rows[:, 0], rows[:, 1], momentum, np.ones(number))


def test_strings_join_neighbours():
    #               q    g    q    q    g    g    q   and a lone gluon in the next group
    eta = np.array([0.0, 2.1, 2.0, 0.4, 0.3, 0.1, 2.5, 0.0])
    gluon = np.array([0, 1, 0, 0, 1, 1, 0, 1])
    starts, order, role = colourless.connect(np.array([0, 7, 7, 8]), gluon, eta, np.zeros(8))
    assert starts.tolist() == [0, 7, 7, 10]
    assert order[:7].tolist() == [0, 5, 4, 3, 2, 1, 6]
    assert role.tolist() == [1, 0, 0, -1, 1, 0, -1, 1, 0, -1]
    assert sorted(order[7:]) == [colourless.BACKWARD, colourless.FORWARD, 7]


def test_strings_conserve_momentum_with_holes_apart():
    shower = [(2, 0, 40, 0, 5), (21, 1, 3, 4, 0), (21, 0, -20, 1, 1), (1, 0, -25, -3, 9)]
    holes = [(1, -1, 0.5, 0.9, 0), (21, -1, -1, 0, 0.3), (3, -1, 0, -1.2, 0.4)]
    partons = copies(20, holes[0], *shower, *holes[1:])
    hadrons = Hadroniser().strings(partons, 5020, rng(1))
    for sign in (1, -1):
        own = hadrons.status == sign
        total = np.array([np.bincount(hadrons.owners()[own], p) for p in hadrons.momentum[own].T]).T
        expected = partons.momentum[:7][(partons.status[:7] >= 0) == (sign > 0)].sum(axis=0)
        assert np.allclose(total, expected, atol=1e-6)
    assert (abs(hadrons.pid) > 10).all()


def test_an_event_without_partons_and_a_string_too_light_to_break_are_kept():
    light = copies(1, (1, 0, 5, 0, 0), (2, 0, 5, 0.001, 0))
    partons = Events([0, 0, 2, 2], light.pid, light.status, light.momentum, np.ones(3))
    hadrons = Hadroniser().strings(partons, 5020, rng(1))
    assert np.sign(np.diff(hadrons.offsets)).tolist() == [0, 1, 0]


def test_only_prompt_charm_mesons_are_listed():
    hadroniser = Hadroniser((421, 411))
    charm, bottom = (hadroniser.independent(copies(300, (q, 0, 30, 0, 0)), rng(1)) for q in (4, 5))
    assert 0.75 < (charm.status == DECAYED).sum() / 300 < 0.95
    assert not (bottom.status == DECAYED).any()


@pytest.mark.parametrize("pid", [21, -2, 4])
def test_folding_equals_fragmenting(pid):
    edges = np.array([6.0, 9, 13, 20])
    measure = Spectrum(species="charged", eta=1.0)
    histogram, hadroniser = Histogram(measure, edges[:-1], edges[1:]), Hadroniser()
    partons = copies(6000, (pid, 0, 20, 0, 15), (1, 0, 20, 0, 40))
    direct = count(hadroniser.independent(partons, rng(1)), {"h": histogram})["h"]
    folded = fold(partons, histogram, hadroniser)[0]
    assert (abs(folded - direct.mean(0)) < 3 * direct.std(0) / 6000**0.5 + 0.04 * folded).all()
    hole = fold(copies(1, (pid, -1, 20, 0, 15)), histogram, hadroniser)[0]
    assert np.array_equal(hole, -folded)
