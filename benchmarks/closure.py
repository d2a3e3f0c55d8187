"""The Delta tables and the posterior of MATTER+LBT through `scan submit`, beside the baseline.

Run as `OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/closure.py [PART ...]`, with the
parts `grids`, `posterior` and `table` (the default), `replicas`, `coverage` and `scale`. The
product's cost is that of the whole command with all its processes; the baseline's leaves out its
start.
"""

import sys
import tempfile
import time
from pathlib import Path
from subprocess import DEVNULL

import numpy as np
import xarray as xr
import yaml

import baseline
from scanengine.formats import yaml_loader
from scanengine.inference.calibration import calibrate
from scanengine.inference.prior import Interval, Prior
from scanengine.inference.problem import Problem, Setting
from scanengine.inference.samplers import SamplerSettings
from timing import SCAN, command_cost, reference_data, row

CUBE = [Interval(0.0, 1.0)] * 5
FLAT = Prior(CUBE, CUBE)
EXAMPLES = Path(__file__).parents[1] / "examples"
STUDIES = {
    "matter-lbt": ("qhat-2021/matter-lbt.yaml", "qhat-2021"),
    "lbt": ("qhat-2021/lbt.yaml", "qhat-2021"),
    "qhat-2022": ("qhat-2022/study.yaml", "qhat-2022"),
    "bulk": ("bulk/study.yaml", "bulk-PbPb2760"),
}
KERNELS = ["rbf", "matern52", "matern32", "rbf+white", "matern52+white", "matern32+white"]
BASELINE_KERNEL = "matern52+white"
TABLE_1 = {  # the medians of arXiv:2102.11337
    "lbt": {"A": 0.225, "B": 7.20, "C": 0.354, "D": 7.95},
    "matter-lbt": {"A": 0.130, "B": 2.39, "C": 0.151, "D": 2.78, "Q0": 2.02},
}


def submit(temporary, example="matter-lbt", **sections):
    """Runs an example with other sections, up to its posterior; returns cost and store."""
    folder = Path(tempfile.mkdtemp(dir=temporary))
    source, file = EXAMPLES / STUDIES[example][0], folder / "study.yaml"
    (folder / "data").symlink_to(reference_data() / "campaigns" / STUDIES[example][1])
    study = yaml_loader.load(source.read_text())
    study = {key: study[key] for key in study if key not in ("analyses", "labels")}
    study.update(sections)
    file.write_text(yaml.safe_dump(study, sort_keys=False))
    store = folder / "store.zarr"
    options = ("--store", store, "--workers", 2, "--until", "calibrate")
    cost = command_cost(*SCAN, "submit", file, *options, stderr=DEVNULL)
    return cost, xr.open_datatree(store, engine="zarr")


def arrays(store):
    design = store["design"]
    unit = ((design["value"] - design["low"]) / (design["high"] - design["low"])).values
    measured = store["measurements"]
    return unit, store["predictions/value"].values, measured["covariance"].values


def baseline_tests(store):
    """One fold for each kernel; returns the mean CPU time."""
    tables, times, sizes, ratios = store["closure"], [], [], []
    for kernel, point in zip(KERNELS, tables["point"].values[5::11], strict=True):
        start = time.process_time()
        delta, ess = baseline.closure_test(*arrays(store), kernel, int(point))
        times.append(time.process_time() - start)
        ours = tables["delta"].sel(subset="all", kernel=kernel, n_pc=baseline.N_PC, point=point)
        sizes.append(ess)
        ratios.append(ours.values / delta)
    row("baseline: one closure test", np.mean(times), "CPU s", detail=f"ESS {np.mean(sizes):.0f}")
    row("Delta, fast route over baseline: median", np.median(ratios), "x")
    row("  median absolute difference", 100 * np.median(np.abs(np.log(ratios))), "%")
    return np.mean(times)


def grids(folder, replicas=0, target=600):
    closure = {"kernels": KERNELS, "n_pc": list(range(1, 11)), "replicas": replicas}
    cost, store = submit(folder, closure=closure, emulator={"method": "pca"})
    ess = store["closure/ess"].values
    what = f"{ess.size} tests, {replicas} replicas"
    detail = f"{cost.cpu:.1f} CPU s, {cost.wall:.1f} s wall"
    ratio = baseline_tests(store) * ess.size / cost.cpu
    row(f"{what}: less CPU per test", ratio, "x", at_least=target, detail=detail)
    row("  smallest ESS", ess.min(), "", at_least=1000)
    row("  largest process", cost.peak_mb, "MB", at_most=1000)


def replicas(folder):
    grids(folder, replicas=8, target=100)


def table(folder):
    """The examples as they are shipped, beside the q-hat paper's table 1."""
    for example, medians in TABLE_1.items():
        draws, inside, found = submit(folder, example, closure=None)[1]["posterior"], 0, []
        for name, published in medians.items():
            low, median, high = np.quantile(draws[name], [0.05, 0.5, 0.95])
            inside += low < published < high
            found.append(f"{name} {median:.3g} [{low:.2g}, {high:.3g}]")
        what = f"{example}: the paper's medians inside our 90% intervals"
        row(what, inside, f"of {len(medians)}", at_least=len(medians), detail=", ".join(found))


def posterior(folder):
    emulator = {"method": "pca", "kernel": BASELINE_KERNEL, "n_pc": baseline.N_PC}
    cost, store = submit(folder, closure=None, emulator=emulator)
    unit, value, covariance = arrays(store)
    start = time.process_time()
    data = store["measurements/value"].values
    _, ess = baseline.posterior(unit, value, data, covariance, BASELINE_KERNEL)
    rate = ess / (time.process_time() - start)
    row("baseline: effective samples of the posterior", rate, "/ CPU s")
    ours = store["posterior"].attrs["ess"]
    detail = f"ESS {ours:.0f} in {cost.cpu:.1f} CPU s"
    row(
        "whole command: more per CPU second",
        ours / cost.cpu / rate,
        "x",
        at_least=20,
        detail=detail,
    )

    bins = np.ones(len(data), dtype=bool)
    problem = Problem(FLAT, unit, value, np.nan * value, ~bins, data, covariance, bins)
    for _ in range(2):  # the first call loads the compiled code
        start = time.process_time()
        fitted = problem.fit(Setting("pca", BASELINE_KERNEL, baseline.N_PC, seed=1))
        found = calibrate(problem.posterior(fitted), np.random.default_rng(1), SamplerSettings())
        ours = found.chains.verdict.ess.min() / (time.process_time() - start)
    row("  without the start of its processes", ours / rate, "x", at_least=20)


def coverage(folder):
    """The papers' recipe with every kernel, one to ten components, eight replicas."""
    for example in ("lbt", "matter-lbt"):
        store = submit(folder, example, emulator={"method": "pca"}, closure={})[1]
        table = store["closure"].to_dataset()
        kernel, n_pc = table.attrs["chosen_kernel"], table.attrs["chosen_n_pc"]
        every = table.sel(subset="all", level=0.9)
        chosen = every.sel(kernel=kernel, n_pc=n_pc)
        share, error = chosen["mean_coverage"].item(), chosen["mean_coverage_error"].item()
        detail = (
            f"{share:.3f} +- {error:.3f} with {kernel}, {n_pc}; {every['calibrated'].sum().item()} "
            f"pass, from {every['mean_coverage'].min():.3f} to {every['mean_coverage'].max():.3f}"
        )
        miss = abs(share - 0.9) / error
        row(f"{example}: 90% coverage is off by", miss, "errors", at_most=2, detail=detail)


def scale(folder):
    posterior_only = {"emulator": {}, "closure": None}
    folds = {"emulator": {}, "closure": {"kernels": [BASELINE_KERNEL]}}
    for example, what, sections, limit in (
        ("qhat-2022", "emulator and posterior", posterior_only, 60),
        ("qhat-2022", "200 folds x 10 n_pc, 8 replicas", folds, 900),
        ("bulk", "emulator and posterior", posterior_only, 300),
    ):
        cost, store = submit(folder, example, **sections)
        detail = f"{cost.cpu:.0f} CPU s, {cost.peak_mb:.0f} MB. {store['posterior'].verdict}"
        row(f"{example}: {what}", cost.wall, "s", at_most=limit, detail=detail)


def main():
    parts = {part.__name__: part for part in (grids, replicas, posterior, table, coverage, scale)}
    with tempfile.TemporaryDirectory() as folder:
        submit(folder, closure={"n_pc": [1]})  # compiles
        for name in sys.argv[1:] or ("grids", "posterior", "table"):
            parts[name](folder)


if __name__ == "__main__":
    main()
