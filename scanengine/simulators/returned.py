"""What a user's function returns, as named arrays of real numbers."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

PLAIN_NUMBERS = frozenset({float, int, bool, np.float64})
_ADVICE = "Return a number, an array, an xarray object, or a mapping of names to those"


def observables(result: Any, parameters: Collection[str]) -> dict[str, Any]:
    """Return a float, array or DataArray for each name. A bare result is the observable `y`."""
    if type(result) in PLAIN_NUMBERS:
        return {"y": float(result)}
    named = result if isinstance(result, dict | Mapping) else {"y": result}
    return {name: _numbers(name, value, parameters) for name, value in named.items()}


def _numbers(name: Any, value: Any, parameters: Collection[str]) -> Any:
    if not isinstance(name, str):
        raise TypeError(f"the function returned the key {name!r}. Name each observable with text")
    if type(value) in PLAIN_NUMBERS:
        return float(value)
    array = np.asanyarray(value)
    if array.dtype.kind == "c":
        raise TypeError(f"'{name}' is complex. Return its real and imaginary parts by two names")
    is_real = array.dtype.kind in "biuf" or (
        array.dtype.kind == "O" and all(hasattr(each, "__float__") for each in array.flat)
    )
    if not (is_real and array.size):
        raise TypeError(f"the function returned {repr(value)[:60]} for '{name}'. {_ADVICE}")
    array = array.astype(float, copy=False)
    if type(array) is not np.ndarray:  # A masked value is missing, and units are left behind.
        array = np.asarray(np.ma.filled(array, np.nan))
    if hasattr(value, "iloc") and any(map(_has_labels, value.axes)):
        return _labelled(name, _from_pandas(array, value.axes), parameters)
    return _labelled(name, value.copy(data=array), parameters) if _is_xarray(value) else array


def _has_labels(axis: Any) -> bool:
    """Tell whether an index of pandas says more than the number that a row once had."""
    return axis.name is not None or axis.dtype.kind not in "iu"


def _from_pandas(array: Any, axes: list[Any]) -> Any:
    """Keep the labels of a series or data frame, so that another order of them is noticed."""
    import xarray as xr

    usual = ("index", "columns")
    dims = [usual[i] if axis.name is None else str(axis.name) for i, axis in enumerate(axes)]
    pairs = zip(dims, axes, strict=True)
    coords = {dim: axis.to_numpy() for dim, axis in pairs if _has_labels(axis)}
    return xr.DataArray(array, coords, dims)


def _is_xarray(value: Any) -> bool:
    return hasattr(value, "coords") and hasattr(value, "dims")


def _labelled(name: str, value: Any, parameters: Collection[str]) -> Any:
    """Drop the coordinates that only repeat a parameter's value, and refuse what cannot be kept."""
    value = value.drop_vars([k for k, v in value.coords.items() if k in parameters and not v.dims])
    for key in {*value.dims, *value.coords} & {*parameters}:
        raise ValueError(f"'{name}' has an axis '{key}', which is also a parameter. Rename one")
    for key in (key for key, each in value.coords.items() if each.dtype.kind in "mM"):
        raise TypeError(f"the coordinate '{key}' of '{name}' holds times. Give numbers or text")
    return value
