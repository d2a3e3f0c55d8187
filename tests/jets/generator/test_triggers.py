"""Splitting and roulette leave the means as they are, and the errors honest."""

from dataclasses import replace

import numpy as np
import pytest

from scanengine.jets.events.counting import count
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.measures.spectrum import Spectrum
from scanengine.jets.events.record import Events
from scanengine.jets.generator import hard, triggers, whole_events
from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.jets.generator.importance import split
from scanengine.jets.generator.lists import pick, summed
from scanengine.study.schema import make_study
from validation.generator_direct import Direct

rng = np.random.default_rng
OBSERVABLES = {
    "*": {"system": "PbPb5020 0-10%"},
    "hadrons": {"bins": [7, 11, 30], "measure": {"species": "charged", "eta": 2.0}},
    "D": {"bins": [7, 30], "measure": {"species": "D", "y": 2.0}},
}
BRICK = {"kind": "brick", "length": 2.0, "temperature": 0.25}


def spectra(events, batches=1, **settings):
    """Return values and variances as (batch, bin), and the cost of one batch."""
    simulator = {"kind": "jets", "medium": BRICK, "pt_hat": [24, 32]} | settings
    study = {"name": "s", "parameters": {"alpha_s": {"range": [0.1, 0.5]}}}
    direct = Direct(make_study(study | {"simulator": simulator, "observables": OBSERVABLES}))
    runs = [direct.batch(1, 0, events, {"alpha_s": 0.25}, number=n) for n in range(batches)]
    sums, squares = (
        np.array([np.concatenate([vars(s)[part][n] for n in ("hadrons", "D")]) for s in runs])
        for part in ("sums", "squares")
    )
    weight = np.array([[s.weight] for s in runs])
    return sums / weight, (squares - sums**2 / events) / weight**2, runs[0].cost * events


def test_copies_carry_the_weight_of_their_original():
    mean = np.repeat([0.01, 0.7, 3.4, 1e9], [200_000, 5000, 1000, 3])
    original, weight = split(np.full(len(mean), 2.0), mean, rng(1))
    totals = np.bincount(original, weight, len(mean))
    for each in np.unique(mean):
        own = totals[mean == each]
        assert own.mean() == pytest.approx(2, abs=3 * own.std() / len(own) ** 0.5 + 1e-9)
    assert np.bincount(original)[-1] == 500


@pytest.mark.parametrize(
    "settings",
    [{}, {"conventions": "jetscape", "mpi": False}, {"hadronisation": "independent"}],
    ids=["papers", "jetscape", "independent"],
)
def test_means_equal_those_of_whole_events(settings):
    size = 4000
    plain, plain_variance, _ = spectra(size, preselect=False, **settings)
    value, variance, _ = spectra(size // 4, **settings)
    error = np.sqrt(variance + plain_variance)
    assert (abs(value - plain) < 3 * error).all()
    assert error[0, 0] < 0.2 * plain[0, 0]


def test_rare_hadrons_cost_a_fraction_of_what_whole_events_would():
    value, variance, cost = spectra(3000, pt_hat=[8, 16])
    whole = spectra(100, pt_hat=[8, 16], preselect=False)[2] / 100
    # Unweighted events would have Poisson's variance, value / N.
    assert (value * whole / (variance * cost))[0, :2].min() > 3


def noted_squares(monkeypatch, module):
    """Return lists that will get the sums of squares over the copies, and over their events."""
    apart, together = [], []

    def noting(counts, weight, *rest):
        totals = summed(counts, weight, *rest)
        names = sorted(counts, reverse=True)
        apart.append(weight**2 @ np.hstack([counts[name] for name in names]) ** 2)
        together.append(np.sum(np.hstack([totals[name] for name in names]) ** 2, axis=0))
        return totals

    monkeypatch.setattr(module, "summed", noting)
    return apart, together


def test_copies_of_one_event_count_as_one_in_the_error(monkeypatch):
    apart, together = noted_squares(monkeypatch, triggers)
    value, variance, _ = spectra(15, batches=60, medium={"kind": "vacuum"})
    scatter = value.var(axis=0, ddof=1) / variance.mean(axis=0)
    assert np.sqrt(scatter.mean()) == pytest.approx(1, abs=0.2)
    # The control takes the copies for events.
    assert np.sqrt(np.mean(scatter * np.sum(together, axis=0) / np.sum(apart, axis=0))) > 1.2


def jets(events, batches, **settings):
    """Return the batches of jets so hard that initial-state radiation makes most of them."""
    # Jets that keep their holes have no forecast, so every copy is a whole event.
    measure = {"species": "jets", "radius": 0.4, "eta": 2.0, "subtract_holes": False}
    study = {"name": "s", "parameters": {"alpha_s": {"range": [0.1, 0.5]}}}
    study["simulator"] = {"kind": "jets", "medium": BRICK, "pt_hat": [30, 36]} | settings
    observable = {"system": "PbPb5020 0-10%", "measure": measure, "bins": [35, 200, 300]}
    direct = Direct(make_study(study | {"observables": {"jets": observable}}))
    return direct, [direct.batch(0, 0, events, {}, number=n) for n in range(batches)]


def test_copies_of_whole_events_keep_the_mean_and_count_as_one_in_the_error(monkeypatch):
    def mean_and_scatter(runs):
        sums, squares, weight = np.transpose(
            [(s.sums["jets"][0], s.squares["jets"][0], s.weight) for s in runs]
        )
        variance = np.mean((squares - sums**2 / runs[0].events) / weight**2)
        return (
            np.mean(sums / weight),
            variance / len(runs),
            np.std(sums / weight, ddof=1) / variance**0.5,
        )

    plain, of_plain, _ = mean_and_scatter(jets(2000, 2, preselect=False)[1])
    direct, runs = jets(30, 120, keep_events=True, preselect=True)
    value, of_value, scatter = mean_and_scatter(runs)
    assert abs(value - plain) < 3 * np.sqrt(of_value + of_plain) < 0.3 * plain
    assert scatter == pytest.approx(1, abs=0.2)

    # Kept events are one copy of each, with the weight of all.
    kept = [
        replace(direct.simulator.recount(0, s.kept, ["jets"]), weight=s.weight, events=s.events)
        for s in runs
    ]
    value, of_value, _ = mean_and_scatter(kept)
    assert abs(value - plain) < 3 * np.sqrt(of_value + of_plain)

    # The control takes the copies for events.
    apart, together = noted_squares(monkeypatch, whole_events)
    scatter = mean_and_scatter(jets(30, 120)[1])[2]
    assert scatter * np.sqrt(np.sum(together) / np.sum(apart)) > 1.2


def test_strings_fragment_alone_as_they_do_together():
    """The second string is too light to break, and needs another to take its recoil."""
    spatial = np.array([[9, 0, 0], [-3, 4, 0], [1, 1, 0], [0, -12, 0.1], [0, -8, -0.1]])
    momentum = np.c_[np.linalg.norm(spatial, axis=1), spatial]
    one = Events([0, 5], [1, 21, -2, 2, -1], [0] * 5, momentum, np.ones(1))
    edges, hadroniser = np.array([3, 6, 12, 19, 21.0]), Hadroniser()
    histograms = {"h": Histogram(Spectrum(species="charged", eta=1.0), edges[:-1], edges[1:])}
    together = hadroniser.strings(pick(one, np.zeros(3000, int)), 5020, rng(1))
    tied = hadroniser.tie(one, 5020, rng(1))
    alone = hadroniser.refragment(one, tied, np.repeat([0, 1], 3000), rng(2))
    a, b = count(together, histograms)["h"], sum(np.split(count(alone, histograms)["h"], 2))
    assert (abs(a.mean(0) - b.mean(0)) < 3 * np.sqrt((a.var(0) + b.var(0)) / 3000)).all()
    assert a[:, -1].mean() > 0.2  # It becomes one hadron, which neither quark could make alone.


def test_charm_from_a_bottom_hadron_that_decays_later_is_not_prompt():
    def listed(pid, mass):
        parent = Events([0, 1], [pid], [1], [[np.hypot(20, mass), 20, 0, 0]], np.ones(1))
        products = Hadroniser((421, 411, 413)).decay(parent, rng(1), np.array([50]))
        return np.isin(abs(products.pid), (421, 411)).sum()

    assert (listed(413, 2.01), listed(511, 5.28)) == (50, 0)


def test_a_batch_may_have_no_trigger_at_all(monkeypatch):
    def soft(process, size, *_):
        return hard.Sample(Events([0, 1], [21], [0], [[300, 2, 0, 300]], np.ones(1)), np.ones(1), 1)

    monkeypatch.setattr(hard, "scatter", soft)
    for method in ("strings", "independent"):
        assert not spectra(1, hadronisation=method)[0].any()
