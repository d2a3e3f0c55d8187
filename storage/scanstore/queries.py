"""An observable as a lazy, labelled array: over a grid, over all points, or at one of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Literal
from urllib.parse import unquote

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from scanstore.layout import StoreError, StorePath, nodes, read_index
from scanstore.parameters import GRID_INDEX, coordinate, parameter_columns
from scanstore.reading import batch_groups, open_array, open_group

Variable = Literal["value", "error"]

_HEAD = 4  # The columns of a batch that come before its outputs.


def grid(
    store: StorePath, observable: str | None = None, variable: Variable = "value"
) -> xr.DataArray:
    """Open an observable of a grid, with a dimension for each parameter and then its own.

    Only the chunks of the points that are selected are ever read. A point that failed is NaN.

    Args:
        store: The store's folder, or a zip file or URL of it.
        observable: Its name, which may be left out if there is only one.
        variable: `value`, or `error` for its statistical standard deviation.
    """
    source = _source(store, observable, variable)
    if "grid" not in nodes(read_index(store)):
        fix = "Use scanstore.outputs for all points, or scanstore.nearest for one."
        raise StoreError(store, "the design is not a grid", fix)
    cells = open_group(store, "grid")[GRID_INDEX]
    return source.labelled(open_array(store, f"grid/{GRID_INDEX}"), cells.dims, cells.coords)


def outputs(
    store: StorePath, observable: str | None = None, variable: Variable = "value"
) -> xr.DataArray:
    """Open an observable of any design, along `point` and then its own dimensions.

    Args:
        store: The store's folder, or a zip file or URL of it.
        observable: Its name, which may be left out if there is only one.
        variable: `value`, or `error` for its statistical standard deviation.

    Returns:
        A lazy array, in which each parameter is a coordinate of `point`.
    """
    return _along_points(_source(store, observable, variable), open_group(store, "design"))


def nearest(store: StorePath, observable: str | None = None, /, **values: Any) -> xr.DataArray:
    """Open an observable at the design point that is nearest to some values of the parameters.

    Distances are in units of each parameter's range, and in the logarithm on a log scale.

    Args:
        store: The store's folder, or a zip file or URL of it.
        observable: Its name, which may be left out if there is only one.
        **values: The wanted value of each parameter. Words must be equal, and a parameter that is
            left out does not count.

    Returns:
        A lazy array, whose coordinates include the point's index and its parameters.
    """
    design = open_group(store, "design").load()
    columns, squares = parameter_columns(design), np.zeros(design.sizes["point"])
    for name, wanted in values.items():
        if name not in columns:
            fix = f"It has {', '.join(columns)}."
            raise StoreError(store, f"there is no parameter '{name}'", fix)
        try:
            squares += _distances(design, name, wanted) ** 2
        except (TypeError, ValueError):
            words = design.attrs.get("words", {}).get(name)
            fix = f"Give one of {words}." if words else "Give a finite number on its scale."
            raise StoreError(store, f"{name} cannot be {wanted!r}", fix) from None
    if not values or np.isinf(squares.min()):
        fix = f"Give values for some of {', '.join(columns)}, with words that were simulated."
        raise StoreError(store, f"no point is near {values}", fix)
    found = _along_points(_source(store, observable, "value"), design)
    return found.isel({found.dims[0]: squares.argmin()})


def _distances(design: xr.Dataset, name: str, wanted: Any) -> NDArray[Any]:
    side = design.sel(parameter=name)
    numbers = side["value"].to_numpy()
    if words := design.attrs.get("words", {}).get(name):
        shown = coordinate(range(len(words)), name, design.attrs).tolist()
        return np.where(numbers == (words if wanted in words else shown).index(wanted), 0, np.inf)
    scale: Any = np.log if side["log"] else np.asarray
    with np.errstate(all="ignore"):
        place, low, high = scale([float(wanted), side["low"].item(), side["high"].item()])
    if not np.isfinite(place):
        raise ValueError(wanted)
    return np.asarray((scale(numbers) - place) / (high - low))


def _along_points(source: "_Source", design: xr.Dataset) -> xr.DataArray:
    columns, index = parameter_columns(design), np.arange(design.sizes["point"])
    dim = _free_name("point", {*columns, *source.dims, *source.coords})
    coords = {name: (dim, column) for name, column in columns.items()}
    return source.labelled(index, (dim,), {dim: index} | coords)


@dataclass(frozen=True)
class _Source:
    """An observable lies flat in the last dimension of a stored `array`, from column `start`."""

    name: str
    array: Any
    start: int
    shape: tuple[int, ...]
    dims: tuple[str, ...]
    coords: Mapping[Any, Any]
    attrs: Mapping[Any, Any]

    def labelled(self, index: Any, dims: Any, coords: Mapping[Any, Any]) -> xr.DataArray:
        """Return it at the points in `index`, an array with these `dims` and `coords`."""
        data = indexing.LazilyIndexedArray(_AtPoints(self, index))
        values = xr.Variable((*dims, *self.dims), data, dict(self.attrs))
        return xr.DataArray(values, {**coords, **self.coords}, name=self.name)


class _AtPoints(BackendArray):
    """Looks up which points a selection holds, and reads their rows alone."""

    def __init__(self, source: _Source, index: Any) -> None:
        self._source, self._index = source, index
        self.shape, self.dtype = (*index.shape, *source.shape), np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        source, split = self._source, self._index.ndim
        parts = [np.arange(size)[part] for size, part in zip(self.shape, key, strict=True)]
        shape = [len(part) for part in parts if np.ndim(part)]
        if 0 in shape:
            return np.empty(shape)
        points = np.ravel(getattr(self._index, "oindex", self._index)[key[:split]])
        own = np.ix_(*map(np.atleast_1d, parts[split:]))
        columns = source.start + np.ravel(np.ravel_multi_index(own, source.shape) if own else 0)
        span, middle = slice(columns.min(), columns.max() + 1), (0,) * (source.array.ndim - 2)
        values = np.full((len(points), len(columns)), np.nan)
        if (there := points < source.array.shape[0]).any():  # The table may have yet to grow.
            values[there] = source.array.oindex[points[there], *middle, span][
                :, columns - span.start
            ]
        return values.reshape(shape)


def _source(store: StorePath, observable: str | None, variable: Variable) -> _Source:
    """Find an observable in `/predictions`, or in the batches of a function that is still run."""
    listed, bins = nodes(read_index(store)), {}
    if variable not in ("value", "error"):
        raise StoreError(store, f"there is no variable '{variable}'", "Give value or error.")
    batches = listed.get("batches", {}).get("attributes", {})
    is_early = "predictions" not in listed and "batches/sums" in listed
    if is_early and batches.get("deterministic") and variable == "value":
        sizes, array = dict(sorted(batches["histograms"].items())), "batches/sums"
        starts = _HEAD + np.cumsum([0, *sizes.values()])
    elif "predictions" in listed:
        names = np.asarray(open_array(store, "predictions/observable")[:])
        starts = np.r_[0, 1 + np.flatnonzero(names[1:] != names[:-1]), len(names)]
        sizes = dict(zip(names[starts[:-1]].tolist(), np.diff(starts).tolist(), strict=True))
        array = f"predictions/{variable}"
        bins = {key: open_array(store, f"predictions/{key}") for key in ("x", "x_low", "x_high")}
    else:
        raise StoreError(store, "there are no predictions yet", "See scan status.")
    name = next(iter(sizes)) if observable is None and len(sizes) == 1 else observable
    if name is None or name not in sizes:
        found = f"there is no observable '{name}'" if name else "there are several observables"
        raise StoreError(store, found, f"Name one of {', '.join(sizes)}.")
    start, size = int(starts[list(sizes).index(name)]), sizes[name]
    x = {key: np.asarray(column[start : start + size]) for key, column in bins.items()}
    return _Source(name, open_array(store, array), start, *_own_axes(store, listed, name, size, x))


def _own_axes(
    store: StorePath, listed: dict[str, Any], name: str, size: int, x: dict[str, NDArray[Any]]
) -> tuple[tuple[int, ...], tuple[str, ...], Mapping[Any, Any], Mapping[Any, Any]]:
    """Return an observable's own shape, dimensions, coordinates and attributes."""
    taken = set(np.asarray(open_array(store, "design/parameter")[:]).tolist())
    has_x = bool(x) and (np.isfinite(x["x_low"]).any() or (x["x"] != np.arange(size)).any())
    for group in batch_groups(store).values():
        layout = listed[group]["attributes"].get("layouts", {}).get(name)
        if layout and prod(shape := tuple(layout["shape"])) == size:  # `x_range` may have cut it.
            dims = layout["dims"] or [_free_name(f"dim_{i}", taken) for i in range(len(shape))]
            axes = open_group(store, layout["axes"]).load() if layout["axes"] else xr.Dataset()
            axes = axes.rename({key: unquote(str(key)) for key in axes.coords if "%" in str(key)})
            return shape, tuple(dims), axes.coords, axes.attrs
    if not has_x:
        return (size,), (_free_name("bin", taken),), {}, {}
    dim = _free_name("x", taken)
    known = {key: column for key, column in x.items() if np.isfinite(column).any()}
    return (size,), (dim,), {_free_name(k, taken): (dim, v) for k, v in known.items()}, {}


def _free_name(name: str, taken: set[Any]) -> str:
    """Return a name that no parameter has."""
    return _free_name(f"{name}_", taken) if name in taken else name
