"""Corner plots and their parts, for one or several sets of draws."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from scanengine.arrays import Floats
from scanengine.figures.chart import Axis, Chart, Panel, Style, colour
from scanengine.figures.density import DENSITY, LEVELS, histogram, regions, support, varies
from scanengine.figures.results import Results

Draws = Mapping[str, Floats]

READABLE_CORNER = 8  # parameters; with more, the panels of a corner plot are too small
_OF_MANY = 6


def chosen(results: Results, among: Sequence[str]) -> tuple[list[str], str]:
    """Return the quantities of a corner plot, and its caption's words if some are left out.

    They are those `among` which the user has chosen, or else the best constrained parameters.
    """
    if names := [name for name in results.quantities if name in among]:
        return names, ""
    names = [name for name in among if name in results.parameters]
    if len(names) <= READABLE_CORNER:
        return names, ""
    is_fitted = "posterior" in results
    kept = narrowest(results, _OF_MANY) if is_fitted else names[:_OF_MANY]
    which = f"the {_OF_MANY} that are constrained best" if is_fitted else f"the first {_OF_MANY}"
    return kept, f" Of {len(names)} parameters, {which} are drawn; --corner chooses others."


def narrowest(results: Results, count: int) -> list[str]:
    """Return the free parameters whose posteriors take up least of their ranges."""

    def share(name: str) -> float:
        axis = results.parameters[name]
        return float(axis.warp(results.draws[name]).std() / np.ptp(axis.warp(axis.limits or ())))

    best = sorted(results.free, key=share)[:count]
    return [name for name in results.free if name in best]


def corner(
    name: str, title: str, caption: str, axes: Mapping[str, Axis], sets: Mapping[str, Draws]
) -> Chart:
    """Return a corner plot. The first set of draws is filled, and the others are outlined."""
    diagonal = marginals(axes, sets)
    for panel in diagonal if len(diagonal) > 1 else ():
        panel.y = replace(panel.y, label="")
    panels: list[Panel | None] = []
    for row, own in enumerate(diagonal):
        panels += [pair({left.name: left.x, own.name: own.x}, sets) for left in diagonal[:row]]
        panels += [own, *[None] * (len(diagonal) - 1 - row)]
    caption += " Contours hold 68% and 95% of the draws."
    return Chart(name, title, caption, panels, columns=len(diagonal), corner=True)


def marginals(axes: Mapping[str, Axis], sets: Mapping[str, Draws]) -> list[Panel]:
    """Return a histogram of each quantity, with its axis cut to where the draws lie."""
    panels = []
    for name, axis in axes.items():
        panels.append(panel := Panel(x=axis, y=DENSITY, name=name))
        ends: list[float] = []
        for index, (label, draws) in enumerate(sets.items()):
            if name in draws and varies(draws[name]):
                own = support(draws[name], axis)
                panel.histogram(label, *histogram(draws[name], own), colour(index), not index)
                ends += own.limits or ()
            elif name in draws:  # A whole number may be known exactly.
                panel.rule(label, colour(index), False, x=draws[name][:1])
        if ends:
            low, high = axis.warp([min(ends), max(ends)])
            wider = axis.unwarp([low - 0.03 * (high - low), high + 0.03 * (high - low)])
            low, high = wider.clip(*axis.limits or (-np.inf, np.inf))
            panel.x = replace(axis, limits=(low, high))
    return panels


def pair(axes: Mapping[str, Axis], sets: Mapping[str, Draws], legend: bool = False) -> Panel:
    """Return a panel with the credible regions of two quantities."""
    (first, x_axis), (second, y_axis) = axes.items()
    panel = Panel(x=x_axis, y=y_axis, name=f"{second} against {first}")
    for index, (label, draws) in enumerate(sets.items()):
        if first not in draws or second not in draws:
            continue
        outlines = regions(draws[first], draws[second], x_axis, y_axis)
        for level, outline in zip(LEVELS, outlines, strict=True):
            inner = level == min(LEVELS)
            filled = Style(colour(index), 0.5 if inner else 0.2, legend=legend)
            style = replace(filled, alpha=1, size=1.1 if inner else 0.6) if index else filled
            series, (x, y) = f"{label} {level:.0%}".strip(), outline.T
            panel.add("outline" if index else "region", series, style, x=x, y=y)
    return panel
