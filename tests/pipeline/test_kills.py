"""`kill -9` at seeded random moments of every stage, with a reader polling all the while."""

import shutil
import time
from collections import Counter

import numpy as np

import scanengine
import scanstore
from scanstore.layout import read_note

KILLS = 5
STAGES = ("design", "simulate", "closure", "emulate", "calibrate")
MARKS = {
    "simulate": "predictions",
    "closure": "closure",
    "emulate": "emulator",
    "calibrate": "posterior",
}


def inspect(project, final):
    """Returns which batches are stored. Whatever is visible must equal the undisturbed run's."""
    time.sleep(0.05)  # leaves the driver a core
    if not project.store.exists():
        return np.zeros(final["batches/sums"].shape[:3], dtype=bool)
    tree = project.tree()
    for stage, group in MARKS.items():
        assert (f"/{group}" in tree.groups) == (stage in tree.attrs["stages"])
        for name, variable in tree[group].data_vars.items() if group in tree else ():
            np.testing.assert_array_equal(variable, final[group][name])
    if "batches" not in tree or "sums" not in tree["batches"]:
        return np.zeros(final["batches/sums"].shape[:3], dtype=bool)
    sums = tree["batches/sums"].to_numpy()
    done = ~np.isnan(sums).all(axis=-1)
    np.testing.assert_array_equal(sums[done], final["batches/sums"].to_numpy()[done])
    return done


def stage_of(project, driver):
    if read_note(project.store, "lease").get("pid") != driver.pid:
        return -1
    finished = scanstore.attributes(project.store)["stages"] if project.store.exists() else {}
    return sum(stage in finished for stage in STAGES)


def test_nothing_is_lost_or_half_written(new_project):
    reference, project = new_project("reference"), new_project("killed")
    for each in (reference, project):
        each.with_data()
        each.set(sampling={"batches": 100})
        each.model("time.sleep(0.003)")
    scanengine.submit(reference.study, quiet=True)
    final, rng, hits = reference.tree().load(), np.random.default_rng(5), Counter()
    stored = inspect(project, final)
    while hits.total() < KILLS:
        target = hits.total() % len(STAGES)
        if target == 0 and hits:
            scanengine.submit(project.study, quiet=True)
            project.assert_same_results(reference)
            shutil.rmtree(project.store)
            stored[:] = False
        with project.running("--workers", "2") as driver:
            while driver.poll() is None and stage_of(project, driver) < target:
                stored |= inspect(project, final)
            end = time.monotonic() + rng.uniform(0, (0.3, 2.5, 1.0, 0.3, 0.3)[target])
            while time.monotonic() < end and stage_of(project, driver) == target:
                stored |= inspect(project, final)
            assert driver.poll() in (None, 0), driver.stderr.read()
        hits[(*STAGES, "the end")[stage_of(project, driver)]] += 1
        assert inspect(project, final)[stored].all()
        if project.store.exists():
            status = scanengine.status(project.store)
            assert status.state == ("done" if "posterior" in project.tree() else "stopped")
    print("kills by stage:", dict(hits))
    assert scanengine.submit(project.study, quiet=True).state == "done"
    project.assert_same_results(reference)
