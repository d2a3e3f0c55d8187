"""Emulators that know nothing of one design point, at a cost that suits the campaign's size.

A small campaign is refitted for each point. In a large one, a group of points shares one fit: the
logarithms, the basis and the hyperparameters are learnt without the whole group, and the processes
are then conditioned on every point but the one in question. No point helps to predict itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

import numpy as np

from scanengine.arrays import Bools, Ints
from scanengine.emulation.components import Components
from scanengine.emulation.emulator import Emulator, interpolate
from scanengine.emulation.methods import METHODS
from scanengine.hashes import digest
from scanengine.inference.context import Context
from scanengine.inference.problem import Problem, Setting
from scanengine.seeds import stream

LARGE = 200  # a campaign with more points than this is large
_GROUP_SHARE = 0.2  # of the points, at most, are in one group of closure folds
_LARGEST_REMEMBERED, _MOST_REMEMBERED = 20_000, 256  # values of a campaign, and fits
_LARGEST_PASSED_ON = 4000  # values of a campaign; those of all folds are then a few megabytes

_Result = TypeVar("_Result")
_remembered: dict[str, Any] = {}


def shares_fits(problem: Problem, method: str) -> bool:
    """Tell whether closure folds share fits. The papers' recipe is always refitted in full."""
    return len(problem.unit) > LARGE and METHODS[method].most_points is not None


def random_groups(points: Ints, count: int, seed: int) -> list[Ints]:
    """Split the points into `count` groups of equal size."""
    shuffled = stream(seed, "groups of folds").permutation(points)
    return [np.sort(group) for group in np.array_split(shuffled, min(count, len(points)))]


def fit_blind(problem: Problem, settings: Sequence[Setting], group: Ints) -> list[Emulator]:
    """Fit settings that differ in kernel alone, learning nothing from `group` but its scores."""
    parts = _components(problem, settings[0], ~np.isin(np.arange(len(problem.unit)), group))
    return [interpolate(parts, setting.kernel, setting.n_pc) for setting in settings]


def _components(problem: Problem, setting: Setting, seen: Bools) -> Components:
    choices = "components", replace(setting, kernel="", n_pc=None), seen
    return remembered(problem, choices, lambda: problem.components(setting, seen))


def remembered(problem: Problem, choices: Any, compute: Callable[[], _Result]) -> _Result:
    """Return `compute()`, which must depend on nothing but the predictions and the `choices`.

    Small campaigns are remembered. The chosen setting repeats the grid's folds, and so do new data.
    """
    if problem.value.size > _LARGEST_REMEMBERED:
        return compute()
    key = digest(problem.unit, problem.value, problem.error, problem.blocks, choices)
    if (result := _remembered.get(key)) is None:
        if len(_remembered) >= _MOST_REMEMBERED:
            _remembered.clear()
        result = _remembered[key] = compute()
    return cast(_Result, result)


@dataclass(frozen=True, eq=False)
class Refits:
    """This gives the emulator of each of `settings`, which differ in kernel alone, for any fold."""

    problem: Problem
    settings: Sequence[Setting]
    shared: Sequence[tuple[Ints, list[Emulator]]] = ()

    @classmethod
    def prepare(
        cls, context: Context, problem: Problem, settings: Sequence[Setting], points: Ints
    ) -> "Refits":
        """Make the fits that the folds of `points` share, if they share any."""
        if not shares_fits(problem, settings[0].method):
            return cls(problem, settings)
        count = int(np.ceil(len(points) / (_GROUP_SHARE * len(problem.unit))))
        groups = random_groups(points, count, settings[0].seed)
        fits = context.map(fit_blind, groups, "fits for the folds", shared=(problem, settings))
        return cls(problem, settings, list(zip(groups, fits, strict=True)))

    def components(self, point: int) -> Components | None:
        """Return a fold's components, if it has its own and they are small enough to pass on."""
        if self.shared or self.problem.value.size > _LARGEST_PASSED_ON:
            return None
        others = self.problem.without(point)
        return _components(others, self.settings[0], np.ones(len(others.unit), dtype=bool))

    def without(self, point: int, parts: Components | None = None) -> list[Emulator]:
        """Return the emulators of the fold that holds out `point`, from its `parts` if given."""
        if parts is not None:
            return [interpolate(parts, each.kernel, each.n_pc) for each in self.settings]
        for group, emulators in self.shared:
            if point in group:
                return [
                    replace(each, processes=each.processes.without(point)) for each in emulators
                ]
        return fit_blind(self.problem.without(point), self.settings, np.array([], dtype=int))
