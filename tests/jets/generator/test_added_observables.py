"""The generator makes a store's events again, or counts its kept ones, for later observables."""

import numpy as np
import pytest

import scanengine
from scanengine.errors import InputError
from scanengine.formats.kept_events import decode
from scanengine.jets.generator.listing import unplanned_names
from scanengine.jets.generator.simulator import Jets
from scanengine.simulators.protocol import Batch

pytest.importorskip("pythia8mc")
pytest.importorskip("fastjet")

HADRONS = {"bins": [14, 20, 60], "measure": {"species": "charged", "eta": 0.5}}
LATER = {
    "jets": {"bins": [40, 300], "measure": {"species": "jets", "radius": 0.4, "eta": 3}},
    "D": {"bins": [14, 90], "measure": {"species": "D", "y": 3}},
    "rho": {"bins": [14, 90], "measure": {"species": [113], "y": 3}},
}


def generator(observables, **simulator):
    settings = {"name": "s", "parameters": {"alpha_s": {"range": [0.1, 0.5]}}}
    settings["simulator"] = {"kind": "jets", "medium": {"kind": "brick"}} | simulator
    settings["observables"] = {"*": {"system": "PbPb5020 0-10%"}} | observables
    return Jets(scanengine.make_study(settings))


def first(simulator):
    systems = simulator.systems()
    return {s.name: s.counting.definitions for s in systems}, {s.name: s.strata for s in systems}


def run(simulator):
    return simulator.run(Batch(1, 0, 0, 2, 0, 60, {}), None)


def test_later_observables_are_counted_in_the_same_events():
    old, new = (
        generator({"h": HADRONS}, keep_events=True, preselect=True),
        generator({"h": HADRONS} | LATER),
    )
    stored, replayed = run(old), run(continued := new.continuing(*first(old)))
    assert continued.systems()[1].strata == old.systems()[1].strata != new.systems()[1].strata
    assert (replayed.weight, *replayed.sums["h"]) == (stored.weight, *stored.sums["h"])
    assert run(new).weight != stored.weight  # a fresh study selects other scatterings
    assert run(generator({"h": HADRONS})).cost == stored.cost

    assert continued.systems()[0].counting.need_replay == ("h", "rho")
    recounted = continued.recount(0, stored.kept, ["jets", "D"])
    for name in ("jets", "D"):
        assert recounted.sums[name].any()
        assert np.array_equal(recounted.sums[name], replayed.sums[name])
        assert np.array_equal(recounted.squares[name], replayed.squares[name])


def test_kept_events_list_the_decayed_hadrons_that_the_triggers_count():
    def species(observables):
        kept = run(generator(observables, keep_events=True, preselect=True)).kept
        return {abs(pid) for events in decode(kept) for pid in events.pid.tolist()}

    assert 113 in species({"rho": LATER["rho"]}) - species({"h": HADRONS})


def test_a_later_spectrum_within_the_first_cuts_is_counted_in_the_triggers():
    later = {"D": LATER["D"] | {"measure": {"species": "D", "y": 0.5}}}
    old, new = generator({"h": HADRONS}), generator({"h": HADRONS} | later)
    assert new.continuing(*first(old)).systems()[0].counting.need_replay == ("D", "h")
    assert new.continuing(*first(generator(later))).systems()[0].counting.need_replay == ("D",)


def test_an_observable_beyond_the_first_cuts_is_spared_the_roulette_of_whole_events():
    """The control counts it in the kept events, which give either a wrong or a vague result."""
    jets = {"jets": {"bins": [80, 200], "measure": {"species": "jets", "radius": 0.4, "eta": 1}}}
    later = {
        "forward": {"bins": [8, 30], "measure": {"species": "charged", "eta": [1.5, 3]}},
        "harder": jets["jets"] | {"bins": [90, 200]},
    }
    old = generator(jets, pt_hat=[20, 60], keep_events=True, preselect=True)
    new = generator(jets | later, pt_hat=[20, 60], keep_events=True, preselect=True).continuing(
        *first(old)
    )
    plain = generator(jets | later, pt_hat=[20, 60], preselect=False)
    assert new.systems()[0].counting.need_replay == ("forward", "harder", "jets")
    stored, found, expected = (
        s.run(Batch(1, 0, 0, 0, 0, 1500, {}), None) for s in (old, new, plain)
    )
    assert found.kept == stored.kept
    assert np.array_equal(found.sums["jets"], stored.sums["jets"])

    def forward(sums, weight):
        return sums.sums["forward"][0] / weight, np.sqrt(sums.squares["forward"][0]) / weight

    (value, error), (truth, its_error) = (forward(s, s.weight) for s in (found, expected))
    assert abs(value - truth) < 3 * np.hypot(error, its_error)
    assert error < 0.25 * truth
    value, error = forward(new.recount(0, stored.kept, ["forward"]), stored.weight)
    assert not (abs(value - truth) < 3 * np.hypot(error, its_error) and error < 0.25 * truth)


def test_later_jets_are_spared_that_roulette_if_they_are_wider():
    def unplanned(radius):
        later = LATER["jets"] | {"measure": LATER["jets"]["measure"] | {"radius": radius}}
        old, new = (generator({"jets": LATER["jets"]} | more) for more in ({}, {"later": later}))
        return unplanned_names(new.continuing(*first(old))._setups[0], new._settings.centre)

    assert (unplanned(0.2), unplanned(1.0)) == ([], ["later"])


def test_a_batch_that_roulette_left_without_whole_events_is_kept_and_recounted():
    jets = {"jets": LATER["jets"] | {"bins": [200, 300]}}
    simulator = generator(jets, keep_events=True, preselect=True, pt_hat=[64, 512])
    runs = (simulator.run(Batch(1, 0, 0, 0, number, 1, {}), None) for number in range(20))
    empty = next(s for s in runs if not len(next(decode(s.kept)).weight))
    assert empty.events == 1
    assert not simulator.recount(0, empty.kept, ["jets"]).sums["jets"].any()


def test_an_observable_below_the_stored_pt_hat_is_refused():
    old, new = generator({"jets": LATER["jets"]}), generator({"h": HADRONS})
    with pytest.raises(InputError, match=r"observables\.h.*from 8 GeV.*start at 16"):
        new.continuing(*first(old))


def test_a_store_keeps_its_own_division_of_the_default_range_of_pt_hat(tmp_path):
    def submit(store, **simulator):
        settings = {"name": "s", "parameters": {"alpha_s": {"range": [0.1, 0.5]}}}
        settings["simulator"] = {"kind": "jets", "medium": {"kind": "brick"}} | simulator
        settings |= {"design": {"points": 2}, "sampling": {"batches": 1, "events": 5}}
        settings["observables"] = {"jets": LATER["jets"] | {"system": "PbPb5020 0-10%"}}
        options = {"store": tmp_path / store, "until": "simulate", "workers": 1, "quiet": True}
        return scanengine.submit(scanengine.make_study(settings), **options).batches

    assert submit("whole.zarr", pt_hat=[16, 64, np.inf]) == submit("whole.zarr")
    submit("part.zarr", pt_hat=[16, 32, 64])
    with pytest.raises(InputError, match="strata"):
        submit("part.zarr")


def test_a_photon_measure_needs_prompt_photons():
    keys = {"kind": "photon_jet", "radius": 0.3, "eta": 1.6, "pt": 30}
    observables = {"x": {"bins": [0, 2], "measure": keys | {"photon_pt": 60, "photon_eta": 1.44}}}
    with pytest.raises(InputError, match="needs prompt photons"):
        generator(observables)


def test_kept_events_are_thinned_only_on_request():
    with pytest.raises(InputError, match="preselect: false"):
        generator({"h": HADRONS}, keep_events=True)
