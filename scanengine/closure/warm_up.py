"""Tiny calculations that compile, or load, the code of closure tests before they begin."""

from importlib import import_module

import numpy as np

_UNIT, _ONES = np.eye(3, 2), np.ones((1, 3))


def warm_up() -> None:
    """Make a new process ready for a fold. The slowest compilation starts first."""
    from scanengine.emulation.bases.noise_aware import NoiseAware
    from scanengine.emulation.gp.process import Processes

    streams = [np.random.default_rng(0)]
    Processes.fit("rbf", NoiseAware.rough, _UNIT, _ONES, _ONES, streams, 1).leave_one_out()
    for module in ("scipy.stats", "scanengine.closure.grid"):
        import_module(module)


def warm_up_the_rest() -> None:
    """Compile what `warm_up` leaves, which is done while another process is busy with that."""
    from scanengine.closure.scores import score
    from scanengine.emulation.gp.process import Processes
    from scanengine.inference.likelihood import Likelihood

    Likelihood(_ONES, _ONES, np.eye(3)).terms(_ONES, _ONES)
    score(_UNIT, _ONES.astype(np.float32), _ONES[0, :1], _ONES[0, :1])
    Processes.condition("rbf", _UNIT, _ONES, _ONES, np.ones((1, 5))).predict(_UNIT)
