"""The default emulator beside that of release 0.1.0: accuracy on public campaigns, and time.

Run `python benchmarks/emulator.py PYTHON [PART ...]`, where PYTHON is the interpreter of an
installed 0.1.0. A part is a campaign, a number of design points, `posterior` or `closure`. The
default parts leave out the slow ones: `bulk`, `qhat-2022-all`, `1000` and `closure`.
"""

import os
import pickle
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import qmc

import scanengine
from timing import command_cost, reference_data, row

EXAMPLES = Path(__file__).parents[1] / "examples"
CAMPAIGNS = {  # example, folder, observables
    "MATTERLBT1": ("qhat-2021/matter-lbt.yaml", "qhat-2021/MATTERLBT1", ""),
    "LBT": ("qhat-2021/lbt.yaml", "qhat-2021/LBT", ""),
    "qhat-2022": ("qhat-2022/study.yaml", "qhat-2022", "_(0to5|5to10|0to10)$"),
    "qhat-2022-all": ("qhat-2022/study.yaml", "qhat-2022", ""),
    "bulk": ("bulk/study.yaml", "bulk-PbPb2760", ""),
}
SPEEDUPS = {"600": 8, "1000": 20}


def example_study(example, folder, **changes):
    from scanengine.formats import yaml_loader

    settings = yaml_loader.load(re.sub(r"\bdata/Data", "Data", (EXAMPLES / example).read_text()))
    settings["simulator"]["path"] = "."
    return scanengine.make_study(settings | changes, reference_data() / "campaigns" / folder)


def campaign(example, folder, pattern, **changes):
    """The design in the unit cube, and the values and errors of the chosen observables."""
    from scanengine.inputs import load_inputs

    inputs = load_inputs(example_study(example, folder, **changes))
    columns = [
        np.array([prediction.value, prediction.error])[..., inputs.selected(name, prediction.bins)]
        for name, prediction in inputs.origin.observables.items()
        if re.search(pattern, name)
    ]
    return inputs.study.space.to_unit(inputs.origin.design), *np.concatenate(columns, axis=2)


def default(unit, value, error, unseen):
    from scanengine.emulation.emulator import fit_emulator

    return fit_emulator(unit, value, error, seed=1).predict(unseen)


def released(method):
    """What 0.1.0 does for a study that names no kernel: the best of 6 kernels and 10 counts."""
    from scanengine.emulation.kernels import KERNELS

    from scanengine.closure.holdout import try_kernel
    from scanengine.inference.problem import Problem, Setting

    def emulate(unit, value, error, unseen):
        problem = Problem(None, unit, value, error, np.zeros(value.shape[1], int), None, None, None)
        tried = [try_kernel(problem, range(1, 11), Setting(method, k, 10, 1)) for k in KERNELS]
        return max(tried, key=lambda each: each.log_scores.max()).emulator.predict(unseen)

    return emulate


def cross_validate(emulate, folds, unit, value, error):
    """Predict the points with each index modulo 5 from the others, and measure the result."""
    emulate(unit[:30], value[:30], error[:30], unit[30:32])
    predicted, start = np.full((2, *value.shape), np.nan), time.process_time()
    for fold in range(folds):
        unseen = np.arange(len(unit)) % 5 == fold
        predicted[:, unseen] = emulate(unit[~unseen], value[~unseen], error[~unseen], unit[unseen])
    seconds = (time.process_time() - start) / folds
    miss, total = predicted[0] - value, np.hypot(predicted[1], np.nan_to_num(error))
    assert np.isfinite(predicted[:, np.arange(len(unit)) % 5 < folds]).all()
    scale = value.std(axis=0) if np.isnan(error).all() else np.where(error > 0, error, np.nan)
    return {
        "seconds": seconds,
        "predicted": predicted[0],
        "miss": np.nanmean((miss / scale) ** 2),
        "pulls": np.sqrt(np.nanmean((miss / total) ** 2)),
        "score": -np.nanmean((miss / total) ** 2 / 2 + np.log(total * np.sqrt(2 * np.pi))),
    }


def model(unit):
    """A made-up suppression in 60 bins, in which all of eight parameters take part."""
    a, b, c, d, e, f, g, h = unit.T[:, :, None]
    x = np.linspace(0, 1, 60)
    loss = (0.3 + a + 0.5 * b * c) * (1 + 4 * x) ** (0.8 * d - 0.7)
    bump = 0.15 * e * np.exp(-(((x - 0.2 - 0.6 * f) / 0.25) ** 2))
    return 1 / (1 + loss) ** 2 + bump + 0.05 * np.sin(3 * g + 5 * x * h)


def submit_made_up(points, until, folder):
    rng = np.random.default_rng(0)
    design = qmc.LatinHypercube(8, rng=rng).random(int(points))
    exact, data = model(design), model(np.full((1, 8), 0.4))[0]
    error = np.full_like(exact, 0.005)
    entry = {"x": np.arange(60.0), "value": rng.normal(exact, error), "error": error}
    entry |= {"data": data, "data_error": np.full(60, 0.02)}
    simulator = {"kind": "arrays", "design": design, "predictions": {"y": entry}}
    parameters = {name: {"range": [0, 1]} for name in "abcdefgh"}
    study = scanengine.make_study({"name": "big", "parameters": parameters, "simulator": simulator})
    scanengine.submit(study, Path(folder, "big.zarr"), until=until, workers=1, quiet=True)


def submit_bulk(folder):
    study = example_study(*CAMPAIGNS["bulk"][:2], closure={})
    scanengine.submit(study, Path(folder, "bulk.zarr"), until="closure", workers=1, quiet=True)


def time_made_up(points, until="emulate"):
    """The whole submission, with the start of its processes and the hold-out; and its miss."""
    with TemporaryDirectory() as folder:
        cost = command_cost(sys.executable, __file__, "submit_made_up", points, until, folder)
        fresh = np.random.default_rng(1).random((1000, 8))
        miss = scanengine.load_emulator(Path(folder, "big.zarr")).predict(fresh) - model(fresh)
    return {"seconds": cost.cpu, "miss": np.sqrt(np.mean(miss**2)), "megabytes": cost.peak_mb}


def measure_released(part, file):
    """This runs in the interpreter of 0.1.0. `file` holds its input, and then its result."""
    if part in SPEEDUPS:
        time_made_up(20)  # compiles
        found = time_made_up(part)
    else:
        data = pickle.loads(Path(file).read_bytes())
        methods = ["pca"] * bool(np.isnan(data[2]).all()) + ["noise-aware"]
        found = [cross_validate(released(method), folds_of(part), *data) for method in methods]
    Path(file).write_bytes(pickle.dumps(found))


def by_release(python, part, data=None):
    with TemporaryDirectory() as folder:
        (file := Path(folder, "exchange")).write_bytes(pickle.dumps(data))
        subprocess.run([python, __file__, "measure_released", part, file], check=True)
        return pickle.loads(file.read_bytes())


def folds_of(name):
    return 1 if name == "bulk" else 5


def speed(python, points):
    old = by_release(python, points)
    time_made_up(20)
    new = time_made_up(points)
    times, speedup = (
        f"{old['seconds']:.0f} s and {new['seconds']:.1f} s",
        old["seconds"] / new["seconds"],
    )
    row(f"{points} points: times faster", speedup, "x", at_least=SPEEDUPS[points], detail=times)
    row(f"{points} points: miss over 0.1.0's", new["miss"] / old["miss"], "x", at_most=1.15)


def hindsight(predicted, value, error):
    """Chi-square per bin after fitting each bin's misses at the very points where it is judged.

    The fit has an offset and the predictions' seven leading components, and minimises chi-square.
    """
    leading = np.linalg.svd(predicted - predicted.mean(axis=0), full_matrices=False)[0][:, :7]
    terms = np.column_stack([np.ones(len(value)), leading])
    pairs = zip((value - predicted).T, error.T, strict=True)
    return np.mean([np.linalg.lstsq(terms / e[:, None], m / e)[1] for m, e in pairs]) / len(value)


def accuracy(python, name):
    data = campaign(*CAMPAIGNS[name])
    old, new = by_release(python, name, data), cross_validate(default, folds_of(name), *data)
    gain, least = new["score"] - old[0]["score"], 0 if name == "bulk" else 0.1
    row(f"{name}: log score above 0.1.0's default", gain, "a bin", at_least=least)
    what = f"{name}: squared miss over that of 0.1.0's noise-aware"
    detail = f"{new['miss']:.4g} and {old[-1]['miss']:.4g}"
    row(what, new["miss"] / old[-1]["miss"], "x", at_most=1, detail=detail)
    if name == "qhat-2022":
        detail = f"{hindsight(new['predicted'], *data[1:]):.1f} with hindsight"
        row(f"{name}: chi-square per bin", new["miss"], "", at_most=14, detail=detail)
    limit = {"at_most": 1.25} if new["pulls"] > 1 else {"at_least": 0.8}
    row(f"{name}: pull width", new["pulls"], "", **limit, detail=f"0.1.0: {old[0]['pulls']:.2f}")
    row(f"{name}: one fit", new["seconds"], "CPU s", detail=f"0.1.0: {old[0]['seconds']:.2g}")


def main(python, *parts):
    for part in parts or ["MATTERLBT1", "LBT", "qhat-2022", "600", "posterior"]:
        if part == "posterior":
            cost = time_made_up(2000, "calibrate")
            detail = f"{cost['megabytes']:.0f} MB"
            row("2,000 points to a posterior", cost["seconds"], "CPU s", at_most=180, detail=detail)
        elif part == "closure":
            with TemporaryDirectory() as scratch:
                cost = command_cost(sys.executable, __file__, "submit_bulk", scratch)
            row("default closure tests on bulk", cost.cpu, "CPU s", at_most=600)
        else:
            (speed if part in SPEEDUPS else accuracy)(python, part)


if __name__ == "__main__":
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    inner = {f.__name__: f for f in (measure_released, submit_made_up, submit_bulk)}
    inner[sys.argv[1]](*sys.argv[2:]) if sys.argv[1] in inner else main(*sys.argv[1:])
