"""The emulator's components, and how well it predicts points that it has not seen."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scanengine.arrays import Floats
from scanengine.emulation.methods import METHODS
from scanengine.emulation.truncation import left_out
from scanengine.figures import notation
from scanengine.figures.chart import BLUE, GREY, INK, Axis, Chart, Panel, colour
from scanengine.figures.density import DENSITY, histogram
from scanengine.figures.observables import columns_for, empty_panel, value_axis
from scanengine.figures.page import at_most, examples
from scanengine.figures.results import Results, StoredObservable
from scanengine.figures.table import Table
from scanengine.figures.titles import system_title

COMPONENTS = Axis("components", integer=True)

_COMPARED = ("simulated", "emulated")
_MOST_COMPONENTS = 10
_KINDS = {
    "closed form": "Each point is left out in closed form, keeping the basis and hyperparameters.",
    "refits": "The whole emulator is refitted without each point.",
    "refits of groups": "The basis and hyperparameters are refitted without each of several groups "
    "of points, and each point of the group is then predicted from all the others.",
    "refits and closed form": "The emulator is refitted without some of the points; "
    "the others are left out in closed form.",
}


def items(results: Results) -> Iterator[Chart | Table]:
    if "emulator" in results:
        yield _components(results)
        yield _examples(results)
        yield _scatter(results)
        yield _residuals(results)
        yield _pulls(results)
        yield _accuracy(results)


def _components(results: Results) -> Chart:
    stored = results["emulator"]
    block, discarded = stored["block"].values, left_out(stored)["discarded"]
    systems = np.unique(results["predictions"]["system"].values)
    panels = [Panel(x=COMPONENTS, y=Axis("variance explained (%)"))]
    for index in np.unique(block):
        name = str(systems[index]) if stored.attrs["split"] else "all bins"
        own, basis = (stored[key].values[block == index] for key in ("explained_variance", "basis"))
        shares = METHODS[stored.attrs["method"]].variance_shares(own, basis, discarded)
        total = 100 * np.cumsum(shares[: max(np.sum(block == index), _MOST_COMPONENTS)])
        panels[0].curve(name, np.arange(len(total)) + 1, total, None, index)
    caption = "The share of the predictions' variance that the first components hold."
    panels[0].rule("in use", x=stored.attrs["n_pc"])
    if "log_score" in stored:
        panels.append(panel := Panel(x=COMPONENTS, y=Axis("hold-out log score per bin")))
        for index, scores in enumerate(stored["log_score"], start=block.max() + 1):
            name = str(scores["candidate_kernel"].item())
            panel.curve(name, scores["candidate_n_pc"], scores, None, index)
        caption += " The setting with the highest hold-out score was used."
    legend = {str(name): system_title(str(name)) for name in systems}
    for name in stored["candidate_kernel"].values.tolist() if "log_score" in stored else ():
        legend[name] = notation.kernel(name)
    return Chart("explained-variance", "Explained variance", caption, panels, legend=legend)


def _worst(results: Results) -> tuple[list[StoredObservable], str]:
    """Return the observables to draw. Of very many, they are those with the widest pulls."""
    pull = results["holdout"]["pull"].values
    return at_most(results, lambda each: float(np.nan_to_num(pull[:, each.bins] ** 2).mean()))


def _examples(results: Results) -> Chart:
    value, error = (results["holdout"][key].values for key in ("value", "error"))
    simulated, own = (results["predictions"][key].values for key in ("value", "error"))
    trained = np.flatnonzero(results["emulator"]["trained"].values)
    panels, (shown, rest) = [], _worst(results)
    for each in shown:
        panels.append(panel := empty_panel(results, each))
        for index, point in enumerate(trained[examples(len(trained), 5)]):
            name, shade, at = f"point {point}", colour(index), (point, each.bins)
            panel.points(name, each.x, simulated[at], shade, own[at], size=2.8, outliers=True)
            panel.band(name, each.x, value[at] - error[at], value[at] + error[at], shade, 0.3)
    caption = (
        "Random design points: the simulation (dots), and one standard deviation around the "
        "emulator that has not seen the point (bands)."
    )
    return Chart(
        "holdout-examples", "Hold-out examples", caption + rest, panels, columns_for(shown)
    )


def _scatter(results: Results) -> Chart:
    value, simulated = results["holdout"]["value"].values, results["predictions"]["value"].values
    panels, (shown, rest) = [], _worst(results)
    for each in shown:
        axis = replace(value_axis(results, each, ""), share=each.name, always_shares=True)
        across, up = (replace(axis, label=f"{how} {each.words.y_label}") for how in _COMPARED)
        panels.append(panel := Panel(each.words.title, across, up, each.name))
        x, y = simulated[:, each.bins], value[:, each.bins]
        panel.points("", x, y, BLUE, size=2, alpha=0.5, outliers=True)
        if len(known := y[np.isfinite(y) & ((y > 0) | (not panel.y.log))]):
            ends = np.quantile(known, [0.002, 0.998])
            panel.line("perfect emulator", ends, ends, INK, size=0.7)
    caption = "Every bin of every design point. Far outliers leave the frame. "
    caption += _KINDS[results["holdout"].attrs["kind"]]
    return Chart("holdout-scatter", "Hold-out predictions", caption + rest, panels, aspect=0.9)


def _relative(results: Results) -> Floats:
    """Return the (point, bin) hold-out residuals in percent of the simulated value."""
    simulated = results["predictions"]["value"].values
    size = np.where(simulated != 0, np.abs(simulated), np.nan)
    return np.asarray(100 * (results["holdout"]["value"].values - simulated) / size)


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def _residuals(results: Results) -> Chart:
    relative, panels = _relative(results), []
    shown, rest = _worst(results)
    for each in shown:
        sample = _finite(relative[:, each.bins])
        reach = (1.5 * np.quantile(np.abs(sample), 0.95) if len(sample) else 0) or 1.0
        axis = Axis("relative residual (%)", limits=(-reach, reach))
        panels.append(panel := Panel(each.words.full_title, axis, DENSITY, each.name))
        panel.histogram("", *histogram(sample, axis, bins=25), BLUE)
        panel.rule("", x=0)
    caption = "(Emulated - simulated) / simulated at held-out points, without the farthest tails."
    return Chart("holdout-residuals", "Hold-out residuals", caption + rest, panels)


def _pulls(results: Results) -> Chart:
    pull, panels = results["holdout"]["pull"].values, []
    axis, grid = Axis("pull", limits=(-5, 5)), np.linspace(-5, 5, 61)
    shown, rest = _worst(results)
    for each in shown:
        panels.append(panel := Panel(each.words.full_title, axis, DENSITY, each.name))
        sample = _finite(pull[:, each.bins]).clip(-4.99, 4.99)
        panel.histogram("pulls", *histogram(sample, axis, bins=25), BLUE)
        panel.line("standard normal", grid, np.exp(-(grid**2) / 2) / np.sqrt(2 * np.pi), GREY)
    caption = (
        "Residuals over the emulator's and the point's own error together. Honest errors follow "
        "the curve. The outer bins include all that lies beyond them."
    )
    return Chart("holdout-pulls", "Hold-out pulls", caption + rest, panels)


def _accuracy(results: Results) -> Table:
    relative, pull = _relative(results), results["holdout"]["pull"].values
    outliers, rows = results["emulator"]["outliers"].values, []
    for each in results.observables:
        errors, pulls = (
            finite if len(finite := _finite(table[:, each.bins])) else np.array([np.nan])
            for table in (relative, pull)
        )
        width, dropped = np.sqrt(np.mean(pulls**2)), int(outliers[:, each.bins].sum())
        rows.append((each.name, np.median(np.abs(errors)), pulls.mean(), width, dropped))
    header = ("observable", "median error, %", "mean pull", "pull width", "outliers")
    caption = "The width is the root mean square. Outliers are values that the fit gave no weight."
    return Table("holdout", "Hold-out accuracy", caption, header, rows)
