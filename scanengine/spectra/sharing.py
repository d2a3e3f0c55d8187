"""Splits the noise of design points into the part that is each point's own and the shared part.

This is a two-way analysis of variance of the batches' residuals. In each batch, what follows a
plane through the design is shared, and what scatters about that plane is the points' own. A common
shift alone would not do: shared events move some points more than others, and an emulator takes
such a smooth change for signal, so it cannot average it out as it does independent noise.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from scanengine.arrays import Bools, Floats

# With 10 batches, these leave 18 degrees of freedom for the own part: 17% in its error.
FEWEST_POINTS = 4
_MOST_TERMS = 40  # Each takes as much memory as the batches of one point.


@dataclass(frozen=True)
class Split:
    """Says how one system's variance divides. The fractions hold at all design points."""

    own: Floats  # (bin,) the fraction of the variance that is independent between points
    residuals: Floats  # (row, bin) summed over points, which leaves mostly the shared noise


def plane_terms(unit: Floats, categorical: Collection[int]) -> Floats:
    """Return the (point, term) values of a plane through the design `unit` (point, parameter).

    The constant comes first, then an offset for each further category, and then the slopes.
    """
    offsets = [unit[:, i] == level for i in categorical for level in np.unique(unit[:, i])[1:]]
    slopes = [column - 0.5 for i, column in enumerate(unit.T) if i not in categorical]
    return np.column_stack([np.ones(len(unit)), *offsets, *slopes][:_MOST_TERMS])


def split_noise(residuals: Iterable[Floats], terms: Floats) -> Split:
    """Split the noise, given each point's `standard_residuals` and the design's `plane_terms`.

    The residuals' squares have a known mean of 1, so only the own part needs to be measured, and
    it has many degrees of freedom. A point does not count in a bin where any of them is NaN.
    """
    known, squares, moments = [], np.zeros(()), np.zeros(())
    for rows, at_point in zip(residuals, terms, strict=True):
        known.append(np.isfinite(rows).all(axis=0))
        rows = np.where(known[-1], rows, 0)
        squares = squares + (rows**2).sum(axis=0)
        moments = moments + at_point[:, None, None] * rows
    own = np.ones(len(squares))
    patterns, pattern_of_bin = np.unique(known, axis=1, return_inverse=True)
    for number, points in enumerate(patterns.T):
        if points.sum() > 1:
            bins = pattern_of_bin.ravel() == number
            own[bins] = _about_plane(terms[points], moments[..., bins], squares[bins])
    return Split(np.clip(own, 0, 1), moments[0])


def shared_size(value: Floats, variance: Floats, is_ratio: Bools) -> tuple[Floats, Bools]:
    """Return one standard deviation for each bin of the (point, bin) shared `variance`.

    Also mark where it is absolute. That is so where it is steadier over the design than the
    relative one, or where the value turns negative, as a mean near zero does. A ratio's is always
    relative, like the error of its reference.
    """
    is_known = np.isfinite(value) & (variance > 0)

    def mean(each: Floats) -> Floats:
        return np.asarray(np.sum(each, axis=0, where=is_known) / is_known.sum(axis=0).clip(1))

    def unsteadiness(each: Floats) -> Floats:
        return mean((np.log(each) - mean(np.log(each))) ** 2)

    variance = np.where(is_known, variance, 1)
    relative = variance / np.fmax(value**2, variance)  # A value near zero must not decide alone.
    is_steadier = unsteadiness(variance) < unsteadiness(relative)
    is_absolute = ~is_ratio & (is_steadier | (value < 0).any(axis=0))
    return np.sqrt(mean(np.where(is_absolute, variance, relative))), is_absolute


def _about_plane(terms: Floats, moments: Floats, squares: Floats) -> Floats:
    """Return the variance about the best plane, which takes at most half the points' freedom."""
    used = len(terms) // 2
    _, lengths, directions = np.linalg.svd(terms[:, :used], full_matrices=False)
    rank = np.linalg.matrix_rank(terms[:, :used])
    explained = np.tensordot(directions[:rank] / lengths[:rank, None], moments[:used], axes=1)
    return np.asarray((squares - (explained**2).sum(axis=(0, 1))) / (len(terms) - rank))
