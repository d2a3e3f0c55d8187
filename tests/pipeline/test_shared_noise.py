"""A study whose design points share noise, from the simulator's declaration to the likelihood."""

import numpy as np
import pytest

import scanengine
from scanengine.errors import InputError
from scanengine.inference import subsets
from scanengine.inference.assembly import _with_reference
from scanengine.reading import read_results
from scanengine.report.sections.uncertainties import items
from scanstore import open_group

MODEL = """
import numpy as np
from scanengine.simulators.protocol import Simulator, Sums, System

class Model(Simulator):
    '''`y` has relative noise, 0.4 shared and 0.3 own in an event. `z` has that much in absolute.'''

    def systems(self):
        return [System("AA", {"y": 2, "z": 1}, ("one", "two"), squares=True, shares_noise=True)]

    def run(self, batch, shared):
        common, own = batch.common_rng(), batch.rng()
        with open("draws", "a") as draws:
            print(batch.point, batch.stratum, batch.number, common.integers(2**62), file=draws)
        noise = 0.4 * common.normal(size=(batch.events, 1))
        noise = noise + 0.3 * own.normal(size=(batch.events, 3))
        a, b = batch.params["a"], batch.params["b"]
        events = {"y": np.array([1 + a, 1 + b]) * (1 + noise[:, :2]), "z": a - 0.5 + noise[:, 2:]}
        sums, squares = ({name: (x**k).sum(axis=0) for name, x in events.items()} for k in (1, 2))
        return Sums(batch.events, sums, squares, cross_section=0.5)

    def identity(self):
        return {}
"""
WITH_PP = MODEL.replace(
    "shares_noise=True)]",
    'shares_noise=True, reference="pp"), System("pp", {"y": 2, "z": 1}, squares=True)]',
).replace('batch.params["a"], batch.params["b"]', '(batch.params.get(k, 1) for k in "ab")')
SHARED, OWN = np.array([0.4, 0.3]) / (2 * 40 * 50) ** 0.5


def prepare(project, model=MODEL, **sections):
    (project.folder / "model.py").write_text(model)
    project.set(simulator={"function": "model.py:Model"}, sampling={"batches": 40, "events": 50})
    project.set(design={"points": 12})
    project.set(**sections)


def submit(project, **options):
    return scanengine.submit(project.study, workers=1, quiet=True, **options)


def with_data(project):
    (project.folder / "y.csv").write_text("x,y,stat\n0,1.4,0.02\n1,1.6,0.02\n")
    (project.folder / "z.csv").write_text("x,y,stat\n0,-0.1,0.02\n")
    project.set(observables={name: {"data": f"{name}.csv"} for name in "yz"})


def draws(project):
    return np.loadtxt(project.folder / "draws", dtype=np.int64)


def test_the_own_noise_goes_to_the_emulator_and_the_shared_noise_to_all_that_follows(project):
    closure = {"kernels": ["rbf+white"], "n_pc": [2], "replicas": 0, "folds": 2}
    prepare(project, design={"verify": True}, closure=closure)
    with_data(project)
    submit(project, until="verify")
    table, spectra = (open_group(project.store, g).load() for g in ("predictions", "spectra"))
    scale = np.where([False, False, True], 1, table["value"])
    # With 9 x 78 degrees of freedom, the own error is known to 2.7%, and the shared one to 1.9%.
    np.testing.assert_allclose((table["error"] / scale).mean("point"), OWN, rtol=0.09)
    np.testing.assert_allclose(table["shared_error"], SHARED, rtol=0.06)
    np.testing.assert_allclose(
        (spectra["error"] / scale).mean("point"), np.hypot(OWN, SHARED), 0.04
    )
    assert table["shared_is_absolute"].values.tolist() == [False, False, True]
    # The bins share one number, and the own noise dilutes their correlation by 4.5%.
    np.testing.assert_allclose(matrix := table["reference_covariance"].values, SHARED**2, rtol=0.17)

    regressor, place = scanengine.load_emulator(project.store), np.array([[0.5, 0.5]])
    (value,), (covariance,) = regressor.predict(place, return_cov=True)
    size = np.array([*value[:2], 1])
    alone = regressor.emulator.covariance(place)[0]
    np.testing.assert_allclose(covariance - alone, matrix * np.outer(size, size))
    np.testing.assert_allclose(regressor.predict(place, True)[1][0] ** 2, covariance.diagonal())
    added = _with_reference(np.zeros((3, 3)), np.array([1.4, 1.6, -0.1]), table)
    np.testing.assert_allclose(added, matrix * np.outer([1.4, 1.6, 1], [1.4, 1.6, 1]))

    # The best fit has the design's common numbers, so only its own noise counts against it.
    check = open_group(project.store, "verification")
    np.testing.assert_allclose(check["error"] / [*check["value"][:2], 1], OWN, rtol=0.1)
    sources = {row[1]: row[6] for row in next(items(read_results(project.store))).rows}
    assert sources["noise that design points share"] == pytest.approx(100 * SHARED, rel=0.06)
    assert "simulated reference" not in sources

    point, _, _, number = draws(project).T
    is_pilot = point >= 2**31
    assert len(set(number[~is_pilot])) == 2 * 40 and 2**30 in point
    assert is_pilot.any() and not set(number[is_pilot]) & set(number[~is_pilot])


def test_a_fraction_of_the_batches_is_split_like_all_of_them(project, monkeypatch):
    seen, read_problem = [], subsets.read_problem
    monkeypatch.setattr(subsets, "read_problem", lambda r, p: seen.append(p) or read_problem(r, p))
    closure = {"kernels": ["rbf+white"], "n_pc": [2], "replicas": 0, "folds": 2, "fractions": 0.025}
    prepare(project, closure=closure)
    with_data(project)
    submit(project, until="closure")
    # It is one batch of 40. The squares of its 100 events give the total error to 7%.
    np.testing.assert_allclose(seen[0]["shared_error"], 40**0.5 * SHARED, rtol=0.22)
    np.testing.assert_allclose(seen[0]["error"][:, 2].mean(), 40**0.5 * OWN, rtol=0.22)


def test_categories_with_different_common_numbers_each_keep_their_shared_noise(project):
    skip = '        common.random(1000 * (batch.params["model"] == "v"))\n        noise = 0.4'
    parameters = {"model": {"values": ["u", "v"]}}
    model = MODEL.replace("        noise = 0.4", skip)
    prepare(project, model, parameters=parameters, design={"points": 16}, emulator=True)
    submit(project, until="emulate")
    # A common shift alone would explain half of it, or 0.7 of the error.
    np.testing.assert_allclose(
        open_group(project.store, "predictions")["shared_error"], SHARED, 0.06
    )
    regressor = scanengine.load_emulator(project.store)
    _, std = regressor.predict({"a": [0.5], "b": [0.5], "model": ["v"]}, return_std=True)
    assert std[0, 2] > 0.94 * SHARED


def test_it_adds_to_the_noise_of_a_reference(project):
    prepare(project, WITH_PP)
    with_data(project)
    submit(project, until="simulate")
    table, pp = (open_group(project.store, group) for group in ("predictions", "spectra/pp"))
    relative = (pp["error"] / pp["value"]).values[0]
    expected = relative**2 + table["shared_error"] ** 2
    np.testing.assert_allclose(np.diag(table["reference_covariance"]), expected)
    np.testing.assert_allclose(table["shared_error"][:2], SHARED, rtol=0.06)
    assert not table["shared_is_absolute"].any()
    sources = {row[1]: row[6] for row in next(items(read_results(project.store))).rows}
    assert sources["simulated reference"] == pytest.approx(100 * np.median(relative))


def test_added_points_and_batches_share_the_numbers_of_the_first(project):
    prepare(project, design={"points": 4}, sampling={"batches": 10})
    submit(project, until="simulate")
    project.set(design={"points": 6}, sampling={"batches": 12})
    submit(project, until="simulate")
    kept = draws(project)[draws(project)[:, 0] < 2**31]
    assert len(np.unique(kept, axis=0)) == 6 * 2 * 12 and len(set(kept[:, 3])) == 2 * 12
    (project.folder / "model.py").write_text(MODEL.replace("=True)]", "=False)]"))
    with pytest.raises(InputError, match="shares_noise"):
        submit(project, until="simulate", accept_edits=True)


def test_a_system_that_does_not_declare_it_shares_nothing(project):
    undeclared = MODEL.replace("=True)]", "=False)]")
    prepare(project, undeclared, design={"points": 3}, sampling={"batches": 2, "optimise": False})
    submit(project, until="simulate")
    assert len(set(draws(project)[:, 3])) == 3 * 2 * 2
    assert "shared_error" not in open_group(project.store, "predictions")


def test_a_simulator_with_only_common_numbers_does_not_ignore_its_seed(project):
    prepare(project, MODEL.replace("batch.rng()", "batch.common_rng()"))
    found = scanengine.check(project.study, workers=1, quiet=True)
    assert (found.problems, found.warnings) == ([], [])


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"sampling": {"batches": 9}}, "sampling.batches.*takes 10 batches, not 9"),
        ({"design": {"points": 3}}, "design.*takes 4 points, not 3"),
    ],
)
def test_too_small_a_study_is_refused_before_any_work(project, sections, message):
    prepare(project, **sections)
    with pytest.raises(InputError, match=message):
        submit(project)
    assert not project.store.exists()
