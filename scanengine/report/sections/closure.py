"""Closure tests of the chosen setting: posteriors against truths, p-values, ranks, coverage."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from scanengine.arrays import Floats
from scanengine.figures import notation
from scanengine.figures.chart import BLUE, GREY, INK, Axis, Chart, Panel, Style
from scanengine.figures.corner import marginals, pair
from scanengine.figures.density import DENSITY
from scanengine.figures.page import examples
from scanengine.figures.results import Results
from scanengine.figures.table import Cell, Rounded, Table
from scanengine.report.sections.emulator import COMPONENTS
from scanengine.verdicts.emulator import chosen_setting

_SHARES = np.linspace(0, 1, 11)


def items(results: Results) -> Iterator[Chart | Table]:
    if "closure" not in results:
        return
    yield _examples(results)
    yield _recovery(results)
    if (setting := chosen_setting(results)) is not None:
        yield _p_values(setting)
    yield _ranks(results)
    yield _coverage(results)
    yield _coverage_table(results)


def _varied(results: Results) -> list[str]:
    """Return the names of the free parameters, followed by the derived quantities."""
    free = results["closure"]["parameter"].values.tolist()
    names = results["closure/chosen"]["quantity"].values.tolist()
    return [name for name in names if name in free or name not in results.parameters]


def _examples(results: Results) -> Chart:
    """Show a few folds' posteriors of the two parameters that the data constrain best."""
    table, chosen = results["closure"], results["closure/chosen"]
    delta = np.nan_to_num(table["mean_delta"].sel(subset="all").values, nan=np.inf).min(axis=(0, 1))
    names = table["parameter"].values[np.sort(np.argsort(delta)[:2])].tolist()
    axes, panels = results.axes(names), []
    for fold in examples(chosen.sizes["point"], 9):
        one = chosen[["sample", "true_value"]].isel(point=fold).sel(quantity=names)
        sets = {"posterior": dict(zip(names, one["sample"].values.T.astype(float), strict=True))}
        panels.append(
            panel := pair(axes, sets, True) if len(names) > 1 else marginals(axes, sets)[0]
        )
        panel.x, truth = axes[names[0]], one["true_value"].values
        panel.name = panel.title = f"point {one['point'].item()}"
        for letter, value in zip("xy", truth, strict=False):
            panel.rule("truth", INK, False, **{letter: value})
    caption = (
        "Random design points, each held out and used as data without noise. Shown are the "
        "68% and 95% regions of the parameters that are constrained best."
    )
    return Chart("closure-examples", "Closure posteriors", caption, panels, aspect=0.8)


def _recovery(results: Results) -> Chart:
    chosen, panels = results["closure/chosen"], []
    for name, axis in results.axes(_varied(results)).items():
        truth = chosen["true_value"].sel(quantity=name).values
        marks = chosen["quantiles"].sel(quantity=name, probability=[0.05, 0.5, 0.95]).values
        low, median, high = marks.T
        across, up = (
            Axis(f"{how} {axis.label}", axis.log, share=name, always_shares=True)
            for how in ("true", "inferred")
        )
        panels.append(panel := Panel("", across, up, name))
        style = Style(BLUE, 0.6, size=3)
        panel.add(
            "points", "median and 90% interval", style, x=truth, y=median, y_low=low, y_high=high
        )
        if len(known := truth[np.isfinite(truth)]):
            ends = [known.min(), known.max()]
            panel.line("truth", ends, ends, INK, size=0.7)
    caption = "Every fold's posterior against its truth, for parameters and derived quantities."
    return Chart("closure-recovery", "Recovery of the truth", caption, panels, aspect=0.95)


def _uniformity(panel: Panel, values: Floats, weight: Floats) -> Panel:
    """Add a histogram of (point, replica) probabilities, which should be flat."""
    known = np.isfinite(values)
    weights = np.broadcast_to(weight[:, None], values.shape)[known]
    if weights.sum() > 0:
        density = np.histogram(values[known].clip(0, 1), _SHARES, weights=weights, density=True)[0]
        panel.histogram("folds", _SHARES, density, BLUE)
    panel.rule("uniform", GREY, y=1)
    return panel


def _p_values(setting: xr.Dataset) -> Chart:
    axis, weight = Axis("$p$-value", limits=(0, 1)), setting["weight"].values
    kinds = {"data without noise": setting["p_value"].values[:, None]}
    if setting.attrs["replicas"]:
        kinds["noisy replicas"] = setting["replica_p_value"].values
    panels = [_uniformity(Panel(name, axis, DENSITY), p, weight) for name, p in kinds.items()]
    caption = (
        "The share of the posterior that fits the pseudo-data better than the truth does. "
        "Only with noise in the data can it be uniform."
    )
    return Chart("closure-p-values", "p-values", caption, panels, aspect=0.55)


def _ranks(results: Results) -> Chart:
    table, panels = results["closure"], []
    for name, axis in results.axes(_varied(results)).items():
        rank = results["closure/chosen"]["quantity_rank"].sel(quantity=name).values
        if name in results.parameters:
            rank = np.where(table["counted"].sel(parameter=name).values[:, None], rank, np.nan)
        panel = Panel(
            notation.without_unit(axis.label),
            Axis("rank of the truth", limits=(0, 1)),
            DENSITY,
            name,
        )
        panels.append(_uniformity(panel, rank, table["weight"].values))
    caption = (
        "The posterior probability below the truth. Honest posteriors give a flat histogram, "
        "too narrow ones a U, and biased ones a slope."
    )
    return Chart("closure-ranks", "Rank histograms", caption, panels)


def _coverage(results: Results) -> Chart:
    main = results["closure"].drop_dims(["point", "replica"]).sel(subset="all", level=0.9)
    coverage = Panel(x=COMPONENTS, y=Axis("coverage of 90% intervals"))
    crps = Panel(x=COMPONENTS, y=Axis("CRPS / range"))
    for index, kernel in enumerate(main["kernel"].values.tolist()):
        one = main.sel(kernel=kernel)
        coverage.curve(kernel, one["n_pc"], one["mean_coverage"], one["mean_coverage_error"], index)
        crps.curve(kernel, one["n_pc"], one["crps"].values.mean(axis=-1), None, index)
    coverage.rule("nominal", y=0.9)
    caption = (
        "Averaged over the parameters. Unlike Δ, the continuous ranked probability score (CRPS) "
        "cannot be lowered by claiming too much precision. The summary and the table of coverage "
        "also correct for an uneven design, so their coverage may differ from this."
    )
    legend = {name: notation.kernel(name) for name in main["kernel"].values.tolist()}
    return Chart("closure-coverage", "Coverage and CRPS", caption, [coverage, crps], legend=legend)


def _coverage_table(results: Results) -> Table:
    chosen = results["closure/chosen"]
    rows: list[tuple[Cell, ...]] = []
    for name in _varied(results):
        value, error = (
            chosen[f"quantity_coverage{end}"].sel(quantity=name).values for end in ("", "_error")
        )
        rows.append((name, *(Rounded(each, 0.01) for each in np.c_[value, error].ravel())))
    header = [
        word for level in chosen["level"].values for word in (f"{level:.0%}", f"error, {level:.0%}")
    ]
    caption = "How often the central intervals of the chosen setting held the truth."
    return Table("closure-coverage", "Coverage", caption, ("quantity", *header), rows)
