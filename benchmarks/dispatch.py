"""Running and storing batches, beside one Dask task per batch.

python benchmarks/dispatch.py [--million]
"""

import json
import os
import sys
import time
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

import numpy as np

from timing import SCAN, command_cost, row

MODEL = """
import time

def trivial(params, events, rng):
    return {"y": params["a"] + rng.random(16)}

def second(params, events, rng):
    start = time.time()
    time.sleep(1)
    with open("spans", "a") as spans:
        print(start, time.time(), file=spans)
    return {"y": rng.random(16)}
"""


def submit(folder, function, points, batches, scan=SCAN):
    folder.mkdir()
    (folder / "model.py").write_text(MODEL)
    study = {
        "name": "bench",
        "parameters": {"a": {"range": [0, 1]}},
        "design": {"points": points},
        "simulator": {"kind": "python", "function": f"model.py:{function}"},
        "sampling": {"batches": batches, "events": 1},
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    return command_cost(
        *scan, "submit", folder, "--until", "simulate", "--workers", 2, stderr=DEVNULL
    )


def one_task(seed):
    return np.random.default_rng(seed).random(16)


def one_task_per_batch(count, window=1000):
    """Dask at its best: a bounded window, results fetched together, no start-up, nothing stored."""
    from distributed import Client, LocalCluster, as_completed

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        start = time.perf_counter()
        flying, sent = as_completed(client.map(one_task, range(window))), window
        for landed in flying.batches():
            client.gather(landed)
            more = range(sent, min(count, sent + len(landed)))
            flying.update(client.map(one_task, more))
            sent += len(more)
        return time.perf_counter() - start


def cost_per_task(folder, count=2000):
    """CPU seconds of the driver, with its scheduler, for each task that it sends."""
    from scanengine.cluster.cluster import Cluster
    from scanengine.cluster.pool import Pool
    from scanengine.cluster.progress import Progress

    os.environ["SCAN_DASK"] = "always"
    progress = Progress(None, True, lambda: None)
    with Pool(Cluster(2), folder / "tasks.zarr", progress) as pool:
        for size in (10, count):
            progress.begin("tasks", size)
            start = time.process_time()
            pool.each(np.zeros, (), dict.fromkeys(range(size), 512), lambda *_: None)
            seconds = time.process_time() - start
    del os.environ["SCAN_DASK"]
    return seconds / count


def main(folder):
    ours = submit(folder / "a", "trivial", 50, 2000)
    plain = 5 * one_task_per_batch(20_000)
    detail = f"{ours.wall:.1f} s against {plain:.0f} s"
    row("100,000 batches: rate / one task each", plain / ours.wall, "x", at_least=10, detail=detail)

    imports = min(command_cost(sys.executable, "-c", "import xarray, zarr").wall for _ in range(5))
    for name, arguments, most in (("--help", [], 0.7), ("status", [folder / "a"], 2)):
        wall = min(command_cost(*SCAN, name, *arguments).wall for _ in range(5))
        what = f"scan {name} / importing xarray and zarr"
        row(what, wall / imports, "x", at_most=most, detail=f"{wall:.2f} s")

    whole = submit(folder / "b", "second", 20, 10)
    spans = np.loadtxt(folder / "b" / "spans")
    busy = np.diff(spans).sum() / 2
    detail = f"{100 * busy / whole.wall:.1f}% of the whole command"
    row(
        "200 batches of 1 s: workers busy",
        100 * busy / np.ptp(spans),
        "%",
        at_least=95,
        detail=detail,
    )
    row("driver's CPU for each task", 1000 * cost_per_task(folder), "ms")

    if "--million" in sys.argv:
        large = submit(folder / "c", "trivial", 500, 2000)
        detail = f"{large.wall:.0f} s"
        row(
            "1,000,000 batches: time / 100,000",
            large.wall / ours.wall,
            "x",
            at_most=10,
            detail=detail,
        )
        row("1,000,000 batches: largest process", large.peak_mb, "MB", at_most=500)
        files = sum(path.is_file() for path in (folder / "c" / "bench.zarr").rglob("*"))
        row("1,000,000 batches: batches a file", 1e6 / files, "", at_least=100)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
