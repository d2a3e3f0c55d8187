"""Variants that the study names, and what a variant predicts for the data that it left out."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Annotated, Any

import numpy as np
import xarray as xr
from pydantic import BeforeValidator, Field, NonNegativeInt
from scipy.special import chdtrc

from scanengine.analysis.predictive import predictive_bands
from scanengine.arrays import Bools, Floats
from scanengine.emulation.emulator import Emulator
from scanengine.figures.chart import BLUE, ORANGE, Chart
from scanengine.figures.observables import ERROR_BARS, RATIO, add_data, add_ratio, empty_panel
from scanengine.figures.results import Results
from scanengine.figures.table import Table
from scanengine.inference.assembly import CommonError
from scanengine.inference.problem import Problem
from scanengine.inference.residuals import Residuals
from scanengine.inputs import Inputs
from scanengine.measurements.rows import within
from scanengine.simulators.protocol import Bins
from scanengine.study.schema import Study
from scanengine.study.section import Interval, Section
from scanengine.study.statistics import Several

_DRAWS = 2000


class Selection(Section):
    """A named variant fits those of the main posterior's bins that meet all of these keys."""

    observables: Several[str] = Field(default=["*"])
    groups: Several[str] = Field(default=[])
    without: Several[str] = Field(default=[])
    x_range: Annotated[
        dict[str, Interval],
        BeforeValidator(lambda raw: raw if isinstance(raw, dict) else {"*": raw}),
    ] = Field(default={})
    without_points: Several[NonNegativeInt] = Field(default=[])

    def marks(self, study: Study, name: str, bins: Bins) -> Bools:
        """Mark the bins of one observable that it keeps."""
        wanted = _matches(name, self.observables) and not _matches(name, self.without)
        wanted &= not self.groups or study.observable(name).group in self.groups
        ranges = [ends for key, ends in self.x_range.items() if _matches(name, [key])]
        return np.asarray(
            within(ranges[-1] if ranges else None, bins.x, bins.x_low, bins.x_high) & wanted
        )

    def bins(self, study: Study, table: xr.Dataset) -> Bools:
        """Mark the bins of the group /measurements that it fits."""
        names, kept = table["observable"].values, table["fitted"].values.copy()
        for name in dict.fromkeys(names.tolist()):
            own = Bins(*(table[key].values[names == name] for key in ("x", "x_low", "x_high")))
            kept[names == name] &= self.marks(study, name, own)
        return kept

    def check(self, inputs: Inputs, at: tuple[str, ...]) -> None:
        """Refuse names that match nothing, and a selection that leaves nothing to fit."""
        study = inputs.study
        fitted = [name for name in inputs.data if study.observable(name).fit]
        for key in ("observables", "without", "x_range"):
            for pattern in getattr(self, key):
                if not any(_matches(name, [pattern]) for name in fitted):
                    study.require(pattern, fitted, "fitted observable that matches", (*at, key))
        labels = {label for name in fitted if (label := study.observable(name).group)}
        for group in self.groups:
            study.require(group, labels, "fitted group", (*at, "groups"))
        for name in fitted:
            bins, measured = inputs.bins[name], np.isfinite(inputs.data[name].value)
            if (self.marks(study, name, bins) & inputs.selected(name, bins) & measured).any():
                return
        raise study.error(at, "this variant leaves no bin to fit", "Widen its selection.")


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)


def predictions(
    problem: Problem,
    emulator: Emulator,
    unit: Floats,
    main: Bools,
    reference: CommonError,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Predict every bin from a variant's draws, and judge the bins of `main` that it left out."""
    left, chi2 = main & ~problem.fitted, np.nan
    if left.any():
        mean, covariance = Residuals(problem, emulator, unit[:_DRAWS]).predict(left)
        miss = problem.data[left] - mean
        chi2 = float(miss @ np.linalg.solve(covariance, miss))
    return {
        "fitted": problem.fitted,
        "prediction": predictive_bands(emulator, reference, unit[:_DRAWS], rng)["quantiles"],
        "left_out_chi2": chi2,
        "left_out_p_value": float(chdtrc(left.sum(), chi2)),
    }


def left_out(results: Results) -> Iterator[Chart | Table]:
    """Yield the table of all variants that leave data out, and a chart for each named one."""
    stored = results["variants"]
    if "left_out_chi2" not in stored or stored["left_out_chi2"].isnull().all():
        return
    rows = np.flatnonzero(stored["left_out_chi2"].notnull())
    left = stored["fitted"].values[0] & ~stored["fitted"].values
    names, bins, chi2, p_value = (
        stored[key].values for key in ("variant", "bins", "left_out_chi2", "left_out_p_value")
    )
    cells = [(names[row], bins[row], left[row].sum(), chi2[row], p_value[row]) for row in rows]
    header = ("posterior", "bins fitted", "bins left out", "their χ²", "p-value")
    caption = "The data that a variant did not fit, against its prediction for them."
    yield Table("left-out", "Data left out", caption, header, cells)
    for number, row in enumerate(rows[stored["kind"].values[rows] == "named"], 1):
        low, median, high = stored["prediction"][row].sel(probability=[0.05, 0.5, 0.95]).values.T
        panels = []
        for each in (each for each in results.shown if left[row, each.bins].any()):
            panels.append(panel := empty_panel(results, each))
            panel.band("90%", each.x, low[each.bins], high[each.bins], BLUE, 0.3)
            panel.line("median", each.x, median[each.bins], BLUE, size=1)
            add_ratio(panel, results, each, median[each.bins])
            add_data(panel, results, each)
            unseen = each.bins[left[row, each.bins]]
            x, y = (results["measurements"][key].values[unseen] for key in ("x", "value"))
            panel.points("left out", x, y, ORANGE)
        caption = "Its prediction, with the emulator's error, where it left data out." + ERROR_BARS
        if panels:
            yield Chart(f"left-out-{number}", f"Predicted by {names[row]}", caption + RATIO, panels)
