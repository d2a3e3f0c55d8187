"""The parameters, the design points, and the batches that failed."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from scanengine.arrays import Bools
from scanengine.figures import corner
from scanengine.figures.chart import GREY, INK, ORANGE, Axis, Chart, Panel, colour
from scanengine.figures.density import histogram
from scanengine.figures.page import examples
from scanengine.figures.results import Results
from scanengine.figures.table import Rounded, Table
from scanengine.study.parameters import spelling

_MOST_POINTS = 2000  # In a figure or a table.


def items(results: Results) -> Iterator[Chart | Table]:
    if "design" in results:
        yield _design(results)
        yield _parameters(results)
    if "predictions" in results:
        yield from _exclusions(results)
    if "failures" in results:
        yield _failures(results)


def _design(results: Results) -> Chart:
    names, left_out = corner.chosen(results, list(results.parameters))
    values = results["design"]["value"].sel(parameter=names).values
    axes = [_axis(results, name) for name in names]
    shown = np.isin(np.arange(len(values)), examples(len(values), _MOST_POINTS))
    kinds = {label: (own & shown, shade) for label, (own, shade) in _kinds(results).items()}
    panels: list[Panel | None] = []
    for row, name in enumerate(names):
        for column in range(row):
            panel = Panel(x=axes[column], y=axes[row], name=f"{name} against {names[column]}")
            for label, (chosen, shade) in kinds.items():
                size = np.clip(45 / np.sqrt(len(values) * len(names)), 1.3, 4.5)
                panel.points(label, values[chosen, column], values[chosen, row], shade, size=size)
            panel.rule("range", y=results.parameters[name].limits or ())
            panels.append(panel)
        panel = Panel(x=axes[row], y=Axis(density=True), name=name)
        spanned = np.r_[values[:, row], results.parameters[name].limits]
        whole = replace(axes[row], limits=(spanned.min(), spanned.max()))
        panel.histogram("", *histogram(values[:, row], whole, bins=10), GREY)
        panels += [panel, *[None] * (len(names) - 1 - row)]
    for index, each in enumerate(panels):
        if each:
            each.rule("range", x=results.parameters[names[index % len(names)]].limits or ())
    caption = f"The {len(values)} design points, for each pair of parameters.{left_out}"
    caption += f" {_MOST_POINTS} of them are drawn." * (not shown.all())
    for name in filter(results.words, names):
        caption += f" For {name}, 0, 1, ... stand for {', '.join(results.words(name))}."
    return Chart("design", "Design", caption, panels, columns=len(names), corner=True)


def _axis(results: Results, name: str) -> Axis:
    return replace(results.parameters[name], limits=None, share=name, always_shares=True)


def _kinds(results: Results) -> dict[str, tuple[Bools, str]]:
    """Return a mask and a colour for each origin of points, then for the incomplete ones."""
    origin = results["design"]["origin"].values
    names = dict.fromkeys(origin.tolist())
    kinds = {name: (origin == name, colour(i + (i > 0))) for i, name in enumerate(names)}
    if "predictions" in results:
        table = results["predictions"].reindex(point=results["design"]["point"])
        empty = table["value"].isnull().all("bin").values
        kinds["incomplete"] = ((table["complete"].values != 1) & ~empty, ORANGE)
        kinds["no prediction"] = (empty, INK)
    return kinds


def _parameters(results: Results) -> Table:
    settings, labels = results.study.get("parameters", {}), results["design"]["label"].values
    rows = [
        (name, label, *(Rounded(end, 0) for end in axis.limits),
         "log" if axis.log else "linear",
         _allowed(settings.get(name, {}), axis.log))
        for (name, axis), label in zip(results.parameters.items(), labels, strict=True)
        if axis.limits
    ]  # fmt: skip
    header = ("parameter", "label", "from", "to", "scale", "prior")
    caption = "The design's box. A prior covers all of it unless it names a range."
    return Table("parameters", "Parameters", caption, header, rows)


def _allowed(parameter: dict[str, Any], log: bool) -> str:
    if values := parameter.get("values"):
        return f"one of {', '.join(map(spelling, values))}"
    return _prior(parameter.get("prior") or {}, log) + ", whole" * bool(parameter.get("integer"))


def _prior(prior: dict[str, Any], log: bool) -> str:
    if prior.get("fixed") is not None:
        return f"fixed at {prior['fixed']:g}"
    kind = prior.get("kind") or ("log-uniform" if log else "uniform")
    if prior.get("mean") is not None:
        kind = f"normal, mean {prior['mean']:g}, std {prior['std']:g}"
    return kind + (" on [{:g}, {:g}]".format(*prior["range"]) if prior.get("range") else "")


def _exclusions(results: Results) -> Iterator[Table]:
    table = results["predictions"]
    missing, complete = table["value"].isnull().values.sum(axis=1), table["complete"].values
    outliers = (
        results["emulator"]["outliers"].values.sum(1) if "emulator" in results else 0 * missing
    )
    rows = [
        (
            int(point),
            "yes" if complete[point] else "no",
            missing[point],
            outliers[point],
            *results.point(point),
        )
        for point in np.flatnonzero(~complete | (missing + outliers > 0))[:_MOST_POINTS]
    ]
    header = ("point", "complete", "values missing", "outliers", *results.parameters)
    caption = f"Of {table.sizes['bin']} values at each point. The emulator uses all others."
    caption += f" The table ends after {_MOST_POINTS} points." * (len(rows) == _MOST_POINTS)
    if rows:
        yield Table("excluded", "Values left out", caption, header, rows)


def _failures(results: Results) -> Table:
    keys = ("system", "reference", "point", "reason")
    counts = Counter(zip(*(results["failures"][key].values.tolist() for key in keys), strict=True))
    rows = [
        (system, "reference" if reference else point, count, reason,
         *([np.nan] * len(results.parameters) if reference else results.point(point)))
        for (system, reference, point, reason), count in islice(counts.items(), _MOST_POINTS)
    ]  # fmt: skip
    header = ("system", "point", "batches", "reason", *results.parameters)
    caption = "Where batches failed, and why. scan status lists their logs."
    caption += f" The table ends after {_MOST_POINTS} rows." * (len(counts) > _MOST_POINTS)
    return Table("failures", "Failed batches", caption, header, rows)
