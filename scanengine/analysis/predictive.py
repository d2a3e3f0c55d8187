"""The posterior predictive bands: the model in every bin, under the posterior."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from scanengine.analysis.base import Analysis, AnalysisRun
from scanengine.arrays import Floats
from scanengine.emulation.emulator import Emulator
from scanengine.figures.chart import BLUE, ORANGE, Chart, Panel, colour
from scanengine.figures.observables import (
    ERROR_BARS,
    RATIO,
    add_data,
    add_ratio,
    columns_for,
    empty_panel,
)
from scanengine.figures.page import Models, Sections
from scanengine.figures.results import Results
from scanengine.inference.assembly import CommonError, reference_error
from scanengine.inference.context import Groups, on_worker
from scanengine.inference.discrepancy import read_discrepancy
from scanengine.inference.fit import Fit
from scanengine.inference.quantities import PROBABILITIES, finite_quantiles
from scanengine.inference.residuals import Residuals
from scanengine.seeds import stream

_BINS_AT_ONCE = 512  # All draws of all bins would not fit in memory.
_BY_BIN = ("mean", "basis", "discarded", "remainder", "log")


class Predictive(Analysis):
    name = "predictive"

    def compute(self, run: AnalysisRun) -> Groups:
        context = run.context
        term, rng = read_discrepancy(context), stream(context.study.seed, "predictive")
        table = context.read("predictions")
        arguments = (run.fit, reference_error(table), term, rng)
        arrays = on_worker(context, "predictive bands", _predict, *arguments)
        coords = dict(table["bin"].coords) | {"probability": PROBABILITIES}
        return {self.name: xr.Dataset(arrays, coords)}

    def sections(self, results: Results) -> Sections:
        return {"Model and data": _chart(results)}

    def compared_sections(self, models: Models) -> Sections:
        return {"Model and data": _compared(models)}


def predictive_bands(
    emulator: Emulator, reference: CommonError, unit: Floats, rng: np.random.Generator
) -> dict[str, Floats]:
    """Return (bin, probability) quantiles at the draws, with and without the predictions' errors.

    Those are the emulator's error, and that of a `reference` or other noise that all points share.
    """
    latent, total, alone = emulator.latent(unit), [], []
    for start in range(0, len(emulator.mean), _BINS_AT_ONCE):
        bins = slice(start, start + _BINS_AT_ONCE)
        own = {name: getattr(emulator, name)[..., bins] for name in _BY_BIN}
        value, std = replace(emulator, **own).to_bins(*latent)
        std = np.hypot(std, reference.relative[bins] * value + reference.absolute[bins])
        total.append(finite_quantiles(value + std * rng.standard_normal(value.shape)))
        alone.append(finite_quantiles(value))
    return {"quantiles": np.vstack(total), "parameter_quantiles": np.vstack(alone)}


def _predict(
    fit: Fit, reference: CommonError, term: xr.Dataset | None, rng: np.random.Generator
) -> dict[str, Any]:
    arrays = predictive_bands(fit.emulator, reference, fit.unit, rng)
    central = np.array([np.median(fit.unit, axis=0), fit.mode])
    arrays["at_median"], arrays["at_map"] = fit.emulator.predict(central)[0]
    if term is not None:
        residuals = Residuals(fit.problem, fit.emulator, fit.unit)
        arrays["discrepancy"] = residuals.expected(term["covariance"].values)
    return {key: (("bin", "probability")[: v.ndim], v) for key, v in arrays.items()}


def _chart(results: Results) -> Iterator[Chart]:
    stored, panels = results["predictive"], []
    total, alone = (
        stored[key].sel(probability=[0.05, 0.5, 0.95]).values.T
        for key in ("quantiles", "parameter_quantiles")
    )
    # The model at the parameters' medians would leave the bands of a curved posterior.
    central = alone[1].clip(total[0], total[2])
    for each in results.shown:
        panels.append(panel := empty_panel(results, each))
        for name, (low, _, high), alpha in (("90%", total, 0.2), ("parameters alone", alone, 0.4)):
            panel.band(name, each.x, low[each.bins], high[each.bins], BLUE, alpha)
        panel.line("median", each.x, central[each.bins], BLUE, size=1)
        if "discrepancy" in stored:
            corrected = (stored["at_map"].values + stored["discrepancy"].values)[each.bins]
            panel.line("best fit + discrepancy", each.x, corrected, ORANGE, size=1, dashed=True)
        add_ratio(panel, results, each, central[each.bins])
        add_data(panel, results, each)
    caption = "The model under the posterior, with its central 90%. The outer band includes the "
    caption += "emulator's error." + ERROR_BARS + RATIO
    legend = {"90%": "90%, with emulator error", "parameters alone": "90%, parameters alone"}
    words, columns = ("predictions-posterior", "After calibration"), columns_for(results.shown)
    yield Chart(*words, caption, panels, columns, legend=legend)


def _compared(models: Models) -> Iterator[Chart]:
    panels: dict[str, Panel] = {}
    fitted = [(i, *pair) for i, pair in enumerate(models.items()) if "predictive" in pair[1]]
    for index, model, results in fitted:
        low, high = results["predictive"]["quantiles"].sel(probability=[0.05, 0.95]).values.T
        for each in results.shown:
            panel = panels.setdefault(each.name, empty_panel(results, each))
            at = each.bins
            panel.band(f"{model}, 90%", each.x, low[at], high[at], colour(index), 0.3)
    for _, _, results in fitted:
        for each in results.shown:
            add_data(panels[each.name], results, each)
    if panels:
        caption = "Posterior predictions, with observables matched by name." + ERROR_BARS
        words, columns = (
            ("predictions-posterior", "After calibration"),
            columns_for(fitted[0][2].shown),
        )
        yield Chart(*words, caption, list(panels.values()), columns)
