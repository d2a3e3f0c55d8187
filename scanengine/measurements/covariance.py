"""The experimental covariance of the q-hat paper (arXiv:2102.11337), eq. 14."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scanengine.arrays import Bools, Floats, Strings
from scanengine.errors import InputError
from scanengine.measurements.dataset import DataSet
from scanengine.measurements.sources import UncertaintySource, quadrature

if TYPE_CHECKING:
    from scanengine.study.schema import Study

# The inverse of a correlation matrix with a smaller eigenvalue is mostly rounding error.
_SMALLEST_EIGENVALUE = 1e-12
# Up to this size, copying a matrix costs less than importing scipy, which works in place.
_FEW_BINS = 1000
_ROWS = 256  # of a covariance are computed at once, since whole copies of it can be large

_DIMENSIONS = {
    "value": ("bin",),
    "covariance": ("bin", "bin_other"),
    "statistical": ("bin",),
    "shift": ("source", "bin"),
    **dict.fromkeys(("source", "data_set", "treatment", "length", "exponent", "span"), ("source",)),
}


@dataclass(frozen=True)
class Measurements:
    """All data sets on one bin axis. A bin without a value has zero covariance.

    Each source has a row in `shift`, zero outside the data sets that `data_set` lists. Its
    `treatment` is uncorrelated, full, length, ignore or matrix (a supplied one replaces it).
    For 'length', the correlation length is `length` x `span` in units of x; else these are NaN.
    """

    value: Floats
    covariance: Floats
    statistical: Floats
    shift: Floats
    source: Strings
    data_set: Strings
    treatment: Strings
    length: Floats
    exponent: Floats
    span: Floats

    def to_arrays(self) -> dict[str, tuple[tuple[str, ...], NDArray[Any]]]:
        """Return each array with its dimensions."""
        return {name: (dims, getattr(self, name)) for name, dims in _DIMENSIONS.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[Any, Any]) -> "Measurements":
        """Take the arrays from a mapping, such as the store's /measurements."""
        return cls(**{name: np.asarray(arrays[name]) for name in _DIMENSIONS})

    def on_all_bins(self, measured: Bools) -> "Measurements":
        """Place these bins where `measured` is true on a longer axis, whose others have no data."""
        if measured.all():
            return self
        count, bins = len(measured), np.flatnonzero(measured)
        value, statistical = np.full((2, count), np.nan)
        covariance, shift = np.zeros((count, count)), np.zeros((len(self.source), count))
        value[bins], statistical[bins] = self.value, self.statistical
        covariance[np.ix_(bins, bins)], shift[:, bins] = self.covariance, self.shift
        return replace(
            self, value=value, covariance=covariance, statistical=statistical, shift=shift
        )

    def covariance_of(self, x: Floats, chosen: Bools) -> Floats:
        """Return the covariance of the bins at `x` from the sources for which `chosen` is true.

        Sources that are ignored, or that a supplied matrix replaces, add nothing.
        """
        total = np.zeros((len(x), len(x)))
        for row in np.flatnonzero(chosen & ~np.isin(self.treatment, ["ignore", "matrix"])).tolist():
            bins = np.flatnonzero(self.shift[row])
            shift = self.shift[row, bins]
            if self.treatment[row] == "uncorrelated" or self.length[row] == 0:
                total[bins, bins] += shift**2
                continue
            for at in (slice(i, i + _ROWS) for i in range(0, len(bins), _ROWS)):
                correlation = _correlation(self, row, x[bins[at], None] - x[bins])
                total[np.ix_(bins[at], bins)] += np.outer(shift[at], shift) * correlation
        return total

    def with_length(self, x: Floats, length: float) -> "Measurements":
        """Return a copy in which every source of the treatment 'length' has this `length`.

        A length of 0 makes those sources uncorrelated, and an infinite one fully correlated.
        """
        smooth = self.treatment == "length"
        other = replace(self, length=np.where(smooth, length, np.nan))
        covariance = self.covariance + other.covariance_of(x, smooth)
        return replace(other, covariance=covariance - self.covariance_of(x, smooth))


def combine(datasets: Sequence[DataSet], study: "Study | None" = None) -> Measurements:
    """Join `datasets` in order, and refuse a covariance that is not positive definite.

    A data set that `study` leaves out of the fit need not have any uncertainties.
    """
    stops = np.cumsum([0, *(len(dataset.value) for dataset in datasets)])
    places = [slice(start, stop) for start, stop in pairwise(stops)]
    value = np.concatenate([np.empty(0), *(dataset.value for dataset in datasets)])
    x = np.concatenate([np.empty(0), *(dataset.x for dataset in datasets)])
    known = np.isfinite(value)
    result = _tabulate(datasets, places, value, x)
    result = replace(result, covariance=result.covariance_of(x, np.ones(len(result.source), bool)))
    checked = known.copy()
    for dataset, place in zip(datasets, places, strict=True):
        own = [s for s in dataset.sources if s.kind == "statistical" and s.treatment != "ignore"]
        result.statistical[place] = quadrature(own, len(dataset.value)) * known[place]
        if dataset.matrix is not None:
            result.covariance[place, place] += dataset.matrix * np.outer(known[place], known[place])
        if study is not None and not study.observable(dataset.name).fit and not dataset.sources:
            checked[place] = False
        _check_block(dataset, result.covariance[place, place], checked[place])
    if not is_positive_definite(result.covariance, checked):
        shared = {name for name in result.data_set if name not in {d.name for d in datasets}}
        found = "together, these data sets have a covariance that is not positive definite"
        fix = "Give each an uncertainty of its own beside the shared ones."
        raise InputError("; ".join(sorted(shared)), found, fix)
    return result


def is_positive_definite(covariance: Floats, bins: Bools | None = None) -> bool:
    """Tell whether a covariance, or that of some `bins`, can be inverted despite rounding."""
    if bins is not None and not bins.all():
        covariance = covariance[np.ix_(bins, bins)]
    variance = np.diag(covariance)
    if not (np.isfinite(covariance).all() and (variance > 0).all()):
        return False
    if np.count_nonzero(covariance) == len(variance):
        return True
    std = np.sqrt(variance)
    correlation = covariance / std
    correlation /= std[:, None]
    correlation[np.diag_indices(len(std))] -= _SMALLEST_EIGENVALUE
    try:
        if len(std) <= _FEW_BINS:
            np.linalg.cholesky(correlation)
        else:
            from scipy.linalg import cholesky

            cholesky(correlation.T, overwrite_a=True, check_finite=False)
    except np.linalg.LinAlgError:
        return False
    return True


def _check_block(dataset: DataSet, block: Floats, checked: Bools) -> None:
    if is_positive_definite(block, checked):
        return
    exact = dataset.x[checked & (np.diag(block) == 0)]
    cause = "no source varies from bin to bin"
    cause = f"the bin at x = {exact[0]:g} has no uncertainty" if len(exact) else cause
    found = f"the covariance of '{dataset.name}' is not positive definite: {cause}"
    fix = "Add the statistical errors, change a treatment under `errors`, or leave bins out with "
    raise InputError(dataset.origin, found, fix + "`data_rows`.")


def _identity(dataset: DataSet, source: UncertaintySource) -> Hashable:
    """Return what sources that act as one have in common, or None for one that stands alone."""
    if source.treatment not in ("full", "length"):
        return None
    if source.shared is not None or source.kind != "luminosity":
        return source.shared or None
    if not (experiment := dataset.experiment.lower() or dataset.record):
        return None
    # A table that lists two luminosities, as of pp and AA, means two independent ones.
    several = Counter(s.kind for s in dataset.sources)["luminosity"] > 1
    return experiment, dataset.system.lower(), source.label if several else ""


def _groups(datasets: Sequence[DataSet]) -> list[list[tuple[int, UncertaintySource]]]:
    """Group the sources that act as one. Each comes with the index of its data set."""
    groups: dict[Hashable, list[tuple[int, UncertaintySource]]] = {}
    for i, dataset in enumerate(datasets):
        for j, source in enumerate(dataset.sources):
            group = groups.setdefault(_identity(dataset, source) or (i, j), [])
            for k, other in group[:1] + group[-1:]:
                if k == i or _shape(other) != _shape(source):
                    found = f"'{source.label}' of '{dataset.name}' cannot be one source with "
                    found += f"'{other.label}' of '{datasets[k].name}'"
                    fix = "Share one source per data set, with one treatment, length and exponent."
                    raise InputError(dataset.origin, found, fix)
            group.append((i, source))
    return list(groups.values())


def partners(datasets: Sequence[DataSet]) -> dict[tuple[str, str], list[str]]:
    """Return, by data set and label, the other data sets with which each source is shared."""
    return {
        (datasets[i].name, source.label): [datasets[k].name for k, _ in group if k != i]
        for group in _groups(datasets)
        for i, source in group
    }


def _shape(source: UncertaintySource) -> tuple[str, float, float]:
    return source.treatment, source.length, source.exponent


def _tabulate(
    datasets: Sequence[DataSet], places: Sequence[slice], value: Floats, x: Floats
) -> Measurements:
    """Give each source its row of shifts. The covariance and statistical errors stay zero."""
    groups, bins = _groups(datasets), len(value)
    shift, smooth = np.zeros((len(groups), bins)), np.full((3, len(groups)), np.nan)
    for row, group in enumerate(groups):
        member = np.zeros(bins, dtype=bool)
        for i, source in group:
            shift[row, places[i]], member[places[i]] = source.shift, True
        member &= np.isfinite(value)
        shift[row, ~member] = 0
        if source.treatment == "length":
            span = np.ptp(x[member]) if member.any() else 0
            smooth[:, row] = source.length, source.exponent, span
    return Measurements(
        value,
        np.zeros((bins, bins)),
        np.zeros(bins),
        shift,
        np.array([group[0][1].label for group in groups], dtype=str),
        np.array([", ".join(datasets[i].name for i, _ in group) for group in groups], dtype=str),
        np.array([group[0][1].treatment for group in groups], dtype=str),
        *smooth,
    )


def _correlation(measurements: Measurements, row: int, distance: Floats) -> Floats:
    length, span = measurements.length[row], measurements.span[row]
    if measurements.treatment[row] == "full" or span == 0:
        return np.ones_like(distance)
    return np.asarray(np.exp(-(np.abs(distance / (length * span)) ** measurements.exponent[row])))
