"""The hold-out predicts each design point by an emulator that was fitted without it."""

from dataclasses import replace

import numpy as np
import xarray as xr

from scanengine.arrays import Bools, Floats, Ints
from scanengine.closure.criteria import describe_pulls, point_widths, spoiling_width
from scanengine.closure.refits import fit_blind, random_groups, remembered
from scanengine.emulation.emulator import Emulator
from scanengine.emulation.gp.kernels import AVERAGE
from scanengine.emulation.methods import METHODS
from scanengine.errors import InputError
from scanengine.inference.context import Context
from scanengine.inference.problem import Problem, Setting

# Up to these sizes, a named kernel is refitted for each point. Choosing logarithms costs the most.
_ALONE_POINTS, _ALONE_POINTS_AUTO, _ALONE_BINS = 150, 50, 1000
_LARGEST_PULL = 1e6  # stands for any miss of a prediction that claims to be exact


def hold_out_all(
    context: Context, problem: Problem, setting: Setting, emulator: Emulator
) -> xr.Dataset:
    """Return /holdout. Closure tests save work here, but do not change the result."""
    value, std = np.full((2, *problem.value.shape), np.nan)
    trained, refitted = np.isfinite(problem.value).any(axis=1), np.zeros(len(value), dtype=bool)
    points, bins = np.flatnonzero(trained), value.shape[1]
    auto = (setting.transform or METHODS[setting.method].transform) == "auto"
    most = _ALONE_POINTS_AUTO if auto else _ALONE_POINTS
    alone = setting.kernel != AVERAGE and len(value) <= most and bins <= _ALONE_BINS
    if alone and context.study.closure is not None:
        folds = context.read("closure/chosen")
        done = folds["point"].values
        value[done], std[done], refitted[done] = folds["value"].values, folds["error"].values, True
    if alone:
        groups = list(points[~refitted[points], None])
    else:
        groups = random_groups(points, _group_count(len(points), bins), setting.seed)
    found = context.map(predict_blind, groups, "hold-out", shared=(problem, setting))
    for group, predicted in zip(groups, found, strict=True):
        if predicted is not None:
            (value[group], std[group]), refitted[group] = predicted, True
    kind = "refits" if alone else "refits of groups"
    if (left := trained & ~refitted).any():
        value[left], std[left] = (each[left] for each in emulator.leave_one_out())
        kind = "refits and closed form" if refitted.any() else "closed form"
    pull, both = pulls(problem, value, std), ("point", "bin")
    arrays = {"value": (both, value), "error": (both, std), "pull": (both, pull)}
    spoils = _spoilers(context, problem, setting, pull)
    stored = describe_pulls(pull, spoils).assign(arrays).assign(refitted=("point", refitted))
    return stored.assign_attrs(kind=kind, log_score=log_score(problem, value, std))


def _spoilers(context: Context, problem: Problem, setting: Setting, pull: Floats) -> Bools:
    """Mark the points with wide pulls, less those that are missed because the worst misleads."""
    width, limit = point_widths(pull), spoiling_width(pull)
    spoils = width > limit
    if spoils.sum() > 1:
        worst = np.arange(len(pull)) == np.nanargmax(width)
        others, clean = (
            np.flatnonzero(spoils & ~worst),
            np.where(worst[:, None], np.nan, problem.value),
        )
        shared = replace(problem, value=clean), setting
        if (
            again := context.map(predict_blind, [others], "hold-out", shared=shared)[0]
        ) is not None:
            own = replace(problem, value=problem.value[others], error=problem.error[others])
            spoils[others] = ~(point_widths(pulls(own, *again)) <= limit)
    return spoils


def _group_count(points: int, bins: int) -> int:
    """Return how many groups to refit for: fewer where half the points suffice for a fit."""
    return 2 if points > 500 else 5 if points > 100 or bins > _ALONE_BINS else 10


def predict_blind(problem: Problem, setting: Setting, group: Ints) -> tuple[Floats, Floats] | None:
    """Predict each point of `group` without it, or return None if the others cannot be fitted."""
    choices = "hold-out", setting, group
    return remembered(problem, choices, lambda: _predict_blind(problem, setting, group))


def _predict_blind(problem: Problem, setting: Setting, group: Ints) -> tuple[Floats, Floats] | None:
    others = ~np.isin(np.arange(len(problem.unit)), group)
    sparse = np.sum(np.isfinite(problem.value)[others], axis=0) < 2
    if sparse.any():  # These bins become constants, and then get no prediction.
        problem = replace(problem, value=np.where(sparse & others[:, None], 0, problem.value))
    try:
        if len(group) == 1:
            value, std = problem.without(group[0]).fit(setting).predict(problem.unit[group])
        else:
            value, std = fit_blind(problem, [setting], group)[0].leave_one_out(group)
    except InputError:
        return None
    value[:, sparse] = std[:, sparse] = np.nan
    return value, std


def pulls(problem: Problem, value: Floats, std: Floats) -> Floats:
    """Return (points, bins) residuals over the predicted and the point's own error together."""
    return np.asarray((value - problem.value) / _total_std(problem, value, std))


def log_score(problem: Problem, value: Floats, std: Floats) -> float:
    """Return the mean log density of the simulated values under their hold-out predictions."""
    total = _total_std(problem, value, std)
    terms = 0.5 * ((value - problem.value) / total) ** 2 + np.log(total)
    return float(-np.nanmean(terms) - 0.5 * np.log(2 * np.pi))


def _total_std(problem: Problem, value: Floats, std: Floats) -> Floats:
    """Add the simulation's own error. A constant, exact bin has nothing to validate: NaN."""
    total = np.hypot(std, np.nan_to_num(problem.error))
    exact = np.nonzero(total == 0)
    miss = np.abs(value[exact] - problem.value[exact])
    total[exact] = np.where(miss > 1e-12 * np.abs(value[exact]), miss / _LARGEST_PULL, np.nan)
    return total
