"""The mean of a Gaussian process is a weighted sum of kernels, whose cost is linear in n."""

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.compiled import entry
from scanengine.emulation.gp.algebra import all_aligned, correlate, padded, scale_points
from scanengine.emulation.gp.kernels import AMPLITUDE
from scanengine.emulation.gp.tiles import SIDE, add_rows, down, full


class Means:
    """These are the means of P processes, with weights K^-1 y (P, n) on one `design` (n, d)."""

    def __init__(self, families: Ints, hypers: Floats, weights: Floats, design: Floats) -> None:
        self._families, self._hypers, self._rows = families, hypers, padded(design)
        self._weights = np.zeros((len(weights), self._rows.shape[1]))
        self._weights[:, : len(design)] = weights

    def __call__(self, unit: Floats) -> Floats:
        """Return the (P, m) means at `unit` (m, d)."""
        rows, columns = self._rows, padded(unit)
        result = np.zeros((len(self._weights), columns.shape[1]))
        left, right = all_aligned(rows.shape, columns.shape)
        _sum_kernels(
            self._families, self._hypers, self._weights, rows, columns, (left, right), result
        )
        return result[:, : len(unit)]


@entry
def _sum_kernels(
    families: Ints,
    hypers: Floats,
    weights: Floats,
    design: Floats,
    points: Floats,
    scratch: tuple[Floats, Floats],
    result: Floats,
) -> None:
    left, right = scratch
    for process in range(len(hypers)):
        family, hyper, weight = families[process], hypers[process], weights[process]
        scale_points(family, hyper, design, left)
        scale_points(family, hyper, points, right)
        for column in range(points.shape[1] // SIDE):
            total = full(0.0)
            for row in range(design.shape[1] // SIDE):
                total += down(weight, SIDE * row) * correlate(family, left, row, right, column)[0]
            add_rows(hyper[AMPLITUDE] * total, result[process], SIDE * column)
