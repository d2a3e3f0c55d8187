"""What the store's checks cost beside an earlier release, and the memory that many bins take.

python benchmarks/checks.py overhead PATH/TO/OLD/bin/python
python benchmarks/checks.py bins
"""

import json
import resource
import sys
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

import numpy as np

from dispatch import submit
from timing import SCAN, command_cost, cpu_seconds, row

MODEL = """
import numpy as np

def curve(params, events, rng, bins):
    x = np.linspace(0, 1, bins)
    return {"y": 1 + params["a"] * x + params["b"] * np.sin(6 * x) + rng.normal(0, 0.01, bins)}
"""
ADDRESS_SPACE, CPU_SECONDS = 8 << 30, 1800


def overhead(folder, old_python):
    import scanstore

    commands = {"old": [old_python, "-m", "scancli"], "new": SCAN}
    runs = {name: [] for name in commands}
    for repeat in range(2):
        for name, scan in commands.items():
            runs[name].append(submit(folder / f"{name}{repeat}", "trivial", 50, 2000, scan).cpu)
    old, new = (min(runs[name]) for name in commands)
    detail = f"{new:.1f} against {old:.1f} CPU s"
    row("100,000 batches / the earlier release", new / old, "x", at_most=1.05, detail=detail)
    times = {name: [] for name in commands}
    for _ in range(7):
        for name, scan in commands.items():
            times[name].append(command_cost(*scan, "status", folder / f"{name}0").cpu)
    old, new = (min(times[name]) for name in commands)
    checks = cpu_seconds(lambda: scanstore.damaged(folder / "new0/bench.zarr"), 5)
    detail = f"{new:.2f} against {old:.2f} CPU s, of which the checks take {checks:.3f}"
    row("scan status / the earlier release", new / old, "x", at_most=1.05, detail=detail)


def bins(folder):
    """Every process runs under a cap on its memory and its time."""
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    for count, points, fitted in ((5000, 30, True), (1_000_000, 10, False)):
        (study := folder / str(count)).mkdir()
        (study / "model.py").write_text(MODEL)
        settings = {
            "name": "wide",
            "parameters": {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}},
            "design": {"points": points},
            "simulator": {"kind": "python", "function": "model.py:curve"},
            "sampling": {"batches": 2, "events": 1},
        }
        settings["simulator"]["options"] = {"bins": count}
        if fitted:
            x = np.linspace(0, 1, count)
            y = 1 + 0.4 * x + 0.6 * np.sin(6 * x) + np.random.default_rng(0).normal(0, 0.1, count)
            table = np.column_stack([x, y, np.full(count, 0.1), np.full(count, 0.02)])
            np.savetxt(study / "y.csv", table, delimiter=",", header="x,y,stat,sys", comments="")
            settings["observables"] = {"y": {"data": "y.csv"}}
        (study / "study.yaml").write_text(json.dumps(settings))
        for command in (["submit", "--workers", 1], ["report"]):
            cost = command_cost(*SCAN, *command, study, stderr=DEVNULL)
            what = f"{command[0]}, {count:,} bins{' fitted' * fitted}: largest process"
            row(what, cost.peak_mb / 1024, "GB", at_most=1.5, detail=f"{cost.cpu:.0f} CPU s")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        {"overhead": overhead, "bins": bins}[sys.argv[1]](Path(name), *sys.argv[2:])
