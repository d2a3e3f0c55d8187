"""`scan export`: a store's design, predictions and data as JETSCAPE tables."""

from pathlib import Path

import xarray as xr

from scanengine.arrays import Floats
from scanengine.errors import InputError
from scanengine.formats import jetscape
from scanengine.formats.export import export_tables
from scanengine.reading import read_results
from scanstore.layout import StorePath


def write(store: StorePath, folder: Path) -> None:
    """Write the store's tables into `folder`, which must not hold such tables yet."""
    results = read_results(store, only=("design", "predictions", "measurements"))
    if "predictions" not in results:
        raise InputError(store, "the store holds no predictions yet", "Let scan submit finish.")
    for file in folder.glob("Covariance_*.dat"):
        raise InputError(folder, f"it already holds {file.name}", "Export to a new folder.")
    design, table = results["design"], results["predictions"]
    written = export_tables(
        folder,
        parameters=list(results.parameters),
        design=design["value"].values,
        ranges=list(zip(*(design[key].values for key in ("low", "high", "log")), strict=True)),
        observable=table["observable"].values.tolist(),
        **{key: table[key].values for key in ("x", "x_low", "x_high", "value", "error")},
    )
    if "measurements" in results:
        tables = [path for path in written if path.name.startswith("Data_")]
        for path, observable in zip(tables, results.observables, strict=True):
            data = results["measurements"].isel(bin=observable.bins, bin_other=observable.bins)
            if data["value"].notnull().any():
                _write_measurement(path, data)


def _write_measurement(path: Path, data: xr.Dataset) -> None:
    """Add the data to the table of bins at `path`, and write the covariance beside it."""
    x, low, high = (data[key].values for key in ("x", "x_low", "x_high"))
    words = data.isel(bin=0)
    x_label, y_label = words["x_label"].item(), "_".join(words["y_label"].item().split())
    jetscape.write_data(
        path,
        data["value"].values,
        _errors(data),
        x=x,
        x_low=low,
        x_high=high,
        header={
            "System": words["system"].item(),
            "XY": f"{x_label} {y_label}" if x_label and y_label else "",
        },
    )
    matrix = path.with_name(path.name.replace("Data_", "Covariance_", 1))
    jetscape.write_covariance(matrix, data["covariance"].values, path.name)


def _errors(data: xr.Dataset) -> dict[str, Floats]:
    """Return the error sources that count for this data set, under distinct labels."""
    errors: dict[str, Floats] = {}
    columns = (data[key].values for key in ("source", "treatment", "shift"))
    for name, treatment, shift in zip(*columns, strict=True):
        if treatment != "ignore" and shift.any():
            errors[f"{name}_{len(errors)}" if name in errors else str(name)] = shift
    return errors
