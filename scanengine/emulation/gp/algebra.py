"""The linear algebra of one Gaussian process is compiled, and works on 8 x 8 tiles.

Points come in groups of eight. A matrix is a flat array of panels, each eight columns wide and
stored row by row, so every inner loop reads memory in order. The `factor` of a process holds the
upper triangle U of K = U'U (panel j has j + 1 tiles) and one more panel, every column of which is
U'^-1 y. Equation numbers are those of Rasmussen and Williams, Gaussian Processes for Machine
Learning (2006).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from scanengine.arrays import Floats
from scanengine.compiled import entry, inner
from scanengine.emulation.gp import tiles
from scanengine.emulation.gp.kernels import AMPLITUDE, LENGTHS, MATERN32, NOISE_SCALE, NUGGET, RBF
from scanengine.emulation.gp.tiles import AREA, SIDE, across, add_rows, down, full, load, store

_FAR = 100.0  # exp(-100) is as good as zero, and its products stay clear of slow subnormals
_REMOTE = 1e6 * np.arange(1, SIDE)
_BATCH = 4  # groups predicted together: their substitutions overlap and they stay in cache


class Workspace(NamedTuple):
    """Processes on one design share these buffers; `size` is n rounded up to whole tiles."""

    design: Floats  # (d, size)
    scaled: Floats  # (d, size) the design in units of the lengths
    score: Floats  # (size,)
    noise: Floats  # (n,) known variances
    factor: Floats
    slope: Floats  # laid out as U; dK / dlog(length) = slope x (scaled difference)^2
    inverse: Floats  # U'^-1, in panels of full height
    weight: Floats  # (size,) K^-1 y
    precision: Floats  # (size,) the diagonal of K^-1
    sums: Floats  # (2 d, SIDE)
    warp_slope: Floats  # (d, size) the derivative of `scaled` in the logarithm of the warp


def aligned(*shape: int) -> Floats:
    """Return zeros that start on a cache line, so that no row of a tile straddles two."""
    return all_aligned(shape)[0]


def all_aligned(*shapes: tuple[int, ...]) -> list[Floats]:
    """Return several `aligned` arrays from one allocation, whose address is slow to ask for."""
    sizes = [math.prod(shape) for shape in shapes]
    buffer, arrays = np.zeros(sum(sizes) + SIDE * len(sizes)), list[Floats]()
    start = -buffer.ctypes.data // 8 % SIDE
    for shape, size in zip(shapes, sizes, strict=True):
        arrays.append(buffer[start : start + size].reshape(shape))
        start += size + -size % SIDE
    return arrays


def padded(unit: Floats) -> Floats:
    """Lay out the design (n, d) as (d, size), adding points too remote to correlate with any."""
    points, dimensions = unit.shape
    spare = -points % SIDE
    design = aligned(dimensions, points + spare)
    design[:, :points] = unit.T
    design[:, points:] = _REMOTE[:spare]
    return design


def workspace(unit: Floats) -> Workspace:
    """Allocate the buffers for processes on the design `unit` (n, d)."""
    design = padded(unit)
    dimensions, size = design.shape
    triangle = (size + SIDE) * (size + 2 * SIDE) // 2
    shapes = [(triangle,), (triangle,), (size * size,), (size,), (size,)]
    shapes += [(2 * dimensions, SIDE), design.shape]
    return Workspace(design, *all_aligned(design.shape, (size,), (len(unit),), *shapes))


def prediction_buffers(dimensions: int, size: int) -> tuple[Floats, ...]:
    """Allocate the scratch arrays of `predict`."""
    width = _BATCH * SIDE
    shapes = (dimensions, size), (dimensions, width), (size * width,), (2, width)
    return tuple(all_aligned(*shapes))


@inner
def _panel(column: int) -> int:
    return AREA * (column * (column + 1) // 2)


@inner
def _distance_factor(family: int) -> float:
    """Return the factor on distance / length that leaves no constant in the kernel's exponent."""
    return math.sqrt(0.5 if family == RBF else 3.0 if family == MATERN32 else 5.0)


@inner
def _is_warped(hyper: Floats, dimensions: int) -> bool:
    return len(hyper) > LENGTHS + dimensions


@inner
def _warp(place: float, warp: float) -> tuple[float, float]:
    """Return the warped coordinate, linear outside [0, 1], and its derivative in log(warp)."""
    if place < 0.0:
        return place / warp, -place / warp
    if place > 1.0:
        return 1.0 + warp * (place - 1.0), warp * (place - 1.0)
    warped = place / (place + warp * (1.0 - place))
    return warped, warped * (warped - 1.0)


@inner
def scale_points(
    family: int, hyper: Floats, design: Floats, out: Floats, derivative: int = 0
) -> None:
    """Write the warped `design` in units of the lengths, or its `derivative` in log(warp)."""
    dimensions, size = design.shape
    for axis in range(dimensions):
        factor = _distance_factor(family) / hyper[LENGTHS + axis]
        if _is_warped(hyper, dimensions):
            warp = hyper[LENGTHS + dimensions + axis]
            for point in range(size):
                out[axis, point] = factor * _warp(design[axis, point], warp)[derivative]
        else:
            for point in range(size):
                out[axis, point] = factor * design[axis, point]


@inner
def _differences(left: Floats, row: int, right: Floats, column: int, axis: int) -> Any:
    """Subtract each point of one group from each point of another, along one axis."""
    first = down(left, axis * left.shape[1] + SIDE * row)
    return first - across(right, axis * right.shape[1] + SIDE * column)


@inner
def correlate(family: int, left: Floats, row: int, right: Floats, column: int) -> Any:
    """Return the correlation of two groups of scaled points, and its slope (eqs. 4.9, 4.17)."""
    square = full(0.0)
    for axis in range(left.shape[0]):
        step = _differences(left, row, right, column, axis)
        square += step * step
    distance = tiles.at_most(square if family == RBF else tiles.root(square), _FAR)
    fall = tiles.decay(distance)
    if family == RBF:
        return fall, 2.0 * fall
    linear = fall + fall * distance
    if family == MATERN32:
        return linear, fall
    return linear + (1 / 3) * distance * (distance * fall), (1 / 3) * linear


@inner
def _minus_product(
    tile: Any, left: Floats, a: int, right: Floats, b: int, first: int, last: int
) -> Any:
    """Return tile - A'B, over the row groups first..last of the panels at offsets a and b."""
    for row in range(SIDE * first, SIDE * last):
        tile -= down(left, a + SIDE * row) * across(right, b + SIDE * row)
    return tile


@inner
def _solve(tile: Any, factor: Floats, row: int, target: Floats, panel: int, first: int) -> Any:
    """Do one step of solving U'X = B: find X's tile `row` from B's and from X's earlier ones."""
    tile = _minus_product(tile, factor, _panel(row), target, panel, first, row)
    tile = tiles.substitute(tile, factor, _panel(row) + AREA * row)
    store(tile, target, panel + AREA * row)
    return tile


@inner
def _cholesky(factor: Floats, corner: int) -> float:
    """Factorise one tile in place, inverting its diagonal. Return log det U, or NaN."""
    product = 1.0
    for row in range(SIDE):
        start = np.uint64(corner + SIDE * row)
        pivot = factor[start + np.uint64(row)]
        if not pivot > 0.0:
            return math.nan
        product *= pivot
        for later in range(row + 1, SIDE):
            ratio = factor[start + np.uint64(later)] * (1.0 / pivot)
            for column in range(later, SIDE):
                at = np.uint64(corner + SIDE * later + column)
                factor[at] -= ratio * factor[start + np.uint64(column)]
        scale = 1.0 / math.sqrt(pivot)
        for column in range(row + 1, SIDE):
            factor[start + np.uint64(column)] *= scale
        factor[start + np.uint64(row)] = scale
    return 0.5 * math.log(product)


@inner
def _fill(family: int, hyper: Floats, work: Workspace) -> None:
    """Write K into `factor`, with ones on the padding's diagonal, and its slope into `slope`."""
    scaled, factor, amplitude = work.scaled, work.factor, hyper[AMPLITUDE]
    scale_points(family, hyper, work.design, scaled)
    for column in range(len(work.score) // SIDE):
        for row in range(column + 1):
            correlation, slope = correlate(family, scaled, row, scaled, column)
            store(amplitude * correlation, factor, _panel(column) + AREA * row)
            store(amplitude * slope, work.slope, _panel(column) + AREA * row)
    for point in range(len(work.score)):
        at = _panel(point // SIDE) + SIDE * point + point % SIDE
        if point < len(work.noise):
            factor[at] += hyper[NUGGET] + hyper[NOISE_SCALE] * work.noise[point]
        else:
            factor[at] = 1.0


@entry
def factorise(family: int, hyper: Floats, work: Workspace) -> float:
    """Fill `factor` and return minus the log marginal likelihood (eq. 2.30), or NaN."""
    _fill(family, hyper, work)
    factor, groups = work.factor, len(work.score) // SIDE
    cost = 0.5 * len(work.noise) * math.log(2 * math.pi)
    for row in range(groups):
        panel = _panel(row)
        corner = panel + AREA * row
        store(
            _minus_product(load(factor, corner), factor, panel, factor, panel, 0, row),
            factor,
            corner,
        )
        cost += _cholesky(factor, corner)
        store(down(work.score, SIDE * row), factor, _panel(groups) + AREA * row)
        for column in range(row + 1, groups + 1):
            other = _panel(column)
            _solve(load(factor, other + AREA * row), factor, row, factor, other, 0)
    for point in range(len(work.noise)):
        cost += 0.5 * factor[_panel(groups) + SIDE * point] ** 2
    return cost


@entry
def invert(work: Workspace) -> None:
    """Fill `inverse`, `weight` and `precision` from the factor that `factorise` left."""
    factor, inverse, size = work.factor, work.inverse, len(work.score)
    for point in range(size):
        work.weight[point] = work.precision[point] = 0.0
    for row in range(size // SIDE):
        whitened = load(factor, _panel(size // SIDE) + AREA * row)
        for column in range(row + 1):
            tile = load(_IDENTITY, 0) if column == row else full(0.0)
            tile = _solve(tile, factor, row, inverse, SIDE * size * column, column)
            add_rows(tile * whitened, work.weight, SIDE * column)
            add_rows(tile * tile, work.precision, SIDE * column)


_IDENTITY = np.eye(SIDE)


@inner
def _shape_gradient(work: Workspace, gradient: Floats) -> None:
    """Fill the gradient's entries for the lengths and the warps."""
    scaled, inverse, sums, size = work.scaled, work.inverse, work.sums, len(work.score)
    for axis in range(len(sums)):
        for lane in range(SIDE):
            sums[axis, lane] = 0.0
    for column in range(size // SIDE):
        for row in range(column + 1):
            tile = down(work.weight, SIDE * row) * across(work.weight, SIDE * column)
            a, b = SIDE * size * row, SIDE * size * column
            tile = _minus_product(tile, inverse, a, inverse, b, column, size // SIDE)
            # A tile off the diagonal also stands for its mirror image.
            weight = -0.5 if row == column else -1.0
            tile *= weight * load(work.slope, _panel(column) + AREA * row)
            for axis in range(len(scaled)):
                step = _differences(scaled, row, scaled, column, axis)
                weighted = tile * step
                add_rows(weighted * step, sums, SIDE * axis)
                if _is_warped(gradient, len(scaled)):
                    warp_slope = _differences(work.warp_slope, row, work.warp_slope, column, axis)
                    add_rows(0.0 - weighted * warp_slope, sums, SIDE * (len(scaled) + axis))
    for axis in range(len(gradient) - LENGTHS):
        gradient[LENGTHS + axis] = 0.0
        for lane in range(SIDE):
            gradient[LENGTHS + axis] += sums[axis, lane]


@entry
def differentiate(family: int, hyper: Floats, work: Workspace, gradient: Floats) -> None:
    """Fill the gradient of the last `factorise` in the log hyperparameters (eq. 5.9)."""
    invert(work)
    if _is_warped(hyper, len(work.design)):
        scale_points(family, hyper, work.design, work.warp_slope, 1)
    _shape_gradient(work, gradient)
    whole = nugget = known = 0.0
    for point in range(len(work.noise)):
        excess = 0.5 * (work.precision[point] - work.weight[point] ** 2)
        nugget += excess * hyper[NUGGET]
        known += excess * hyper[NOISE_SCALE] * work.noise[point]
        whole += 0.5 * (1.0 - work.weight[point] * work.score[point])
    # The three variances together scale all of K, whose derivative is `whole`.
    gradient[AMPLITUDE] = whole - nugget - known
    gradient[NUGGET] = nugget
    gradient[NOISE_SCALE] = known


@inner
def _predict_batch(
    family: int, amplitude: float, factor: Floats, groups: int, scratch: Any
) -> None:
    """Sum v'(U'^-1 y) and v'v into `moments`, with v = U'^-1 k (algorithm 2.1)."""
    scaled, points, solved, moments = scratch
    size = scaled.shape[1]
    for group in range(groups):
        for row in range(size // SIDE):
            correlation, _ = correlate(family, scaled, row, points, group)
            store(amplitude * correlation, solved, SIDE * size * group + AREA * row)
    for row in range(size // SIDE):
        for group in range(groups):
            panel = SIDE * size * group
            tile = _solve(load(solved, panel + AREA * row), factor, row, solved, panel, 0)
            add_rows(tile * load(factor, _panel(size // SIDE) + AREA * row), moments, SIDE * group)
            add_rows(tile * tile, moments, SIDE * (_BATCH + group))


@entry
def predict(
    family: int,
    hypers: Floats,
    scatter: Floats,
    factors: Floats,
    design: Floats,
    unit: Floats,
    scratch: Any,
    result: Floats,
) -> None:
    """Write the means and variances of R processes at `unit` (m, d) into `result` (2, R, m).

    Each point has a column of the tiles to itself, so its neighbours cannot change its result.
    """
    scaled, points, _, moments = scratch
    for process in range(len(hypers)):
        hyper = hypers[process]
        scale_points(family, hyper, design, scaled)
        for start in range(0, len(unit), _BATCH * SIDE):
            count = min(_BATCH * SIDE, len(unit) - start)
            for axis in range(len(design)):
                for point in range(_BATCH * SIDE):
                    points[axis, point] = unit[np.uint64(start + min(point, count - 1)), axis]
            scale_points(family, hyper, points, points)
            store(full(0.0), moments, 0)
            groups = (count + SIDE - 1) // SIDE
            _predict_batch(family, hyper[AMPLITUDE], factors[process], groups, scratch)
            for point in range(count):
                left = max(hyper[AMPLITUDE] - moments[1, point], 0.0)
                result[0, process, np.uint64(start + point)] = moments[0, point]
                result[1, process, np.uint64(start + point)] = left + scatter[process]


def covariance(family: int, hyper: Floats, left: Floats, right: Floats) -> Floats:
    """Return the noiseless kernel (a, b) between points `left` (a, d) and `right` (b, d)."""
    rows, columns = padded(left), padded(right)
    blocks = np.empty((rows.shape[1] // SIDE, columns.shape[1] // SIDE, SIDE, SIDE))
    _covariance_tiles(family, hyper, rows, columns, blocks)
    return blocks.swapaxes(1, 2).reshape(rows.shape[1], -1)[: len(left), : len(right)]


@entry
def _covariance_tiles(
    family: int, hyper: Floats, left: Floats, right: Floats, blocks: Floats
) -> None:
    scale_points(family, hyper, left, left)
    scale_points(family, hyper, right, right)
    for row in range(blocks.shape[0]):
        for column in range(blocks.shape[1]):
            correlation, _ = correlate(family, left, row, right, column)
            store(hyper[AMPLITUDE] * correlation, blocks, AREA * (row * blocks.shape[1] + column))
