"""The predictions at all design points against the data."""

from collections.abc import Iterator

import numpy as np

from scanengine.figures.chart import BLUE, Chart
from scanengine.figures.observables import ERROR_BARS, add_data, columns_for, empty_panel
from scanengine.figures.page import examples
from scanengine.figures.results import Results

_MOST_CURVES = 500
_MOST_VALUES = 200_000  # In one panel. Beyond these, bins are passed over at even steps.


def items(results: Results) -> Iterator[Chart]:
    if "predictions" not in results:
        return
    value = results.simulated
    bins = sum(min(len(each.bins), _MOST_VALUES // _MOST_CURVES) for each in results.shown)
    value = value[examples(len(value), np.clip(2 * _MOST_VALUES // bins, 30, _MOST_CURVES))]
    value = np.where(np.isfinite(value), value, np.nan)
    alpha = float(np.clip(2.5 / np.sqrt(len(value)), 0.1, 0.9))
    panels = []
    for each in results.shown:
        if len(each.bins) == 1 and "measurements" not in results:
            continue  # A lone number makes no curve. The section "Scan" shows it.
        panels.append(panel := empty_panel(results, each))
        step = 1 + (len(each.bins) * len(value) - 1) // _MOST_VALUES
        x, curves = each.x[::step], value[:, each.bins[::step]]
        panel.line("design points", x, curves, BLUE, alpha=alpha, size=0.6, outliers=True)
        add_data(panel, results, each)
    caption = "The simulation at each design point. Far outliers leave the frame."
    caption += ERROR_BARS * ("measurements" in results)
    if results["predictions"].sizes["point"] > len(value):
        caption += f" {len(value)} points are drawn."
    if panels:
        yield Chart(
            "predictions-prior", "Before calibration", caption, panels, columns_for(results.shown)
        )
