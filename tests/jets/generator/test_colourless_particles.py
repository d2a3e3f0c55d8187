"""Photons and leptons of the hard process reach the final state, and the medium leaves them be."""

from types import SimpleNamespace

import numpy as np
import pytest

from scanengine.errors import RunError
from scanengine.jets.events.record import Events
from scanengine.jets.generator import hard, whole_events
from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.jets.generator.simulator import Jets
from scanengine.simulators.protocol import Batch
from scanengine.study.schema import make_study

PHOTONS = ("HardQCD:all = off", "PromptPhoton:qg2qgamma = on")
rng = np.random.default_rng


def photons_per_event(system, hadronisation):
    photons = {"bins": [40, 5000], "measure": {"species": [22], "eta": 10}}
    settings = {"medium": {"kind": "brick"}, "pt_hat": [50, 60], "isr": False, "preselect": False}
    settings |= {"kind": "jets", "pythia": PHOTONS, "hadronisation": hadronisation}
    study = {
        "name": "photons",
        "parameters": {"alpha_s": {"range": [0.1, 0.5]}},
        "simulator": settings,
        "observables": {"photons": photons | {"system": "PbPb5020 0-10%"}},
    }
    params = {"alpha_s": 0.4} if system else {}
    sums = Jets(make_study(study)).run(Batch(1, system, 0, 0, 0, 50, params), None)
    return sums.sums["photons"][0] / sums.weight


@pytest.mark.parametrize(("system", "hadronisation"), [(0, "strings"), (1, "independent")])
def test_every_event_has_its_prompt_photon(system, hadronisation):
    assert photons_per_event(system, hadronisation) == pytest.approx(1, abs=1e-9)


def test_folded_spectra_count_it_too(monkeypatch):
    monkeypatch.setattr(whole_events, "fold", lambda p, *_: np.zeros((len(p), 1)))
    assert photons_per_event(1, "folded") == pytest.approx(1, abs=1e-9)


def test_the_muons_of_a_z_boson_are_kept():
    lines = ("HardQCD:all = off", "WeakBosonAndParton:qg2gmZq = on", "WeakZ0:gmZmode = 2")
    lines += ("23:onMode = off", "23:onIfAny = 13", "23:mMin = 80", "23:mMax = 100")
    events = hard.scatter(hard.Process(5020, 50, 60, lines=lines), 20, rng(1)).events
    muons = abs(events.pid) == 13
    assert events.owners()[muons].tolist() == np.repeat(range(20), 2).tolist()
    energy, *spatial = events.momentum[muons].reshape(20, 2, 4).sum(axis=1).T
    assert (abs(np.sqrt(energy**2 - sum(p**2 for p in spatial)) - 90) < 10).all()


def test_unstable_particles_decay_and_keep_their_momentum():
    momentum = np.array([[30.0, 30, 0, 0], [np.hypot(20, 1.77682), 0, 20, 0]])
    final = Hadroniser().decay(Events([0, 1, 1, 2], [22, 15], [0, 0], momentum, np.ones(3)), rng(1))
    assert final.offsets[:3].tolist() == [0, 1, 1]
    assert final.pid[0] == 22
    assert 15 not in final.pid
    assert 16 in final.pid
    assert np.allclose(final.momentum[1:].sum(axis=0), momentum[1], atol=1e-4)


def test_a_coloured_particle_that_is_no_parton_is_refused():
    lines = ("HardQCD:all = off", "Charmonium:gg2ccbar(3S1)[3S1(8)]g = on,on")
    with pytest.raises(RunError, match="has colour but cannot start a shower"):
        hard.scatter(hard.Process(5020, 50, 60, lines=lines), 5, rng(1))


def test_quarkonia_of_the_underlying_event_stop_nothing():
    process = hard.Process(5020, 50, 60, mpi=True)
    assert set(abs(hard.scatter(process, 200, rng(1)).events.pid).tolist()) <= {1, 2, 3, 4, 5, 21}
    octet, hard_qcd = 9940003, SimpleNamespace(name=lambda: "g g -> g g")
    assert not hard._is_colourless(hard._generator(process)[0], octet, hard_qcd)
