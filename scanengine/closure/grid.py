"""Closure tests of all folds, over a grid of kernels and numbers of components."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import xarray as xr

from scanengine.closure import choice, tables
from scanengine.closure.chosen import sample_folds
from scanengine.closure.criteria import coverage_by_parameter
from scanengine.closure.fold import fold_points, run_fold
from scanengine.closure.refits import Refits, shares_fits
from scanengine.closure.scores import Scores
from scanengine.closure.setting import AVERAGED, candidates, method_of, setting_of
from scanengine.emulation.components import Components
from scanengine.emulation.gp.kernels import AVERAGE
from scanengine.inference.context import Context, Groups, on_worker
from scanengine.inference.problem import Problem, Setting
from scanengine.inference.subsets import Variant, subsets
from scanengine.seeds import stream
from scanengine.study.schema import Study
from scanengine.study.statistics import ClosureSettings

_LARGE_FOLDS = 32  # by default; with 8 replicas, they give a parameter's coverage to about 0.02


def closure_tests(context: Context) -> Groups:
    """Run the grid and choose a setting; then test the subsets, and keep that setting's draws."""
    study, problem = context.study, context.problem
    settings = study.closure or ClosureSettings()
    folds, replicas = _folds(study, problem), settings.replicas
    variants = [Variant("all", "all", problem), *subsets(context, problem, settings, ("closure",))]
    kernels, n_pc = candidates(study)
    first = setting_of(study, kernels[0], max(n_pc, default=None))
    # Where each fold finds its own number of components, that of the whole design labels them.
    labels = n_pc or [on_worker(context, "components", _count_components, problem, first)]
    known: dict[int, Components | None] = {}  # Another process may run a fold the second time.

    def test(variant: Variant, kernels: list[str]) -> xr.Dataset:
        own = _folds(study, variant.problem)
        tested = [replace(first, kernel=kernel) for kernel in kernels]
        label = "closure" if variant.kind == "all" else f"closure, {variant.name}"
        shared = (
            Refits.prepare(context, variant.problem, tested, own["point"].values),
            n_pc,
            replicas,
        )
        points = own["point"].values.tolist()
        scores, parts = zip(*context.map(score_point, points, label, shared=shared), strict=True)
        if variant.kind == "all":
            known.update(zip(points, parts, strict=True))
        return tables.tabulate(Scores.stack(list(scores), (len(scores),)), own, kernels, labels)

    # If one setting is all that is tested and used, the run that keeps its draws fills the grid.
    used = study.emulator.kernel or kernels[0], study.emulator.n_pc or labels[0]
    grid = None if [used] == list(product(kernels, labels)) else test(variants[0], kernels)
    chosen = _only(study, *used) if grid is None else _choose(study, grid, replicas)
    setting = setting_of(study, chosen.kernel, chosen.n_pc if n_pc else None)
    draws, scores = sample_folds(context, folds, setting, replicas, known)
    if grid is None:
        grid = tables.tabulate(scores[:, None, None], folds, kernels, labels)
    parts = [grid, *(test(variant, [chosen.kernel]) for variant in variants[1:])]
    table = _join(parts, variants).assign(folds)
    table["calibrated"] = choice.calibrated(table, replicas)
    table.attrs = {
        "method": setting.method,
        "replicas": replicas,
        "shared_fits": shares_fits(problem, setting.method),
        "possible_folds": len(fold_points(problem)),
        "chosen_kernel": chosen.kernel,
        "chosen_n_pc": chosen.n_pc,
        "choice": chosen.reason,
        "chosen_calibrated": bool(coverage_by_parameter(table, draws, replicas)["passes"].all()),
        "unresolved": _unresolved(table, replicas),
    }
    return {"closure": table, "closure/chosen": draws}


def score_point(
    refits: Refits, n_pc: Sequence[int], replicas: int, point: int
) -> tuple[Scores, Components | None]:
    """Hold out one design point; return its (setting, n_pc, data set) scores and its components."""
    parts = refits.components(point)
    scores = [
        run_fold(refits.problem, setting, point, n_pc, replicas, largest=emulator).scores
        for setting, emulator in zip(refits.settings, refits.without(point, parts), strict=True)
    ]
    return Scores.stack(scores, (len(scores),)), parts


def _count_components(problem: Problem, setting: Setting) -> int:
    return problem.fit(setting).n_pc


def _folds(study: Study, problem: Problem) -> xr.Dataset:
    """Describe the design points that are held out in turn, and refuse if there are too few."""
    if not problem.fitted.any():
        found = "closure tests take their errors from data, and no observable is fitted to any"
        raise study.error(("closure",), found, "Give an observable `data`, or remove this section.")
    points = fold_points(problem)
    if len(points) < 2:
        found = f"the prior holds {len(points)} design point(s) with predictions"
        raise study.error(("closure",), found, "Add points or widen the prior; two are needed.")
    usual = _LARGE_FOLDS if shares_fits(problem, method_of(study)) else "all"
    if isinstance(most := (study.closure and study.closure.folds) or usual, int):
        points = np.sort(stream(study.seed, "folds").permutation(points)[:most])
    return tables.describe_folds(problem, points, list(study.parameters))


def _only(study: Study, kernel: str, n_pc: int) -> choice.Choice:
    if study.emulator.kernel and study.emulator.n_pc:
        return choice.Choice(kernel, n_pc, "The study sets the kernel and the components.")
    return choice.Choice(kernel, n_pc, AVERAGED if kernel == AVERAGE else "No other was tested.")


def _choose(study: Study, grid: xr.Dataset, replicas: int) -> choice.Choice:
    kernel, n_pc = study.emulator.kernel, study.emulator.n_pc
    if kernel and n_pc:
        return _only(study, kernel, n_pc)
    fixed = {name: [value] for name, value in (("kernel", kernel), ("n_pc", n_pc)) if value}
    return choice.choose(grid.sel(fixed), replicas)


def _join(parts: list[xr.Dataset], variants: list[Variant]) -> xr.Dataset:
    """Join the tables of the subsets along a new axis, with NaN where one was not tested."""
    axes = {name: parts[0][name] for name in ("kernel", "point")}
    table = xr.concat([subset.reindex(axes) for subset in parts], "subset", data_vars="all")
    table["used_emcee"] = table["used_emcee"] == 1
    table = table.transpose("subset", "kernel", "n_pc", "point", "replica", "parameter", "level")
    return table.assign_coords(
        subset=[variant.name for variant in variants],
        subset_kind=("subset", [variant.kind for variant in variants]),
        replica=np.arange(table.sizes["replica"]),
    )


def _unresolved(table: xr.Dataset, replicas: int) -> int:
    """Count the posteriors that no sampler could resolve."""
    prefixes = ("", "replica_") if replicas else ("",)
    lost = (table[f"{p}ess"].notnull() & table[f"{p}p_value"].isnull() for p in prefixes)
    return sum(int(each.sum()) for each in lost)
