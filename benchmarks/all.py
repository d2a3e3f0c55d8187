"""`make bench`: every speed figure of docs/performance.md beside its target, in 20 minutes or so.

python benchmarks/all.py PYTHON TREE [SCRIPT ...]

PYTHON is the interpreter of an installed release 0.1.0, and TREE is its source. Name scripts, such
as `grid.py`, to run only those. Checks of accuracy have their commands on the pages that cite them.
"""

import subprocess
import sys
from pathlib import Path

from timing import reference_data


def commands(python, tree):
    return [
        ["waiting.py", python],
        ["grid.py", "--million"],
        ["checks.py", "overhead", python],
        ["dispatch.py", "--million"],
        ["checks.py", "bins"],
        ["closure.py", "grids", "posterior", "table"],
        ["emulator.py", python, "600", "1000", "posterior", "closure"],
        ["modes.py", "nautilus"],
        ["surmise_peer.py"],
        ["report.py"],
        ["reading.py", python, tree],
        ["tables.py"],
        ["events.py"],
        ["kept_events.py"],
        ["medium.py", "speed"],
        ["generator.py"],
        ["generator_precision.py", "papers", "30", "200", python],
        ["generator_sharing.py"],
        ["scaling.py"],
    ]


def main(python, tree, *scripts):
    reference_data()
    failed = []
    for command in commands(str(Path(python).absolute()), str(Path(tree).absolute())):
        if not scripts or command[0] in scripts:
            print("\n==", command[0], flush=True)
            if subprocess.call([sys.executable, *command], cwd=Path(__file__).parent):
                failed.append(command[0])
    sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
