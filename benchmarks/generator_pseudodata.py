"""Remakes the pseudo-data of `scan init jets`, in about two CPU minutes.

python benchmarks/generator_pseudodata.py [EVENTS for each pT-hat bin]

They have events and media of their own. Their only scatter is that of these events.
"""

import sys
from pathlib import Path

import numpy as np

from scanengine.formats import yaml_loader
from scanengine.formats.jetscape import write_data
from scanengine.study.schema import make_study
from validation.generator_direct import Direct

TEMPLATE = Path(__file__).parents[1] / "scanengine" / "jets" / "files" / "jets"
TRUTH = {"alpha_s": 0.3, "Q_s": 2.2, "c1": 6, "c2": 150}
EDGES = {
    "hadrons": [8, 12, 20, 35, 60, 110],
    "D_mesons": [8, 14, 25, 50],
    "jets": [60, 85, 125, 180, 250],
}
ERRORS = {
    "hadrons": {"stat": 0.03, "sys": 0.06},
    "D_mesons": {"stat": 0.08, "sys": 0.10},
    "jets": {"stat": 0.03, "sys": 0.04},
}


def main(events=2500):
    settings = yaml_loader.load((TEMPLATE / "study.yaml").read_text()) | {"seed": 2}
    for name, edges in EDGES.items():
        settings["observables"][name] |= {"data": None, "bins": edges}
    settings["simulator"]["medium"]["count"] = 40
    direct = Direct(make_study(settings))
    direct.plan(100, TRUTH)
    ratios = direct.ratios(direct.references(int(events)), int(events), TRUTH)
    truth = ", ".join(f"{name} = {value}" for name, value in TRUTH.items())
    source = f"pseudo-data at {truth}, from benchmarks/generator_pseudodata.py"
    for name, edges in EDGES.items():
        (value, noise), low, high = ratios[name], np.array(edges[:-1]), np.array(edges[1:])
        errors = {label: share * value for label, share in ERRORS[name].items()}
        errors["stat"] = np.hypot(errors["stat"], noise)
        rounded = {label: error.round(4) for label, error in errors.items()}
        path, header = TEMPLATE / f"pseudo_{name}.dat", {"Source": source, "XY": "pT RAA"}
        write_data(path, value.round(4), rounded, x_low=low, x_high=high, header=header)
        print(name, value.round(3), "+-", noise.round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])
