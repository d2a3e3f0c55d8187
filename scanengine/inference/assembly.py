"""Assemble the prior and the `Problem`, which hold plain arrays, from a study and its store."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from scanengine.arrays import Bools, Floats
from scanengine.emulation.components import check_filled
from scanengine.inference.context import Source
from scanengine.inference.prior import Interval, Marginal, Normal, Prior, Whole
from scanengine.inference.problem import Problem
from scanengine.study.schema import Study


class CommonError(NamedTuple):
    """Holds each bin's error that all design points have in common. One of the two is zero."""

    relative: Floats
    absolute: Floats


def read_prior(study: Study) -> Prior:
    """Return the study's prior, refusing one that leaves the design's box."""
    box = [Interval(*p.range, log=p.scale == "log") for p in study.parameters.values()]
    marginals = [_rounded(study, *pair) for pair in zip(study.parameters, box, strict=True)]
    prior = Prior(box, marginals)
    if not len(prior.free):
        raise study.error(("parameters",), "every parameter is fixed", "Free at least one.")
    return prior


def prior_settings(study: Study) -> dict[str, Any]:
    """Return, as JSON, the settings that decide the prior."""
    read_prior(study)  # refuses a prior that cannot be used
    keys: Any = {"parameters": {"__all__": {"range", "scale", "prior"}}}
    return study.model_dump(mode="json", include=keys)


def read_problem(context: Source, predictions: xr.Dataset) -> Problem:
    """Return the problem of fitting these predictions to the stored measurements."""
    study = context.study
    bins = predictions.sizes["bin"]
    data, fitted = np.full(bins, np.nan), np.zeros(bins, bool)
    covariance: Floats = np.zeros((0, 0))
    if context.has("measurements"):
        measured = context.read("measurements")
        data, fitted = measured["value"].values, measured["fitted"].values
        covariance = _with_reference(measured["covariance"].values, data, predictions)
    blocks = np.zeros(bins, dtype=np.int64)
    if study.emulator.split:
        blocks = np.unique(predictions["system"].values, return_inverse=True)[1]
    unit = study.space.to_unit(context.read("design")["value"].values)
    value, error = predictions["value"].values, predictions["error"].values
    value = np.where(np.isinf(value), np.nan, value)  # A deterministic function may return that.
    check_filled(value, partial(_name_of_bin, predictions))
    problem = Problem(read_prior(study), unit, value, error, blocks, data, covariance, fitted)
    at = ("emulator", "without_points")
    return without_points(study, problem, study.emulator.without_points, at)


def without_points(
    study: Study, problem: Problem, points: Sequence[int], at: tuple[str, ...]
) -> Problem:
    """Return the problem in which these design points have no predictions."""
    if not points:
        return problem
    if max(points) >= (count := len(problem.unit)):
        fix = f"The design's points are numbered from 0 to {count - 1}."
        raise study.error(at, f"there is no point {max(points)}", fix)
    value, error = problem.value.copy(), problem.error.copy()
    value[list(points)] = error[list(points)] = np.nan
    return replace(problem, value=value, error=error)


def free_names(study: Study, prior: Prior) -> list[str]:
    """Return the names of the parameters that the prior does not fix."""
    return [study.space.names[i] for i in prior.free]


def reference_covariance(predictions: xr.Dataset) -> Floats | None:
    """Return the covariance that all design points share: a reference's, and any shared noise.

    It is relative, except in the `absolute_bins`. Where the store has no matrix, as for a declared
    reference, only the diagonal is returned.
    """
    if "reference_covariance" in predictions:
        return np.asarray(np.nan_to_num(predictions["reference_covariance"].values))
    names = [name for name in ("reference_error", "shared_error") if name in predictions]
    return predictions[names[0]].values ** 2 if names else None


def absolute_bins(predictions: xr.Dataset) -> Bools:
    """Mark the bins in which `reference_covariance` does not scale with the value."""
    none = np.zeros(predictions.sizes["bin"], dtype=bool)
    return np.asarray(predictions.get("shared_is_absolute", none))


def reference_error(predictions: xr.Dataset) -> CommonError:
    """Return each bin's error from `reference_covariance`, which is zero if there is none."""
    if (shared := reference_covariance(predictions)) is None:
        shared = np.zeros(predictions.sizes["bin"])
    size = np.sqrt(shared.diagonal() if shared.ndim == 2 else shared)
    is_absolute = absolute_bins(predictions)
    return CommonError(size * ~is_absolute, size * is_absolute)


def _name_of_bin(predictions: xr.Dataset, number: int) -> str:
    own = predictions.isel(bin=number)
    return f"the bin of '{own['observable'].item()}' at x = {own['x'].item():g}"


def _with_reference(covariance: Floats, data: Floats, predictions: xr.Dataset) -> Floats:
    """Add the covariance that all design points share. Where it is relative, the data scale it."""
    if (shared := reference_covariance(predictions)) is None:
        return covariance
    size = np.where(absolute_bins(predictions), np.isfinite(data), np.nan_to_num(data))
    total = shared if shared.ndim == 2 else np.diag(shared)
    total *= size
    total *= size[:, None]
    return np.asarray(np.add(total, covariance, out=total))


def _rounded(study: Study, name: str, side: Interval) -> Marginal:
    marginal = _marginal(study, name, side)
    if not study.parameters[name].integer:
        return marginal
    low, high = (marginal,) * 2 if isinstance(marginal, float) else (marginal.low, marginal.high)
    if np.ceil(low) > high:
        at = ("parameters", name, "prior")
        raise study.error(at, "allows no whole number", "Fix it at one, or widen its range.")
    if isinstance(marginal, float) or np.ceil(low) == np.floor(high):
        return float(np.ceil(low))
    return Whole.of(marginal)


def _marginal(study: Study, name: str, side: Interval) -> Interval | Normal | float:
    prior = study.parameters[name].prior
    if prior is None:
        return side

    def within(key: str, values: Sequence[float], low: float, high: float, fix: str) -> None:
        if min(values) < low or max(values) > high:
            found = f"{getattr(prior, key)} is not within [{low:g}, {high:g}]"
            raise study.error(("parameters", name, "prior", key), found, fix)

    unknown = "The emulator knows nothing outside the parameter's range; stay inside it."
    if prior.fixed is not None:
        within("fixed", [prior.fixed], side.low, side.high, unknown)
        return float(prior.fixed)
    low, high = prior.range or (side.low, side.high)
    within("range", [low, high], side.low, side.high, unknown)
    if prior.mean is not None and prior.std is not None:
        within("mean", [prior.mean], low, high, "Move the mean, or widen the range.")
        return Normal(low, high, prior.mean, prior.std)
    if prior.kind == "log-uniform" and low <= 0:
        found = f"a log-uniform prior starts at {low:g}"
        fix = "Give it a range above zero: prior: {kind: log-uniform, range: [low, high]}."
        raise study.error(("parameters", name, "prior"), found, fix)
    log = side.log if prior.kind is None else prior.kind == "log-uniform"
    return replace(side, low=low, high=high, log=log)
