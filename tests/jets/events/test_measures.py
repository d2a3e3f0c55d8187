"""A measure that is no pT spectrum needs one class and one line, and no other change."""

import numpy as np
import pytest

import scanengine
from scanengine.errors import InputError
from scanengine.jets.events.archive import Archive
from scanengine.jets.events.measure import Entries, Measure
from scanengine.jets.events.measures import MEASURES
from scanengine.jets.generator.simulator import Jets
from scanengine.simulators.protocol import Batch

pytest.importorskip("fastjet")


class PtRatio(Measure):
    """The pT of an event's second selected object over that of its first."""

    kind = "pt_ratio"
    revision = 3

    above: float

    def pt_range(self, low, high):
        return self.above, np.inf

    def entries(self, selected, events):
        event, first, size = np.unique(selected.event, return_index=True, return_counts=True)
        event, first = event[size > 1], first[size > 1]
        return Entries(event, selected.pt[first + 1] / selected.pt[first], np.ones(len(event)))


@pytest.fixture
def listed():
    MEASURES.append(PtRatio)
    yield
    MEASURES.remove(PtRatio)


JETS = {"species": "jets", "radius": 0.4, "eta": 2}


def study(folder, simulator, **measure):
    measure = {"kind": "pt_ratio", "above": 30} | (measure or JETS)
    observables = {
        "*": {"system": "PbPb5020 0-10%"},
        "ratio": {"bins": [0, 0.5, 0.75, 1], "measure": measure},
        "jets": {"bins": [20, 200], "measure": JETS},
    }
    settings = {"name": "s", "parameters": {"alpha_s": {"range": [0.1, 0.5]}}}
    settings |= {"simulator": simulator, "observables": observables}
    return scanengine.make_study(settings, folder)


def test_a_new_measure_counts_event_files(tmp_path, listed):
    # Weight, and the status and px of each pion. The hole makes the third event's 90 GeV jet 50.
    events = [
        (2, [(0, 40), (0, -100)]),
        (7, [(0, 100), (0, -25)]),
        (3, [(0, 90), (-1, 40), (0, -80)]),
    ]
    lines = []
    for n, (weight, pions) in enumerate(events, 1):
        lines.append(f"# Event {n} weight {weight} N_hadrons {len(pions)}")
        lines += [f"0 211 {status} {abs(px)} {px} 0 0" for status, px in pions]
    for name in ("pp", "0", "1"):
        (tmp_path / f"{name}.dat").write_text("\n".join([*lines, "# sigmaGen 1 sigmaErr 0"]))
    (tmp_path / "design.csv").write_text("alpha_s\n0.2\n0.4\n")
    files = {"files": "{{point}}.dat", "reference_files": "pp.dat", "one_sample": True}
    archive = Archive(study(tmp_path, {"kind": "events", "design": "design.csv"} | files))
    sums = archive.run(Batch(0, 1, 0, 0, 0, 1, {}), None)
    assert (sums.sums["ratio"].tolist(), sums.squares["ratio"].tolist()) == ([2, 3, 0], [4, 9, 0])
    assert sums.sums["jets"].tolist() == [2 * 12]
    assert archive.revisions()["pt_ratio"] == 3
    recorded = {name: found["measure"] for name, found in archive.identity()["observables"].items()}
    assert recorded["jets"] == JETS | {"eta": [0, 2]}
    assert recorded["ratio"] == recorded["jets"] | {"kind": "pt_ratio", "above": 30}


def test_the_generator_plans_by_a_new_measures_pt_and_not_by_its_bins(tmp_path, listed):
    pytest.importorskip("pythia8mc")
    brick = {"kind": "jets", "medium": {"kind": "brick"}}
    jets = Jets(study(tmp_path, brick))
    strata = jets.systems()[0].strata
    assert (strata[0], strata[-1]) == ("8-23", "512-inf")
    ratio = jets.run(Batch(1, 0, 0, strata.index("91-128"), 0, 40, {}), None).sums["ratio"]
    assert ratio[2] > ratio[0]  # dijets in pp are mostly balanced
    with pytest.raises(InputError, match="counts from 3 GeV"):
        Jets(study(tmp_path, brick, **JETS, above=3))
    with pytest.raises(InputError, match="only the pT spectra"):
        Jets(study(tmp_path, brick | {"hadronisation": "folded"}, species="charged", eta=1))


def test_a_measure_that_is_not_listed_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"measure\.kind.*pt_ratio.*spectrum"):
        Jets(study(tmp_path, {"kind": "jets", "medium": {"kind": "brick"}}))
