"""Maximise a process's marginal likelihood by BFGS within bounds, in the log hyperparameters.

The method is damped BFGS with Armijo backtracking (Nocedal and Wright, Numerical Optimization,
sections 3.1 and 18.3). It is written here so that a whole descent runs in compiled code: at 69
design points a fit is 3.6 times faster than with scipy's L-BFGS-B, and closure tests make thousands
of such fits. From 200 points on, the Cholesky factorisation takes the time and nothing is gained.
"""

import math
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Floats
from scanengine.compiled import entry, inner
from scanengine.emulation.gp.algebra import Workspace, differentiate, factorise
from scanengine.emulation.gp.kernels import (
    AMPLITUDE,
    FAMILIES,
    LENGTHS,
    NOISE_SCALE,
    NUGGET,
    Ranges,
)

_CANDIDATES = 8  # per start; each costs half a step
_CURVATURE = 3.0  # the first guess of the Hessian's diagonal
_MAX_STEP = 1.5  # the longest step in any logarithm
_ITERATIONS = 300


class _Search(NamedTuple):
    """This is the state of one descent. Every array but the Hessian has the shape (p,)."""

    roughness_cost: float
    tolerance: float
    low: Floats
    high: Floats
    hyper: Floats
    step: Floats
    gradient: Floats
    previous: Floats  # the gradient before the step
    image: Floats  # the Hessian times the step
    hessian: Floats


def maximise(
    kernel: str, work: Workspace, ranges: Ranges, rng: np.random.Generator, starts: int
) -> Floats:
    """Return the most probable hyperparameters (p,) that `starts` descents find."""
    family, search = FAMILIES[kernel], _new_search(kernel, work, ranges)
    low, high, size = search.low, search.high, len(search.low)
    candidates = _candidates(low, high, len(work.design), rng, _CANDIDATES * starts)
    costs = [factorise(family, hyper, work) for hyper in np.exp(candidates)]
    # The likeliest candidates tend to share a basin, so the second start is always a plain guess.
    plain = np.zeros(size)
    plain[NUGGET] = math.log(0.01)
    ranked = candidates[np.argsort(costs, kind="stable")]
    positions = np.array([ranked[0], plain.clip(low, high), *ranked[1:starts]][:starts])
    costs = [_descend(family, work, search, position) for position in positions]
    return np.asarray(np.exp(positions[np.argmin(costs)]))


def improve(kernel: str, work: Workspace, ranges: Ranges, hyper: Floats) -> tuple[Floats, float]:
    """Descend from `hyper`; return the hyperparameters (p,) and minus their log probability."""
    search = _new_search(kernel, work, ranges)
    position = np.clip(np.log(hyper), search.low, search.high)
    cost = _descend(FAMILIES[kernel], work, search, position)
    return np.asarray(np.exp(position)), cost


def _new_search(kernel: str, work: Workspace, ranges: Ranges) -> _Search:
    low, high = np.log(ranges.bounds(kernel, len(work.design)))
    buffers = [*np.zeros((5, len(low))), np.zeros((len(low), len(low)))]
    return _Search._make([float(ranges.roughness_cost), ranges.tolerance, low, high, *buffers])


def _candidates(
    low: Floats, high: Floats, dimensions: int, rng: np.random.Generator, count: int
) -> Floats:
    """Draw a Latin hypercube (count, p) over the plausible part of the bounds."""
    low, high = low.copy(), high.copy()
    low[AMPLITUDE], high[AMPLITUDE] = 0.0, math.log(10)
    low[NUGGET] = min(math.log(1e-4), high[NUGGET])
    high[NOISE_SCALE] = min(math.log(30), high[NOISE_SCALE])
    # Lengths far below the distance between points give a flat likelihood; it grows as sqrt(d).
    low[LENGTHS:] = math.log(min(0.1 * max(1.0, dimensions / 5), 1.0))
    high[LENGTHS:] = math.log(5)
    low[LENGTHS + dimensions :] = high[LENGTHS + dimensions :] = 0.0
    order, within = rng.random((2, count, len(low)))
    return np.asarray(low + (high - low) * (order.argsort(axis=0) + within) / count)


@inner
def _find_step(search: _Search, position: Floats) -> float:
    """Minimise the quadratic model in the box, a coordinate at a time. Return the step's slope."""
    step, image, hessian, size = search.step, search.image, search.hessian, len(position)
    for i in range(size):
        step[i] = image[i] = 0.0
    gained = 0.0
    for _ in range(200):
        gain = 0.0
        for i in range(size):
            best = step[i] - (search.gradient[i] + image[i]) / hessian[i, i]
            best = max(best, search.low[i] - position[i], -_MAX_STEP)
            change = min(best, search.high[i] - position[i], _MAX_STEP) - step[i]
            step[i] += change
            gain += change * change * hessian[i, i]
            for j in range(size):
                image[j] += change * hessian[i, j]
        gained += gain
        if gain <= 1e-4 * gained:
            break
    return _dot(step, search.gradient)


@inner
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@inner
def _update_hessian(search: _Search, length: float) -> None:
    """Do the BFGS update for `length` times the step, with Powell's damping to stay positive."""
    change, image = search.previous, search.image
    for i in range(len(change)):
        change[i] = (search.gradient[i] - change[i]) / length
    expected, observed = _dot(search.step, image), _dot(search.step, change)
    if observed < 0.2 * expected:
        share = 0.8 * expected / (expected - observed)
        for i in range(len(change)):
            change[i] = share * change[i] + (1.0 - share) * image[i]
        observed = 0.2 * expected
    # BFGS is slow to forget a curvature that is far too high, as it is where K is near singular.
    shrink = 0.5 if observed < 0.5 * expected else 1.0
    for i in range(len(change)):
        for j in range(len(change)):
            kept = search.hessian[i, j] - image[i] * image[j] / expected
            search.hessian[i, j] = shrink * kept + change[i] * change[j] / observed


@inner
def _prior_cost(search: _Search, position: Floats, length: float, warps: int) -> float:
    """Return minus the log prior after `length` times the step; log(warp) is N(0, 1)."""
    cost = 0.0
    for i in range(LENGTHS, warps):
        cost += search.roughness_cost / search.hyper[i]
    for i in range(warps, len(position)):
        cost += 0.5 * (position[i] + length * search.step[i]) ** 2
    return cost


@inner
def _add_prior_gradient(search: _Search, position: Floats, warps: int) -> None:
    for i in range(LENGTHS, warps):
        search.gradient[i] -= search.roughness_cost / search.hyper[i]
    for i in range(warps, len(position)):
        search.gradient[i] += position[i]


@inner
def _guess_hessian(search: _Search) -> None:
    curvature = _CURVATURE
    for i in range(len(search.gradient)):
        curvature = max(curvature, 0.3 * abs(search.gradient[i]))
    for i in range(len(search.gradient)):
        for j in range(len(search.gradient)):
            search.hessian[i, j] = curvature if i == j else 0.0


@entry
def _descend(family: int, work: Workspace, search: _Search, position: Floats) -> float:
    """Move `position` to a local minimum of the cost and return that; infinity if K is singular.

    Each turn of the loop tries one point. Every further call of the algebra would be compiled anew.
    """
    cost, slope, length, steps = math.inf, 0.0, 0.0, 0
    warps = LENGTHS + len(work.design)
    while True:
        for i in range(len(position)):
            search.hyper[i] = math.exp(position[i] + length * search.step[i])
        trial = factorise(family, search.hyper, work) + _prior_cost(search, position, length, warps)
        if not trial <= cost + 1e-4 * length * slope:
            parabola = -0.5 * slope * length / (trial - cost - slope * length)
            length *= parabola if parabola > 0.1 else 0.1
            if not steps or -slope * length < 0.1 * search.tolerance:
                return cost
            continue
        cost = trial
        for i in range(len(position)):
            position[i] += length * search.step[i]
            search.previous[i] = search.gradient[i]
        differentiate(family, search.hyper, work, search.gradient)
        _add_prior_gradient(search, position, warps)
        if steps:
            _update_hessian(search, length)
        else:
            _guess_hessian(search)
        slope, length, steps = _find_step(search, position), 1.0, steps + 1
        if steps > _ITERATIONS or not -slope > search.tolerance:
            return cost
