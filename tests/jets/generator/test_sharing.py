"""`share_scatterings`: design points have the same hard events, and showers of their own."""

import numpy as np
import pytest

import scanengine
from scanengine.errors import InputError
from scanengine.jets.generator import hard
from scanengine.jets.generator.simulator import Jets
from scanengine.simulators.protocol import Batch
from scanengine.spectra.columns import Columns
from scanengine.study.schema import make_study
from scanstore import open_group

PP, AA = 0, 1
OBSERVABLES = {
    "*": {"system": "PbPb5020 0-10%"},
    "hadrons": {"bins": [8, 15, 30], "measure": {"species": "charged", "eta": 1.0}},
    "jets": {"bins": [30, 200], "measure": {"species": "jets", "radius": 0.4, "eta": 1.0}},
}


def study(observables=OBSERVABLES, **settings):
    medium = {"kind": "brick", "length": 1.0}
    return make_study(
        {
            "name": "test",
            "parameters": {"alpha_s": {"range": [0.1, 0.5]}},
            "design": {"points": 4},
            "sampling": {"batches": 10, "events": 10},
            "simulator": {"kind": "jets", "medium": medium, "pt_hat": [64, 128], **settings},
            "observables": observables,
        }
    )


def simulator(**settings):
    return Jets(study(**settings))


def run(jets, point, number=0, system=AA, events=20):
    params = {"alpha_s": 0.1 + 0.01 * point} if system == AA else {}
    return jets.run(Batch(1, system, point, 0, number, events, params), None)


def row(jets, *arguments):
    return Columns.declared(jets.systems()[AA]).pack(run(jets, *arguments)).tobytes()


def test_points_share_their_hard_events_but_not_their_showers():
    def correlation(jets):
        pairs = [[run(jets, point, number) for number in range(100)] for point in (0, 1)]
        return np.corrcoef([[sums.sums["jets"][0] for sums in point] for point in pairs])[0, 1]

    sharing, apart = simulator(share_scatterings=True), simulator()
    first, second = run(sharing, 0), run(sharing, 1)
    assert first.weight == second.weight != run(sharing, 0, number=1).weight
    assert first.weight != run(sharing, 0, system=PP).weight
    assert run(apart, 0).weight != run(apart, 1).weight
    # Among 100 unrelated batches, the correlation has an error of 0.1.
    assert abs(correlation(apart)) < 0.3 < correlation(sharing) < 0.99


def test_a_batch_is_the_same_whether_or_not_its_scatterings_were_remembered(monkeypatch):
    made, scatter = [], hard.scatter
    monkeypatch.setattr(hard, "scatter", lambda *given: made.append(1) or scatter(*given))
    fresh, used = simulator(share_scatterings=True), simulator(share_scatterings=True)
    expected, other = row(fresh, 1, 0, AA, 300), row(used, 0, 0, AA, 300)
    made.clear()
    assert row(used, 1, 0, AA, 300) == expected != other
    assert not made
    row(used, 1, 1)
    assert made


def test_sharing_is_declared_for_the_medium_alone_and_is_part_of_the_identity():
    sharing, apart = simulator(share_scatterings=True), simulator()
    assert [system.shares_noise for system in sharing.systems()] == [False, True]
    assert not any(system.shares_noise for system in apart.systems())
    assert sharing.identity() == apart.identity() | {"share_scatterings": True} != apart.identity()
    assert row(sharing, 0, 0, PP) == row(apart, 0, 0, PP)


def test_a_store_takes_a_later_observable_but_no_events_without_sharing(tmp_path):
    def submit(*observables, share_scatterings=True):
        asked = study(*observables, share_scatterings=share_scatterings)
        scanengine.submit(asked, store=store, until="simulate", workers=1, quiet=True)
        return open_group(store, "predictions").load()

    store = tmp_path / "test.zarr"
    first = submit()
    later = submit(OBSERVABLES | {"same": OBSERVABLES["jets"]})
    for name in ("value", "error", "shared_error"):
        np.testing.assert_allclose(later[name][..., [0, 1, 2, 3]], first[name][..., [0, 1, 2, 2]])
    assert first["shared_error"][2] > 0
    with pytest.raises(InputError, match="share_scatterings"):
        submit(share_scatterings=False)
