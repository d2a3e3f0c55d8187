"""A scan without a fit: each output against each parameter."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.figures.chart import Axis, Chart, Panel, colour
from scanengine.figures.notation import equation, quantity
from scanengine.figures.page import examples
from scanengine.figures.results import Results, StoredObservable, heading

_MOST_POINTS = 300
_MOST_BINS = 5
_MOST_STEPS = 200


def items(results: Results) -> Iterator[Chart]:
    if "predictions" not in results or "posterior" in results or "categories" in results:
        return
    words = results["design"].attrs.get("words", {})
    numeric = [name for name in results.parameters if name not in words]
    shown = {each.name for each in results.shown}
    for number, observable in enumerate(results.observables, 1):
        if observable.name not in shown:
            continue
        caption = _caption(results, observable)
        legend = dict(_series(results, observable, place) for place in _places(observable))
        for suffix, names in (("", numeric), ("-categorical", list(words))):
            if panels := [_panel(results, observable, name) for name in names]:
                title = f"{observable.name} against {', '.join(names)}"
                yield Chart(f"scan-{number}{suffix}", title, caption, panels, legend=legend)


def _caption(results: Results, observable: StoredObservable) -> str:
    points, bins = results["predictions"].sizes["point"], len(observable.bins)
    text = f"A dot for each of {min(points, _MOST_POINTS)} of the {points} points."
    if "grid" in results and len(results.parameters) > 1:
        text += " Lines are means over the other parameters, and bands reach from least to most."
    return text + f" {_MOST_BINS} of its {bins} values are shown." * (bins > _MOST_BINS)


def _panel(results: Results, observable: StoredObservable, name: str) -> Panel:
    table = results["predictions"]
    x = results["design"]["value"].sel(parameter=name).values[: table.sizes["point"]]
    places = _places(observable)
    values, errors = (table[k].values[:, observable.bins[places]] for k in ("value", "error"))
    values = np.where(np.isfinite(values), values, np.nan)
    finite, dots = values[np.isfinite(values)], examples(len(x), _MOST_POINTS)
    is_wide = bool(
        len(finite) and finite.max() > 1000 * np.quantile(finite, 0.25) and finite.min() > 0
    )
    output = Axis(observable.words.y_label, log=is_wide, share="output")
    parameter, title = replace(results.parameters[name], limits=None), f"{observable.name}, {name}"
    if words := results.words(name):
        panel = Panel(x=output, y=Axis(parameter.label, categories=words), name=title)
    else:
        panel = Panel(x=parameter, y=output, name=title)
    panel.title = observable.words.title
    for index, (place, y, error) in enumerate(zip(places, values.T, errors.T, strict=True)):
        label, shade = _series(results, observable, place)[0], colour(index)
        if words:
            panel.points(label, y[dots], x[dots], shade, size=2.5, nudge=(0, 2 * index))
            continue
        panel.points(label, x[dots], y[dots], shade, error[dots] if (error > 0).any() else None, 2)
        if "grid" in results:
            cells = next(iter(results["grid"].values()))
            along = np.moveaxis(cells.values, cells.dims.index(name), 0)
            _add_means(panel, label, shade, cells[name].values, along, y)
    return panel


def _add_means(panel: Panel, label: str, shade: str, axis: Floats, cells: Ints, y: Floats) -> None:
    """Add the mean and the span of `y` over the points in `cells`, whose first index is `axis`."""
    steps = np.unique(np.linspace(0, len(axis) - 1, _MOST_STEPS).round().astype(int))
    rows = np.ma.masked_invalid(y[cells[steps].reshape(len(steps), -1)])
    low, mean, high = (each(axis=1).filled(np.nan) for each in (rows.min, rows.mean, rows.max))
    if rows.shape[1] > 1:
        panel.band(label, axis[steps], low, high, shade, 0.12)
    panel.line(label, axis[steps], mean, shade)


def _places(observable: StoredObservable) -> list[int]:
    """Choose the values of an observable that are drawn."""
    return sorted({round(place) for place in np.linspace(0, len(observable.bins) - 1, _MOST_BINS)})


def _series(results: Results, observable: StoredObservable, place: int) -> tuple[str, str]:
    """Name one of an observable's values by its coordinates, for the CSV file and the legend."""
    name, output = observable.name, results.output(observable.name, len(observable.bins))
    if len(observable.bins) == 1:
        return name, observable.words.in_one_line
    if output is not None and results.layouts[name]["dims"] and np.isnan(observable.x_low).all():
        position = dict(zip(output.dims, np.unravel_index(place, output.shape), strict=True))
        at = {dim: output[dim].values[index] for dim, index in position.items()}
        texts = {
            dim: f"{v:g}" if isinstance(v, float | np.floating) else v for dim, v in at.items()
        }
        labels = [quantity(heading(dim, output[dim])) for dim in at]
        labels = labels if len(at) > 1 else [observable.x_axis.label]
        plain = ", ".join(f"{dim} = {text}" for dim, text in texts.items())
        return plain, ", ".join(map(equation, labels, texts.values()))
    if (observable.x != np.arange(len(observable.x))).any():
        text = equation(observable.x_axis.label, f"{observable.x[place]:g}")
    else:
        shape = len(observable.bins) if output is None else output.shape
        text = f"{name}{[int(index) for index in np.unravel_index(place, shape)]}"
    return text, text
