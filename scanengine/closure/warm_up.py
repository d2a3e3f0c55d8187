"""Tiny calculations that compile, or load, the code of closure tests before they begin.

A companion and the driver go through the same list from opposite ends, and so share the work.
"""

from importlib import import_module

import numpy as np

_UNIT, _ONES = np.eye(3, 2), np.ones((1, 3))
_MODULES = ("scipy.stats", "scanengine.closure.grid", "scanengine.inference.samplers.moves")


def warm_up_companion() -> None:
    """Make a new process ready for a fold. It has a head start, and so takes the optimiser."""
    _optimiser()
    for module in _MODULES:
        import_module(module)
    for step in reversed(_SHARED):
        step()


def warm_up_driver() -> None:
    """Compile all but the optimiser, while a companion is busy with that."""
    for step in _SHARED:
        step()


def _optimiser() -> None:
    from scanengine.emulation.bases.noise_aware import NoiseAware
    from scanengine.emulation.gp.process import Processes

    streams = [np.random.default_rng(0)]
    Processes.fit("rbf", NoiseAware.rough, _UNIT, _ONES, _ONES, streams, 1).leave_one_out()


def _likelihood() -> None:
    from scanengine.inference.likelihood import Likelihood

    Likelihood(_ONES, _ONES, np.eye(3)).terms(_ONES, _ONES)


def _prediction() -> None:
    from scanengine.emulation.gp.process import Processes

    Processes.condition("rbf", _UNIT, _ONES, _ONES, np.ones((1, 5))).predict(_UNIT)


def _proposal() -> None:
    from scanengine.inference.mixture import Mixture

    Mixture(np.ones(1), _ONES, np.eye(3)[None])


def _scores() -> None:
    from scanengine.closure.scores import score

    score(_UNIT, _ONES.astype(np.float32), _ONES[0, :1], _ONES[0, :1])


_SHARED = (_likelihood, _prediction, _proposal, _scores)
