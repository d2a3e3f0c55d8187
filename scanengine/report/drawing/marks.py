"""Each kind of mark as a call of matplotlib's own plotting functions."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import rcParams, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import ScaledTranslation

from scanengine.arrays import Floats
from scanengine.figures.chart import COLOURS, INK, Kind, Mark, Style

Numbers = dict[str, Floats]

_LONE_WIDTH = 0.06  # of the axis: half the width of a band or line that has a single point
_BOX_WIDTH = 0.015  # likewise, of a box without a bin


def add_mark(axes: Axes, mark: Mark, bins: Sequence[float] = ()) -> Any:
    """Draw a mark on Axes whose limits are set, and return what stands for it in a legend.

    A band or line of a single point is drawn out to the two ends of the `bins`, if they are known.
    """
    numbers = mark.numbers
    if mark.kind in ("band", "line") and numbers["x"].shape[-1] == 1:
        numbers = {key: np.repeat(array, 2, axis=-1) for key, array in numbers.items()}
        ends = (
            bins
            if len(bins) == 2
            else np.hstack(_around(axes, mark.numbers["x"].ravel()[:1], _LONE_WIDTH))
        )
        numbers["x"] = np.broadcast_to(ends, numbers["x"].shape)
    style, size = mark.style, "lines.markersize" if mark.kind == "points" else "lines.linewidth"
    style = replace(
        style,
        colour=_restyled(style.colour),
        size=style.size * _factor(size),
        bar=style.bar * _factor("lines.linewidth"),
    )
    return _DRAWERS[mark.kind](axes, numbers, style)


def _factor(key: Any) -> float:
    return float(rcParams[key] / rcParamsDefault[key])


def _restyled(colour: str) -> Any:
    """Return the colour that the user's rcParams put in the place of one of ours."""
    if colour == INK:
        return rcParams["text.color"]
    cycle = rcParams["axes.prop_cycle"].by_key().get("color", ())
    return cycle[COLOURS.index(colour) % len(cycle)] if cycle and colour in COLOURS[:-2] else colour


def _stroke(axes: Axes, style: Style) -> dict[str, Any]:
    """Return the options of a line. All marks have one z-order, so the last lies on top."""
    options = {"color": style.colour, "alpha": style.alpha, "linewidth": style.size, "zorder": 2}
    if any(style.nudge):
        across, up = np.divide(style.nudge, 72)
        shift = ScaledTranslation(across, up, axes.figure.dpi_scale_trans)
        options["transform"] = axes.transData + shift
    return options | {"linestyle": "--" if style.dashed else "-"}


def _around(axes: Axes, x: Floats, share: float) -> tuple[Floats, Floats]:
    """Return the places that lie this share of the axis to the left and to the right of `x`."""
    low, high = axes.get_xlim()
    if axes.get_xscale() == "log":
        return x / (high / low) ** share, x * (high / low) ** share
    return x - share * (high - low), x + share * (high - low)


def _along_x(at: Numbers) -> Numbers:
    """Return (curve, n) arrays in the order of x."""
    rows = {key: np.atleast_2d(np.where(np.isfinite(v), v, np.nan)) for key, v in at.items()}
    return {key: array[:, np.argsort(rows["x"][0])] for key, array in rows.items()}


def _line(axes: Axes, at: Numbers, style: Style) -> Any:
    rows = _along_x(at)
    if len(rows["x"]) == 1:
        return axes.plot(rows["x"][0], rows["y"][0], marker="", **_stroke(axes, style))[0]
    curves = LineCollection(list(np.stack([rows["x"], rows["y"]], axis=-1)), **_stroke(axes, style))
    axes.add_collection(curves, autolim=False)
    return _outline(axes, {"x": np.empty(0), "y": np.empty(0)}, replace(style, alpha=0.8, size=1))


def _band(axes: Axes, at: Numbers, style: Style) -> Any:
    x, low, high = (_along_x(at)[key][0] for key in ("x", "y_low", "y_high"))
    return axes.fill_between(
        x, low, high, facecolor=style.colour, alpha=style.alpha, linewidth=0, zorder=2
    )


def _points(axes: Axes, at: Numbers, style: Style) -> Any:
    at = {key: np.where(np.isfinite(array), array, np.nan).ravel() for key, array in at.items()}
    x, y, options = at["x"], at["y"], _stroke(axes, style)
    ends = [(at["x_low"], at["x_high"], y, y)] if "x_low" in at else []
    ends += [(x, x, at["y_low"], at["y_high"])] if "y_low" in at else []
    if ends and style.bar:  # One broken line draws all bars several times faster than `errorbar`.
        x0, x1, y0, y1 = np.hstack(ends)
        across, up = np.c_[x0, x1, x0 * np.nan].ravel(), np.c_[y0, y1, y0 * np.nan].ravel()
        bars: dict[str, Any] = options | {"linewidth": style.bar, "solid_capstyle": "butt"}
        axes.plot(across, up, marker="", **bars)
    dots: dict[str, Any] = {
        "linestyle": "",
        "marker": "o",
        "markersize": style.size,
        "markeredgewidth": 0,
    }
    return axes.plot(x, y, **options | dots)[0] if style.size else None


def _boxes(axes: Axes, at: Numbers, style: Style) -> Any:
    is_binned = np.isfinite(at["x_low"] + at["x_high"]) & (at["x_low"] < at["x_high"])
    left, right = np.where(
        is_binned, (at["x_low"], at["x_high"]), _around(axes, at["x"], _BOX_WIDTH)
    )
    low, high, gap = at["y_low"], at["y_high"], at["y"] * np.nan
    x, y = np.c_[left, right, right, left, left, gap], np.c_[low, low, high, high, low, gap]
    return _region(axes, {"x": x.ravel(), "y": y.ravel()}, replace(style, alpha=0.08), edge=0.45)


def _steps(axes: Axes, at: Numbers, style: Style) -> Any:
    x, y = np.c_[at["x_low"], at["x_high"]].ravel(), np.repeat(at["y"], 2)
    return _outline(axes, {"x": x, "y": y}, style)


def _bars(axes: Axes, at: Numbers, style: Style) -> Any:
    x, y = np.c_[at["x_low"], at["x_high"]].ravel(), np.repeat(at["y"], 2)
    shape = {"x": np.r_[x[0], x, x[-1]], "y": np.r_[0, y, 0]}
    return _region(axes, shape, replace(style, alpha=0.25), edge=style.size)


def _rule(axes: Axes, at: Numbers, style: Style) -> Any:
    options: dict[str, Any] = _stroke(axes, style) | {"marker": ""}
    lines = [axes.axvline(x, **options) for x in at.get("x", ())]
    return [*lines, *(axes.axhline(y, **options) for y in at.get("y", ()))][0]


def _outline(axes: Axes, at: Numbers, style: Style) -> Any:
    return axes.plot(at["x"], at["y"], marker="", **_stroke(axes, style))[0]


def _region(axes: Axes, at: Numbers, style: Style, edge: float = 0.6) -> Any:
    """Fill closed curves that have NaN between them. Holes run the other way round."""
    known = np.isfinite(at["x"] + at["y"])
    codes = np.where(np.r_[False, known[:-1]], Path.LINETO, Path.MOVETO)
    path, fill = (
        Path(np.c_[at["x"], at["y"]][known], codes[known]),
        to_rgba(style.colour, style.alpha),
    )
    patch = PathPatch(path, facecolor=fill, edgecolor=style.colour, linewidth=edge, zorder=2)
    return axes.add_artist(patch)


def _cells(axes: Axes, at: Numbers, style: Style) -> Any:
    """Fill the panel with evenly spaced cells."""
    (left, right), (low, high) = axes.get_xlim(), axes.get_ylim()
    options: Any = {"origin": "lower", "aspect": "auto", "interpolation": "nearest"}
    return axes.imshow(at["z"], style.colour, extent=(left, right, low, high), **options)


_DRAWERS: dict[Kind, Callable[[Axes, Numbers, Style], Any]] = {
    "line": _line,
    "band": _band,
    "points": _points,
    "boxes": _boxes,
    "steps": _steps,
    "bars": _bars,
    "rule": _rule,
    "outline": _outline,
    "region": _region,
    "cells": _cells,
}
