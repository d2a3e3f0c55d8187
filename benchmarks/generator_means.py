"""Hadron spectra in PbPb from plain events, over those with splitting and roulette.

python benchmarks/generator_means.py [EVENTS]

One narrow bin of pT-hat gives plain events enough hadrons for errors of a few per cent.
"""

import sys

import numpy as np

from scanengine.study.schema import make_study
from timing import row
from validation.generator_direct import Direct

EDGES = [7, 10, 14, 20, 30, 50, 120]


def spectrum(preselect, events):
    simulator = {"kind": "jets", "medium": {"count": 4}, "pt_hat": [64, 90], "preselect": preselect}
    measure = {"species": "charged", "eta": 1.0}
    study = {
        "name": "means",
        "parameters": {"alpha_s": {"range": [0.1, 0.5]}},
        "simulator": simulator,
        "observables": {"h": {"system": "PbPb5020 0-10%", "measure": measure, "bins": EDGES}},
    }
    return Direct(make_study(study)).spectra(1, events, {"alpha_s": 0.3})["h"]


def main(events=130_000):
    (plain, of_plain), (value, of_value) = spectrum(False, events), spectrum(True, events // 5)
    errors = np.hypot(of_plain / plain, of_value / value)
    for low, ratio, error in zip(EDGES, plain / value, errors, strict=False):
        row(f"from {low} GeV: plain over the default", ratio, "", detail=f"+- {error:.3f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
