"""The main posterior: sampled into the store's groups, and read back for the later stages."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import xarray as xr

from scanengine.arrays import Floats, Ints, Strings
from scanengine.emulation.emulator import Emulator
from scanengine.inference.assembly import free_names
from scanengine.inference.calibration import (
    Calibration,
    calibrate,
    information_gains,
    pressed_edges,
    quantiles,
    redraw_costs,
)
from scanengine.inference.context import Context, Groups, read_emulator
from scanengine.inference.diagnostics import mixing
from scanengine.inference.discrepancy import discrepancy_term, read_discrepancy, with_discrepancy
from scanengine.inference.optima import Optima
from scanengine.inference.peaks import label_peaks
from scanengine.inference.problem import Problem
from scanengine.inference.quantities import (
    PROBABILITIES,
    SUMMARY_PROBABILITIES,
    finite_quantiles,
    quantity_names,
    with_derived,
)
from scanengine.inference.samplers import SAMPLERS, SamplerSettings
from scanengine.seeds import stream
from scanengine.study.schema import Study

_FIT_DRAWS = 8192
_OPTIMA = {
    "z": ("optimum", "free"),
    "log_density": ("optimum",),
    "precision": ("optimum", "free", "free_other"),
}


@dataclass(frozen=True, eq=False)
class Fit:
    """A fit is the main posterior. Its problem includes the study's discrepancy term, if any."""

    problem: Problem
    emulator: Emulator
    unit: Floats  # (draws, parameters) in the unit cube, in random order
    mode: Floats  # (parameters,) in the unit cube
    optima: Optima | None = None


def read_fit(context: Context) -> Fit:
    """Return the stored posterior, thinned at random to the draws that the analyses need."""
    study, (draws, mode) = context.study, _stored_parameters(context)
    shuffled = stream(study.seed, "draws").permutation(draws.reshape(-1, len(mode)))
    return Fit(
        with_discrepancy(context.problem, read_discrepancy(context)),
        read_emulator(context.read("emulator")),
        study.space.to_unit(shuffled[:_FIT_DRAWS]),
        study.space.to_unit(mode),
        Optima(**{name: context.read("optima")[name].values for name in _OPTIMA}),
    )


def sampler_settings(study: Study) -> SamplerSettings:
    """Return the sampler's settings, with room for twice the ESS that the study asks for."""
    asked = study.posterior
    steps = max(asked.steps, -(-2 * asked.ess // (asked.chains * asked.walkers)))
    study.require(asked.sampler, SAMPLERS, "sampler", ("posterior", "sampler"))
    return SamplerSettings(**asked.model_dump(exclude={"steps"}), steps=steps)


def sample_posterior(context: Context) -> Groups:
    """Sample the posterior, with one task for each ensemble of walkers, and return its groups."""
    study, problem, prior = context.study, context.problem, context.problem.prior
    if not problem.fitted.any():
        found = "no bin within `x_range` has a measured value to fit"
        raise study.error(("observables",), found, "Widen it, or check the data.")
    rounds = count()

    def mapper(function: Callable[..., Any], items: Sequence[Any], shared: Any) -> list[Any]:
        label = f"posterior, round {number}" if (number := next(rounds)) else "search for modes"
        return context.map(function, items, label, shared=shared)

    emulator, groups = read_emulator(context.read("emulator")), {}
    if study.discrepancy:
        groups["discrepancy"] = discrepancy_term(context, problem, emulator, study.discrepancy)
    posterior = with_discrepancy(problem, groups.get("discrepancy")).posterior(emulator)
    result = calibrate(posterior, stream(study.seed, "posterior"), sampler_settings(study), mapper)
    chains, verdict, free = result.chains, result.chains.verdict, free_names(study, prior)
    draws, mode = prior.physical(result.unit), prior.physical(result.mode[None])[0]
    z, peak = chains.z.reshape(-1, len(free)), _peaks(result)
    edges = pressed_edges(result.unit.reshape(-1, len(mode)), prior, z, peak.ravel())
    groups |= _describe(study, draws, mode, edges, peak)
    groups["optima"] = xr.Dataset({k: (d, getattr(result.optima, k)) for k, d in _OPTIMA.items()})
    groups["optima"]["value"] = (
        ("optimum", "parameter"),
        prior.physical(prior.to_unit(result.optima.z)),
    )
    groups["posterior"].attrs |= {
        "converged": verdict.converged,
        "verdict": verdict.describe(free),
        "ess": float(np.nan_to_num(verdict.ess.min())),
        "r_hat": float(np.nan_to_num(verdict.r_hat.max(), nan=np.finfo(float).max)),
        "parameters": list(study.parameters),
        "fixed": [name for name in study.parameters if name not in free],
        "evaluations": chains.evaluations,
        "walkers": chains.z.shape[1],
        "thin": chains.thin,
        "acceptance": chains.acceptance,
    }
    costs = redraw_costs(posterior, z, stream(study.seed, "posterior", 1))
    groups["summary"].attrs |= {
        "information_gain": dict(zip(free, information_gains(z).tolist(), strict=True)),
        "redraw_cost": dict(zip(free, np.nan_to_num(costs).tolist(), strict=True)),
        "map_lp": result.mode_log_density,
        "map_chi2": result.mode_chi2,
        "bins": int(problem.fitted.sum()),
    }
    return groups | {"sample_stats": _by_chain({"lp": result.log_density, "peak": peak})}


def refresh_posterior(context: Context) -> Groups:
    """Return the stored groups of the posterior, with the study's present derived quantities."""
    names = ("discrepancy", "posterior", "sample_stats", "summary", "optima", "peaks")
    groups = {name: context.read(name) for name in names if context.has(name)}
    draws, mode = _stored_parameters(context)
    edges = groups["summary"]["edge"].values[: len(mode)].tolist()
    peak = groups["sample_stats"]["peak"].values.reshape(draws.shape[:-1])
    for name, new in _describe(context.study, draws, mode, np.array(edges, "U4"), peak).items():
        groups[name] = new.assign_attrs(groups[name].attrs | new.attrs)
    return groups


def _stored_parameters(context: Context) -> tuple[Floats, Floats]:
    """Return the (chain, walker, step, parameter) draws and the mode, in physical units."""
    stored, names = context.read("posterior"), list(context.study.parameters)
    shape = (stored.sizes["chain"], stored.attrs["walkers"], -1)
    draws = np.stack([stored[name].values.reshape(shape) for name in names], axis=-1)
    return draws, context.read("summary")["map"].values[: len(names)]


def _peaks(result: Calibration) -> Ints:
    """Return the number of the peak that each (chain, walker, step) lies on."""
    chains, free = result.chains, result.prior.free
    owner = result.optima.assign(chains.z.reshape(-1, len(free)))[0]
    # Unrounded, or each whole number would count as a peak.
    unit = result.prior.relaxed().to_unit(chains.z.reshape(-1, len(free)))[:, free]
    ess = chains.verdict.ess.min()
    label = label_peaks(unit, result.log_density.ravel(), owner, float(np.nan_to_num(ess)))
    return label.reshape(result.log_density.shape)


def _describe_peaks(by_name: dict[str, Floats], peak: Ints) -> xr.Dataset:
    """Return /peaks: the weight of each, and the quantiles of its own draws."""
    members = [peak == number for number in range(peak.max() + 1)]
    weight = np.array([own.mean() for own in members])
    ess = np.array([mixing(own.astype(float))[0] for own in members])
    marks = [finite_quantiles(np.stack([v[own] for v in by_name.values()], -1)) for own in members]
    return xr.Dataset(
        {
            "weight": ("peak", weight),
            "weight_error": ("peak", np.nan_to_num(np.sqrt(weight * (1 - weight) / ess))),
            "quantiles": (("peak", "quantity", "probability"), np.array(marks)),
        },
        {"quantity": list(by_name), "probability": PROBABILITIES},
    )


def _describe(study: Study, draws: Floats, mode: Floats, edges: Strings, peak: Ints) -> Groups:
    """Return /posterior, /summary and /peaks. Each quantity counts only its finite draws."""
    columns = np.ascontiguousarray(np.moveaxis(with_derived(study, draws), -1, 0))
    by_name, rows = dict(zip(quantity_names(study), columns, strict=True)), []
    for values, best in zip(columns, with_derived(study, mode[None])[0], strict=True):
        finite = np.isfinite(values)
        kept = values[finite] if finite.any() else np.array([np.nan])
        ess, r_hat = mixing(values) if finite.all() else (np.nan, np.nan)
        marks = quantiles(kept, SUMMARY_PROBABILITIES, ess)
        at_mode = best if np.isfinite(best) else np.nan
        rows.append((kept.mean(), kept.std(), at_mode, ess, r_hat, *marks))
    keys = ("mean", "std", "map", "ess", "r_hat", "quantiles", "quantiles_error")
    table = dict(zip(keys, map(np.array, zip(*rows, strict=True)), strict=True))
    table["edge"] = np.append(edges, np.full(len(study.derived), ""))
    summary = xr.Dataset(
        {key: (("quantity", "probability")[: v.ndim], v) for key, v in table.items()},
        coords={"quantity": list(by_name), "probability": SUMMARY_PROBABILITIES},
    )
    posterior = _by_chain(by_name).assign_attrs(derived=list(study.derived))
    return {"posterior": posterior, "summary": summary, "peaks": _describe_peaks(by_name, peak)}


def _by_chain(arrays: dict[str, Any]) -> xr.Dataset:
    """Turn (chain, walker, step) arrays into (chain, draw), with one walker after the other."""
    flat = {name: (("chain", "draw"), v.reshape(len(v), -1)) for name, v in arrays.items()}
    data = xr.Dataset(flat)
    return data.assign_coords({name: np.arange(size) for name, size in data.sizes.items()})
