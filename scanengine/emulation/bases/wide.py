"""With very many bins, a sample of them gives the scores, and regression gives the other bins."""

from dataclasses import replace

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.emulation.bases.base import Decomposition
from scanengine.emulation.gp.kernels import UNKNOWN

MOST_BINS = 8000  # for a factor analysis of them all
_CHUNK = 2**13  # bins


def spread_out(count: int, most: int) -> Ints:
    """Return at most `most` of `count` indices, in golden-ratio steps that follow no period."""
    if count <= most:
        return np.arange(count)
    return np.unique((np.arange(most) * 0.6180339887498949 % 1 * count).astype(int))


def extend(part: Decomposition, sample: Ints, value: Floats, error: Floats) -> Decomposition:
    """Extend the decomposition of the bins `sample` to all bins of `value` (n, bins)."""
    used = (part.noise[0] < UNKNOWN) & (part.outliers.mean(axis=1) < 0.5)
    terms = np.column_stack([np.ones(len(value)), (part.score / (1 + part.noise)).T])[used]
    weight = 1 / np.sqrt(part.noise[0] + np.median(part.noise[0]))[used]
    solver = np.linalg.pinv(terms * weight[:, None], rcond=1e-6) * weight
    rows, remainder = np.empty((terms.shape[1], value.shape[1])), np.empty(value.shape[1])
    for start in range(0, value.shape[1], _CHUNK):
        at = slice(start, start + _CHUNK)
        own, centre = value[used, at], np.nanmean(value[:, at], axis=0)
        missing, filled = np.isnan(own), np.nan_to_num(own - centre)
        for _ in range(20 if missing.any() else 1):
            rows[:, at] = solver @ filled
            np.copyto(filled, fitted := terms @ rows[:, at], where=missing)
        rows[0, at] += centre
        count, unknowns = np.maximum(np.sum(~missing, axis=0), 1), terms.shape[1]
        scatter = np.sum((filled - fitted) ** 2, axis=0) / np.maximum(count - unknowns, 1)
        quoted = np.nansum(error[used, at] ** 2, axis=0) / count
        remainder[at] = np.maximum(scatter - quoted, 0) + scatter * unknowns / count
    outliers = np.zeros(value.shape, dtype=bool)
    rows[:, sample], remainder[sample] = np.vstack([part.mean, part.basis]), part.remainder
    outliers[:, sample] = part.outliers

    def project(unit: Floats, value: Floats, error: Floats) -> tuple[Floats, Floats]:
        return part.project(unit, value[:, sample], error[:, sample])

    changed = {"remainder": remainder, "outliers": outliers, "project": project}
    return replace(part, mean=rows[0], basis=rows[1:], **changed)  # type: ignore[arg-type]
