"""`scan export`: a store's design, predictions and data as JETSCAPE tables."""

from pathlib import Path

import xarray as xr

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
    rows = _sources(data)
    matrix = path.with_name(path.name.replace("Data_", "Covariance_", 1))
    treatments = data["treatment"].values[list(rows.values())]
    has_matrix = "matrix" in treatments if rows else bool(data["covariance"].any())
    jetscape.write_data(
        path,
        data["value"].values,
        {name: data["shift"].values[row] for name, row in rows.items()},
        x=x,
        x_low=low,
        x_high=high,
        header={
            "System": words["system"].item(),
            "XY": f"{x_label} {y_label}" if x_label and y_label else "",
            # A reader must answer this remark, so the sources never stand in for the matrix unseen.
            "Note:": f"the covariance is in {matrix.name}" * has_matrix,
        },
        treatments={name: _treatment(data, row) for name, row in rows.items()},
    )
    jetscape.write_covariance(matrix, data["covariance"].values, path.name)


def _sources(data: xr.Dataset) -> dict[str, int]:
    """Return the rows of the sources that count for this data set, under distinct labels."""
    rows: dict[str, int] = {}
    for row, label in enumerate(data["source"].values.tolist()):
        if data["treatment"].values[row] != "ignore" and data["shift"].values[row].any():
            name = "_".join(label.split())
            rows[f"{name}_{len(rows)}" if name in rows else name] = row
    return rows


def _treatment(data: xr.Dataset, row: int) -> str:
    """Return how a source correlates, or '' if a supplied matrix has replaced it."""
    source = data[["source", "treatment", "length", "exponent", "data_set"]].isel(source=row)
    how = str(source["treatment"].item())
    if how == "length":
        how += f" {source['length'].item()!r} exponent {source['exponent'].item()!r}"
    if source["data_set"].item() != data["observable"].values[0]:
        how += f" shared source_{row}"
    return "" if how == "matrix" else how
