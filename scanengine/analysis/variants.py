"""Further posteriors: from fewer observables, noisier predictions or another covariance."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any
from zlib import crc32

import numpy as np
import xarray as xr
from pydantic import Field

from scanengine.analysis import selections
from scanengine.analysis.base import Analysis, AnalysisRun
from scanengine.arrays import Bools, Floats
from scanengine.emulation.emulator import Emulator
from scanengine.figures.chart import Chart, Panel
from scanengine.figures.corner import READABLE_CORNER, Draws, corner, marginals, narrowest, pair
from scanengine.figures.density import LEVELS
from scanengine.figures.page import (
    SUBSET_TITLES,
    Finding,
    Sections,
    listed,
    rounded,
)
from scanengine.figures.results import Results
from scanengine.figures.table import Cell, Table
from scanengine.inference.assembly import CommonError, free_names, reference_error, without_points
from scanengine.inference.calibration import calibrate
from scanengine.inference.context import Context, Groups
from scanengine.inference.discrepancy import discrepancy_term, read_discrepancy, with_discrepancy
from scanengine.inference.fit import Fit, sampler_settings
from scanengine.inference.problem import Setting
from scanengine.inference.quantities import (
    PROBABILITIES,
    finite_quantiles,
    quantity_names,
    with_derived,
)
from scanengine.inference.samplers import SamplerSettings
from scanengine.inference.subsets import Variant, check_subsets, group_combinations, subsets
from scanengine.inputs import Inputs
from scanengine.measurements.covariance import Measurements, combine, is_positive_definite
from scanengine.seeds import stream
from scanengine.study.analyses import DiscrepancySettings, Length
from scanengine.study.schema import Study
from scanengine.study.statistics import Several, SubsetSettings

TITLES = SUBSET_TITLES | {
    "named": "the named selections",
    "length": "other correlation lengths",
    "discrepancy": "and without a discrepancy term",
}

_UNCONVERGED = " (not converged)"
_AT = ("analyses", "variants")
_DRAWS = 4000
_STEPS = 60
_RESERVED = re.compile(r"all|no discrepancy|(events|noise|length|discrepancy)=.*")
_MOST_OVERLAID = 5


class VariantSettings(SubsetSettings):
    """The section `analyses.variants` lists the further posteriors to sample."""

    named: dict[str, selections.Selection] = Field(default={})
    lengths: Several[Length] = Field(default=[])
    discrepancy: bool = False


class Variants(Analysis):
    name = "variants"

    def settings(self, study: Study) -> VariantSettings:
        """A key that is left out, or left empty, follows the section `closure` or `discrepancy`."""
        given = study.analyses.get(self.name)
        if given is None or isinstance(given, dict):
            given, closure = dict(given or {}), study.closure or SubsetSettings()
            defaults = {key: getattr(closure, key) for key in SubsetSettings.model_fields}
            defaults["discrepancy"] = study.discrepancy is not None
            given |= {key: value for key, value in defaults.items() if given.get(key) is None}
        return study.validated(VariantSettings, given, _AT)

    def check(self, inputs: Inputs) -> None:
        study, asked = inputs.study, self.settings(inputs.study)
        check_subsets(inputs, asked, _AT)
        fitted = [name for name in inputs.data if study.observable(name).fit]
        taken = ["+".join(names) for names in _combinations(study, fitted, asked)]
        for name, selection in asked.named.items():
            if name in taken or _RESERVED.fullmatch(name):
                found = f"'{name}' is the name of another posterior"
                raise study.error((*_AT, "named", name), found, "Choose another name.")
            selection.check(inputs, (*_AT, "named", name))
        if not asked.lengths:
            return
        data = inputs.selected_data(fitted)
        measured, x = combine(data, study), np.concatenate([each.x for each in data])
        if "length" not in measured.treatment:
            found = "no fitted data set has an error with a correlation length"
            raise study.error((*_AT, "lengths"), found, "Remove this key.")
        known = np.ix_(*[np.isfinite(measured.value)] * 2)
        for index, length in enumerate(asked.lengths):
            if not is_positive_definite(measured.with_length(x, length).covariance[known]):
                found = f"with length {length:g} the data's covariance is not positive definite"
                raise study.error((*_AT, "lengths", index), found, "Try a shorter one.")

    def compute(self, run: AnalysisRun) -> Groups:
        context, study, fit = run.context, run.context.study, run.fit
        if not (variants := list(_variants(context, fit, self.settings(study)))):
            return {}
        ess, prior = min(study.posterior.ess, _DRAWS), fit.problem.prior
        sampler = replace(sampler_settings(study), steps=_STEPS, ess=ess)
        draws = min(_DRAWS, len(fit.unit), sampler.chains * sampler.walkers * sampler.steps)
        fitted = context.read("emulator").attrs
        n_pc = None if fitted.get("n_pc_is_open") else fitted["n_pc"]
        choices = n_pc, study.seed, study.emulator.transform
        setting = Setting(fitted["method"], fitted["kernel"], *choices)
        free = free_names(study, prior)
        bins, reference = fit.problem.fitted, reference_error(context.read("predictions"))
        shared = (fit.emulator, bins, reference, setting, sampler, free, draws)
        sampled = context.map(_sample, variants, "posterior variants", shared=shared)
        main = context.read("posterior").attrs | context.read("summary").attrs
        rng = stream(study.seed, "variant")
        main |= selections.predictions(fit.problem, fit.emulator, fit.unit, bins, reference, rng)
        units, rows = zip((fit.unit[:draws], main), *sampled, strict=True)
        columns = {key: np.array([row[key] for row in rows]) for key in rows[-1]}
        group = xr.Dataset(
            {key: (("variant", "bin", "probability")[: v.ndim], v) for key, v in columns.items()},
            {
                "variant": ["all", *(variant.name for variant in variants)],
                "kind": ("variant", ["all", *(variant.kind for variant in variants)]),
                "probability": PROBABILITIES,
            },
        )
        return {self.name: _with_draws(study, group, prior.physical(np.stack(units)))}

    def refresh(self, run: AnalysisRun) -> Groups:
        if not run.context.has(self.name):
            return {}
        study, group = run.context.study, run.context.read(self.name)
        # Stores of the first release hold the draws only in single precision, in `sample`.
        draws = group.get("parameter_sample", group["sample"]).values[..., : len(study.parameters)]
        return {self.name: _with_draws(study, group.drop_dims("quantity"), draws.astype(float))}

    def sections(self, results: Results) -> Sections:
        own = by_heading(results, _figures)
        return own | {"Sensitivity": chain(own["Sensitivity"], selections.left_out(results))}

    def findings(self, results: Results) -> Iterator[Finding]:
        if not (converged := results[self.name]["converged"].values).all():
            names = listed(results[self.name]["variant"].values[~converged].tolist())
            yield Finding("Variants", f"These posteriors have not converged: {names}.", "check")


def _variants(context: Context, fit: Fit, asked: VariantSettings) -> Iterator[Variant]:
    """Yield the problems, each of which differs from the main one in one thing."""
    problem, term = fit.problem, read_discrepancy(context)
    study, measured = context.study, context.read("measurements")
    fitted = dict.fromkeys(measured["observable"].values[problem.fitted].tolist())
    for names in _combinations(study, fitted, asked):
        bins = selections.Selection(groups=list(names)).bins(study, measured)
        yield _selected(context, fit, "+".join(names), "groups", bins)
    for name, selection in asked.named.items():
        variant = _selected(context, fit, name, "named", selection.bins(study, measured))
        if points := selection.without_points:
            at = (*_AT, "named", name, "without_points")
            fewer = without_points(study, variant.problem, points, at)
            variant = replace(variant, problem=fewer, refit=True)
        yield variant
    for variant in subsets(context, problem, asked.model_copy(update={"groups": []}), _AT):
        is_rebuilt = variant.kind == "events"  # from the store, and so without the discrepancy
        whole = with_discrepancy(variant.problem, term if is_rebuilt else None)
        yield replace(variant, problem=whole, refit=True)
    sources = Measurements.from_arrays(measured)
    for length in asked.lengths:
        change = sources.with_length(measured["x"].values, length).covariance - sources.covariance
        other = replace(problem, covariance=problem.covariance + change)
        yield Variant(f"length={length:g}", "length", other)
    if asked.discrepancy and term is not None:
        yield Variant("no discrepancy", "discrepancy", context.problem)
    elif asked.discrepancy:
        term = discrepancy_term(context, problem, fit.emulator, DiscrepancySettings())
        name = f"discrepancy={100 * term.attrs['size']:.2g}%"
        yield Variant(name, "discrepancy", with_discrepancy(problem, term))


def _combinations(
    study: Study, fitted: Iterable[str], asked: VariantSettings
) -> list[Sequence[str]]:
    return group_combinations(study, fitted, asked.groups, (*_AT, "groups"))


def _selected(context: Context, fit: Fit, name: str, kind: str, bins: Bools) -> Variant:
    """Return the variant that fits these bins, exactly as if all others had `fit: false`."""
    problem, settings = replace(context.problem, fitted=bins), context.study.discrepancy
    if settings and settings.is_open:
        term = discrepancy_term(context, problem, fit.emulator, settings)
        return Variant(name, kind, with_discrepancy(problem, term))
    return Variant(name, kind, replace(fit.problem, fitted=bins))


def _sample(
    emulator: Emulator,
    main: Bools,
    reference: CommonError,
    setting: Setting,
    sampler: SamplerSettings,
    free: list[str],
    draws: int,
    variant: Variant,
) -> tuple[Floats, dict[str, Any]]:
    """Return one variant's draws in the unit cube, and its row of the group /variants."""
    if variant.refit:
        emulator = variant.problem.fit(setting)
    rng = stream(setting.seed, "variant", crc32(variant.name.encode()))
    result = calibrate(variant.problem.posterior(emulator), rng, sampler)
    unit, verdict = result.unit.reshape(-1, len(result.mode)), result.chains.verdict
    kept = rng.choice(unit, draws, replace=False)
    return kept, selections.predictions(variant.problem, emulator, kept, main, reference, rng) | {
        "converged": verdict.converged,
        "verdict": verdict.describe(free),
        "ess": float(verdict.ess.min()),
        "bins": int(variant.problem.fitted.sum()),
        "map_chi2": result.mode_chi2,
    }


def _with_draws(study: Study, group: xr.Dataset, physical: Floats) -> xr.Dataset:
    """Add (variant, draw, parameter) draws to the group, with all that is derived from them."""
    draws = with_derived(study, physical)
    return group.assign_coords(quantity=quantity_names(study)).assign(
        parameter_sample=(("variant", "draw", "parameter"), physical),
        sample=(("variant", "draw", "quantity"), draws.astype(np.float32)),
        quantiles=(("variant", "quantity", "probability"), finite_quantiles(draws.swapaxes(0, 1))),
    )


def by_heading(
    results: Results, figures: Callable[[Results, str], Iterable[Chart | Table]]
) -> Sections:
    """Sort `figures(results, kind)` of each stored kind of variant under the page's headings."""
    stored = results["variants"]["kind"].values if "variants" in results else ()
    items = {kind: figures(results, kind) for kind in TITLES if kind in stored}
    selected = chain(items.pop("groups", ()), items.pop("named", ()))
    return {"Sensitivity": selected, "Stability": chain(*items.values())}


def rows_of(results: Results, kind: str, overlaid: bool = False) -> dict[str, int]:
    """Return by label the rows of the main posterior and of this kind, or those to overlay."""
    names, kinds, converged = (
        results["variants"][k].values for k in ("variant", "kind", "converged")
    )
    rows = np.flatnonzero(np.isin(kinds, ["all", kind])).tolist()
    if overlaid and kind == "groups":  # The single groups come before their combinations.
        rows = rows[:_MOST_OVERLAID]
    return {str(names[row]) + _UNCONVERGED * (not converged[row]): row for row in rows}


def legend(results: Results) -> dict[str, str]:
    """Return what figures show for each label of `rows_of`."""
    names = results["variants"]["variant"].values.tolist()
    return {n + end: results.subset_label(n) + end for n in names for end in ("", _UNCONVERGED)}


def _figures(results: Results, kind: str) -> Iterator[Chart | Table]:
    names = list(results.quantities) or results.free
    axes, sets = results.axes(names), _draws(results, rows_of(results, kind, overlaid=True))
    words = (f"posterior-{kind}", f"Posterior with {TITLES[kind]}", "The main posterior is filled.")
    if len(axes) > READABLE_CORNER and not results.quantities:
        yield Chart(*words, marginals(axes, sets), legend=legend(results))
    else:
        yield replace(corner(*words, axes, sets), legend=legend(results))
    if kind == "groups" and len(results.free) > 1:
        yield _one_by_one(results)
    quantiles, cells = results["variants"]["quantiles"], list[list[Cell]]()
    for name in quantiles["quantity"].values.tolist():
        if name not in results["posterior"].attrs["fixed"]:
            for label, row in rows_of(results, kind).items():
                low, _, median, _, high = rounded(quantiles.sel(quantity=name)[row])
                cells.append([name, label, median, low, high])
    header = ("quantity", "posterior", "median", "5%", "95%")
    yield Table(f"posterior-{kind}", f"Intervals with {TITLES[kind]}", "", header, cells)


def _draws(results: Results, rows: dict[str, int]) -> dict[str, Draws]:
    stored = results["variants"]["sample"]
    names, values = stored["quantity"].values.tolist(), stored.values.astype(float)
    return {label: dict(zip(names, values[row].T, strict=True)) for label, row in rows.items()}


def _one_by_one(results: Results) -> Chart:
    axes = results.axes(
        results.quantities if len(results.quantities) == 2 else narrowest(results, 2)
    )
    (main, filled), *others = _draws(results, rows_of(results, "groups")).items()
    panels: list[Panel] = []
    for label, draws in others:
        panels.append(panel := pair(axes, {main: filled, label: draws}, legend=True))
        panel.title, panel.name = legend(results)[label], label
    caption = (
        "The 68% and 95% regions from each group or combination (lines) and from all data "
        "(filled), for the two parameters that are constrained best."
    )
    shown = {f"{label} {p:.0%}": f"group alone, {p:.0%}" for label, _ in others for p in LEVELS}
    shown |= {f"{main} {p:.0%}": f"all data, {p:.0%}" for p in LEVELS}
    words = ("posterior-each-group", "Each group against all data", caption)
    return Chart(*words, panels, aspect=0.9, legend=shown)
