"""Temperatures of the first few media of each system."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from scanengine.arrays import Floats
from scanengine.figures.chart import Axis, Chart, Panel, Style, colour
from scanengine.figures.results import Results
from scanengine.figures.titles import system_title

_MEDIA_READ = 4
_TIME = Axis("$\\tau$ (fm/$c$)")
_TEMPERATURE = Axis("$T$ (GeV)", share="T")


def items(results: Results) -> Iterator[Chart]:
    maps: list[Panel] = []
    histories: list[Panel] = []
    for system, media in results.below("media"):
        if "temperature" not in media or "ready" not in media:
            continue
        if not len(ready := np.flatnonzero(media["ready"].values == 1)[:_MEDIA_READ]):
            continue
        few = media["temperature"].isel(medium=ready).transpose("medium", "tau", "y", "x").load()
        maps += _maps(system, int(ready[0]), few[0])
        histories += _histories(system, ready.tolist(), few)
    if maps:
        caption = (
            "One medium of each system, at its start, and after one and two thirds of its life."
        )
        yield Chart("media-maps", "Temperature maps", caption, maps, columns=3, aspect=1)
        caption = "The first media of each system, for as long as any cell is hot."
        yield Chart("media-histories", "Temperature histories", caption, histories, columns=2)


def _maps(system: str, number: int, medium: xr.DataArray) -> Iterator[Panel]:
    hot = medium.values > 0
    alive = np.flatnonzero(hot.any(axis=(1, 2)))
    if not len(alive):
        return
    x, y = medium["x"].values, medium["y"].values
    reach = 1.1 * np.maximum(np.abs(x), np.abs(y)[:, None])[hot.any(axis=0)].max()
    shown = medium.isel(x=np.abs(x) <= reach, y=np.abs(y) <= reach)
    x, y = shown["x"].values, shown["y"].values
    scale = Axis("$T$ (GeV)", limits=(0, float(medium.max())))
    for step in alive[np.arange(3) * len(alive) // 3]:
        tau = float(medium["tau"][step])
        name = f"{system}, medium {number}, τ = {tau:.3g} fm/c"
        title = f"{system_title(system)}\nmedium {number}, $\\tau$ = {tau:.3g} fm/$c$"
        panel = Panel(title, _side("$x$ (fm)", x), _side("$y$ (fm)", y), name, scale)
        style = Style("inferno", legend=False)
        panel.add("cells", "temperature", style, x=x, y=y[:, None], z=shown.values[step])
        yield panel


def _side(label: str, centres: Floats) -> Axis:
    half = np.ptp(centres) / max(len(centres) - 1, 1) / 2
    return Axis(label, limits=(centres[0] - half, centres[-1] + half))


def _histories(system: str, numbers: list[int], media: xr.DataArray) -> Iterator[Panel]:
    hot = (media.values > 0).sum(axis=(2, 3))
    cells = np.where(hot > 0, hot, np.nan)
    curves = {
        "hottest cell": np.where(hot > 0, media.values.max(axis=(2, 3)), np.nan),
        "mean of the hot cells": media.values.sum(axis=(2, 3)) / cells,
    }
    alive = hot.any(axis=0)
    for name, values in curves.items():
        panel = Panel(f"{system_title(system)}\n{name}", _TIME, _TEMPERATURE, f"{system}: {name}")
        for index, (number, curve) in enumerate(zip(numbers, values, strict=True)):
            panel.line(f"medium {number}", media["tau"].values[alive], curve[alive], colour(index))
        yield panel
