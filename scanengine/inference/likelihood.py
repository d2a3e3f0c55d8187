"""The likelihood is Gaussian with covariance S + A' diag(v) A, and is reduced to the span of A.

Whiten with S and factorise the whitened basis as Q T. Outside the span of Q nothing depends on
the parameters. Inside it the data are Q'y, their mean T m and their covariance I + T diag(v) T'.
That holds at any rank, so fewer bins than components need no special care.
"""

import numpy as np
from scipy.linalg import blas, cholesky, qr, solve_triangular

from scanengine.arrays import Bools, Floats, Ints
from scanengine.compiled import inlined, jit
from scanengine.emulation.emulator import Emulator

# Points that are factorised side by side, so that the innermost loops fill the vector units.
_LANES = 64


def constant_covariance(covariance: Floats, emulator: Emulator, bins: Bools) -> Floats:
    """Return S for these bins: `covariance` plus what a linear emulator's components leave out."""
    return with_rows(covariance, bins, emulator.discarded[:, bins], emulator.remainder[bins])


def with_rows(covariance: Floats, bins: Bools, rows: Floats, diagonal: Floats) -> Floats:
    """Return these bins' covariance plus rows' rows and a diagonal, making only one new matrix."""
    total = covariance.copy() if bins.all() else covariance[np.ix_(bins, bins)]
    if len(rows):
        total = blas.dgemm(1.0, rows, rows, 1.0, total.T, trans_a=True, overwrite_c=True).T
    total[np.diag_indices_from(total)] += diagonal
    return total


def factorised(covariance: Floats) -> Floats:
    """Return the lower Cholesky factor, which takes the place of `covariance` in memory."""
    return np.asarray(cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False))


class Likelihood:
    """This is the likelihood of several sets of data that share one covariance.

    Args:
        residual: (sets, bins) data minus the emulator's constant mean.
        basis: (components, bins), the matrix A.
        covariance: (bins, bins), the constant part S.
        block: (components,) labels. Blocks that share no bin and that S does not link are
            factorised apart, which changes the cost and not the result.
        overwrite: Whether `covariance` may be destroyed, which saves a copy.

    Attributes:
        outside: (sets,) the chi-square that no parameter can change.
        constant: (sets,) the log likelihood is `constant - (chi2 + log_det) / 2` of `terms`.
    """

    def __init__(
        self,
        residual: Floats,
        basis: Floats,
        covariance: Floats,
        block: Ints | None = None,
        overwrite: bool = False,
    ) -> None:
        self.outside = np.zeros(len(residual))
        log_det = len(covariance) * np.log(2 * np.pi)
        self._parts = []
        for rows, bins in _independent_parts(basis, covariance, block):
            in_place = overwrite and bins.all()
            lower = factorised(covariance if in_place else covariance[np.ix_(bins, bins)])
            columns = np.concatenate([basis[rows], residual])[:, bins].T
            white = solve_triangular(lower, columns, lower=True, check_finite=False)
            # Factorising the data along with the basis leaves their remainder in the later rows.
            upper = qr(white, mode="r", check_finite=False)[0]
            size = len(rows)
            triangle = np.ascontiguousarray(upper[:size, :size])
            self._parts.append((rows, triangle, np.ascontiguousarray(upper[:size, size:].T)))
            self.outside += (upper[size:, size:] ** 2).sum(axis=0)
            log_det += 2 * np.log(lower.diagonal()).sum()
        self.constant = -0.5 * (self.outside + log_det)

    def terms(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the varying parts of chi-square (sets, points) and log determinant (points,).

        `mean` and `variance` are (components, points); rows beyond the basis are ignored.
        """
        mean, variance = np.ascontiguousarray(mean), np.ascontiguousarray(variance)
        chi2 = np.zeros((len(self.outside), mean.shape[1]))
        log_det = np.zeros(mean.shape[1])
        for rows, triangle, data in self._parts:
            _add_terms(rows, triangle, data, mean, variance, chi2, log_det, np.empty((0, 0)))
        return chi2, log_det

    def least_squares(self, mean: Floats, variance: Floats) -> tuple[Floats, Floats]:
        """Return the first set's log likelihood, and its (points, k) whitened residuals."""
        mean, variance = np.ascontiguousarray(mean), np.ascontiguousarray(variance)
        chi2, log_det = np.zeros((1, mean.shape[1])), np.zeros(mean.shape[1])
        white = [np.empty((len(triangle), mean.shape[1])) for _, triangle, _ in self._parts]
        for (rows, triangle, data), own in zip(self._parts, white, strict=True):
            _add_terms(rows, triangle, data[:1], mean, variance, chi2, log_det, own)
        return self.constant[0] - 0.5 * (chi2[0] + log_det), np.concatenate(white).T

    def __call__(self, mean: Floats, variance: Floats) -> Floats:
        """Return the normalised (sets, points) log likelihood."""
        chi2, log_det = self.terms(mean, variance)
        return np.asarray(self.constant[:, None] - 0.5 * (chi2 + log_det))


def _independent_parts(
    basis: Floats, covariance: Floats, block: Ints | None
) -> list[tuple[Ints, Bools]]:
    """Group the components and the bins so that nothing links two groups."""
    rest = np.ones(len(covariance), dtype=bool)
    rest_rows = np.ones(len(basis), dtype=bool)
    parts = []
    for label in [] if block is None else np.unique(block)[1:]:
        rows = block == label
        bins = basis[rows].any(axis=0)
        if not (covariance[np.ix_(bins, ~bins)].any() or basis[~rows][:, bins].any()):
            parts.append((np.flatnonzero(rows), bins))
            rest &= ~bins
            rest_rows &= ~rows
    parts.append((np.flatnonzero(rest_rows), rest))
    return [(rows, bins) for rows, bins in parts if bins.any()]


@jit(fastmath={"contract"}, error_model="numpy")
def _add_terms(
    rows: Ints,
    triangle: Floats,
    data: Floats,
    mean: Floats,
    variance: Floats,
    chi2: Floats,
    log_det: Floats,
    white: Floats,
) -> None:
    """Add one part's terms, by a Cholesky factorisation L L' = I + T diag(v) T' at each point.

    `white` takes the last set's whitened residuals, unless it is empty.
    """
    rank, size = triangle.shape
    m = np.zeros((size, _LANES))
    v = np.zeros((size, _LANES))
    model = np.empty((rank, _LANES))
    solved = np.empty((rank, _LANES))
    lower = np.empty((rank, rank, _LANES))  # the diagonal holds reciprocals
    work = np.empty(_LANES)
    total = np.empty(_LANES)
    for start in range(0, mean.shape[1], _LANES):
        used = min(_LANES, mean.shape[1] - start)
        for k in range(size):
            means, variances = mean[rows[k], start:], variance[rows[k], start:]
            for p in range(used):
                m[k, p] = means[p]
                v[k, p] = variances[p]
        _factorise(triangle, v, lower, work)
        _add_log_det(lower, total, log_det[start : start + used])
        for i in range(rank):
            for p in range(_LANES):
                model[i, p] = 0.0
            for k in range(i, size):
                for p in range(_LANES):
                    model[i, p] += triangle[i, k] * m[k, p]
        for s in range(len(data)):
            _solve(lower, data[s], model, solved, work, total)
            out = chi2[s, start:]
            for p in range(used):
                out[p] += total[p]
        for i in range(len(white)):
            for p in range(used):
                white[i, start + p] = solved[i, p]


@inlined(fastmath={"contract"})
def _factorise(triangle: Floats, v: Floats, lower: Floats, work: Floats) -> None:
    rank, size = triangle.shape
    for i in range(rank):
        for j in range(i + 1):
            start = 1.0 if i == j else 0.0
            for p in range(_LANES):
                work[p] = start
            for k in range(i, size):
                weight = triangle[i, k] * triangle[j, k]
                for p in range(_LANES):
                    work[p] += weight * v[k, p]
            for k in range(j):
                for p in range(_LANES):
                    work[p] -= lower[i, k, p] * lower[j, k, p]
            if i == j:
                # Exact pivots are at least 1; only rounding can take one lower.
                for p in range(_LANES):
                    lower[i, i, p] = 1.0 / np.sqrt(max(work[p], 1.0))
            else:
                for p in range(_LANES):
                    work[p] *= lower[j, j, p]
                for p in range(_LANES):
                    lower[i, j, p] = work[p]


@inlined(fastmath={"contract"})
def _add_log_det(lower: Floats, product: Floats, log_det: Floats) -> None:
    # One logarithm serves sixteen pivots, whose product stays far from underflow.
    for first in range(0, len(lower), 16):
        for p in range(_LANES):
            product[p] = 1.0
        for i in range(first, min(first + 16, len(lower))):
            for p in range(_LANES):
                product[p] *= lower[i, i, p]
        for p in range(len(log_det)):
            log_det[p] -= 2.0 * np.log(product[p])


@inlined(fastmath={"contract"})
def _solve(
    lower: Floats, data: Floats, model: Floats, solved: Floats, work: Floats, chi2: Floats
) -> None:
    for p in range(_LANES):
        chi2[p] = 0.0
    for i in range(len(lower)):
        value = data[i]
        for p in range(_LANES):
            work[p] = value - model[i, p]
        for k in range(i):
            for p in range(_LANES):
                work[p] -= lower[i, k, p] * solved[k, p]
        for p in range(_LANES):
            solved[i, p] = work[p] * lower[i, i, p]
        for p in range(_LANES):
            chi2[p] += solved[i, p] * solved[i, p]
