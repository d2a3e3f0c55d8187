"""Points whose coordinates carry names, in any of the containers that users hold them in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from scanengine.errors import InputError


class ArrayError(InputError, ValueError):
    """A mistake in an array. scikit-learn's users and tools expect a `ValueError`."""


def by_name(points: Any, names: Sequence[str], where: str, optional: Sequence[str] = ()) -> Any:
    """Put labelled coordinates along the last axis, in the order of `names`.

    The `optional` names are left out unless all of them are there. Points without labels are
    returned as they are.
    """
    for axis in ("parameter", "quantity"):  # These label the parameters in a store.
        if axis in getattr(points, "dims", ()) and not isinstance(points, Mapping):
            points = points.to_dataset(axis)
    given = _labels(points)
    if not any(isinstance(label, str) for label in given):
        return points
    if not all(name in given for name in optional):
        names = [name for name in names if name not in optional]
    for name in names:
        if (count := given.count(name)) != 1:
            found = (
                f"has {count or 'no'} columns named '{name}', among {', '.join(map(str, given))}"
            )
            raise ArrayError(where, found, f"give one for each of {', '.join(names)}")
    columns = np.broadcast_arrays(*(np.asarray(points[name]) for name in names))
    if any(column.dtype.kind not in "fiu" for column in columns):
        columns = tuple(column.astype(object) for column in columns)
    return np.stack(columns, axis=-1)


def _labels(points: Any) -> list[Any]:
    """Return the labels of a mapping, a table, one row of a table, or a record array."""
    if hasattr(points, "keys"):
        return list(points.keys())
    fields = getattr(getattr(points, "dtype", None), "names", None) or ()
    return list(getattr(points, "column_names", getattr(points, "columns", fields)))
