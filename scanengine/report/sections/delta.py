"""The Delta metric over kernels, component counts and subsets (arXiv:2307.09641)."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import xarray as xr

from scanengine.figures import notation
from scanengine.figures.chart import BLUE, GREY, INK, ORANGE, Axis, Chart, Panel
from scanengine.figures.page import SUBSET_TITLES
from scanengine.figures.results import Results
from scanengine.figures.table import Cell, Rounded, Table
from scanengine.report.sections.emulator import COMPONENTS

_MEASURES = {"mean_delta": "mean Δ", "var_delta": "variance of Δ"}
_NOISE = " Bars are standard errors over the folds."


def items(results: Results) -> Iterator[Chart | Table]:
    if "closure" not in results:
        return
    table = results["closure"]
    main = table.drop_dims(["point", "replica"]).sel(subset="all")
    kernels = {str(name): main.sel(kernel=name) for name in table["kernel"].values}
    caption = (
        "Δ is the posterior's mean squared distance from the truth, in units of the range, when a "
        "held-out point plays the data. Smaller is better, as long as the intervals stay honest."
    )
    chart = partial(Chart, legend={name: notation.kernel(name) for name in kernels})
    yield chart("delta", "Mean Δ", caption + _NOISE, _by_parameter(results, kernels, "mean_delta"))
    caption = "How much Δ differs from fold to fold." + _NOISE
    yield chart(
        "delta-variance", "Variance of Δ", caption, _by_parameter(results, kernels, "var_delta")
    )
    caption = "Over all parameters. " + table.attrs["choice"]
    yield chart(
        "delta-products", "Products, and the chosen setting", caption, _products(table, kernels)
    )
    yield _settings(table, kernels)
    yield _reading_aid()


def subsets(results: Results, kind: str) -> Iterator[Chart]:
    """Yield a chart of the chosen kernel's Delta with fewer observables or noisier predictions."""
    if "closure" not in results or kind not in results["closure"]["subset_kind"].values:
        return
    table = results["closure"].drop_dims(["point", "replica"])
    if (kernel := table.attrs["chosen_kernel"]) not in table["kernel"].values:
        return
    names = table["subset"].values[np.isin(table["subset_kind"].values, ["all", kind])]
    curves = {str(name): table.sel(subset=name, kernel=kernel) for name in names}
    panels = _by_parameter(results, curves, "mean_delta") + _products(table, curves, mark=False)
    caption = f"The emulator is refitted for each curve, with the kernel {kernel}." + _NOISE
    legend = {name: results.subset_label(name) for name in curves}
    yield Chart(f"delta-{kind}", f"Δ with {SUBSET_TITLES[kind]}", caption, panels, legend=legend)


def _curves(panel: Panel, curves: Mapping[str, xr.Dataset], variable: str, *at: int) -> Panel:
    for index, (name, curve) in enumerate(curves.items()):
        value, error = (curve[key].values.T[at] for key in (variable, f"{variable}_error"))
        panel.curve(name, curve["n_pc"].values, value, error, index)
    return panel


def _by_parameter(results: Results, curves: Mapping[str, xr.Dataset], variable: str) -> list[Panel]:
    table, panels = results["closure"], []
    for index, name in enumerate(table["parameter"].values):
        values = np.ma.masked_invalid([c[variable].values[:, index] for c in curves.values()])
        y = Axis(_MEASURES[variable], log=bool(values.max() > 5 * values.min()))
        panel = Panel(notation.without_unit(results.parameters[name].label), COMPONENTS, y, name)
        panels.append(_curves(panel, curves, variable, index))
        if variable == "mean_delta":
            prior = table["prior_delta"].values[index]
            # Far above the curves it would only flatten them.
            if any(
                (curve[variable].values[:, index] > prior / 3).any() for curve in curves.values()
            ):
                panel.rule("prior alone", y=prior)
    return panels


def _products(
    table: xr.Dataset, curves: Mapping[str, xr.Dataset], mark: bool = True
) -> list[Panel]:
    panels = []
    for variable, label in _MEASURES.items():
        panel = Panel(x=COMPONENTS, y=Axis(f"product of {label}", log=True))
        panels.append(_curves(panel, curves, f"{variable}_product"))
        kernel, n_pc = table.attrs["chosen_kernel"], table.attrs["chosen_n_pc"]
        if mark and kernel in curves and n_pc in table["n_pc"].values:
            chosen = curves[kernel][f"{variable}_product"].sel(n_pc=n_pc)
            panel.points("chosen", n_pc, chosen, INK, size=11, alpha=0.3)
    return panels


def _settings(table: xr.Dataset, kernels: Mapping[str, xr.Dataset]) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for kernel, curve in kernels.items():
        at_90 = curve.sel(level=0.9)
        keys = ["n_pc", "mean_delta_product", "mean_delta_product_error", "var_delta_product"]
        keys += ["mean_coverage", "mean_coverage_error", "calibrated"]
        columns = [*(at_90[key].values for key in keys), curve["crps"].values.mean(axis=-1)]
        for n_pc, *products, coverage, error, passes, crps in zip(*columns, strict=True):
            chosen = (kernel, n_pc) == (table.attrs["chosen_kernel"], table.attrs["chosen_n_pc"])
            verdict = ("passes" if passes else "fails") + ", chosen" * bool(chosen)
            covered = (Rounded(coverage, 0.01), Rounded(error, 0.01))
            rows.append((kernel, n_pc, *products, crps, *covered, verdict))
    header = ["kernel", "components", "product of mean Δ", "its error", "product of variances"]
    header += ["mean CRPS", "90% coverage", "coverage error", "coverage check"]
    caption = (
        "A setting passes if its coverage is within two standard errors of 0.9. The same folds "
        "choose and score the winner, which flatters it a little."
    )
    return Table("closure-settings", "All settings", caption, header, rows)


def gaussian_delta(std: float) -> float:
    """Return the mean Delta of a normal posterior centred on the truth and cut to the range."""
    truth = (np.arange(100)[:, None] + 0.5) / 100
    low, high = np.maximum(-truth, -8 * std), np.minimum(1 - truth, 8 * std)
    distance = low + (high - low) * (np.arange(200) + 0.5) / 200
    return float(
        np.average(distance**2, axis=1, weights=np.exp(-0.5 * (distance / std) ** 2)).mean()
    )


def _reading_aid() -> Chart:
    std = np.geomspace(0.01, 10, 46)
    panel = Panel(x=Axis("standard deviation / range", log=True), y=Axis("mean Δ"))
    panel.line("normal posterior", std, [gaussian_delta(each) for each in std], BLUE)
    panel.rule("uniform, 1/6", GREY, y=1 / 6)
    panel.rule("spike at the truth", ORANGE, y=0)
    caption = "Mean Δ of a normal posterior that is centred on the truth and cut to the range."
    return Chart("delta-scale", "How to read Δ", caption, [panel])
