"""Take roots of the parameters at whose edge the response is singular.

Couplings and scales often enter as a logarithm or a fractional power, whose slope is infinite at
zero. No smooth warp follows that. A root does, and like the singularity it belongs to the
parameter, so all components share it. A `power` p > 0 maps u to u^p, and -p maps it to
1 - (1 - u)^p.
"""

from dataclasses import replace

import numpy as np

from scanengine.arrays import Floats
from scanengine.emulation.gp import algebra
from scanengine.emulation.gp.kernels import LENGTHS, Ranges
from scanengine.emulation.gp.optimise import improve, maximise

_KERNEL = "matern52+white"
_LEANING = 0.2  # an axis is tried if its log warp shows that one end is steeper by this much
_LEAST_GAIN = 1.0  # in the log probability, for each halving
_LEAST_POWER = 0.25


def bend(unit: Floats, power: Floats) -> Floats:
    """Return `unit` (m, d) with its roots taken; beyond the edge they continue as odd functions."""
    bent = np.array(unit, dtype=float)
    for axis in np.flatnonzero(power != 1):
        edge = float(power[axis] < 0)
        distance = bent[:, axis] - edge
        bent[:, axis] = edge + np.copysign(np.abs(distance) ** abs(power[axis]), distance)
    return bent


def choose_powers(
    unit: Floats, score: Floats, noise: Floats, ranges: Ranges, rng: np.random.Generator
) -> Floats:
    """Halve one of the powers (d,) after another, while that makes the `score` (n,) likelier."""
    ranges, power = replace(ranges, tolerance=0.02), np.ones(unit.shape[1])
    if ranges.warp is None:
        return power

    def fit(power: Floats, start: Floats | None) -> tuple[Floats, float]:
        work = algebra.workspace(bend(unit, power))
        work.score[: len(unit)], work.noise[:] = score, noise
        start = maximise(_KERNEL, work, ranges, rng, 1) if start is None else start
        return improve(_KERNEL, work, ranges, start)

    (hyper, cost), warps = fit(power, None), LENGTHS + len(power)
    lean = np.log(hyper[warps:])
    for axis in np.argsort(-np.abs(lean))[: np.sum(np.abs(lean) > _LEANING)]:
        side = -np.sign(lean[axis])
        while abs(power[axis]) > _LEAST_POWER:
            trial, start = power.copy(), hyper.copy()
            trial[axis] = side * abs(power[axis]) / 2
            # This warp leaves the middle of the range where it was.
            odds = 2 ** np.abs([power[axis], trial[axis]]) - 1
            start[warps + axis] *= (odds[0] / odds[1]) ** side
            new, new_cost = fit(trial, start)
            if not new_cost < cost - _LEAST_GAIN:
                break
            power, hyper, cost = trial, new, new_cost
    return power
