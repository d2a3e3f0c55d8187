"""A grid of a trivial function, run and stored, beside xyzpy's resumable route.

python benchmarks/grid.py [--million]    (it needs the extra `peers`)

Both sides are a fresh Python process with two workers, from the first import until the results lie
in a zarr store. xyzpy sows a Crop, grows it and reaps it; it gets the best of several batch counts.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

import scanstore
from scanstore.checked import CheckedStore
from timing import command_cost, row

OURS = """
import sys, scanengine

def f(p):
    return p["a"] + p["b"]

study = scanengine.make_study({
    "name": "ours",
    "parameters": {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}},
    "design": {"kind": "grid", "axes": {"a": 1000, "b": int(sys.argv[1])}},
    "simulator": {"kind": "python", "function": f},
})
assert scanengine.submit(study, workers=2, quiet=True).state == "done"
"""

# The workers of its pool are joined at the end, or their CPU time would not be counted.
PEER = """
import sys, numpy as np, xyzpy
from joblib.externals.loky import get_reusable_executor

def f(a, b):
    return a + b

runner = xyzpy.Runner(f, var_names="y")
crop = runner.Crop(name="peer", num_batches=int(sys.argv[2]))
axes = {"a": np.linspace(0, 1, 1000), "b": np.linspace(0, 1, int(sys.argv[1]))}
crop.sow_combos({name: axis.tolist() for name, axis in axes.items()}, verbosity=0)
crop.grow_missing(num_workers=2, subprocess=False, verbosity=0)
crop.reap(verbosity=0).to_zarr("peer.zarr", consolidated=False)
get_reusable_executor(2, reuse=True).shutdown()
"""


def cost(folder, script, *arguments):
    folder.mkdir()
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    command = (sys.executable, "-c", script, *arguments)
    return command_cost(*command, cwd=folder, env=os.environ | threads)


def share_read(store):
    """Return the chunks of points that one selection reads, and how many the store has."""
    read, get = set(), CheckedStore.get

    async def counted(self, key, *arguments, **options):
        read.add(key)
        return await get(self, key, *arguments, **options)

    CheckedStore.get = counted
    scanstore.grid(store).sel(a=0.5, b=0.5, method="nearest").load()
    CheckedStore.get = get
    chunks = {str(path.relative_to(store)) for path in store.rglob("c.*")}
    return len(read & chunks), len(chunks)


def compare(folder, steps, target, batch_counts):
    name, folder = f"{1000 * steps:,} points", folder / str(steps)
    folder.mkdir()
    peers = [cost(folder / f"peer-{count}", PEER, steps, count) for count in batch_counts]
    peer, ours = min(peers, key=lambda each: each.wall), cost(folder / "ours", OURS, steps)
    theirs = xr.open_zarr(folder / f"peer-{batch_counts[0]}/peer.zarr", consolidated=False)["y"]
    np.testing.assert_allclose(scanstore.grid(store := folder / "ours/ours.zarr"), theirs)
    detail = f"{ours.wall:.1f} s against {peer.wall:.1f} s"
    row(f"{name}: xyzpy's time / ours", peer.wall / ours.wall, "x", at_least=target, detail=detail)
    detail = f"{ours.cpu:.1f} s against {peer.cpu:.1f} s"
    row(f"{name}: xyzpy's CPU time / ours", peer.cpu / ours.cpu, "x", detail=detail)
    detail = f"xyzpy: {peer.peak_mb:.0f} MB"
    row(f"{name}: largest process", ours.peak_mb, "MB", at_most=500, detail=detail)
    read, chunks = share_read(store)
    row(f"{name}: chunks read to select one", read, "", detail=f"of {chunks}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        compare(Path(scratch), 100, 1, (10, 100))
        if "--million" in sys.argv:
            compare(Path(scratch), 1000, 2, (10, 100))
