"""Reading tables and events beside release 0.1.0. Both sides take turns on the same kinds of file.

python benchmarks/reading.py PYTHON TREE    (the release's interpreter, and its source)
"""

import gzip
import sys
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

from timing import cpu_seconds, reference_data, row

TURNS = 9


def readers(folder):
    """Each version's own benchmarks know its names for the readers."""
    import events
    import tables

    data, jobs = reference_data(), {}
    for name, campaign in {"qhat-2022": "qhat-2022", "bulk": "bulk-PbPb2760"}.items():
        study = tables.example(folder, name, data / "campaigns" / campaign)
        jobs[f"the campaign {name}"] = partial(tables.load_inputs, study)
    table = next(data.glob("hepdata/ins1127262*/submission/fig11.yaml"))
    jobs["a HEPData table"] = partial(tables.read_series, table)
    for name in ("pp5020", "brick_recoil"):
        sample = data / f"jetscape/samples/{name}_final_state_hadrons.dat"
        events.enlarge(sample, path := folder / f"{name}.dat", 5)
        jobs[f"events of {name}"] = partial(events.read, path)
        jobs[f"events of {name}, with jets"] = partial(events.analyse, path, events.HISTOGRAMS)
    (packed := folder / "events.dat.gz").write_bytes(gzip.compress(path.read_bytes(), 6))
    return jobs | {"gzipped events": partial(events.read, packed)}


def serve(tree):
    sys.path.insert(0, f"{tree}/benchmarks")
    with TemporaryDirectory() as folder:
        jobs = readers(Path(folder))
        print(*jobs, sep="|", flush=True)
        for name in sys.stdin:
            print(cpu_seconds(jobs[name.strip()]), flush=True)


def main(python, tree):
    def start(python, tree):
        command = [python, __file__, "serve", tree]
        return Popen(command, stdin=PIPE, stdout=PIPE, text=True)

    def answer(side):
        return next(line for line in side.stdout if line[0] != "#")  # FastJet prints a banner.

    def seconds(side, name):
        print(name, file=side.stdin, flush=True)
        return float(answer(side))

    with start(python, tree) as old, start(sys.executable, Path(__file__).parents[1]) as new:
        answer(old)
        for name in answer(new).strip().split("|"):
            turns = [(seconds(old, name), seconds(new, name)) for _ in range(TURNS)]
            before, now = map(min, zip(*turns, strict=True))
            detail = f"{1e3 * now:.1f} ms"
            row(f"{name}: CPU over 0.1.0's", now / before, "x", at_most=1, detail=detail)


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1] == "serve" else main(*sys.argv[1:])
