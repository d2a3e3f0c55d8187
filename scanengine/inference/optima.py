"""The local optima of a posterior, from many starts of the Levenberg-Marquardt method at once.

A sampler that cools from the prior follows volume, and so can pass by a narrow mode that holds
most of the mass. An optimiser follows the slope, and finds a mode however narrow it is, provided
that one start lies in its basin. All coordinates are the prior's standard normal ones.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtri, ndtri, softmax

from scanengine.arrays import Bools, Floats, Ints

# This maps (points, d) to the log likelihood (points,) and to whitened residuals (points, k).
LeastSquares = Callable[[Floats], tuple[Floats, Floats]]

_DIFFERENCE = 1e-4
_LONGEST_STEP = 1.5  # in any coordinate; beyond it the map to the prior's range is far from linear
_SETTLED = 0.02  # a smaller gain in log density ends a start's climb
_NEGLIGIBLE = 15.0  # in log mass; noise in the data can make up for less than this
_MOST = 24
_BITS = 30


@dataclass(frozen=True, eq=False)
class Optima:
    """These are local maxima of the density, with the Laplace approximation around each."""

    z: Floats  # (optima, d)
    log_density: Floats  # (optima,) the log likelihood minus z^2 / 2
    precision: Floats  # (optima, d, d)

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: Ints | Bools) -> Self:
        return type(self)(self.z[rows], self.log_density[rows], self.precision[rows])

    @property
    def log_volume(self) -> Floats:
        return np.asarray(-0.5 * np.linalg.slogdet(self.precision)[1])

    @property
    def share(self) -> Floats:
        """Return a rough estimate of each optimum's share of the posterior."""
        return np.asarray(softmax(self.log_density + self.log_volume))

    def distance(self, z: Floats) -> Floats:
        """Return the (optima, points) squared distances, in units of each optimum's widths."""
        offset = np.ascontiguousarray(z.T) - self.z[:, :, None]  # The long axis is the inner one.
        return np.asarray(np.einsum("kdn,kdn->kn", self.precision @ offset, offset))

    def assign(self, z: Floats) -> tuple[Ints, Bools]:
        """Return the optimum that each point belongs to, and which (optima, points) are close."""
        distance = self.distance(z)
        owner = (distance + 2 * self.log_volume[:, None]).argmin(axis=0)
        return owner, distance < chdtri(z.shape[1], 1e-3)

    def missed(self, z: Floats, log_density: Floats) -> Self:
        """Return those that no draw is close to, although they beat all draws or look heavy."""
        matters = (self.log_density > log_density.max()) | (self.share > 0.05)
        return self[matters & ~self.assign(z)[1].any(axis=1)]


def find_optima(
    least_squares: LeastSquares, size: int, rng: np.random.Generator, starts: int, steps: int = 40
) -> Optima:
    """Climb from `starts` (2^k) points of the prior; return the optima, the highest first."""
    z = prior_points(starts, size, rng)
    height, precision = np.empty(starts), np.empty((starts, size, size))
    damping, climbing = np.ones(starts), np.arange(starts)
    distinct = np.ones(starts, dtype=bool)
    for left in range(steps, -1, -1):
        height[climbing], slope, precision[climbing] = _expand(least_squares, z[climbing])
        # A start that has come within one width of a higher one would only repeat its path.
        ahead = Optima(z, height, precision)[distinct]
        behind = Optima(z, height, precision)[climbing]
        close = np.maximum(ahead.distance(behind.z).T, behind.distance(ahead.z)) < 1
        joined = np.asarray((close & (ahead.log_density > behind.log_density[:, None])).any(axis=1))
        distinct[climbing[joined]] = False
        if not left:
            break
        climbing, slope = climbing[~joined], slope[~joined]
        moved, gain, factor = _step(
            least_squares, behind[~joined], slope, damping[climbing, None, None]
        )
        damping[climbing] = np.maximum(damping[climbing] * factor, 1e-2)
        # A failed step is tried again with more damping, unless there was little to gain.
        promise = 0.5 * np.vecdot(slope, slope) / damping[climbing]
        going = (gain > _SETTLED) | ((gain <= 0) & (promise > _SETTLED))
        z[climbing[gain > _SETTLED]] = moved[gain > _SETTLED]
        if not len(climbing := climbing[going]):
            break
    return _separate(least_squares, Optima(z, height, precision)[distinct & np.isfinite(height)])


def _expand(least_squares: LeastSquares, z: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the log density, its gradient and the Gauss-Newton estimate of its curvature."""
    count, size = z.shape
    stencil = z[:, None] + _DIFFERENCE * np.eye(size + 1, size, k=-1)
    value, residual = least_squares(stencil.reshape(-1, size))
    value, residual = value.reshape(count, -1), residual.reshape(count, size + 1, -1)
    jacobian = (residual[:, 1:] - residual[:, :1]) / _DIFFERENCE
    curvature = jacobian @ jacobian.mT
    diagonal = np.einsum("nii->ni", curvature)
    slope = (value[:, 1:] - value[:, :1]) / _DIFFERENCE + 0.5 * _DIFFERENCE * diagonal
    # The prior adds one. Towards an edge of its range, the map from z bends the likelihood too.
    diagonal += 1 + np.maximum(z * slope, 0) + 1e-12 * diagonal
    return value[:, 0] - 0.5 * np.vecdot(z, z), slope - z, curvature


def _step(
    least_squares: LeastSquares, at: Optima, slope: Floats, damping: Floats
) -> tuple[Floats, Floats, Floats]:
    """Try a bold, a short and a damped step. Return the best, its gain and the damping's change."""
    matrices = at.precision + np.multiply.outer([0.1, 10], damping) * np.eye(slope.shape[1])
    bold, damped = np.linalg.solve(matrices, slope[..., None])[..., 0]
    step = np.array([bold, bold, damped])
    step /= np.maximum(np.abs(step).max(axis=-1, keepdims=True) / _LONGEST_STEP, 1)
    step[1] *= 0.3
    height = _log_density(least_squares, at.z + step)
    best, rows = height.argmax(axis=0), np.arange(len(at))
    gain = height[best, rows] - at.log_density
    return at.z + step[best, rows], gain, np.where(gain > 0, np.array([0.2, 1, 5])[best], 100)


def _separate(least_squares: LeastSquares, found: Optima) -> Optima:
    """Keep the optima that matter, less those on the flank of a higher one that is as broad."""
    mass = found.log_density + found.log_volume
    order = np.argsort(-found.log_density)
    matters = mass[order] > mass.max(initial=-np.inf) - _NEGLIGIBLE
    matters[:1] = True
    rest, kept = order[matters], list[int]()
    volume, along = found.log_volume, np.array([0.1, 0.3, 0.5, 0.7, 0.9])[:, None, None]
    while len(rest) and len(kept) < _MOST:
        top, rest = rest[0], rest[1:]
        kept.append(top)
        if len(rest):
            path = found.z[rest] + along * (found.z[top] - found.z[rest])
            valley = _log_density(least_squares, path).min(axis=0) < found.log_density[rest] - 1
            rest = rest[valley | (volume[rest] > volume[top] + 2)]
    return found[np.array(kept, dtype=np.int64)]


def _log_density(least_squares: LeastSquares, z: Floats) -> Floats:
    value = least_squares(z.reshape(-1, z.shape[-1]))[0].reshape(z.shape[:-1])
    return np.asarray(value - 0.5 * np.vecdot(z, z))


def prior_points(count: int, size: int, rng: np.random.Generator) -> Floats:
    """Return (count, size) standard normal points from a scrambled Sobol set; count is 2^k."""
    shifted = _sobol(count, size) ^ rng.integers(2**_BITS, size=size)
    return np.asarray(ndtri((shifted + 0.5) / 2**_BITS))


@cache
def _sobol(count: int, size: int) -> NDArray[np.int64]:
    from scipy.stats import qmc

    points = qmc.Sobol(size, bits=_BITS, rng=np.random.default_rng(0)).random(count)
    return np.asarray(points * 2**_BITS, dtype=np.int64)
