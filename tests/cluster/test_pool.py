"""Small work stays in the driver's threads, and long work moves to Dask."""

import os
import signal
import subprocess
import sys
import time

import pytest

from scanengine.cluster import threads
from scanengine.cluster.cluster import Cluster
from scanengine.cluster.pool import Pool
from scanengine.cluster.progress import Progress

BLAS = """
import numpy, threadpoolctl
from pathlib import Path
from scanengine.cluster.cluster import Cluster
from scanengine.cluster.pool import Pool
from scanengine.cluster.progress import Progress

def counts(*_):
    return {library["num_threads"] for library in threadpoolctl.threadpool_info()}

progress = Progress(None, True, lambda: None)
progress.begin("", 1)
with Pool(Cluster(2), Path("s.zarr"), progress) as pool:
    print(counts())
    pool.each(counts, (), {0: None}, lambda _, found: print(found))
print(counts())
"""


@pytest.fixture
def pool(tmp_path):
    progress = Progress(None, True, lambda: None)
    progress.begin("tasks", 1)
    with Pool(Cluster(1), tmp_path / "s.zarr", progress) as started:
        yield started


@pytest.fixture
def two(tmp_path, monkeypatch):
    """A pool of two threads, which never finds its work long enough for Dask."""
    monkeypatch.setattr(threads, "_WATCH_SECONDS", float("inf"))
    progress = Progress(None, True, lambda: None)
    progress.begin("tasks", 1)
    with Pool(Cluster(2), tmp_path / "s.zarr", progress) as started:
        yield started


def results(pool, function, count, shared=()):
    found = {}
    pool.each(function, shared, {i: i for i in range(count)}, found.__setitem__)
    return [found[i] for i in range(count)]


def test_short_work_starts_no_process_and_its_errors_are_raised(pool):
    assert results(pool, lambda i: (i, os.getpid()), 50) == [(i, os.getpid()) for i in range(50)]
    with pytest.raises(ZeroDivisionError):
        results(pool, lambda i: 1 / i, 3)


def test_long_work_moves_to_dask_for_good_and_loses_no_task(pool):
    def task(driver, i):
        time.sleep(0.5 * (os.getpid() == driver))
        return i, os.getpid() == driver

    order, in_driver = zip(*results(pool, task, 300, (os.getpid(),)), strict=True)
    assert order == tuple(range(300)) and in_driver[0] and not in_driver[-1]
    assert results(pool, task, 1, (os.getpid(),)) == [(0, False)]


def companion_of(pool):
    """Start the pool's companion, and return its process id once it takes tasks."""
    assert pool.expect_long_work(os.getpid)
    for _ in range(1200):
        if others := set(results(pool, lambda _: time.sleep(0.05) or os.getpid(), 2)) - {
            os.getpid()
        }:
            return others.pop()
    pytest.fail("the companion never took a task")


def test_a_companion_shares_the_tasks_follows_their_input_and_ends_with_the_pool(two):
    companion = companion_of(two)
    for factor in (2, 3, 3):
        found = results(two, lambda k, i: time.sleep(0.05) or (k * i, os.getpid()), 8, (factor,))
        values, processes = zip(*found, strict=True)
        assert values == tuple(range(0, 8 * factor, factor))
        assert set(processes) == {os.getpid(), companion}
    two.close()
    with pytest.raises(ProcessLookupError):
        os.kill(companion, 0)


def test_no_task_waits_for_a_companion(two):
    assert two.expect_long_work(signal.pause)
    assert results(two, lambda i: (i, os.getpid()), 20) == [(i, os.getpid()) for i in range(20)]


def test_a_task_outlives_its_companion(two, tmp_path):
    def task(companion, i):
        if os.getpid() == companion:
            (tmp_path / "crashed").touch()
            os._exit(1)
        return i

    assert results(two, task, 20, (companion_of(two),)) == list(range(20))
    assert (tmp_path / "crashed").exists()


def test_an_error_in_a_companion_is_raised_here_and_only_here(two, capfd):
    companion_of(two)
    with pytest.raises(ZeroDivisionError):
        results(two, lambda i: 1 / 0, 2)
    assert not capfd.readouterr().err


def test_a_single_worker_has_no_companion(pool):
    assert not pool.expect_long_work(os.getpid)


def test_large_inputs_and_the_users_wish_go_to_dask_at_once(monkeypatch):
    assert threads.is_for_dask(100 << 20) and not threads.is_for_dask(100_000)
    monkeypatch.setenv("SCAN_DASK", "always")
    assert threads.is_for_dask(1)


def test_tasks_use_one_blas_thread_and_the_caller_gets_its_own_back(tmp_path):
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("BLAS uses no more threads than there are cores")
    variables = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    output = subprocess.check_output([sys.executable, "-c", BLAS], cwd=tmp_path, env=variables)
    assert output.split() == [b"{1}", b"{1}", b"{2}"]
