"""`/predictions` and `/measurements`: all observables side by side on one `bin` axis."""

from typing import Any

import numpy as np
import xarray as xr

from scanengine.inputs import Inputs
from scanengine.measurements.covariance import combine
from scanengine.simulators.protocol import Campaign


def all_bins(inputs: Inputs, campaign: Campaign) -> xr.Dataset:
    """Return `value` and `error` in all bins; `selected` marks those within `x_range`."""
    parts = []
    for name, prediction in campaign.observables.items():
        settings, data, bins = inputs.study.observable(name), prediction.data, prediction.bins
        words = {
            "observable": name,
            "group": settings.group or "",
            "system": settings.system or prediction.system or (data.system if data else ""),
            "x_label": data.x_label if data else "",
            "y_label": data.y_label if data else "",
        }
        on_bin: dict[str, Any] = {key: np.full(len(bins.x), word) for key, word in words.items()}
        parts.append(on_bin | vars(bins) | {"selected": inputs.selected(name, bins)})
    predictions = campaign.observables.values()
    table = xr.Dataset(
        {
            "value": (("point", "bin"), np.hstack([p.value for p in predictions])),
            "error": (("point", "bin"), np.hstack([p.error for p in predictions])),
        },
        {key: ("bin", np.concatenate([part[key] for part in parts])) for key in parts[0]}
        | {"point": np.arange(len(campaign.design))},
    )
    if any(p.reference_error is not None for p in predictions):
        shared = [
            np.zeros(len(p.bins.x)) if p.reference_error is None else p.reference_error
            for p in predictions
        ]
        table["reference_error"] = ("bin", np.concatenate(shared))
    return table


def select(table: xr.Dataset) -> xr.Dataset:
    """Keep the bins that are marked as `selected`, and number them anew."""
    rows = np.flatnonzero(table["selected"])
    picks = rows if len(rows) < table.sizes["bin"] else slice(None)  # A slice makes no copy.
    kept = table.isel(bin=picks, bin_other=picks, missing_dims="ignore").drop_vars("selected")
    return kept.assign_coords(bin=np.arange(len(rows)))


def measurements(inputs: Inputs, predictions: xr.Dataset) -> xr.Dataset:
    """Return the data on the bins of `predictions`, with NaN where there are none."""
    names = predictions["observable"].to_numpy()
    data = inputs.selected_data(dict.fromkeys(names.tolist()))
    combined = combine(data, inputs.study).on_all_bins(np.isin(names, list(inputs.data)))
    wanted = [inputs.study.observable(name).fit for name in names.tolist()]
    return xr.Dataset(
        combined.to_arrays() | {"fitted": (("bin",), np.isfinite(combined.value) & wanted)},
        dict(predictions["bin"].coords),
        {"origins": {data_set.name: data_set.origin for data_set in data}},
    )
