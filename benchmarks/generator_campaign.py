"""R_AA of the built-in generator at the design points of arXiv:2102.11337, beside the authors'.

python benchmarks/generator_campaign.py [POINTS [EVENTS [FIGURE.png]]]

POINTS of each model, evenly spaced in the authors' table; EVENTS for each system and pT-hat bin.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from scanengine.formats import yaml_loader
from scanengine.study.schema import make_study
from timing import reference_data, row
from validation.generator_direct import Direct, offline_hepdata
from validation.qhat_campaign import DATA_SETS, their_rows

EXAMPLES = Path(__file__).parents[1] / "examples" / "qhat-models"
MODELS = {"lbt": "LBT", "matter-lbt-1": "MATTERLBT1"}
COLUMNS = {"lbt": ("A", "B", "C", "D"), "matter-lbt-1": ("total", "share", "B", "D", "Q_s")}


def example(model):
    return make_study(yaml_loader.load((EXAMPLES / f"{model}.yaml").read_text()))


def compare(model, points, events, pp, reference):
    """By data set: ours, our error and theirs, each (point, bin)."""
    study = example(model)
    folder, direct = reference / "campaigns/qhat-2021" / MODELS[model], Direct(study)
    design = np.loadtxt(folder / "Design.dat")
    chosen = np.linspace(0, len(design) - 1, points).round().astype(int)
    ratios = [
        direct.ratios(pp, events, dict(zip(COLUMNS[model], design[point], strict=True)), point)
        for point in chosen
    ]
    found = {}
    for name, stem in DATA_SETS.items():
        ours = np.array([ratio[name] for ratio in ratios])[..., their_rows(study, folder, name)]
        found[name] = (
            *ours.swapaxes(0, 1),
            np.loadtxt(folder / f"Prediction_{stem}.dat").T[chosen],
        )
    return found


def report(model, found):
    for name, (ours, _, theirs) in found.items():
        apart = ours - theirs
        first, last = np.nanmedian(apart[:, :3]), np.nanmedian(apart[:, -3:])
        detail = f"signed {np.nanmedian(apart):+.3f}; softest {first:+.3f}, hardest {last:+.3f}"
        row(f"  {name}", np.nanmedian(abs(apart)), "", detail=detail)
    ours, error, theirs = (np.hstack(part) for part in zip(*found.values(), strict=True))
    detail = f"{len(ours)} points; our median error {np.nanmedian(error):.3f}"
    difference = np.nanmedian(abs(ours - theirs))
    row(f"{model}: median |difference| of R_AA", difference, "", at_most=0.05, detail=detail)


def draw(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.8), layout="constrained")
    for axes, (model, found) in zip(figure.subplots(1, 2), results.items(), strict=True):
        axes.fill_between([0, 1.2], [-0.05, 1.15], [0.05, 1.25], color="0.9")
        for name, (ours, _, theirs) in found.items():
            axes.plot(theirs.ravel(), ours.ravel(), ".", markersize=3, label=name)
        axes.set(xlim=(0, 1.2), ylim=(0, 1.2), title=model)
        axes.set(xlabel="the authors' $R_{AA}$", ylabel="this generator's $R_{AA}$")
    axes.legend(fontsize=8, markerscale=3)
    figure.savefig(path, dpi=110)


def main(points=20, events=1200, figure=None):
    with tempfile.TemporaryDirectory() as folder:
        offline_hepdata(reference_data(), folder)
        results = {}
        pp = Direct(example("lbt")).references(20 * int(events))  # the same in all models
        for model in MODELS:
            results[model] = compare(model, int(points), int(events), pp, reference_data())
            report(model, results[model])
    if figure:
        draw(results, figure)


if __name__ == "__main__":
    main(*sys.argv[1:])
