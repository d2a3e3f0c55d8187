"""The correlation between bins, from the scatter of batches that may be fewer than the bins.

The batches' own correlation matrix will not do. It has too little noise in some directions, and
none at all if the bins outnumber the batches. A fit trusts just those directions, and its posterior
comes out many times too narrow. So that matrix is mixed with two that need far fewer batches. Both
describe the noise by cosine modes, of which the first are a common shift and a tilt.
"""

from collections.abc import Callable, Iterable

import numpy as np

from scanengine.arrays import Floats, Ints

_BATCHES_PER_BIN = 4  # With so many, the batches' own matrix has half of the weight.


def correlation(scatter: Floats, norm: Floats) -> Floats:
    """Return the correlation of bins with (row, bin) `scatter` and standard deviations `norm`."""
    unit = scatter / np.maximum(norm, np.finfo(float).tiny)
    matrix = unit.T @ unit
    np.fill_diagonal(matrix, 1)
    return matrix


def estimated_correlation(scatter: Floats, histograms: Iterable[slice]) -> Floats:
    """Estimate it from the batches' (row, bin) `scatter`. A bin without any is uncorrelated."""
    norm = np.linalg.norm(scatter, axis=0)
    matrix, is_noisy = np.eye(len(norm)), norm > 0
    if is_noisy.sum() < 2:
        return matrix
    unit = scatter[:, is_noisy] / norm[is_noisy]
    sizes = np.array([size for own in histograms if (size := is_noisy[own].sum())])
    # Fewer batches count if one stratum makes most of a bin's noise. For n normal ones, the sum of
    # the fourth powers is about 3 / (n + 2).
    batches = min(np.median(3 / (unit**4).sum(axis=0)) - 2, len(unit) - 1)
    of_own = batches / (batches + _BATCHES_PER_BIN * sizes.sum())
    # The histograms too can outnumber the batches.
    of_modes = (1 - of_own) * batches / (2 * batches + len(sizes))
    mixed = of_own * unit.T @ unit
    mixed += of_modes * _rescaled(_mode_by_mode(unit, sizes))
    mixed += (1 - of_own - of_modes) * _rescaled(_along_all_bins(unit))
    np.fill_diagonal(mixed, 1)
    matrix[np.ix_(is_noisy, is_noisy)] = mixed
    return matrix


def _along_all_bins(unit: Floats) -> Floats:
    """Take the modes of the whole row of bins as independent.

    The variance of mode k is averaged from k/2 to 3k/2, so the common shift keeps its own.
    """
    from scipy.fft import dct, idctn

    totals = np.r_[0, np.cumsum((dct(unit, norm="ortho") ** 2).sum(axis=0))]
    mode = np.arange(unit.shape[1])
    low, high = mode - mode // 2, np.minimum(mode + mode // 2 + 1, len(mode))
    return np.asarray(idctn(np.diag((totals[high] - totals[low]) / (high - low)), norm="ortho"))


def _mode_by_mode(unit: Floats, sizes: Ints) -> Floats:
    """Let each histogram's mode k be correlated only with the mode k of the other histograms."""
    from scipy.fft import dct, idct

    def in_each(transform: Callable[..., Floats], rows: Floats) -> Floats:
        parts = np.hsplit(rows, np.cumsum(sizes)[:-1])
        return np.hstack([transform(part, norm="ortho") for part in parts])

    amplitudes, mode = in_each(dct, unit), np.concatenate([np.arange(size) for size in sizes])
    return in_each(idct, in_each(idct, amplitudes.T @ amplitudes * (mode[:, None] == mode)).T)


def _rescaled(covariance: Floats) -> Floats:
    std = np.sqrt(covariance.diagonal())
    covariance /= std
    covariance /= std[:, None]
    return covariance
