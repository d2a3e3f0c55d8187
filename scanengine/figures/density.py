"""Histograms and credible regions of draws."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from scanengine.arrays import Floats
from scanengine.figures.chart import Axis

LEVELS = (0.95, 0.68)
DENSITY = Axis("probability density", density=True)

_RIDGE = 0.8  # a correlation


def varies(sample: Floats) -> bool:
    finite = sample[np.isfinite(sample)]
    return bool(len(finite) and finite.min() < finite.max())


def support(sample: Floats, axis: Axis) -> Axis:
    """Return the axis limited to the draws, without far outliers. The draws must vary."""
    values = axis.warp(sample[np.isfinite(sample)])
    low, high = np.quantile(values, [0.001, 0.999])
    pad = 0.12 * (high - low) or np.inf
    low, high = axis.unwarp(np.clip([low - pad, high + pad], values.min(), values.max()))
    return replace(axis, limits=(low, high))


def histogram(sample: Floats, axis: Axis, bins: int = 0) -> tuple[Floats, Floats]:
    """Return bin edges and the density, in whose norm the draws beyond the axis count too."""
    bins = bins or int(np.clip(1.5 * len(sample) ** (1 / 3), 10, 40))
    edges = _edges(axis, bins)
    counts = np.histogram(axis.warp(sample[np.isfinite(sample)]), edges)[0]
    return axis.unwarp(edges), counts / (max(len(sample), 1) * (edges[1] - edges[0]))


def regions(x: Floats, y: Floats, x_axis: Axis, y_axis: Axis) -> list[Floats]:
    """Return the (n, 2) contours of the highest-density region for each of LEVELS."""
    known = np.isfinite(x) & np.isfinite(y)
    u, v = x_axis.warp(x[known]), y_axis.warp(y[known])
    if not (varies(u) and varies(v)):
        return [np.empty((0, 2))] * len(LEVELS)
    (uu, uv), (_, vv) = np.cov(u, v)
    # A thin ridge would fall between the cells, so it is sheared flat first.
    slope = uv / uu if _RIDGE**2 < uv**2 / (uu * vv) < 1 - 1e-12 else 0.0
    level, bins = v - slope * u, int(np.clip(2 * len(u) ** (1 / 3), 20, 64))
    edges = [_grid(u, x_axis, bins), _grid(level, Axis() if slope else y_axis, bins)]
    ends = (v.min(), v.max()) if slope else edges[1][[0, -1]]
    return [
        np.c_[x_axis.unwarp(a), y_axis.unwarp(np.clip(b + slope * a, *ends))]
        for a, b in (outline.T for outline in _densest(u, level, edges))
    ]


def _grid(warped: Floats, axis: Axis, bins: int) -> Floats:
    """Return the edges of the cells. Where the draws thin out, these go on within the axis.

    A contour that ended at the last draw would have a straight side, like one at a prior's edge.
    """
    ends = np.array(support(warped, Axis()).limits)
    if axis.limits:
        span, (low, high) = np.ptp(ends), axis.warp(axis.limits)
        is_thin = np.mean(np.abs(warped[:, None] - ends) < 0.02 * span, axis=0) < 0.01
        wider = (ends + 0.1 * span * np.array([-1, 1])).clip(min(low, ends[0]), max(high, ends[1]))
        ends = np.where(is_thin, wider, ends)
    return np.linspace(ends[0], ends[1], bins + 1)


def _densest(x: Floats, y: Floats, edges: Sequence[Floats]) -> list[Floats]:
    """Return contours of the smoothed histogram, at heights that enclose LEVELS of the draws."""
    bins = len(edges[0]) - 1
    column, row = (np.floor((v - e[0]) / (e[1] - e[0])) for v, e in zip((x, y), edges, strict=True))
    inside = (column >= 0) & (column < bins) & (row >= 0) & (row < bins)
    counts = np.bincount((row * bins + column)[inside].astype(int), minlength=bins**2)
    across, up = (_smoother(cell[inside], bins) for cell in (column, row))
    smooth = up @ counts.reshape(bins, bins).astype(float) @ across.T
    order = np.argsort(-smooth.ravel())
    held = np.cumsum(counts[order]) / len(x)
    heights = smooth.ravel()[order][np.searchsorted(held, np.minimum(LEVELS, held[-1]))]
    return [_above(height, smooth, edges) for height in heights]


def _smoother(cells: Floats, bins: int) -> Floats:
    """Return the matrix that smooths one axis with a Gaussian, whose width is Scott's rule."""
    width = max(1.0, cells.std() * len(cells) ** (-1 / 6))
    kernel = np.exp(-0.5 * (np.subtract.outer(np.arange(bins), np.arange(bins)) / width) ** 2)
    return np.asarray(kernel / kernel.sum(axis=1, keepdims=True))  # no fall-off toward an edge


def _above(height: float, density: Floats, edges: Sequence[Floats]) -> Floats:
    """Return closed curves, with NaN between them, around the cells that reach this height."""
    from contourpy import contour_generator  # `scan submit` imports this module, but never draws

    x, y = (np.r_[e[0], (e[1:] + e[:-1]) / 2, e[-1]] for e in edges)
    contours = contour_generator(x, y, np.pad(density, 1, "edge"), fill_type="ChunkCombinedOffset")
    filled: Any = contours.filled(height * (1 - 1e-9), np.inf)
    (points,), (offsets,) = filled
    if points is None:
        return np.empty((0, 2))
    return np.asarray(np.insert(points, offsets[1:-1].astype(int), np.nan, axis=0))


def _edges(axis: Axis, bins: int) -> Floats:
    low, high = axis.warp(axis.limits or ())
    return np.linspace(low, high, bins + 1)
