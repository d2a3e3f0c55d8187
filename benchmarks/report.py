"""`scan report` on MATTERLBT1 and on 500 observables, and a corner plot beside corner's.

Usage: python benchmarks/report.py [STORE...]. Without a store, both studies are run first.
"""

import io
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

import corner as corner_package
import matplotlib.pyplot as plt
import numpy as np
import psutil
import yaml

import scanengine
from scanengine.figures.chart import Axis
from scanengine.figures.corner import corner
from scanengine.figures.pages import pages
from scanengine.formats import yaml_loader
from scanengine.report.drawing.figure import draw
from scanengine.report.pictures import DOTS_PER_INCH, picture
from timing import SCAN, command_cost, cpu_seconds, reference_data, row

EXAMPLE = Path(__file__).parents[1] / "examples" / "qhat-2021" / "matter-lbt.yaml"


def example_store(folder):
    """With added noise, it has every analysis that a finished campaign allows."""
    (folder / "data").symlink_to(reference_data() / "campaigns" / "qhat-2021")
    study = yaml_loader.load(EXAMPLE.read_text())
    study["closure"]["noise"] = 0.05
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    command_cost(*SCAN, "submit", folder / "study.yaml")
    return folder / f"{study['name']}.zarr"


def many_observables(folder, count=500):
    """A fit of 4 parameters at 60 points to `count` observables of 10 bins each."""
    rng, x = np.random.default_rng(0), np.arange(1.0, 11)
    design, predictions = rng.random((60, 4)), {}
    for index in range(count):
        slopes = rng.random((4, len(x)))
        data = 1 + slopes.sum(axis=0) / 2 + 0.1 * rng.normal(size=len(x))
        value = 1 + design @ slopes + 0.01 * rng.normal(size=(60, len(x)))
        predictions[f"o{index}"] = {"value": value, "x": x, "data": data, "data_error": 0.1 + 0 * x}
    settings = {
        "name": "many",
        "parameters": {name: {"range": [0, 1]} for name in "abcd"},
        "simulator": {"kind": "arrays", "design": design, "predictions": predictions},
        "emulator": {"method": "pca", "kernel": "rbf+white", "n_pc": 4},
        "analyses": {
            "tension": False,
            "pulls": False,
        },  # Each would refit 500 times, for one figure.
    }
    scanengine.submit(scanengine.make_study(settings, folder), quiet=True)
    return folder / "many.zarr"


def whole_report(store, output, seconds=None, megabytes=None):
    """The memory is that of all the command's processes together, read ten times a second."""
    earlier, peak = set(psutil.Process().children(recursive=True)), 0
    with ThreadPoolExecutor() as thread:
        running = thread.submit(command_cost, *SCAN, "report", store, "--output", output)
        while wait([running], 0.1).not_done:
            with suppress(psutil.Error):
                own = set(psutil.Process().children(recursive=True)) - earlier
                peak = max(peak, sum(process.memory_info().rss for process in own) / 2**20)
    cost = running.result()
    detail = f"{len(list(output.glob('figures/*.pdf')))} figures, {cost.cpu:.1f} CPU s"
    row(f"scan report, {store.name}", cost.wall, "s", at_most=seconds, detail=detail)
    row("  its memory", max(peak, cost.peak_mb), "MB", at_most=megabytes)


def corner_plots(parameters):
    """Both write a PNG of the same size and a PDF, with two filled contours."""
    draws = np.random.default_rng(0).normal(size=(parameters, 40_000)).cumsum(axis=0)
    named = {f"p{index}": values for index, values in enumerate(draws)}

    def chart():
        return corner("", "", "", {name: Axis(name) for name in named}, {"": named})

    def theirs():
        options = {"levels": (0.68, 0.95), "fill_contours": True, "plot_datapoints": False}
        figure = corner_package.corner(draws.T, labels=list(named), smooth=1, **options)
        figure.savefig(io.BytesIO(), format="png", dpi=pixels / figure.get_figwidth())
        figure.savefig(io.BytesIO(), format="pdf")
        plt.close(figure)

    pixels = draw(pages(chart())[0]).get_figwidth() * DOTS_PER_INCH
    mine, peer = cpu_seconds(lambda: picture(chart(), {}), 2), cpu_seconds(theirs, 2)
    detail = f"{mine:.2f} against {peer:.2f} CPU s"
    row(f"corner plot of {parameters} parameters, against corner", peer / mine, "x", detail=detail)


if __name__ == "__main__":
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as name:
        for index, given in enumerate(sys.argv[1:]):
            whole_report(Path(given), Path(name, str(index)))
        if not sys.argv[1:]:
            whole_report(example_store(Path(name)), Path(name, "report"), seconds=12)
            whole_report(many_observables(Path(name)), Path(name, "many"), megabytes=1000)
    for count in (5, 17):
        corner_plots(count)
