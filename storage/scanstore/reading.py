"""Lazy reading. Nothing is locked, and no code from the store is run, and damage is an error."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from scanstore.layout import StoreError, StorePath, nodes, read_index
from scanstore.parameters import parameter_columns
from scanstore.remote import is_remote

if TYPE_CHECKING:  # imported on use, so that a status costs neither
    import numpy as np
    import xarray as xr
    import zarr
    from numpy.typing import NDArray


def groups(store: StorePath) -> list[str]:
    """Return the paths of all published groups."""
    return [path for path, node in nodes(read_index(store)).items() if node["node_type"] == "group"]


def open_tree(store: StorePath) -> "xr.DataTree":
    """Open a whole store. Values are read, and checked for damage, when they are used.

    Args:
        store: The store's folder, or a zip file or URL of it.

    Returns:
        A DataTree with a node for each group, such as `posterior` and `predictions`.
    """
    import xarray as xr

    return xr.open_datatree(_checked(store), engine="zarr")


def open_group(store: StorePath, group: str) -> "xr.Dataset":
    """Open one group of a store. Values are read, and checked for damage, when they are used.

    Args:
        store: The store's folder, or a zip file or URL of it.
        group: The group's path, such as `posterior` or `closure/chosen`.

    Raises:
        StoreError: There is no such group. The message lists those that exist.
    """
    files = _checked(store)
    _arrays(store, files.nodes, group.strip("/"))
    return _open(files, group)


def load_groups(
    store: StorePath,
    paths: Iterable[str] | Mapping[str, float],
    index: dict[str, Any] | None = None,
) -> dict[str, "xr.Dataset"]:
    """Read whole groups into memory, as the store's present or a given `index` describes them.

    `paths` may give each group its most bytes. One that is larger is only opened.
    """
    from scanstore.encoding import decode

    files, loaded = _checked(store, index=index), {}
    for group in paths:
        arrays = _arrays(store, files.nodes, group)
        size = 8 * sum(math.prod(files.nodes[path]["shape"]) for path in arrays)
        if isinstance(paths, Mapping) and size > paths[group]:
            loaded[group] = _open(files, group)
        else:
            loaded[group] = decode(files.nodes, group, arrays, files.read)
    return loaded


def _open(files: Any, group: str) -> "xr.Dataset":
    import xarray as xr

    # Given only the engine's name, xarray would first search all installed packages for engines.
    return xr.open_dataset(files, engine=xr.backends.ZarrBackendEntrypoint, group=group)


def _arrays(store: StorePath, listed: Mapping[str, Any], group: str) -> list[str]:
    """Return the paths of a group's arrays, and refuse a group that is not there."""
    if not group or listed.get(group, {}).get("node_type") != "group":
        fix = f"It has {', '.join(groups(store)) or 'nothing yet'}; see scan status."
        raise StoreError(store, f"there is no /{group}", fix)
    return [p for p, node in listed.items() if "shape" in node and p.rpartition("/")[0] == group]


def open_array(store: StorePath, path: str, lenient: bool = False) -> "zarr.Array[Any]":
    """Open one array without the cost of xarray. If `lenient`, damaged chunks read as NaN."""
    import zarr

    return zarr.open_array(_checked(store, lenient), path=path, mode="r", zarr_format=3)


def _checked(store: StorePath, lenient: bool = False, index: dict[str, Any] | None = None) -> Any:
    from scanstore.checked import CheckedRemote, CheckedStore

    return (CheckedRemote if is_remote(store) else CheckedStore)(
        store, lenient=lenient, index=index
    )


def predictions(store: StorePath, observable: str | None = None) -> "xr.Dataset":
    """Open the simulator's predictions at the design points.

    Args:
        store: The store's folder, or a zip file or URL of it.
        observable: The name of one observable. By default the bins of all are given.

    Returns:
        A lazy Dataset with `value` and `error(point, bin)`, and with each parameter as a
        coordinate of `point`.
    """
    table, design = open_group(store, "predictions"), open_group(store, "design")
    if observable is not None:
        names = table["observable"].to_numpy()
        if observable not in names:
            fix = f"It has {', '.join(dict.fromkeys(names))}."
            raise StoreError(store, f"there is no observable '{observable}'", fix)
        table = table.isel(
            bin=names == observable, bin_other=names == observable, missing_dims="ignore"
        )
    columns = parameter_columns(design).items()
    return table.assign_coords({k: ("point", v) for k, v in columns if k not in table.variables})


def batch_groups(store: StorePath) -> dict[str, str]:
    """Return, for each system in `store`, the path of the group with its raw sums."""
    listed = nodes(read_index(store))
    paths = [p for p in listed if p.split("/")[0] == "batches" and f"{p}/sums" in listed]
    return {listed[path]["attributes"]["system"]: path for path in paths}


def finished(
    array: "zarr.Array[Any]", shape: Sequence[int], columns: int | list[int] = 0
) -> "NDArray[np.bool_]":
    """Mark which (point, stratum, batch) of `shape` hold a batch; those beyond the array do not.

    A list of `columns` gives a further axis, which tells whether each of them is filled.
    """
    import numpy as np

    done = np.zeros((*shape, *np.shape(columns)), dtype=bool)
    points, strata, batches = map(min, shape, array.shape)
    picked = columns if isinstance(columns, int) else np.array(columns)
    step = array.chunks[0] * max(1, 32 * array.chunks[2] // array.shape[2])
    for start in range(0, points, step):
        region = (slice(start, min(start + step, points)), slice(strata), slice(batches))
        done[region] = ~np.isnan(array.oindex[(*region, picked)])
    return done


def point_batches(store: StorePath, point: int, system: str | None = None) -> "xr.DataArray":
    """Open the raw sums of one design point's batches, reading only that point's chunks.

    Args:
        store: The store's folder, or a zip file or URL of it.
        point: The index of the design point, from 0.
        system: The name of the collision system, which is needed if there are several.

    Returns:
        The array `sums(stratum, batch, column)`. A batch that has not run is NaN.
    """
    paths = batch_groups(store)
    name = system or (next(iter(paths)) if len(paths) == 1 else None)
    if name not in paths:
        raise StoreError(store, f"the systems with batches are {list(paths)}", "Name one of them.")
    return open_group(store, paths[name])["sums"].isel(point=point)
