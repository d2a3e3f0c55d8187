"""CPU x variance of R_AA, and whether splitting and roulette leave means and errors right.

python benchmarks/generator_precision.py [CONVENTIONS [SEEDS [EVENTS [PYTHON [BINS]]]]]

It runs the observables of the Delta paper's study at one point with default settings, with
`preselect: false`, and with the release that is installed for PYTHON, if that is given. The
engine's allocation shares out the events, and a seed is one batch in each bin of pT-hat, for pp and
for PbPb. A gain is the median over a group's fitted bins. Start-up, media and pilot are not timed.

BINS is `study`, or `wide` for three or four bins of each group. `study:jets` runs one group alone.
"""

import os
import pickle
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

STUDY = Path(__file__).parents[1] / "examples" / "delta-2023" / "study.yaml"
POINT = {"alpha_s": 0.3, "Q_s": 2.0, "c1": 10.0, "c2": 100.0}
TARGETS = {"hadrons": 5, "D": 10, "jets": 3}
MEDIA, LOWEST, PILOT = 4, 7.0, 2**31


def serve():
    """Run batches for the parent process, with nothing that differs between releases."""
    from scanengine.jets.generator.simulator import Jets
    from scanengine.seeds import stream
    from scanengine.simulators.protocol import Batch
    from scanengine.study.schema import make_study

    answers = os.fdopen(os.dup(1), "wb", 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # FastJet prints a banner
    jets = Jets(make_study(pickle.load(sys.stdin.buffer)))
    lows = {name: h["bins"] for name, h in jets.identity()["observables"].items()}
    pickle.dump((len(jets.systems()[1].strata), lows), answers)

    @cache
    def medium(index):
        made = jets.prepare(1, index, stream(1, "medium", 1, index))
        return {name: np.asarray(array, np.float32) for name, array in made.items()}

    while request := pickle.load(sys.stdin.buffer):
        start = time.process_time()
        sums = jets.run(Batch(1, *request, POINT if request[0] else {}), medium)
        pickle.dump((vars(sums), time.process_time() - start), answers)


def choose(observables, bins, group=None):
    del observables["atlas_jets"]["errors"]  # which the release cannot read, and nothing needs
    if bins == "wide":
        from generator_jetscape import POINT as WIDE

        observables = {
            name: {"system": "PbPb5020 0-10%", "measure": measure, "bins": edges, "group": name}
            for name, (measure, edges, _) in WIDE.items()
        }
    return {name: o for name, o in observables.items() if group in (None, o.get("group", group))}


class Generator:
    def __init__(self, python, bins="study", **settings):
        study = yaml.safe_load(STUDY.read_text())
        observables = choose(study["observables"], *bins.split(":"))
        simulator = {"kind": "jets", "medium": {"count": MEDIA}} | settings
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._child = subprocess.Popen([python, "-I", __file__, "serve"], **pipes)
        self.strata, bins = self._ask(
            {"name": "precision", "parameters": study["parameters"]}
            | {"simulator": simulator, "observables": observables}
        )
        fitted = [name for name in sorted(bins) if "group" in observables[name]]
        self._wanted = {name: np.array(bins[name])[:, 0] >= LOWEST for name in fitted}
        sizes = [wanted.sum() for wanted in self._wanted.values()]
        self.groups = np.repeat([observables[name]["group"] for name in fitted], sizes)

    def _ask(self, request):
        pickle.dump(request, self._child.stdin)
        self._child.stdin.flush()
        return pickle.load(self._child.stdout) if request else self._child.wait()

    def close(self):
        self._ask(None)

    def batches(self, system, point, events):
        """Return (stratum, bin) values and variances, each stratum's cost, and the CPU seconds."""
        values, variances, costs, seconds = [], [], [], 0.0
        for stratum, size in enumerate(events):
            sums, cpu = self._ask((system, point, stratum, 0, int(size)))
            total, squares = (
                np.concatenate([sums[part][name][bins] for name, bins in self._wanted.items()])
                for part in ("sums", "squares")
            )
            scale = sums["cross_section"] / sums["weight"]
            values.append(scale * total)
            variances.append(scale**2 * (squares - total**2 / size))
            costs.append(sums["cost"])
            seconds += cpu
        return np.array(values), np.array(variances), np.array(costs), seconds

    def plan(self, events):
        from scanengine.batches.pilot import PILOT_BATCHES
        from scanengine.spectra.allocation import allocate

        self.events = []
        for system in (0, 1):
            sizes = [PILOT_BATCHES * events] * self.strata
            value, variance, cost, _ = self.batches(system, PILOT, sizes)
            filled = value.sum(axis=0) > 0
            relative = variance[:, filled] / value.sum(axis=0)[filled] ** 2
            self.events.append(allocate(relative, cost, events))

    def run(self, seed):
        """Return values and variances as (2, system, bin), and the CPU seconds of each system."""
        runs = [self.batches(system, seed, self.events[system]) for system in (0, 1)]
        return [[run[k].sum(axis=0) for run in runs] for k in (0, 1)], [run[3] for run in runs]


def repeat(generators, seeds, events):
    """For each: values and variances as (seed, system, bin), and (system,) CPU seconds a seed."""
    for generator in generators:
        generator.plan(int(events))
    # They take turns, so that a busy machine slows all alike.
    runs = [[generator.run(seed) for generator in generators] for seed in range(int(seeds))]
    for generator in generators:
        generator.close()
    return [
        (*np.swapaxes([sums for sums, _ in own], 0, 1), np.mean([cpu for _, cpu in own], axis=0))
        for own in zip(*runs, strict=True)
    ]


def report_gain(groups, ours, theirs, targets):
    from timing import row

    # Variances are relative, since releases differ in their physics. An empty bin is left out.
    with np.errstate(invalid="ignore"):
        relative = [(r[1].mean(axis=0) / r[0].mean(axis=0) ** 2, r[2]) for r in (ours, theirs)]
    both = [variance.sum(axis=0) * cpu.sum() for variance, cpu in relative]
    lead = [variance[1] * cpu[1] for variance, cpu in relative]
    for group in TARGETS:
        if (bins := (groups == group) & np.isfinite(both[1] / both[0])).any():
            gain, in_lead = (both[1] / both[0])[bins], np.median((lead[1] / lead[0])[bins])
            detail = f"bins {gain.min():.2g} to {gain.max():.3g}; PbPb alone {in_lead:.3g}"
            what = f"{group}: CPU x variance of R_AA, theirs over ours"
            row(what, np.median(gain), "times", at_least=targets.get(group), detail=detail)
    row("CPU for equal `events` in PbPb, ours over theirs", ours[2][1] / theirs[2][1], "")


def report_honesty(groups, ours, plain):
    from timing import row

    value, variance, _ = ours
    mean = value.mean(axis=0)
    # R_AA is taken to first order, since one seed may leave a bin of pp almost empty.
    change = np.diff(value / mean, axis=1)[:, 0]
    scatter = change.var(axis=0, ddof=1) / (variance / mean**2).sum(axis=1).mean(axis=0)
    # Each bin counts by its precision, and the errors come from the scatter between seeds.
    weight = mean**2 / variance.mean(axis=0)
    for group in dict.fromkeys(groups):
        bins = groups == group
        what = f"{group}: scatter of R_AA over its stated error"
        row(what, np.sqrt(scatter[bins].mean()), "", detail="within 20% is the target")
        for system, name in enumerate(("pp", "PbPb")):
            levels = [
                np.average((run[0] / mean)[:, system, bins], 1, weight[system, bins])
                for run in (ours, plain)
            ]
            error = np.hypot(*(each.std(ddof=1) / len(each) ** 0.5 for each in levels))
            what = f"{group}: spectrum in {name}, theirs over ours"
            row(what, levels[1].mean(), "", detail=f"+- {error:.3f}")


def main(conventions="papers", seeds=30, events=200, python=None, bins="study"):
    from timing import reference_data
    from validation.generator_direct import offline_hepdata

    with TemporaryDirectory() as folder:
        offline_hepdata(reference_data(), folder)
        generators = [
            Generator(sys.executable, bins, conventions=conventions, preselect=on)
            for on in (True, False)
        ]
        generators += [Generator(python, bins)] if python else []
        ours, plain, *released = repeat(generators, seeds, events)
    groups = generators[0].groups
    print("Against `preselect: false`")
    report_honesty(groups, ours, plain)
    report_gain(groups, ours, plain, {})
    for theirs in released:
        print("Against the other release")
        report_gain(groups, ours, theirs, TARGETS)


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["serve"] else main(*sys.argv[1:])
