import numpy as np
import pytest

from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.measures.spectrum import Spectrum
from scanengine.jets.generator import hard, pythia
from scanengine.jets.generator.lists import kinematics
from scanengine.jets.generator.sampling import default_edges

PROCESS, HARDER = hard.Process(5020, 16, 32), hard.Process(5020, 64, 128, isr=False)
rng = np.random.default_rng


def histogram(low, high, **measure):
    return Histogram(Spectrum(**measure), np.array([low], float), np.array([high], float))


def plain(count, *lines):
    """PYTHIA as its manual runs it: no bias, no weights."""
    bin_ = ["Beams:eCM = 5020", "PhaseSpace:pTHatMin = 64", "PhaseSpace:pTHatMax = 128"]
    generator = pythia.start([*bin_, "HardQCD:all = on", "PartonLevel:all = off", *lines])
    for _ in range(count):
        generator.next()
    return generator.infoPython().sigmaGen(), generator.infoPython().sigmaErr()


def central_partons(sample, above):
    """Per scattering, and its error."""
    events = sample.events
    pt, eta = kinematics(events.momentum)
    each = np.bincount(events.owners(), (pt > above) & (abs(eta) < 1), len(events)) * events.weight
    return np.array([each.sum(), np.linalg.norm(each)]) / sample.exposure.sum()


def test_bulk_copy_equals_the_python_objects():
    generator = pythia.start([*PROCESS.settings(), "HadronLevel:all = on"])
    recorder, expected = pythia.Recorder(generator.event), []
    for number in range(3):
        assert generator.next()
        recorder.copy(number)
        for p in map(generator.event.at, range(generator.event.size())):
            expected.append([number, p.id(), p.status(), p.tProd(), p.e(), p.px(), p.py(), p.pz()])
    records, copy = recorder.take()
    found = np.c_[copy, records["pid"], records["status"], records["time"], pythia.momenta(records)]
    assert np.array_equal(found, expected)
    assert records["time"].any()


def test_loaded_partons_hadronise_like_appended_ones():
    """Each system takes the place of the last one's hadrons, and the third outgrows them."""
    generator = pythia.start(["ProcessLevel:all = off"])
    event, sizes = generator.event, [3, 2, 600, 2]
    pid = np.concatenate([[4, *[21] * (size - 2), -1] for size in sizes])
    spatial, mass = rng(1).normal(0, 5, (len(pid), 3)), 1.5 * (pid == 4)
    momentum, tag = np.c_[np.hypot(np.linalg.norm(spatial, axis=1), mass), spatial], np.arange(607)
    colours = np.c_[(101 + tag) * (pid > 0), (100 + tag) * (pid != 4)]
    loader = pythia.Loader(event, pythia.particles(pid, momentum, mass, *colours.T))

    def append(start, size):
        event.reset()
        for i in range(start, start + size):
            event.append(
                int(pid[i]), 23, *colours[i].tolist(), *spatial[i], momentum[i, 0], mass[i]
            )

    def hadrons(fill):
        pythia.reseed(generator, rng(2))
        for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
            fill(int(start), size)
            assert generator.forceHadronLevel(False)
            yield [(p.name(), p.mother1(), p.e()) for p in map(event.at, range(event.size()))]

    assert list(hadrons(loader.load)) == list(hadrons(append))


def test_cross_section_is_that_of_unbiased_pythia():
    value, error = plain(20_000, "Random:seed = 5")
    assert error / value < 0.005
    assert hard.cross_section(HARDER) == pytest.approx(value, rel=0.015)


def test_nuclear_weights_equal_pythias_own_nuclear_densities():
    lead = [f"PDF:{key}{beam} = {value}" for beam in "AB"
            for key, value in (("useHardNPDF", "on"), ("nPDFSet", 1))]  # fmt: skip
    expected = plain(40_000, *lead)[0] / plain(40_000)[0]
    sample = hard.scatter(HARDER, 6000, rng(1), nuclear=(True, True))
    assert sample.events.weight.sum() / sample.exposure.sum() == pytest.approx(expected, abs=0.012)
    assert abs(expected - 1) > 0.03


def test_roulette_before_radiation_keeps_the_mean_and_enriches_charm():
    def chance(weight, pt, one, eta_one, two, eta_two):
        return 1.0 if 4 in (abs(one), abs(two)) else 0.5 if abs(eta_one) < 1 else 0.1

    everything = hard.scatter(PROCESS, 6000, rng(1))
    chosen = hard.scatter(PROCESS, 2000, rng(2), chance)
    assert len(chosen.events) == 2000 < chosen.tried / 3
    for above in (10, 25):
        (a, a_error), (b, b_error) = (central_partons(s, above) for s in (everything, chosen))
        assert abs(a - b) < 3 * np.hypot(a_error, b_error) < 0.4 * a
    plain_charm, charm = (np.mean(abs(s.events.pid) == 4) for s in (everything, chosen))
    assert charm > 2 * plain_charm


def test_default_bins_follow_the_observables():
    hadrons = histogram(7, 100, species="charged", eta=1.0)
    jets = histogram(100, 1000, species="jets", radius=0.4, y=2.8)
    assert default_edges([hadrons], 5020) == (4, 16, 32, 64, 128, np.inf)
    assert default_edges([jets], 5020) == (32, 91, 128, 181, 256, 362, 512, np.inf)
    narrow = Histogram(jets.measure, *np.array([[100, 120], [120, 1000.0]]))
    assert default_edges([narrow], 5020) == (32, 128, 256, 512, np.inf)
    assert default_edges([histogram(5, 20, species="pi0", eta=0.35)], 200) == (4, 16, 32, np.inf)


def test_particle_data_reach_only_the_instance_that_read_them():
    first = pythia.start(["ProcessLevel:all = off", "111:mayDecay = off"])
    assert pythia.blank().readString("111:m0 = 0.2")  # as when a study's lines are checked
    later = pythia.start(["ProcessLevel:all = off"])
    assert not first.particleData.mayDecay(111)
    assert later.particleData.mayDecay(111)
    assert later.particleData.m0(111) == pytest.approx(0.135, abs=0.001)
