"""Simulators, workers, disks and drivers that fail."""

import errno
import json
import os
import signal
import sys

import numpy as np
import psutil
import pytest

import scanengine
from scanengine import RunError
from scanengine.batches import queue as tracks
from scanengine.pipeline.stored_batches import StoredBatches

REPLAYS = 3  # So many stored batches run again before new ones join them.


def simulate(project, workers=1):
    return scanengine.submit(project.study, until="simulate", workers=workers, quiet=True)


@pytest.fixture
def impatient(monkeypatch):
    """Each failure costs the start of a process, so give up after a third as many."""
    monkeypatch.setattr(tracks, "_FAILURES_TO_STOP", 4)
    monkeypatch.setattr(tracks, "_FAILURES_TO_SKIP_POINT", 3)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_kind_of_fault_costs_one_batch(project, scan, eventually):
    project.set(sampling={"timeout": 2, "retries": 1, "max_missing": 0.3}, design={"points": 8})
    project.model("""
        if not Path("mended").exists():
            print("now in", point, batch)
            if (point, batch) == (0, 0): y = y[:2]
            if (point, batch) == (1, 1): raise ValueError("no such medium")
            if (point, batch) == (2, 1): os.kill(os.getpid(), 11)
            if (point, batch) == (3, 1):
                child = subprocess.Popen(["sleep", "1000"])
                Path("child").write_text(str(child.pid))
                child.wait()
            if point == 4 and batch < 2: y[1] = np.nan
            if (point, batch) == (5, 1): sys.exit(0)
            if (point, batch) == (6, 1) and not Path("once").exists():
                Path("once").touch()
                raise OSError("a passing fault")
    """)
    printed = scan("submit", project.study, "--until", "simulate", expect=1).stdout
    assert "no such medium" in printed and "a: " in printed
    status = json.loads(scan("status", project.study, "--json").stdout)
    assert status["state"] == "failed"
    assert status["batches"] == {"done": 25, "failed": 7, "left": 0, "total": 32}
    failures = {(f["point"], f["batch"]): f for f in status["failures"]}
    reasons = {
        (0, 0): "shape (2,)",
        (1, 1): "ValueError: no such medium",
        (2, 1): "signal 11",
        (3, 1): "time limit of 2 s",
        (4, 0): "nan for y[1]",
        (5, 1): "status 0",
    }
    for (point, batch), reason in reasons.items():
        assert reason in failures[point, batch]["reason"]
        assert failures[point, batch]["log"].startswith(f"now in {point} {batch}")
    assert "in simulate" in failures[3, 1]["log"], "the log shows where it hung"
    assert project.calls().count((1, 1)) == 2
    eventually(lambda: is_gone(int((project.folder / "child").read_text())))

    predictions = project.tree()["predictions"]
    assert predictions["complete"].values.tolist() == [False] * 6 + [True] * 2
    assert predictions["events"].values.tolist() == [300] * 4 + [200, 300, 400, 400]
    assert predictions["value"].isnull().any("bin").values.tolist() == [p == 4 for p in range(8)]

    (project.folder / "mended").touch()
    before = len(project.calls())
    assert simulate(project).state == "done"
    again = project.calls()[before:]
    assert sorted(set(again) & set(failures)) == sorted(failures)
    assert len(again) == len(failures) + REPLAYS
    assert project.tree()["predictions/complete"].all()
    assert "/failures" not in project.tree().groups


def test_a_simulator_that_always_fails_stops_early_and_can_be_corrected(project, impatient):
    project.set(sampling={"batches": 1000}, design={"points": 30})
    project.model("raise KeyError('alpha')")
    with pytest.raises(RunError, match=r"(?s)failed on all.*KeyError: 'alpha'"):
        simulate(project)
    assert len(project.calls()) < 70
    assert scanengine.status(project.study).state == "failed"
    project.model("")
    project.set(sampling={"batches": 2, "events": 10}, design={"points": 4})
    assert simulate(project).batches["done"] == 8


def test_a_point_that_always_fails_is_given_up(project, impatient):
    project.set(sampling={"batches": 2000, "retries": 0}, design={"points": 3})
    project.model("assert point != 0")
    assert simulate(project).batches == {"done": 4000, "failed": 2000, "left": 0, "total": 6000}
    assert sum(point == 0 for point, _ in project.calls()) < 500


def test_a_lost_worker_is_not_the_simulators_failure(project, monkeypatch):
    monkeypatch.setenv("SCAN_DASK", "always")
    project.set(sampling={"retries": 0})
    project.model("""
        with open("calls") as calls:
            if (point, batch) == (2, 0) and calls.read().count("2 0\\n") <= 5:
                os.kill(os.getppid(), 9)
                time.sleep(100)
    """)
    assert simulate(project).batches["done"] == 24
    assert project.calls().count((2, 0)) >= 6


def test_a_source_that_is_edited_during_the_run_stops_it(project):
    project.model("if batch == 2: open('model.py', 'a').write('# edited')")
    with pytest.raises(RunError, match=r"model\.py changed during the run"):
        simulate(project)


@pytest.mark.parametrize("how", ["ctrl-c", "cancel"])
def test_a_stopped_run_keeps_its_work_and_a_second_driver_is_refused(
    project, scan, eventually, how
):
    project.model("if batch == 3 and not Path('go').exists(): time.sleep(1000)")
    with project.running("--until", "simulate", "--workers", "1") as driver:
        eventually(project.store.exists)
        eventually(lambda: scanengine.status(project.store).batches["done"] >= 2)
        assert scanengine.status(project.store).state == "running"
        with pytest.raises(RunError, match=f"another driver .process {driver.pid}"):
            simulate(project)
        family = psutil.Process(driver.pid).children(recursive=True)
        if how == "cancel":
            assert "Stopped" in scan("cancel", project.study).stdout
        else:
            driver.send_signal(signal.SIGINT)
        assert driver.wait(60) == 1
        assert b"Traceback" not in driver.stderr.read()
    eventually(lambda: all(is_gone(process.pid) for process in family))
    stopped, before = scanengine.status(project.store), len(project.calls())
    assert stopped.state == "stopped" and 2 <= stopped.batches["done"] < 24
    (project.folder / "go").touch()
    assert simulate(project).state == "done"
    assert len(project.calls()) - before == stopped.batches["left"] + min(
        REPLAYS, stopped.batches["done"]
    )


def test_a_full_disk_leaves_a_store_that_resumes(project, monkeypatch):
    project.set(sampling={"batches": 2})
    simulate(project)
    kept, sync = project.sums(), os.fsync

    def full(descriptor):
        if len(project.calls()) > 12:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    project.set(sampling={"batches": 4})
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(RunError, match="No space left"):
            simulate(project)
    np.testing.assert_array_equal(project.sums()[:, :, :2], kept)
    assert scanengine.status(project.store).state == "stopped"
    assert simulate(project).batches["done"] == 24


def test_a_refused_input_is_reported_without_a_traceback(project):
    project.model("import scanengine.errors as e; raise e.InputError('a', 'empty', 'Fill.')")
    with pytest.raises(RunError, match=r"At point \d+: a: empty\. Fill\.$"):
        simulate(project)


def test_a_script_needs_no_main_guard(project):
    script = project.folder / "script.py"
    script.write_text("import scanengine\nprint(scanengine.submit('.', until='simulate').state)")
    done = psutil.Popen([sys.executable, script], cwd=project.folder, stdout=-1).communicate()
    assert done[0] == b"done\n"


def test_old_failures_do_not_stop_a_resumed_run_but_a_broken_simulator_does(project, impatient):
    project.set(sampling={"batches": 3, "retries": 0, "max_missing": 0.5}, design={"points": 7})
    project.model("assert batch != 1 and not Path('broken').exists()")
    assert simulate(project).batches["failed"] == 7
    project.set(sampling={"batches": 4})
    assert simulate(project).batches == {"done": 21, "failed": 7, "left": 0, "total": 28}

    (project.folder / "broken").touch()
    project.set(sampling={"batches": 1000})
    with pytest.raises(RunError, match="failed on all"):
        simulate(project)
    assert len(project.calls()) < 350


def test_a_source_that_is_edited_between_steps_stops_the_run(project, monkeypatch):
    monkeypatch.setattr(StoredBatches, "prepare_media", lambda *_: project.model("y += 1"))
    with pytest.raises(RunError, match=r"model\.py changed during the run"):
        simulate(project)
    assert scanengine.status(project.store).batches["done"] == 0


def test_a_resumed_run_remembers_how_long_a_batch_may_take(project, monkeypatch):
    project.set(sampling={"batches": 1, "retries": 0, "max_missing": 0.5}, design={"points": 1})
    project.model("if batch == 1: time.sleep(60)")
    simulate(project)
    monkeypatch.setattr(tracks, "_LEAST_TIMEOUT", 0.5)
    project.set(sampling={"batches": 2})
    assert ["time limit" in f["reason"] for f in simulate(project).failures] == [True]
