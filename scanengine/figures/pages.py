"""From a chart to its pages: every axis gets its limits, and the panels their rows."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from scanengine.arrays import Floats
from scanengine.figures.chart import Axis, Chart, Mark, Panel

_MARGIN = 0.05
_LONGEST_BAR = 2  # in units of the median among a panel's bars
# Beside the typical span of those that share a range, a wider or narrower panel keeps its own.
_WIDEST, _NARROWEST = 1.6, 0.15
_ROWS, _ROWS_WITH_RATIOS = 4, 3  # These fill a page of a journal.


def pages(chart: Chart) -> list[Chart]:
    """Return a chart for each page. Ranges are shared across pages, but a ratio's in its row."""
    count = len(chart.panels)
    columns = chart.columns or (2 if count == 4 else min(count, 3))
    panels = [_in_row(panel, index // columns) for index, panel in enumerate(chart.panels)]
    spans = defaultdict(list)
    for panel in (each for own in panels if own for each in (own, own.ratio) if each):
        for letter, axis in (("x", panel.x), ("y", panel.y)):
            if axis.share and len(span := _span(panel, letter)):
                spans[axis.share, axis.log, axis.always_shares].append(span)
    shared = {key: _common(np.array(own), is_forced=key[2]) for key, own in spans.items()}

    def limited(panel: Panel) -> Panel:
        x, y = (_limited(panel, letter, shared) for letter in "xy")
        return replace(panel, x=x, y=y, ratio=panel.ratio and replace(limited(panel.ratio), x=x))

    panels = [panel and limited(panel) for panel in panels]
    rows = _ROWS_WITH_RATIOS if any(panel and panel.ratio for panel in panels) else _ROWS
    size = count if chart.corner else rows * columns
    parts = [panels[start : start + size] for start in range(0, count, size)]
    notes = [f"page {n + 1} of {len(parts)}" * (len(parts) > 1) for n in range(len(parts))]
    return [
        replace(chart, panels=part, columns=columns, note=note)
        for part, note in zip(parts, notes, strict=True)
    ]


def _in_row(panel: Panel | None, row: int) -> Panel | None:
    if not (panel and panel.ratio and panel.ratio.y.share):
        return panel
    y = replace(panel.ratio.y, share=f"{panel.ratio.y.share}, row {row}")
    return replace(panel, ratio=replace(panel.ratio, y=y))


def _common(spans: Floats, is_forced: bool) -> Floats:
    """Return the ends of a shared range, from the (panel, 2) ends of each one's own."""
    widths = spans[:, 1] - spans[:, 0]
    return _ends(spans if is_forced else spans[widths <= _WIDEST * np.median(widths)])


def _limited(panel: Panel, letter: str, shared: dict[tuple[str, bool, bool], Floats]) -> Axis:
    axis: Axis = getattr(panel, letter)
    if axis.categories:
        return replace(axis, limits=(len(axis.categories) - 0.4, -0.6))
    ends = _span(panel, letter)
    common = _ends(np.r_[ends, shared.get((axis.share, axis.log, axis.always_shares), ())])
    if not len(ends) or axis.always_shares or np.ptp(ends) >= _NARROWEST * np.ptp(common):
        ends = common
    low, high = ends if len(ends) else (0.0, 1.0)
    if axis.density:
        return replace(axis, limits=(0.0, 1.08 * high or 1.0))
    if high - low <= 1e-12 * abs(high):
        pad = 0.9 if axis.integer and not axis.log else 0.1 * abs(high) or 0.5
    elif axis.limits:
        return axis
    else:
        pad = _MARGIN * (high - low)
    is_on_zero = letter == "y" and 0 in axis.reaches and low == 0 < high
    low, high = axis.unwarp([low - pad * (not is_on_zero), high + pad])
    return replace(axis, limits=(float(low), float(high)))


def _span(panel: Panel, letter: str) -> Floats:
    """Return the least and the greatest value that an axis has to show, warped, or nothing."""
    axis: Axis = getattr(panel, letter)
    if axis.limits:
        return _ends(axis.warp(axis.limits))
    reaches = (_reach(mark, letter, axis) for mark in panel.marks)
    return _ends(np.concatenate([axis.warp(axis.reaches), *reaches]))


def _reach(mark: Mark, letter: str, axis: Axis) -> Floats:
    numbers = {key: array.ravel() for key, array in mark.numbers.items() if key[0] == letter}
    if letter == "y" and "y_low" in numbers and not mark.style.whole_bars:
        # One huge error must not flatten all panels, so bars count only up to some length.
        low, high = numbers["y_low"], numbers["y_high"]
        middle, half = (low + high) / 2, (high - low) / 2
        typical = np.median(half[np.isfinite(half)]) if np.isfinite(half).any() else 0
        half = np.minimum(half, _LONGEST_BAR * typical)
        numbers = {"y_low": middle - half, "y_high": middle + half}
    values = axis.warp(np.concatenate([np.empty(0), *numbers.values()]))
    ends = _ends(values)
    if len(ends) and mark.style.outliers and (letter == "y" or mark.kind == "points"):
        low, high = np.quantile(values[np.isfinite(values)], [0.02, 0.98])
        return np.asarray(ends.clip(low - 0.4 * (high - low), high + 0.4 * (high - low)))
    return ends


def _ends(values: Floats) -> Floats:
    finite = values[np.isfinite(values)]
    return np.array([finite.min(), finite.max()]) if len(finite) else finite
