"""Accuracy and time of the default emulator beside surmise's, on the same folds (index mod 5).

It needs the extra `peers`. Run as
`OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 python benchmarks/surmise_peer.py [CAMPAIGN ...]`;
bulk runs only if it is named.
A time is the fit and the prediction of one fold. surmise runs held to a few components, and again
with its default number if `--all` is given. Both get the same unit cube and are warmed up.
"""

import sys
import warnings
from functools import partial

import numpy as np
import surmise

from emulator import CAMPAIGNS, campaign, cross_validate, default, folds_of
from timing import row

COMPONENTS = {"qhat-2022": 5, "MATTERLBT1": 5, "LBT": 5, "bulk": 10}  # that surmise is held to


def peer(method, n_pc, unit, value, error, unseen):
    surmise.set_RNG(np.random.default_rng(1))
    options = {"simsd": error.T} if method == "PCSK" else {}
    if n_pc and method == "PCSK":
        options["numpcs"] = n_pc
    elif n_pc:  # the others take a threshold on the squared singular values
        standard = (value - value.mean(axis=0)) / value.std(axis=0)
        power = np.linalg.svd(standard, compute_uv=False)[n_pc - 1 : n_pc + 1] ** 2
        options["epsilon" if method == "PCGP" else "epsilonPC"] = power.mean()
    bins = np.arange(value.shape[1])[:, None]
    keep_all = {"thetarmnan": "never", "xrmnan": "never"}
    with warnings.catch_warnings(action="ignore"):
        fitted = surmise.emulator(bins, unit, value.T, method, args=options, options=keep_all)
        predicted = fitted.predict(x=bins, theta=unseen)
        return predicted.mean().T, np.sqrt(predicted.var().T)


def compare(name):
    data, n_pc = campaign(*CAMPAIGNS[name]), COMPONENTS[name]
    noisy = not np.isnan(data[2]).all()
    measure = "chi-square per bin" if noisy else "mean squared miss / variance"
    print(f"\n{name}: {data[1].shape[0]} points, {data[1].shape[1]} bins; accuracy is {measure}")

    def run(label, emulate):
        found = cross_validate(emulate, folds_of(name), *data)
        detail = "accuracy {miss:.4g}, pull width {pulls:.2f}, log score {score:.2f}"
        row(label, found["seconds"], "CPU s", detail=detail.format(**found))
        return found["miss"], found["seconds"]

    miss, seconds = run("scanengine, default", default)
    methods = ["PCGP", "PCGPwM", "PCSK"] if noisy else ["PCGP", "PCGPwM"]
    # With its own number of components, surmise needs many minutes for one fold of bulk.
    counts = [n_pc] if name == "bulk" or "--all" not in sys.argv else [n_pc, None]
    peers = [
        run(f"surmise {method}, n_pc {count or 'default'}", partial(peer, method, count))
        for method in methods
        for count in counts
    ]
    row("time of surmise's fastest over ours", min(p[1] for p in peers) / seconds, "x")
    row("miss of surmise's most accurate over ours", min(peers)[0] / miss, "x")


if __name__ == "__main__":
    for name in [word for word in sys.argv[1:] if word != "--all"] or list(COMPONENTS)[:3]:
        compare(name)
