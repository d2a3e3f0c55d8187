"""Set apart the bins that are missing in a region of the design where others have values.

A shared basis would fill such a gap from the other bins, by the linear relation that holds between
them elsewhere. Nothing tests that relation in the gap, and the predicted error would not know it.
Bins with components of their own are extrapolated there, with an error that grows accordingly.
"""

import numpy as np

from scanengine.arrays import Bools, Floats, Ints

_NEIGHBOURS = 8
_SIGNIFICANT = 3.5  # standard deviations by which missing values gather more than by chance
_ALIKE = 0.05  # Two gaps count as one if they differ by no more than this share of the design.
_MOST_GROUPS = 10  # Each costs Gaussian processes of its own.


def group_by_gaps(unit: Floats, missing: Bools) -> Ints:
    """Label the bins of `missing` (n, bins), so that those of one label have the same gap.

    Values that are missing at scattered points leave no gap.
    """
    labels = np.zeros(missing.shape[1], dtype=np.int64)
    if len(unit) <= _NEIGHBOURS or not missing.any():
        return labels
    from scipy.spatial import KDTree

    near = KDTree(unit).query(unit, _NEIGHBOURS + 1)[1][:, 1:]
    gaps = {}
    for bin_ in np.flatnonzero(missing.any(axis=0)):
        own = missing[:, bin_]
        if _gathers(own, around := own[near].mean(axis=1)):
            gaps[bin_] = (own + _NEIGHBOURS * around) / (1 + _NEIGHBOURS)
    tolerance = _ALIKE
    while (found := _cluster(list(gaps.values()), tolerance)) is None:
        tolerance *= 1.25
    labels[list(gaps)] = found
    return labels


def _cluster(gaps: list[Floats], tolerance: float) -> list[int] | None:
    """Label each gap after the nearest earlier one, or 0 for none. None means too many labels."""
    leaders, labels = [np.zeros_like(gap) for gap in gaps[:1]], []
    for gap in gaps:
        distance = np.abs(gap - leaders).mean(axis=1)
        if distance.min() <= tolerance:
            labels.append(int(distance.argmin()))
        elif len(leaders) < _MOST_GROUPS:
            labels.append(len(leaders))
            leaders.append(gap)
        else:
            return None
    return labels


def _gathers(missing: Bools, around: Floats) -> bool:
    """Tell whether neighbours agree in `missing` more than by chance (Moran's I).

    `around` is the share of each point's neighbours that are missing.
    """
    rate = missing.mean()
    moran = np.mean((missing - rate) * (around - rate)) / (rate * (1 - rate))
    # Most pairs of neighbours count twice, once from each end.
    return bool(moran > _SIGNIFICANT * np.sqrt(2 / (_NEIGHBOURS * len(missing))))
