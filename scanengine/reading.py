"""Read a store for a report or a verdict."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import xarray as xr

from scanengine.errors import RunError
from scanengine.figures.results import Results
from scanstore.layout import StoreError, StorePath, attributes, nodes, read_index
from scanstore.reading import load_groups

_UNREAD = ("batches", "checks", "spectra")
# Their covariances grow as the square of the bins, and a report needs only a little of each.
_WITH_MATRICES, _MATRIX_BYTES = ("measurements", "predictions", "discrepancy"), 64 << 20
_ATTEMPTS = 3
_SMALL_BYTES = 8 << 20


def read_results(path: StorePath, only: Sequence[str] = (), lazily: bool = False) -> Results:
    """Return the groups that a report needs, or `only` those named. Media are read lazily.

    So is any large group with `lazily`, which suits a store that no other process is changing.
    """
    for _ in range(_ATTEMPTS):  # A running driver may withdraw a stage while it is read.
        index = read_index(path)
        attrs, listed = index["attributes"], nodes(index)
        names = [name for name, node in listed.items() if node["node_type"] == "group"]
        wanted = [n for n in names if (n in only if only else not n.startswith(_UNREAD))]
        most = dict.fromkeys(wanted, _SMALL_BYTES if lazily else math.inf)
        most |= {n: _MATRIX_BYTES for n in wanted if n in _WITH_MATRICES and not (only or lazily)}
        most |= {name: 0 for name in wanted if name.startswith("media")}
        try:
            groups = load_groups(path, most, index)
        except StoreError:
            if _is_unchanged(path, attrs):
                raise
            continue
        if _is_unchanged(path, attrs):
            layouts = _layouts({name: listed[name]["attributes"] for name in names})
            return Results(Path(path), attrs, _with_inherited_axes(groups), layouts)
    raise RunError(f"{path} keeps changing while it is read. Try again in a moment.")


def results_of(tree: xr.DataTree, path: Path) -> Results:
    """Return the results in an opened store, whose values are read when they are used."""
    below = {node.path.strip("/"): node for node in tree.descendants}
    groups = {name: n.to_dataset() for name, n in below.items() if not name.startswith(_UNREAD)}
    layouts = _layouts({name: node.attrs for name, node in below.items()})
    return Results(path, {str(key): value for key, value in tree.attrs.items()}, groups, layouts)


def _layouts(attrs: Mapping[str, Mapping[Any, Any]]) -> dict[str, Any]:
    tables = (own for group, own in attrs.items() if group.startswith("batches"))
    return {name: layout for table in tables for name, layout in table.get("layouts", {}).items()}


def _is_unchanged(path: StorePath, before: dict[str, Any]) -> bool:
    now = attributes(path).get("stages", {})
    return all(now.get(stage) == record for stage, record in before.get("stages", {}).items())


def _with_inherited_axes(groups: dict[str, xr.Dataset]) -> dict[str, xr.Dataset]:
    """Give each group the axes of the one above it, as a DataTree does."""
    for name in sorted(groups):
        if (parent := groups.get(name.rpartition("/")[0])) is not None:
            groups[name] = groups[name].assign_coords(
                {key: parent[key].variable for key in parent.indexes}
            )
    return groups
