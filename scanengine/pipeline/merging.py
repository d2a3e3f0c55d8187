"""Merges the stored batches into `/spectra` and `/predictions`, a point at a time."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from scanengine.arrays import Floats
from scanengine.inputs import check_bins
from scanengine.pipeline.predictions import all_bins, select
from scanengine.pipeline.shared_noise import split_of
from scanengine.pipeline.stored_batches import StoredBatches
from scanengine.simulators.bins import numbered
from scanengine.simulators.protocol import Bins, Campaign, Prediction, System
from scanengine.spectra.columns import Columns
from scanengine.spectra.correlation import estimated_correlation
from scanengine.spectra.merge import merge, missing_share, ratio
from scanengine.spectra.sharing import Split, shared_size

# Only a fit needs the covariance that all points share, so a large study without data has none.
_MOST_BINS_OF_UNUSED_MATRIX = 2000


@dataclass(frozen=True)
class Merged:
    """One system's spectra, as (point, bin) or (point,) arrays."""

    system: System
    columns: Columns
    value: Floats
    variance: Floats
    events: Floats
    missing: Floats  # The share of batches that is missing, in the stratum that lacks most.
    covariance: Floats | None  # Only a reference has one.
    split: Split | None = None  # Only a system whose points share noise has one.


def merge_system(batches: StoredBatches, system: System, fraction: float = 1.0) -> Merged:
    """Merge the first `fraction` of every point's batches."""
    columns, is_reference = batches.columns(system), batches.simulation.is_reference(system)
    assert columns is not None
    inputs, bins = batches.run.inputs, batches.count_bins()
    check_bins(inputs, batches.shape(system)[0], bins)
    has_matrix = is_reference and _keeps_matrix(batches)
    count = max(1, round(fraction * batches.shape(system)[2]))
    spectra, missing = [], []
    for rows in batches.table(system, columns).points():
        spectra.append(merge(rows[:, :count], columns, covariance=has_matrix))
        missing.append(missing_share(rows[:, :count]))
        batches.run.progress.update()
    value, variance, events = (
        np.array([getattr(s, name) for s in spectra]) for name in ("value", "variance", "events")
    )
    is_split = system.shares_noise and not is_reference
    split = split_of(batches.run, system, columns) if is_split else None
    return Merged(
        system, columns, value, variance, events, np.array(missing), spectra[0].covariance, split
    )


def spectra_group(batches: StoredBatches, merged: Merged) -> xr.Dataset:
    """Return the cross sections, divided by the bins' widths if the system asks for that."""
    bins = {name: _bins(batches, merged, name) for name in merged.columns.slices}
    coords = {
        key: np.concatenate([vars(b)[key] for b in bins.values()])
        for key in ("x", "x_low", "x_high")
    }
    coords["observable"] = np.repeat(list(bins), [len(b.x) for b in bins.values()])
    width = np.concatenate([_width(merged, name, b) for name, b in bins.items()])
    return xr.Dataset(
        {
            "value": (("point", "bin"), merged.value / width),
            "error": (("point", "bin"), np.sqrt(merged.variance) / width),
            "events": ("point", merged.events),
        },
        {key: ("bin", column) for key, column in coords.items()},
        {"system": merged.system.name, "reference": merged.system.reference or ""},
    )


def predictions_group(batches: StoredBatches, merged: dict[str, Merged]) -> xr.Dataset:
    """Return ratios for systems that have a reference, and spectra for the others."""
    inputs, allowed = batches.run.inputs, batches.simulation.sampling.max_missing
    systems = [m for m in merged.values() if not batches.simulation.is_reference(m.system)]
    owner = {name: m for m in systems for name in m.columns.slices}
    inputs.study.check_patterns(owner)
    order = dict.fromkeys([*inputs.study.unlabelled_observables, *owner])
    names = [name for name in order if name in owner]
    observables = {}
    for name in names:
        own, bins = owner[name], _bins(batches, owner[name], name)
        where, reference = own.columns.slices[name], merged.get(_reference(own, name))
        divisor = _width(own, name, bins)
        if reference:
            divisor = reference.value[:, reference.columns.slices[name]]
        value, error = ratio(own.value[:, where], own.variance[:, where], divisor)
        lacking = np.maximum(own.missing, reference.missing if reference else 0) > allowed
        value[lacking] = error[lacking] = np.nan
        observables[name] = Prediction(bins, value, error, inputs.data.get(name), own.system.name)
    table = all_bins(inputs, Campaign(batches.values, observables))
    table["events"] = ("point", np.sum([m.events for m in systems], axis=0))
    table["complete"] = ("point", sum(m.missing for m in merged.values()) == 0)
    owners = [(name, owner[name]) for name in names]
    if any(m.covariance is not None for m in merged.values()):
        table["reference_covariance"] = (
            ("bin", "bin_other"),
            _reference_covariance(merged, owners),
        )
    if any(m.split for m in systems):
        _take_out_shared_noise(table, owners, _keeps_matrix(batches))
    return select(table)


def _keeps_matrix(batches: StoredBatches) -> bool:
    return bool(batches.run.inputs.data) or batches.count_bins() <= _MOST_BINS_OF_UNUSED_MATRIX


def _take_out_shared_noise(
    table: xr.Dataset, owners: list[tuple[str, Merged]], has_matrix: bool
) -> None:
    """Leave each point's own noise in `error`, and put the rest where the references' noise is."""
    sizes = [own.columns.histograms[name] for name, own in owners]
    systems = np.repeat([own.system.name for _, own in owners], sizes)
    is_ratio = np.repeat([bool(_reference(own, name)) for name, own in owners], sizes)
    places = np.r_[tuple(own.columns.slices[name] for name, own in owners)]
    splits = {own.system.name: own.split for _, own in owners if own.split}
    fraction, error = np.ones(len(places)), table["error"].to_numpy()
    for name, split in splits.items():
        fraction[systems == name] = split.own[places[systems == name]]
    size, is_absolute = shared_size(table["value"].to_numpy(), (1 - fraction) * error**2, is_ratio)
    table["error"] = (("point", "bin"), np.sqrt(fraction) * error)
    table["shared_error"], table["shared_is_absolute"] = ("bin", size), ("bin", is_absolute)
    if has_matrix:
        covariance = np.zeros((len(size), len(size)))
        columns = {own.system.name: own.columns for _, own in owners}
        for name, split in splits.items():  # Different systems have nothing in common.
            bins, histograms = systems == name, columns[name].slices.values()
            matrix = estimated_correlation(split.residuals, histograms)
            covariance[np.ix_(bins, bins)] = matrix[np.ix_(places[bins], places[bins])]
        covariance *= np.outer(size, size)
        covariance += np.asarray(table.get("reference_covariance", 0.0))
        table["reference_covariance"] = (("bin", "bin_other"), covariance)


def _reference_covariance(merged: dict[str, Merged], owners: list[tuple[str, Merged]]) -> Floats:
    """Return the relative covariance from the references, which also links different systems."""
    from scipy.linalg import block_diag

    references = [m for m in merged.values() if m.covariance is not None]
    starts = np.cumsum([0, *(m.columns.bins for m in references)])
    offsets = {m.system.name: start for m, start in zip(references, starts, strict=False)}
    scales = [np.where(m.value[0] > 0, m.value[0], np.inf) for m in references]
    blocks = [m.covariance / np.outer(s, s) for m, s in zip(references, scales, strict=True)]
    rows: list[int] = []
    for name, own in owners:
        if reference := _reference(own, name):
            where = merged[reference].columns.slices[name]
            rows += range(offsets[reference] + where.start, offsets[reference] + where.stop)
        else:
            rows += [-1] * own.columns.histograms[name]
    return np.nan_to_num(block_diag(*blocks, 0.0)[np.ix_(rows, rows)])  # type: ignore[no-any-return]


def _bins(batches: StoredBatches, merged: Merged, name: str) -> Bins:
    return batches.run.inputs.bins.get(name) or numbered(merged.columns.histograms[name])


def _reference(merged: Merged, name: str) -> str:
    """Return the name of the system that divides this observable, or nothing."""
    return (merged.system.reference or "") if merged.system.form(name).ratio else ""


def _width(merged: Merged, name: str, bins: Bins) -> Floats:
    width = np.nan_to_num(bins.x_high - bins.x_low, nan=1.0)
    is_density = merged.system.density and not merged.system.form(name).mean
    return width if is_density else np.ones_like(width)
