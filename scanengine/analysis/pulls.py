"""Pulls: how far the fit shifts the data along each source of experimental error."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from scanengine.analysis.base import Analysis, AnalysisRun
from scanengine.arrays import Floats
from scanengine.figures.chart import (
    BLUE,
    GREY,
    Axis,
    Chart,
    Panel,
    Style,
)
from scanengine.figures.notation import error_source
from scanengine.figures.page import Sections
from scanengine.figures.results import Results
from scanengine.inference.context import Groups, on_worker
from scanengine.inference.fit import Fit
from scanengine.inference.residuals import Residuals, overall_shift
from scanengine.measurements.covariance import Measurements

_MOST_PULLS = 30


class Pulls(Analysis):
    name = "pulls"

    def compute(self, run: AnalysisRun) -> Groups:
        measured = run.context.read("measurements")
        sources = replace(Measurements.from_arrays(measured), covariance=np.empty((0, 0)))
        arrays = on_worker(run.context, "pulls", _pulls, run.fit, sources, measured["x"].values)
        labels = {k: ("source", getattr(sources, k)) for k in ("source", "data_set", "treatment")}
        return {self.name: xr.Dataset(arrays, labels)}

    def sections(self, results: Results) -> Sections:
        return {"Quality of the fit": _chart(results)}


def _pulls(fit: Fit, sources: Measurements, x: Floats) -> dict[str, Any]:
    """Return each source's pull with its width, and the shift of every bin that it explains."""
    residuals, rows = Residuals(fit.problem, fit.emulator, fit.unit), np.arange(len(sources.source))
    links, shift = np.zeros_like(sources.shift), np.zeros_like(sources.shift)
    for row in rows:
        covariance = sources.covariance_of(x, rows == row)
        shift[row] = residuals.expected(covariance)
        if covariance.diagonal()[fit.problem.fitted].any():
            links[row] = overall_shift(sources.shift[row] * fit.problem.fitted, covariance)
        del covariance
    acts, variance = links.any(axis=1), residuals.spread(links, np.eye(len(rows))).diagonal()
    return {
        "pull": ("source", np.where(acts, residuals.expected(links), np.nan)),
        "pull_std": ("source", np.where(acts, np.sqrt(np.maximum(variance, 0)), np.nan)),
        "shift": (("source", "bin"), shift),
    }


def _chart(results: Results) -> Iterator[Chart]:
    pull, std = results["pulls"]["pull"].values, results["pulls"]["pull_std"].values
    sources = results["measurements"]
    correlated = np.isfinite(pull) & (sources["treatment"].values != "uncorrelated")
    largest = np.argsort(-np.abs(pull))
    if not len(rows := largest[correlated[largest]][:_MOST_PULLS]):
        return
    owners = [_shortened(owner, {}) for owner in sources["data_set"].values[rows]]
    names = [f"{a}: {b}" for a, b in zip(owners, sources["source"].values[rows], strict=True)]
    titles = {each.name: each.words.in_one_line for each in results.observables}
    labels = [
        f"{_shortened(owner, titles)}: {error_source(source)}"
        for owner, source in zip(
            *(sources[k].values[rows] for k in ("data_set", "source")), strict=True
        )
    ]
    across = Axis("pull (standard deviations)")
    panel = Panel(x=across, y=Axis(categories=names, category_labels=labels), name="pulls")
    panel.rule("before the fit", GREY, x=[-1, 1])
    x, error = pull[rows], std[rows]
    style, y = Style(BLUE, size=4.5, bar=1), np.arange(len(rows))
    panel.add("points", "after the fit", style, x=x, y=y, x_low=x - error, x_high=x + error)
    caption = (
        "How far the fit shifts the data along the correlated error sources, largest first. "
        "The table of error sources has them all."
    )
    yield Chart("pulls", "Pulls of the error sources", caption, [panel])


def _shortened(data_sets: str, titles: dict[str, str]) -> str:
    first, *others = data_sets.split(", ")
    first = titles.get(first, first)
    return f"{first} and {len(others)} more" if others else first
