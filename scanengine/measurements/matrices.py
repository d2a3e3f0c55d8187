"""Covariance and correlation matrices that a study supplies."""

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.errors import InputError
from scanengine.formats.series import IndependentVariable, Series
from scanengine.measurements.covariance import is_positive_definite

# Published matrices are rounded, but to the same digits on both sides of the diagonal.
_ASYMMETRY = 1e-3
# A matrix whose errors differ this much from the table's is in other units.
_OTHER_UNITS = 30


def from_entries(where: str, entries: Series, bins: IndependentVariable) -> Floats:
    """Turn HEPData's list of entries into a matrix over `bins`. Unlisted pairs are NaN."""
    texts = [*entries.text.values(), *(x for axis in entries.axes for x in axis.text.values())]
    faults = [f"it holds the text '{text}'" for text in texts[:1]]
    faults += [found for found, _ in entries.faults.values()]
    if faults or len(entries.axes) != 2:
        reason = faults[0] if faults else f"it has {len(entries.axes)} independent variables, not 2"
        raise InputError(where, f"this is not a matrix: {reason}", "Name the table of the matrix.")
    rows, columns = (_positions(where, axis, bins) for axis in entries.axes)
    if len(set(zip(rows, columns, strict=True))) < len(rows):
        raise InputError(where, "a pair of bins is listed twice", "Name one data set's matrix.")
    matrix = np.full((len(bins.value),) * 2, np.nan)
    matrix[rows, columns] = entries.value
    return np.where(np.isnan(matrix), matrix.T, matrix)


def _positions(where: str, axis: IndependentVariable, bins: IndependentVariable) -> Ints:
    """Find each entry's bin by its edges, by its x, or by its number."""

    def close(own: Floats, theirs: Floats) -> np.ndarray:
        return np.isclose(own[:, None], theirs, rtol=1e-6, atol=0)

    edges = close(axis.low, bins.low) & close(axis.high, bins.high)
    both_binned = np.isfinite(axis.low).all() and np.isfinite(bins.low).all()
    same = edges if both_binned else close(axis.value, bins.value)
    if (same.sum(axis=1) == 1).all():
        return np.asarray(same.argmax(axis=1))
    numbers, positions = np.unique(axis.value, return_inverse=True)
    if any(np.array_equal(numbers, first + np.arange(len(bins.value))) for first in (0, 1)):
        return np.asarray(positions)
    stray = axis.value[same.sum(axis=1) != 1][0]
    found = f"the matrix has a bin at {stray:g} that the data do not have"
    raise InputError(where, found, "Name the matrix that belongs to this data set.")


def checked(where: str, name: str, matrix: Floats) -> Floats:
    """Return the matrix of the data set `name`, made exactly symmetric, or refuse it."""
    fix = "Check the matrix, or remove it from the study to use the table's own errors."
    for i, j in np.argwhere(~np.isfinite(matrix)):
        raise InputError(where, f"the matrix of '{name}' has no entry ({i + 1}, {j + 1})", fix)
    std = np.sqrt(np.abs(np.diag(matrix)))
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > _ASYMMETRY * np.outer(std, std)):
        entries = " and ".join(
            f"({a + 1}, {b + 1}) is {matrix[a, b]:g}" for a, b in ((i, j), (j, i))
        )
        raise InputError(where, f"the matrix of '{name}' is not symmetric: {entries}", fix)
    matrix = (matrix + matrix.T) / 2
    if not is_positive_definite(matrix):
        smallest = f"its smallest eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.3g}"
        raise InputError(where, f"the matrix of '{name}' is not positive definite: {smallest}", fix)
    return matrix


def from_correlation(where: str, correlation: Floats, std: Floats) -> Floats:
    """Scale a correlation matrix, in fractions or percent, by the errors that it describes."""
    for unit in (1, 100):
        if np.allclose(np.diag(correlation), unit, rtol=1e-3):
            return correlation / unit * np.outer(std, std)
    found = "the diagonal of this correlation matrix is not 1, nor 100"
    raise InputError(where, found, "If it is a covariance, name it under `covariance`.")


def check_units(where: str, covariance: Floats, std: Floats) -> None:
    """Refuse a covariance that is far from the errors `std` that it replaces."""
    if not (std > 0).any():
        return
    ratio = np.median(np.sqrt(np.diag(covariance))[std > 0] / std[std > 0])
    if not 1 / _OTHER_UNITS < ratio < _OTHER_UNITS:
        found = f"the matrix gives errors {ratio:.3g} times those of the data table"
        fix = "If it has other units, give the factor for its entries as `scale`. If it is a "
        raise InputError(where, found, fix + "correlation matrix, name it under `correlation`.")
