"""Only what is missing is run, and simulated events are never thrown away."""

import shutil

import numpy as np
import pytest

import scanengine
from scanengine import InputError
from scanengine.closure import emulate
from scanengine.cluster.cluster import Cluster
from scanengine.pipeline.stored_batches import StoredBatches

REPLAYS = 3  # So many stored batches run again before new ones join them.


def simulate(project, **options):
    return scanengine.submit(project.study, until="simulate", workers=1, quiet=True, **options)


def test_workers_do_not_change_results_and_a_second_submit_does_nothing(new_project, monkeypatch):
    one, two = new_project("one"), new_project("two")
    for workers, project in enumerate((one, two), 1):
        monkeypatch.setenv("SCAN_DASK", "always" if workers == 2 else "")
        project.with_data()
        assert scanengine.submit(project.study, workers=workers, quiet=True).state == "done"
    assert "/posterior" in one.tree().groups
    one.assert_same_results(two)
    assert sorted(two.calls()) == [(point, batch) for point in range(12) for batch in range(4)]

    def written():
        return {file: file.stat().st_mtime_ns for file in two.store.rglob("*")}

    before = written()
    monkeypatch.setattr(Cluster, "start", None)
    assert scanengine.submit(two.study, quiet=True).state == "done"
    assert written() == before


def test_a_change_reruns_only_the_stages_that_depend_on_it(project):
    def fingerprints():
        scanengine.submit(project.study, workers=1, quiet=True)
        return {stage: s["fingerprint"] for stage, s in project.tree().attrs["stages"].items()}

    project.with_data()
    project.set(closure=None, emulator={"kernel": "rbf+white", "n_pc": 2})
    first, centre = fingerprints(), float(project.tree()["posterior/a"].mean())
    project.set(emulator={"kernel": "matern52+white"})
    second = fingerprints()
    assert [stage for stage in first if first[stage] == second[stage]] == ["design", "simulate"]

    (project.folder / "y.csv").write_text("x,y,stat\n0,0.7,0.05\n1,1.3,0.05\n2,1.9,0.05\n")
    fingerprints()
    assert float(project.tree()["posterior/a"].mean()) == pytest.approx(centre + 0.3, abs=0.05)
    assert len(project.calls()) == 48


def test_growth_runs_only_the_new_work(project, new_project):
    project.set(sampling={"batches": 2})
    simulate(project)
    project.set(sampling={"batches": 5})
    simulate(project)
    assert sum(batch < 2 for _, batch in project.calls()[12:]) == REPLAYS
    assert sorted(call for call in project.calls() if call[1] >= 2) == [
        (p, b) for p in range(6) for b in (2, 3, 4)
    ]
    direct = new_project("direct")
    direct.set(sampling={"batches": 5})
    simulate(direct)
    project.assert_same_results(direct)

    project.set(design={"points": 9, "extra": [{"points": 2, "box": {"a": [0.2, 0.3]}}]})
    assert simulate(project).batches == {"done": 55, "failed": 0, "left": 0, "total": 55}
    assert sum(point < 6 for point, _ in project.calls()[30 + REPLAYS :]) == REPLAYS
    assert len(project.calls()) == 55 + 2 * REPLAYS
    design = project.tree()["design/value"].to_numpy()
    np.testing.assert_array_equal(design[:6], direct.tree()["design/value"])
    assert ((design[9:, 0] > 0.2) & (design[9:, 0] < 0.3)).all()

    project.set(sampling={"batches": 3})
    simulate(project)
    assert (project.tree()["predictions/events"] == 300).all()
    assert np.isfinite(project.sums()).all() and project.sums().shape[2] == 5


def test_changes_that_would_invalidate_events_are_refused(project):
    (project.folder / "helper.py").write_text("OFFSET = 0\n")
    project.model("import helper; y += helper.OFFSET")
    simulate(project)
    kept, settings = project.sums(), dict(project.settings)
    changes = {
        "seed": {"seed": 4},
        "sampling.events": {"sampling": {"events": 50}},
        "parameters": {"parameters": {"c": {"range": [0, 1]}}},
        "design.points": {"design": {"points": 3}},
    }
    for key, change in changes.items():
        project.set(**change)
        with pytest.raises(InputError, match=rf"line \d+, {key}:"):
            simulate(project)
        project.settings = dict(settings)
    project.set()

    (project.folder / "helper.py").write_text("OFFSET = 0  # harmless\n")
    with pytest.raises(InputError, match=r"helper\.py: has changed.*--accept-edits"):
        simulate(project)
    assert simulate(project, accept_edits=True).state == "done"
    assert simulate(project).state == "done"
    np.testing.assert_array_equal(project.sums(), kept)
    assert len(project.calls()) == 24


def test_a_moved_study_is_still_up_to_date(project, tmp_path):
    simulate(project)
    moved = project.folder.rename(tmp_path / "elsewhere")
    assert scanengine.submit(moved, until="simulate", quiet=True).state == "done"
    assert len((moved / "calls").read_text().splitlines()) == 24


def test_a_notebook_function_runs_and_its_edits_are_noticed(project):
    def model(scale):
        return lambda params, events, rng: {"y": [scale * params["a"], rng.random()]}

    def submit(function):
        settings = project.settings | {"simulator": {"kind": "python", "function": function}}
        study = scanengine.make_study(settings, project.folder)
        return scanengine.submit(study, workers=1, quiet=True)

    assert submit(model(2.0)).stages == dict.fromkeys(["design", "simulate", "emulate"], "done")
    tree = project.tree()
    np.testing.assert_allclose(tree["predictions/value"][:, 0], 2 * tree["design/value"][:, 0])
    assert submit(model(2.0)).state == "done"
    with pytest.raises(InputError, match=r"simulator\.function"):
        submit(model(3.0))


def test_active_rounds_and_the_check_at_the_best_fit(project):
    project.with_data()
    project.set(
        closure=None,
        emulator={"kernel": "rbf+white", "n_pc": 2},
        design={"active": {"rounds": 2, "points": 2}, "verify": True},
    )
    scanengine.submit(project.study, workers=1, quiet=True)
    tree = project.tree()
    assert tree["design/origin"].values.tolist()[12:] == ["active 1"] * 2 + ["active 2"] * 2
    assert tree["emulator/trained"].size == 16
    check = tree["verification"]
    a, b = check["best_fit"].values
    assert (abs(check["value"] - (a + b * np.arange(3))) < 0.2).all()
    assert check.attrs["pull_width"] < 3 and check["events"] == 400
    assert len(project.calls()) == 17 * 4 + 3 * REPLAYS

    project.set(design={"active": {"rounds": 3, "points": 2}})
    assert scanengine.submit(project.study, workers=1, quiet=True).batches["done"] == 18 * 4
    assert (
        len(project.calls()) == 20 * 4 + 5 * REPLAYS and len(project.tree()["checks"].children) == 2
    )


def test_a_deleted_store_leaves_no_results_for_the_next(project, monkeypatch):
    project.set(emulator={"kernel": "rbf+white", "n_pc": 2})
    with monkeypatch.context() as patch:
        patch.setattr(emulate, "hold_out_all", None)  # stops between the tasks and their commit
        with pytest.raises(TypeError):
            scanengine.submit(project.study, workers=1, quiet=True)
    shutil.rmtree(project.store)
    project.model("y += 100")
    scanengine.submit(project.study, workers=1, quiet=True)
    assert (project.tree()["holdout/value"] > 90).all()


def test_a_default_that_overrides_a_pattern_is_a_change(project):
    project.with_data()
    project.set(closure=None, observables={"*": {"fit": False}})
    simulate(project)
    assert not project.tree()["measurements/fitted"].any()
    project.set(observables={"y": {"data": "y.csv", "fit": True}})
    simulate(project)
    assert project.tree()["measurements/fitted"].all()


def test_a_store_that_stopped_right_after_its_design_is_not_done(project, monkeypatch):
    monkeypatch.setattr(StoredBatches, "check_observables", None)
    with pytest.raises(TypeError):
        simulate(project)
    assert scanengine.status(project.store).state == "failed"


def test_a_box_that_has_its_events_cannot_be_moved(project):
    project.set(design={"extra": [{"points": 2, "box": {"a": [0.2, 0.3]}}]})
    simulate(project)
    project.set(design={"extra": [{"points": 2, "box": {"a": [0.7, 0.8]}}]})
    with pytest.raises(InputError, match=r"design\.extra: .*outside \[0.7, 0.8\]"):
        simulate(project)
