"""Sobol indices: which parameter each bin responds to, under the prior."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy.special import ndtri

from scanengine.analysis.base import Analysis, AnalysisRun
from scanengine.arrays import Floats
from scanengine.emulation.emulator import Emulator
from scanengine.emulation.sobol import sobol_indices
from scanengine.figures.chart import Axis, Chart, Panel, colour
from scanengine.figures.notation import without_unit
from scanengine.figures.page import Sections, at_most
from scanengine.figures.results import Results
from scanengine.figures.table import Cell, Rounded, Table
from scanengine.inference.assembly import free_names, read_prior
from scanengine.inference.context import Groups, on_worker, read_emulator
from scanengine.inference.prior import Prior
from scanengine.seeds import stream

_MOST_DRAWN = 8


class Sobol(Analysis):
    name = "sobol"
    needs_posterior = False

    def compute(self, run: AnalysisRun) -> Groups:
        context, study = run.context, run.context.study
        prior, emulator = read_prior(study), read_emulator(context.read("emulator"))
        rng, dims = stream(study.seed, "sobol"), ("parameter", "bin")
        first, total = on_worker(context, "Sobol indices", _indices, emulator, prior, rng)
        arrays = {"first": (dims, first[prior.free]), "total": (dims, total[prior.free])}
        bins = dict(context.read("predictions")["bin"].coords)
        return {self.name: xr.Dataset(arrays, bins | {"parameter": free_names(study, prior)})}

    def sections(self, results: Results) -> Sections:
        return {"Sensitivity": _figures(results)}


def _indices(emulator: Emulator, prior: Prior, rng: np.random.Generator) -> tuple[Floats, Floats]:
    return sobol_indices(emulator, rng, prior=lambda u: prior.to_unit(ndtri(u[:, prior.free])))


def _figures(results: Results) -> Iterator[Chart | Table]:
    first, total = (results["sobol"][key].values for key in ("first", "total"))
    names = results["sobol"]["parameter"].values.tolist()
    drawn = np.sort(np.argsort(-np.nansum(total, axis=1))[:_MOST_DRAWN])
    panels, rows = [], list[list[Cell]]()
    (shown, rest), y = at_most(results), Axis("total Sobol index", limits=(-0.03, 1.03))
    for each in shown:
        panels.append(panel := Panel(each.words.full_title, each.x_axis, y, each.name))
        for index, row in enumerate(drawn):
            panel.line(names[row], each.x, total[row, each.bins], colour(index))
    for each in results.observables:
        if len(bins := each.bins[np.isfinite(total[:, each.bins]).all(axis=0)]):
            for kind, shares in (("total", total), ("first order", first)):
                rows.append([each.name, kind, *(Rounded(s, 0.1) for s in shares[:, bins].mean(1))])
    caption = "The share of a bin's variance under the prior in which a parameter takes part."
    caption += f" Drawn for the {len(drawn)} that matter most." * (len(names) > len(drawn))
    legend = {name: without_unit(results.parameters[name].label) for name in names}
    yield Chart("sobol", "Total Sobol indices", caption + rest, panels, legend=legend)
    caption = "Means over the bins. A first-order index leaves out a parameter's interactions."
    yield Table("sobol", "Sobol indices", caption, ("observable", "index", *names), rows)
