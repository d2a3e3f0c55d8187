"""Bands of a formula over a grid, such as q-hat against temperature, and the information gain."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import xarray as xr
from pydantic import AfterValidator, Field, FiniteFloat, RootModel, model_validator
from scipy.special import ndtr

from scanengine.analysis import variants
from scanengine.analysis.base import Analysis, AnalysisRun
from scanengine.arrays import Floats
from scanengine.figures.chart import (
    BLUE,
    GREEN,
    GREY,
    INK,
    Axis,
    Chart,
    Panel,
    colour,
)
from scanengine.figures.notation import equation, quantity
from scanengine.figures.page import Models, Sections, examples
from scanengine.figures.results import Results
from scanengine.hashes import digest
from scanengine.inference.assembly import read_prior
from scanengine.inference.context import Groups
from scanengine.inference.optima import prior_points
from scanengine.inference.quantities import (
    PROBABILITIES,
    derived_settings,
    finite_quantiles,
    quantity_names,
    with_derived,
)
from scanengine.inputs import Inputs
from scanengine.seeds import stream
from scanengine.study.expressions import Expression
from scanengine.study.schema import Study
from scanengine.study.section import FiniteInterval, Section, mistake

_PRIOR_DRAWS = 2**15
_TRIAL_DRAWS = 16
_DIMS = ("x", "probability")
_CHUNK = 1024  # draws whose curves stay in the processor's cache
_COSMETIC = {"label", "x_label", "published"}
_OVERLAY = "Solid lines are medians. Dashed lines, like the filled band, bound the central 90%."
# Cumulative probabilities at which cells end: narrow in the tails, where densities vary most.
_CELLS = np.concatenate([[0], ndtr(np.linspace(-2.8, 2.8, 29)), [1]])
_FEWEST_DRAWS = 1000  # the outermost cells then hold two each
_GOLDEN = (np.sqrt(5) - 1) / 2


def _name(name: str) -> str:
    if not (name.isascii() and name.isidentifier()) or name.startswith("__"):
        fix = "Use letters, digits and _; any other text goes in `label` or `x_label`."
        raise mistake(f"'{name}' is not an identifier", fix)
    return name


Name = Annotated[str, AfterValidator(_name)]


class PublishedPoint(Section):
    """A published point is a value from elsewhere, which is drawn beside a band."""

    x: FiniteFloat
    y: FiniteFloat
    error: Annotated[FiniteFloat, Field(ge=0)] = 0
    label: str = ""


class BandSettings(Section):
    """A band's formula may use parameters, derived quantities, the constants `at` and `x`."""

    formula: str
    x: Name
    range: FiniteInterval
    scale: Literal["linear", "log"] = "linear"
    points: Annotated[int, Field(ge=2, le=500)] = 50
    at: dict[Name, FiniteFloat] = Field(default_factory=dict)
    label: str | None = None
    x_label: str | None = None
    published: list[PublishedPoint] = Field(default_factory=list)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.scale == "log" and self.range[0] <= 0:
            raise mistake(f"a log grid starts at {self.range[0]:g}", "Start above zero.", "range")
        if self.x in self.at:
            raise mistake(f"'{self.x}' is also the band's `x`", "Remove it here.", "at", self.x)
        return self

    @property
    def grid(self) -> Floats:
        spaced = np.geomspace if self.scale == "log" else np.linspace
        return spaced(*self.range, self.points)


class Bands(Analysis):
    name = "bands"
    is_presentation = True

    def settings(self, study: Study) -> dict[str, BandSettings]:
        given = study.analyses.get(self.name, {})
        return study.validated(
            RootModel[dict[Name, BandSettings]], given, ("analyses", self.name)
        ).root

    def check(self, inputs: Inputs) -> None:
        study, names = inputs.study, quantity_names(inputs.study)
        for name, band in self.settings(study).items():
            at, formula = ("analyses", self.name, name), study.expression(band.formula)
            for key, keys in [(band.x, ("x",)), *((key, ("at", key)) for key in band.at)]:
                if key in names:
                    found = f"'{key}' is a parameter or a derived quantity"
                    raise study.error((*at, *keys), found, "Choose another name.")
            trial = _prior_draws(study, _TRIAL_DRAWS)
            with study.at(*at, "formula"):
                values = _curves(formula, band, names, trial)
            if band.x not in formula.names:
                found = f"the formula does not use '{band.x}'"
                raise study.error((*at, "x"), found, "Name the variable that runs along the band.")
            if not np.isfinite(values).any():
                found = "the formula is finite nowhere on this grid"
                raise study.error((*at, "formula"), found, "Check it, `range` and `at`.")

    def compute(self, run: AnalysisRun) -> Groups:
        return _groups(run, self.settings(run.context.study), {})

    def refresh(self, run: AnalysisRun) -> Groups:
        context, bands = run.context, self.settings(run.context.study)
        stored = {n: context.read(f"bands/{n}") for n in bands if context.has(f"bands/{n}")}
        return _groups(run, bands, stored)

    def sections(self, results: Results) -> Sections:
        own: Sections = {"Bands": _charts(results), "Closure tests": _closure_chart(results)}
        return own | variants.by_heading(results, _variant_chart)

    def compared_sections(self, models: Models) -> Sections:
        return {"Bands": _compared(models)}


def information_gain(prior: Floats, posterior: Floats) -> float:
    """Return the Kullback-Leibler divergence (Delta paper, eq. 20) in nats, from finite draws.

    It is the same for every monotonic function of the quantity, so take the one that makes the
    prior uniform: the posterior's ranks among the prior's draws. Ties are spread evenly over their
    ranks, which is exact for a value of finite probability, such as a formula clipped at zero.
    """
    prior, posterior = (np.sort(draws[np.isfinite(draws)]) for draws in (prior, posterior))
    if min(len(prior), len(posterior)) < _FEWEST_DRAWS:
        return np.nan
    first, last = prior.searchsorted(posterior, "left"), prior.searchsorted(posterior, "right")
    spread = np.arange(len(posterior)) * _GOLDEN % 1
    ranks = (first + spread * (last - first + 1)) / (len(prior) + 1)
    share, prior_share = np.diff(_CELLS), np.diff(np.quantile(ranks, _CELLS))
    scatter = (len(share) - 1) / (2 * len(posterior))  # what sampling noise alone would give
    return max(float(share @ np.log(share / prior_share)) - scatter, 0.0)


def _groups(run: AnalysisRun, bands: dict[str, BandSettings], stored: Groups) -> Groups:
    """Return /bands with its subgroups. A `stored` band that is still right is only relabelled."""
    study, derived = run.context.study, derived_settings(run.context.study)
    hashes = {n: digest(band.model_dump(exclude=_COSMETIC), derived) for n, band in bands.items()}
    kept = {n: group for n, group in stored.items() if group.attrs.get("fingerprint") == hashes[n]}
    if missing := {name: band for name, band in bands.items() if name not in kept}:
        draws, coords = _all_draws(run)
        tasks = [
            (part, study.expression(band.formula), band)
            for band in missing.values()
            for part in (_main_band, _other_bands)
        ]
        parts = run.context.map(_evaluate, tasks, "bands", shared=(quantity_names(study), draws))
        for name, main, others in zip(missing, parts[::2], parts[1::2], strict=True):
            kept[name] = xr.Dataset(main | others, coords | {"x": bands[name].grid})
    return {"bands": xr.Dataset(attrs={"names": list(bands)})} | {
        f"bands/{name}": _labelled(kept[name], band).assign_attrs(fingerprint=hashes[name])
        for name, band in bands.items()
    }


def _all_draws(run: AnalysisRun) -> tuple[dict[str, Floats], dict[str, Any]]:
    """Return the (..., quantity) draws that get a band, and the coordinates of the bands."""
    study, fit = run.context.study, run.fit
    posterior = with_derived(study, fit.problem.prior.physical(fit.unit))
    draws = {"prior": _prior_draws(study, _PRIOR_DRAWS), "posterior": posterior}
    coords: dict[str, Any] = {"probability": PROBABILITIES}
    if (others := run.groups.get("variants")) is not None:
        draws["variants"], coords["variant"] = others["sample"].values, others["variant"]
    if run.context.has("closure/chosen"):
        folds = run.context.read("closure/chosen")
        draws |= {"closure": folds["sample"].values, "truth": folds["true_value"].values}
        coords["point"] = folds["point"]
    return draws, coords


def _prior_draws(study: Study, count: int) -> Floats:
    prior, rng = read_prior(study), stream(study.seed, "bands")
    shape = (count, len(prior.free))
    # Quasi-random points cost the import of scipy.stats, which a mere trial does not repay.
    z = prior_points(*shape, rng) if count > _TRIAL_DRAWS else rng.standard_normal(shape)
    return with_derived(study, prior.physical(prior.to_unit(z)))


def _curves(formula: Expression, band: BandSettings, names: list[str], draws: Floats) -> Floats:
    """Evaluate the formula at (draws, quantity) values of `names`, which gives (draws, x)."""
    grid = {band.x: band.grid}
    curves = np.empty((len(draws), band.points), order="F")  # Its columns are sorted later.
    for rows in (slice(start, start + _CHUNK) for start in range(0, len(draws), _CHUNK)):
        variables = dict(zip(names, draws[rows].T[:, :, None], strict=True))
        curves[rows] = formula(variables | band.at | grid)
    return curves


def _evaluate(
    names: list[str],
    draws: Mapping[str, Floats],
    task: tuple[Callable[..., dict[str, Any]], Expression, BandSettings],
) -> dict[str, Any]:
    """Return a part of one band's arrays. Its two parts take about equally long."""
    part, formula, band = task
    return part(partial(_curves, formula, band, names), draws)


def _main_band(curves: Callable[[Floats], Floats], draws: Mapping[str, Floats]) -> dict[str, Any]:
    prior, posterior = curves(draws["prior"]), curves(draws["posterior"])
    gain = [information_gain(*both) for both in zip(prior.T, posterior.T, strict=True)]
    return {
        "prior": (_DIMS, finite_quantiles(prior)),
        "posterior": (_DIMS, finite_quantiles(posterior)),
        "information_gain": ("x", gain),
    }


def _other_bands(curves: Callable[[Floats], Floats], draws: Mapping[str, Floats]) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for key, axis in (("variants", "variant"), ("closure", "point")):
        if key in draws:
            marks = [finite_quantiles(curves(own)) for own in draws[key]]
            arrays[key] = (axis, *_DIMS), np.stack(marks)
    if "truth" in draws:
        arrays["truth"] = ("point", "x"), curves(draws["truth"])
    return arrays


def _labelled(stored: xr.Dataset, band: BandSettings) -> xr.Dataset:
    stored = stored.drop_dims("published", errors="ignore")
    for key in ("x", "y", "error", "label") if band.published else ():
        stored[f"published_{key}"] = "published", [getattr(p, key) for p in band.published]
    return stored.assign_attrs(
        formula=band.formula,
        variable=band.x,
        at=", ".join(f"{key} = {value:g}" for key, value in band.at.items()),
        label=band.label or band.formula,
        x_label=band.x_label or band.x,
        log=band.scale == "log",
    )


def _stored(results: Results) -> dict[str, xr.Dataset]:
    """Return the stored bands by name, in the study's order."""
    names = results["bands"].attrs["names"] if "bands" in results else []
    return {name: results[f"bands/{name}"] for name in names}


def _charts(results: Results) -> Iterator[Chart]:
    for number, (name, band) in enumerate(_stored(results).items(), 1):
        overview, zoom = (_empty_panel(results, name, part) for part in ("prior", "posterior"))
        _add_interval(overview, "prior", band["prior"], 0.95, GREY, 0.3)
        _add_interval(overview, "posterior", band["posterior"], 0.95, BLUE, 0.25)
        _add_interval(overview, "posterior", band["posterior"], 0.6, BLUE, 0.7)
        _add_interval(zoom, "posterior", band["posterior"], 0.9, GREEN, 0.35)
        zoom.line("median", band["x"], band["posterior"].sel(probability=0.5), INK, size=1)
        _add_published(zoom, band)
        gain = Panel(
            overview.title,
            overview.x,
            Axis("information gain (nats)", reaches=(0,)),
            "information gain",
        )
        gain.line("gain", band["x"], band["information_gain"], BLUE, legend=False)
        attrs = band.attrs
        caption = f"{attrs['formula']} against {attrs['variable']}"
        caption += f", at {attrs['at']}." if attrs["at"] else "."
        caption += " The gain is the Kullback-Leibler divergence of the posterior from the prior."
        yield Chart(f"band-{number}", name, caption, [overview, zoom, gain], aspect=1)


def _closure_chart(results: Results) -> Iterator[Chart]:
    panels = []
    for name, band in _stored(results).items():
        for fold in examples(band.sizes["point"], 3) if "truth" in band else ():
            one = band.isel(point=fold)
            panels.append(panel := _empty_panel(results, name))
            point = f"point {one['point'].item()}"
            panel.name, panel.title = f"{name}, {point}", f"{point}, {panel.title}".strip(", ")
            _add_interval(panel, "posterior", one["closure"], 0.9, BLUE, 0.3)
            panel.line("truth", one["x"], one["truth"], INK)
    if panels:
        caption = "Random held-out points: the true function, and the band inferred without it."
        yield Chart("closure-bands", "Closure of the bands", caption, panels, columns=3)


def _empty_panel(results: Results, name: str, part: str = "") -> Panel:
    """Return a panel with a band's axes, whose title states the values held fixed."""
    attrs = results[f"bands/{name}"].attrs
    fixed = (each.split(" = ") for each in attrs["at"].split(", ") if each)
    title = ", ".join(equation(results.label(key), value) for key, value in fixed)
    x_label = attrs["x_label"] if attrs["x_label"] != attrs["variable"] else ""
    x = Axis(
        x_label or quantity(attrs["variable"]),
        attrs["log"],
        tuple(results[f"bands/{name}"]["x"].values[[0, -1]]),
    )
    y_label = attrs["label"] if attrs["label"] != attrs["formula"] else ""
    return Panel(title, x, Axis(y_label or results.label(name)), part or name)


def _add_interval(
    panel: Panel, name: str, quantiles: xr.DataArray, level: float, shade: str, alpha: float
) -> None:
    ends = [round((1 - level) / 2, 3), round((1 + level) / 2, 3)]
    low, high = quantiles.sel(probability=ends).values.T
    panel.band(f"{name}, {level:.0%}", quantiles["x"], low, high, shade, alpha)


def _add_overlay(panel: Panel, name: str, quantiles: xr.DataArray, index: int) -> None:
    """Add one of several posteriors. Only the first is filled, so that colours do not mix."""
    x, shade = quantiles["x"], colour(index)
    if index:
        for end in (0.05, 0.95):
            edge = quantiles.sel(probability=end)
            panel.line(f"{name}, {end:.0%}", x, edge, shade, size=0.8, dashed=True, legend=False)
    else:
        _add_interval(panel, name, quantiles, 0.9, shade, 0.25)
    panel.line(name, x, quantiles.sel(probability=0.5), shade)


def _add_published(panel: Panel, band: xr.Dataset) -> None:
    if "published_x" not in band:
        return
    labels, x, y, error = (band[f"published_{key}"].values for key in ("label", "x", "y", "error"))
    for index, label in enumerate(dict.fromkeys(labels.tolist())):
        own = labels == label
        panel.points(label, x[own], y[own], colour(-2 - index), error[own], size=4.5)


def _variant_chart(results: Results, kind: str) -> Iterator[Chart]:
    panels = []
    for name, band in _stored(results).items():
        panels.append(panel := _empty_panel(results, name))
        for index, (label, row) in enumerate(
            variants.rows_of(results, kind, overlaid=True).items()
        ):
            _add_overlay(panel, label, band["variants"][row], index)
    legend = variants.legend(results)
    legend |= {f"{label}, 90%": f"{words}, 90%" for label, words in legend.items()}
    if panels:
        title = f"Bands with {variants.TITLES[kind]}"
        yield Chart(f"bands-{kind}", title, _OVERLAY, panels, aspect=0.9, legend=legend)


def _compared(models: Models) -> Iterator[Chart]:
    """Overlay the models' bands, which share a panel if name, variable and `at` agree."""
    panels: dict[tuple[str, ...], Panel] = {}
    for index, (model, results) in enumerate(models.items()):
        for name, band in _stored(results).items():
            key = (name, band.attrs["variable"], band.attrs["at"])
            panel = panels.setdefault(key, _empty_panel(results, name, " ".join(key)))
            _add_overlay(panel, model, band["posterior"], index)
            _add_published(panel, band)
    if panels:
        yield Chart("bands", "Bands", _OVERLAY, list(panels.values()), aspect=0.9)
