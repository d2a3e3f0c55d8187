"""How long small work takes beside an earlier release: a notebook's fit, and the toy.

python benchmarks/waiting.py PATH/TO/OLD/bin/python
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import command_cost, row

# A campaign of 30 points is fitted four times, each with other data and into a new store.
NOTEBOOK = """
import time, numpy as np, scanengine

rng = np.random.default_rng(0)
design, x = rng.random((30, 2)), np.linspace(0, 1, 12)
curve = lambda p: 1 + p[..., :1] * x + np.sin(2 * p[..., 1:] * x)
value = curve(design) + rng.normal(0, 0.01, (30, 12))
for repeat in range(4):
    data = curve(rng.uniform(0.3, 0.7, 2))
    observable = {"value": value, "error": np.full_like(value, 0.01), "x": x}
    observable |= {"data": data, "data_error": np.full(12, 0.03)}
    start = time.perf_counter()
    study = scanengine.make_study({
        "name": f"fit{repeat}",
        "parameters": {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}},
        "simulator": {"kind": "arrays", "design": design, "predictions": {"y": observable}},
    })
    assert scanengine.submit(study, quiet=True).state == "done"
    print(time.perf_counter() - start)
"""


def notebook_seconds(python, folder):
    """The fastest fit after the first, which also imports."""
    output = subprocess.check_output([python, "-c", NOTEBOOK], cwd=folder)
    return min(map(float, output.split()[1:]))


def toy_seconds(python, folder, name):
    """The first call in a folder finds no compiled code."""
    scan, variables = [python, "-m", "scancli"], os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    subprocess.run([*scan, "init", "toy", name], cwd=folder, check=True, capture_output=True)
    options = {"env": variables, "cwd": folder, "stderr": subprocess.DEVNULL}
    return command_cost(*scan, "submit", folder / name, **options).wall


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sides = {sys.argv[1]: Path(scratch, "old"), sys.executable: Path(scratch, "new")}
        for folder in sides.values():
            folder.mkdir()
        for what, target, measure, *names in (
            ("the toy, cold", 2, toy_seconds, "cold"),
            ("the toy, warm", 2, toy_seconds, "warm"),
            ("a notebook's repeated fit", 5, notebook_seconds),
        ):
            old, new = (measure(python, folder, *names) for python, folder in sides.items())
            detail = f"{new:.2f} s against {old:.2f} s"
            row(f"{what}: old time / ours", old / new, "x", at_least=target, detail=detail)
