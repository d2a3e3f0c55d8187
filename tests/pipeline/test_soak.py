"""`make soak`: hundreds of kills and damaged files must leave the results of a quiet run."""

import shutil
import time
from collections import Counter

import numpy as np
import pytest

import scanengine
import scanstore
from scanengine.pipeline.plan import STAGES
from scanstore.layout import read_note, run_folder

FAULTS = 300
FILES_AFTER_A_KILL = 6
DAMAGE = {
    "deleted": lambda file: file.unlink(),
    "emptied": lambda file: file.write_bytes(b""),
    "truncated": lambda file: file.write_bytes(file.read_bytes()[: file.stat().st_size // 2]),
}


def kill_in(project, stage, rng):
    """Kill a driver soon after it begins `stage`, and return the stage that it was in, if any."""
    (run_folder(project.store) / "progress.json").unlink(missing_ok=True)

    def current():
        if read_note(project.store, "lease").get("pid") == driver.pid:
            return read_note(project.store, "progress").get("stage", "design")

    with project.running("--workers", "1") as driver:
        while driver.poll() is None and current() != stage:
            time.sleep(0.01)
        end = time.monotonic() + rng.exponential(3 if stage == "simulate" else 0.2)
        while time.monotonic() < end and current() == stage:
            time.sleep(0.01)
        assert driver.poll() in (None, 0), driver.stderr.read().decode()
        return current()


def damage(project, rng):
    """Damage files of a few groups, sparing the copies, whose loss as well could not be mended."""
    tops = [top for top in project.store.iterdir() if top.name != "backup"]
    kinds = []
    for top in rng.choice([*tops, run_folder(project.store)], FILES_AFTER_A_KILL):
        files = sorted(file for file in [top, *top.rglob("*")] if file.is_file())
        if files:
            kinds.append(str(rng.choice(list(DAMAGE))))
            DAMAGE[kinds[-1]](rng.choice(files))
    return kinds


@pytest.mark.soak
def test_random_faults_change_no_bit(new_project, monkeypatch):
    reference, project = new_project("reference"), new_project("disturbed")
    for each in (reference, project):
        each.with_data()
        each.set(
            design={"active": {"rounds": 1, "points": 2}, "verify": True},
            sampling={"batches": 60},
            posterior={"chains": 2, "ess": 500, "steps": 40},
        )
        each.model("time.sleep(0.002)")
    scanengine.submit(reference.study, workers=1, quiet=True)
    rng, faults = np.random.default_rng(12), Counter()
    while faults.total() < FAULTS:
        shutil.rmtree(project.store, ignore_errors=True)
        for stage in STAGES:
            monkeypatch.setenv("SCAN_DASK", rng.choice(["always", ""]))
            if killed := kill_in(project, stage.name, rng):
                faults[f"kill in {killed}"] += 1
            if project.store.exists() and (project.store / "backup/index.json").exists():
                faults.update(damage(project, rng))
        assert scanengine.submit(project.study, workers=1, quiet=True).state == "done"
        assert scanstore.damaged(project.store) == []
        project.assert_same_results(reference)
        print(faults.total(), dict(faults), flush=True)
    assert all(faults[f"kill in {stage.name}"] for stage in STAGES)
