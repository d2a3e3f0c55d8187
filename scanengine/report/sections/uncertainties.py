"""How every source of experimental uncertainty entered the covariance."""

from collections.abc import Iterator

import numpy as np

from scanengine.arrays import Floats
from scanengine.figures.chart import BLUE, Axis, Chart, Panel, Style
from scanengine.figures.density import DENSITY
from scanengine.figures.results import Results, diagonal
from scanengine.figures.table import Cell, Rounded, Table

_MOST_CELLS = 500
_TREATMENTS = {
    "uncorrelated": "uncorrelated",
    "full": "fully correlated",
    "length": "correlated over a length",
    "ignore": "left out",
    "matrix": "replaced by a supplied matrix",
}


def discrepancy(results: Results) -> Iterator[Chart]:
    """Yield the posterior of the size of the model discrepancy, if it was estimated."""
    if "discrepancy" in results and (term := results["discrepancy"]).sizes.get("size", 0) > 1:
        panel = Panel(x=Axis("discrepancy / data", log=True), y=DENSITY, name="size")
        panel.line("posterior", term["size"], term["probability"], BLUE)
        panel.rule("used", x=term.attrs["size"])
        yield Chart("discrepancy", "Size of the discrepancy", term.attrs["description"], [panel])


def items(results: Results) -> Iterator[Chart | Table]:
    if "measurements" in results:
        yield _sources(results)
        yield _data_sets(results)
        yield from _correlation(results)


def _sources(results: Results) -> Table:
    data = results["measurements"]
    size = np.abs(data["value"].values)
    keys = ("data_set", "source", "treatment", "length", "span", "exponent", "shift")
    rows: list[tuple[Cell, ...]] = []
    for owner, name, treatment, length, span, exponent, shift in zip(
        *(data[key].values for key in keys), strict=True
    ):
        bins = (shift != 0) & (size > 0)
        typical = 100 * np.median(np.abs(shift[bins]) / size[bins]) if bins.any() else 0.0
        how = _TREATMENTS.get(treatment, treatment)
        pull = results["pulls"]["pull"].values[len(rows)] if "pulls" in results else np.nan
        rows.append(
            (owner, name, how, length, length * span, exponent, typical, Rounded(pull, 0.1))
        )
    for owner, name, sizes in _simulated_sources(results):
        typical = 100 * float(np.median(sizes[sizes > 0])) if (sizes > 0).any() else 0.0
        how = "its own covariance, added in the likelihood"
        rows.append((owner, name, how, *[np.nan] * 3, typical, np.nan))
    if "reference_error" in results["predictions"]:
        for each in results.observables:
            if (relative := results["predictions"]["reference_error"].values[each.bins]).any():
                how, typical = "uncorrelated, added in the likelihood", 100 * np.median(relative)
                rows.append((each.name, "shared reference", how, *[np.nan] * 3, typical, np.nan))
    header = ("data sets", "source", "treatment", "length / span", "length in x", "exponent")
    caption = (
        "A source that names several data sets is correlated across them. Over a length, two bins "
        "correlate as exp(-|distance / length|^exponent). The size is the median over the bins, "
        "relative to the value."
    )
    return Table("error-sources", "Error sources", caption, (*header, "size, %", "pull"), rows)


def _simulated_sources(results: Results) -> Iterator[tuple[str, str, Floats]]:
    """Yield the parts of `reference_covariance`: whom each affects, its name and relative size."""
    table = results["predictions"]
    if "reference_covariance" not in table:
        return
    variance = diagonal(table["reference_covariance"])
    if "shared_error" not in table:
        yield "all ratios", "simulated reference", np.sqrt(variance)
        return
    shared, size = table["shared_error"].values, np.abs(results["measurements"]["value"].values)
    if (variance > shared**2).any():
        yield "all ratios", "simulated reference", np.sqrt((variance - shared**2).clip(0))
    divisor = np.where(table["shared_is_absolute"], np.where(size > 0, size, np.nan), 1)
    yield "all predictions", "noise that design points share", shared / divisor


def _data_sets(results: Results) -> Table:
    data = results["measurements"]
    origins, rows = data.attrs.get("origins", {}), []
    for each in results.observables:
        group, system = (str(data[key].values[each.bins[0]]) for key in ("group", "system"))
        fitted = int(data["fitted"].values[each.bins].sum())
        origin = origins.get(each.name, "no data")
        rows.append(
            (each.name, group, system, len(each.bins), fitted, each.x.min(), each.x.max(), origin)
        )
    header = ("observable", "group", "system", "bins", "fitted", "first x", "last x", "data")
    return Table("observables", "Observables", "The bins that the study keeps.", header, rows)


def _correlation(results: Results) -> Iterator[Chart]:
    stored = results["measurements"]["covariance"]
    # A figure cannot show more cells than it has pixels.
    count, step = len(stored), -(-len(stored) // _MOST_CELLS)
    bins, covariance = np.arange(0, count, step), stored[::step, ::step].values
    std = np.sqrt(np.diag(covariance))
    if np.count_nonzero(std) < 2:
        return
    std = np.where(std > 0, std, np.nan)
    axis = Axis("bin", limits=(-0.5 * step, bins[-1] + 0.5 * step), integer=True)
    panel = Panel(
        x=axis, y=axis, name="correlation", colour_scale=Axis("correlation", limits=(-1, 1))
    )
    z = covariance / np.outer(std, std)
    panel.add("cells", "correlation", Style("RdBu_r", legend=False), x=bins, y=bins[:, None], z=z)
    caption = "All sources together. The bins follow the table of observables."
    caption += f" One bin in {step} is shown." * (step > 1)
    yield Chart("data-correlation", "Correlation of the data", caption, [panel], aspect=1)
