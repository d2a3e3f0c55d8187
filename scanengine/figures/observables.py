"""Panels that show one observable against its x, with the data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from scanengine.arrays import Floats
from scanengine.figures.chart import INK, PINK, Axis, Kind, Panel, Style
from scanengine.figures.notation import RATIOS
from scanengine.figures.results import Results, StoredObservable

ERROR_BARS = (
    " Vertical bars are the data's statistical errors, and boxes all their systematic ones; "
    "where a table gives no statistical error, the bar is the total. Horizontal bars span the bins."
)
RATIO = " Beneath each panel, everything is divided by the model's median."


def value_axis(results: Results, observable: StoredObservable, label: str) -> Axis:
    """Return the axis of its values, which is logarithmic if they span orders of magnitude."""
    value = results.simulated[:, observable.bins]
    typical = np.nanmedian(value[:, np.isfinite(value).any(axis=0)], axis=0)
    return Axis(label, log=bool(len(typical) and typical.max() > 100 * typical.min() > 0))


def empty_panel(results: Results, observable: StoredObservable) -> Panel:
    """Return a panel with the observable's title and axes. Equal quantities share their range."""
    label = observable.words.y_label
    y = replace(value_axis(results, observable, label), share=label)
    panel = Panel(observable.words.title, observable.x_axis, y, observable.name)
    if label in RATIOS:
        panel.y = replace(y, log=False, reaches=(0, 1.1))
        panel.rule("", y=1)
    return panel


def columns_for(observables: Sequence[StoredObservable]) -> int:
    """Return 2 if a page's worth of observables comes in pairs, so that each pair is a row."""
    sizes = [len(list(own)) for _, own in groupby(each.words.family for each in observables)]
    return 2 if sizes in ([2, 2], [2, 2, 2]) else 0


def add_data(panel: Panel, results: Results, observable: StoredObservable) -> None:
    """Add the observable's measured points to the panel, if the store has any."""
    _add_data(panel, results, observable, 0.0, 1.0)


def add_ratio(panel: Panel, results: Results, observable: StoredObservable, model: Floats) -> None:
    """Put a panel beneath, with the data and all bands and curves over the central `model`.

    Where the model's bands reach zero a ratio means little, so the model is subtracted instead.
    """
    drawn = [mark for mark in panel.marks if mark.kind in ("band", "line")]
    reaches_zero = any((mark.numbers.get("y_low", model) <= 0).any() for mark in drawn)
    is_positive = panel.y.log or observable.words.y_label in RATIOS or not reaches_zero
    is_ratio = is_positive and bool((model > 0).all())
    offset, scale = (0 * model, model) if is_ratio else (model, np.ones_like(model))
    y = (
        Axis("data / fit", share="ratio", always_shares=True)
        if is_ratio
        else Axis("data \N{MINUS SIGN} fit")
    )
    panel.ratio = Panel(x=replace(panel.x, share=""), y=y, name=f"{observable.name}, {y.label}")
    for mark in drawn:
        numbers = {k: (v - offset) / scale if k[0] == "y" else v for k, v in mark.numbers.items()}
        panel.ratio.add(mark.kind, mark.name, mark.style, **numbers)
    _add_data(panel.ratio, results, observable, offset, scale)


def _add_data(
    panel: Panel,
    results: Results,
    observable: StoredObservable,
    offset: Floats | float,
    scale: Floats | float,
) -> None:
    if "measurements" not in results:
        return
    value, statistical, total = (each[observable.bins] for each in results.measured[:3])
    fitted = results.measured[3][observable.bins]
    value, statistical, total = (value - offset) / scale, statistical / scale, total / scale
    is_split = bool((statistical > 0).any())
    bar = statistical if is_split else total
    box = np.sqrt(np.maximum(total**2 - bar**2, 0))
    for name, chosen, shade in (("data", fitted, INK), ("data, not fitted", ~fitted, PINK)):
        if not (kept := chosen & np.isfinite(value)).any():
            continue
        y, style = value[kept], Style(shade, size=3, whole_bars=False)
        place = {key: getattr(observable, key)[kept] for key in ("x", "x_low", "x_high")}
        # The dots carry the total error for the CSV file, but their bars are not drawn.
        marks: list[tuple[Kind, str, Style, Floats]] = [
            ("boxes", f"{name}, systematic", replace(style, legend=shade == INK), box),
            ("points", f"{name}, statistical", replace(style, size=0, legend=False), bar),
            ("points", name, replace(style, bar=0), total),
        ]
        for kind, series, look, error in marks[not (box > 1e-6 * total)[kept].any() :]:
            panel.add(
                kind, series, look, **place, y=y, y_low=y - error[kept], y_high=y + error[kept]
            )
