"""The posterior of the parameters and derived quantities."""

from collections.abc import Iterator

from scanengine.figures.chart import Chart
from scanengine.figures.corner import READABLE_CORNER, chosen, corner, marginals
from scanengine.figures.page import rounded, typeset
from scanengine.figures.results import Results
from scanengine.figures.table import Cell, Rounded, Table


def items(results: Results) -> Iterator[Chart | Table]:
    if "posterior" not in results:
        return
    yield _corner(results)
    yield _table(results)
    if "peaks" in results and results["peaks"].sizes["peak"] > 1:
        yield _peaks(results)
    crowded = len(results.free) > READABLE_CORNER
    if names := results.free * crowded + results["posterior"].attrs["derived"]:
        panels = marginals(results.axes(names), {"": results.draws})
        for panel in panels:
            panel.title = typeset(results, panel.name)
        caption = "Titles give the median and the central 90% interval."
        title = "Each quantity alone" if crowded else "Derived quantities"
        yield Chart("posterior-marginals", title, caption, panels, aspect=0.7)


def _corner(results: Results) -> Chart:
    caption = "Titles give the median and the central 90% interval."
    names, left_out = chosen(results, results.varied)
    axes, sets = results.axes(names), {"": results.draws}
    chart = corner("posterior", "Posterior", caption + left_out, axes, sets)
    for panel in chart.panels[:: chart.columns + 1]:
        assert panel
        panel.title = typeset(results, panel.name)
    return chart


def _peaks(results: Results) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for number in range(results["peaks"].sizes["peak"]):
        peak = results["peaks"].isel(peak=number)
        weight = Rounded(float(peak["weight"]), max(float(peak["weight_error"]), 0.01))
        for name in results.varied:
            low, _, median, _, high = rounded(peak["quantiles"].sel(quantity=name))
            rows.append((number + 1, weight, name, median, low, high))
    header = ("peak", "weight", "quantity", "median", "5%", "95%")
    return Table("peaks", "Separate peaks", "Each peak's own draws.", header, rows)


def _table(results: Results) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for name in results["summary"]["quantity"].values.tolist():
        row = results["summary"].sel(quantity=name)
        moments = (float(row[key]) for key in ("mean", "std", "map"))
        low, lower, median, upper, high, mean, std, best = rounded(row["quantiles"], *moments)
        sampling = float(row["quantiles_error"].sel(probability=[0.05, 0.5, 0.95]).max())
        checks = (
            Rounded(sampling, 10 * sampling),
            float(row["ess"]),
            Rounded(float(row["r_hat"]), 0.01),
        )
        note = f"presses on its {edge} edge" if (edge := row["edge"].item()) else ""
        note = "fixed" if name in results["posterior"].attrs["fixed"] else note
        rows.append((name, median, low, lower, upper, high, mean, std, best, *checks, note))
    header = ["quantity", "median", "5%", "16%", "84%", "95%", "mean", "std", "best fit"]
    header += ["sampling error", "ESS", "R-hat", "note"]
    caption = (
        "The best fit is the mode of the joint posterior. The sampling error is the largest "
        "standard error of the median and the 5% and 95% quantiles."
    )
    return Table("posterior", "Medians and intervals", caption, header, rows)
