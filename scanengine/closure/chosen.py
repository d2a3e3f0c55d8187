"""The group /closure/chosen: the draws of every fold, for the setting that is in use."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from scanengine.arrays import Floats
from scanengine.closure import tables
from scanengine.closure.fold import REPLICA_ESS, REQUIRED_ESS, fold_points, run_fold
from scanengine.closure.refits import Refits
from scanengine.closure.scores import Scores
from scanengine.closure.weights import design_density
from scanengine.emulation.components import Components
from scanengine.inference.context import Context, Groups
from scanengine.inference.problem import Setting
from scanengine.inference.quantities import FOLD_PROBABILITIES, quantity_names, with_derived


def sample_folds(
    context: Context,
    folds: xr.Dataset,
    setting: Setting,
    replicas: int,
    known: Mapping[int, Components | None],
) -> tuple[xr.Dataset, Scores]:
    """Run every fold with one setting. Return the group, and the (point, data set) scores.

    `known` holds, by point, the components that the grid has already found.
    """
    problem, points = context.problem, folds["point"].values.tolist()
    shared = (Refits.prepare(context, problem, [setting], folds["point"].values), replicas)
    tasks = [(point, known.get(point)) for point in points]
    outcomes = context.map(_sample_fold, tasks, "closure of the chosen setting", shared=shared)
    scores, *arrays = zip(*outcomes, strict=True)
    draws, replica_draws, value, std = map(np.stack, arrays)
    group = xr.Dataset(
        {
            "unit_draws": (("point", "draw", "unit_axis"), draws),
            "value": (("point", "bin"), value),
            "error": (("point", "bin"), std),
        },
        coords={"point": folds["point"], "probability": FOLD_PROBABILITIES},
    )
    if replicas:
        dims = ("point", "replica", "replica_draw", "unit_axis")
        group["unit_replica_draws"] = dims, replica_draws
    stacked = Scores.stack(list(scores), (len(points),))
    return _with_quantities(context, group, folds, stacked.rank[:, min(replicas, 1) :]), stacked


def refresh_folds(context: Context) -> Groups:
    """Return the stored closure tests, with the study's present derived quantities."""
    table, group = context.read("closure"), context.read("closure/chosen")
    folds, attrs = table[["counted", "weight"]], table.attrs
    if "unit_draws" in group:
        rank = group["quantity_rank"].values[..., context.problem.prior.free]
        group = _with_quantities(context, group.drop_dims("quantity"), folds, rank)
    else:  # The first release did not store the replicas' draws.
        kernel, n_pc = attrs["chosen_kernel"], attrs["chosen_n_pc"]
        setting = Setting(attrs["method"], kernel, n_pc, context.study.seed)
        group = sample_folds(context, folds, setting, attrs["replicas"], {})[0]
    return {"closure": table, "closure/chosen": group}


def _sample_fold(
    refits: Refits, replicas: int, task: tuple[int, Components | None]
) -> tuple[Scores, Any, Any, Floats, Floats]:
    """Return a fold's scores, its draws without and with noise, and its hold-out prediction."""
    point, setting, emulator = task[0], refits.settings[0], refits.without(*task)[0]
    fold = run_fold(refits.problem, setting, point, [], replicas, REQUIRED_ESS, emulator)
    draws = fold.draws[0].astype(np.float32)
    return fold.scores[0], draws[0].copy(), draws[1:, :REPLICA_ESS].copy(), fold.value, fold.std


def _with_quantities(
    context: Context, group: xr.Dataset, folds: xr.Dataset, free_rank: Floats
) -> xr.Dataset:
    """Add the draws, truth, ranks and coverage of each parameter and derived quantity.

    `free_rank` (point, replica, free) holds the ranks of the free parameters, which are known
    more precisely from all weighted points than from the draws.
    """
    study, problem = context.study, context.problem

    def quantities(unit: Floats) -> Floats:
        return with_derived(study, study.space.from_unit(unit))

    truth = quantities(problem.unit[folds["point"].values])
    unit = group["unit_draws"].values
    draws = np.stack([quantities(fold).astype(np.float32) for fold in unit])
    ranked = group["unit_replica_draws"].values if "unit_replica_draws" in group else unit[:, None]
    pairs = zip(truth, ranked, strict=True)
    rank = np.stack([tables.rank_of(true, quantities(fold).mT) for true, fold in pairs])
    rank[..., : len(study.parameters)] = np.nan
    rank[..., problem.prior.free] = free_rank
    marks = np.quantile(np.where(np.isfinite(draws), draws, np.nan), FOLD_PROBABILITIES, axis=1)
    group = group.assign_coords(quantity=quantity_names(study)).assign(
        sample=(("point", "draw", "quantity"), draws),
        true_value=(("point", "quantity"), truth),
        quantity_rank=(("point", "replica", "quantity"), rank),
        quantiles=(("point", "quantity", "probability"), np.moveaxis(marks, 0, -1)),
    )
    counted = folds["counted"].rename(parameter="quantity").reindex_like(group, fill_value=True)
    inside = fold_points(problem)
    density = design_density(problem.unit[inside][:, problem.prior.free])
    weight = folds["weight"] / density[np.searchsorted(inside, folds["point"].values)]
    group["coverage_weight"] = weight / weight.mean()
    covered = tables.coverage(group["quantity_rank"].where(counted), weight, "quantity")
    return group.assign({f"quantity_{key}": covered[key] for key in ("coverage", "coverage_error")})
