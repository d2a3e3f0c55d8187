"""Strata, a shared reference and shared inputs, on a model whose R_AA has a closed form."""

import numpy as np
import pytest

import scanengine
import scanstore

MODEL = """
import numpy as np
from scanengine.simulators.protocol import Shared, Simulator, Sums, System

EDGES, CUTS = np.array([2.0, 3.0, 5.0]), [1.0, 4.0, 30.0, 31.0]

class Shifted(Simulator):
    '''dsigma/dp = exp(-p), and the medium takes away `a` x its thickness.'''

    def systems(self):
        common = {"histograms": {"raa": 2}, "squares": True, "density": True}
        common["strata"] = ("low", "high", "far")
        media = Shared(2, {"thickness": ("tau",)}, {"tau": np.arange(3.0)})
        return [System("AA", reference="pp", shared=media, **common), System("pp", **common)]

    def prepare(self, system, index, rng):
        with open(__file__ + ".prepared", "a") as prepared:
            print(index, file=prepared)
        return {"thickness": np.array([0.25, 0.25]) * (1 + 2 * index)}

    def run(self, batch, shared):
        top, bottom = np.exp(-np.array(CUTS[batch.stratum : batch.stratum + 2]))
        p = -np.log(batch.rng().uniform(bottom, top, batch.events))
        if batch.params:
            p -= batch.params["a"] * shared(batch.number % 2)["thickness"].sum()
        counts = np.histogram(p, EDGES)[0]
        return Sums(batch.events, {"raa": counts}, {"raa": counts}, cross_section=top - bottom)

    def identity(self):
        return {}
"""


def test_ratio_errors_media_and_allocation(project):
    (project.folder / "model.py").write_text(MODEL)
    project.set(
        simulator={"function": "model.py:Shifted"},
        design={"points": 40},
        sampling={"batches": 4, "events": 500, "reference_batches": 12},
        observables={"raa": {"bins": [2, 3, 5]}},
    )
    status = scanengine.submit(project.study, until="simulate", workers=1, quiet=True)
    assert status.batches["done"] == 40 * 3 * 4 + 3 * 12
    tree = project.tree()
    assert (project.folder / "model.py.prepared").read_text().split() == ["0", "1"]
    np.testing.assert_array_equal(tree["media/AA/thickness"], [[0.25, 0.25, 0], [0.75, 0.75, 0]])

    pp, exact_pp = tree["spectra/pp"], -np.diff(np.exp([-2, -3, -5])) / [1, 2]
    assert (abs(pp["value"] - exact_pp) < 4 * pp["error"]).all()
    predictions = scanstore.predictions(project.store, "raa")
    exact = np.mean([np.exp(-thickness * predictions["a"]) for thickness in (0.5, 1.5)], axis=0)
    shared_shift = exact_pp / pp["value"].to_numpy()
    pulls = (predictions["value"] - exact[:, None] * shared_shift) / predictions["error"]
    assert abs(pulls.mean()) < 0.35 and 0.75 < pulls.std() < 1.25
    assert ((predictions["value"] - 1) / predictions["error"]).std() > 3, "no quenching must fail"
    relative = np.sqrt(np.diag(predictions["reference_covariance"]))
    np.testing.assert_allclose(relative, (pp["error"] / pp["value"])[0])

    events = scanstore.point_batches(project.store, 7, "AA").sel(column="events")[:, 0].to_numpy()
    assert events.sum() == 3 * 500 and events[0] > events[1] > events[2] > 0
    with pytest.raises(scanstore.StoreError, match="Name one"):
        scanstore.point_batches(project.store, 7)


def test_a_reference_that_lacks_too_many_batches_divides_nothing(project):
    fault = "        assert batch.params or batch.number\n        top, bottom"
    (project.folder / "model.py").write_text(MODEL.replace("        top, bottom", fault))
    sampling = {"batches": 2, "optimise": False, "retries": 0}
    project.set(simulator={"function": "model.py:Shifted"}, design={"points": 2}, sampling=sampling)
    with pytest.raises(scanengine.RunError, match="No design point has a prediction"):
        scanengine.submit(project.study, until="simulate", workers=1, quiet=True)


def test_a_lost_medium_is_made_again_only_by_the_same_preparation(project, monkeypatch):
    hidden = '(1 + 2 * index) * float(__import__("os").getenv("DENSITY", 1))'
    (project.folder / "model.py").write_text(MODEL.replace("(1 + 2 * index)", hidden))
    sampling = {"batches": 2, "optimise": False}
    project.set(simulator={"function": "model.py:Shifted"}, design={"points": 2}, sampling=sampling)
    scanengine.submit(project.study, until="simulate", workers=1, quiet=True)
    intact = project.tree()["media/AA/thickness"].to_numpy()
    (project.store / "media/AA/thickness/c.1.0").unlink()
    monkeypatch.setenv("DENSITY", "1.01")
    with pytest.raises(scanengine.InputError, match="medium 0 of AA was made again"):
        scanengine.submit(project.study, until="simulate", workers=1, quiet=True)
    monkeypatch.delenv("DENSITY")
    assert scanengine.submit(project.study, until="simulate", workers=1, quiet=True).state == "done"
    np.testing.assert_array_equal(project.tree()["media/AA/thickness"], intact)
