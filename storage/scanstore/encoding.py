"""A whole Dataset as the files of a zarr group, and back.

A fit stores some 150 small arrays, and zarr's asynchronous machinery takes 3 ms to write or read
each. So groups that are stored or loaded whole go through zarr's codecs directly. The files are
those of the zarr 3 specification, with xarray's conventions.
"""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr
from numcodecs import VLenUTF8, Zstd
from numpy.typing import NDArray

GROUP = {"zarr_format": 3, "node_type": "group", "attributes": {}}
FLAT_KEYS: Any = {"name": "default", "configuration": {"separator": "."}}  # no folder for a chunk

_MOST_POINTS_PER_CHUNK = 65_536
_CHUNK_BYTES = 1 << 20
_FILL: dict[str, Any] = {"f": "NaN", "c": ["NaN", "NaN"], "b": False, "i": 0, "u": 0}
_TEXT = "string"  # Text of a fixed width is not in the specification.

Node = dict[str, Any]  # The content of a `zarr.json`.


def points_per_chunk(columns: int) -> int:
    """Return how many points share a file. Their total is ignored, since a design can grow."""
    return int(np.clip(_CHUNK_BYTES // (8 * max(columns, 1)), 1, _MOST_POINTS_PER_CHUNK))


def encode(
    data: xr.Dataset, published: Mapping[str, Node], may_grow: bool
) -> tuple[dict[str, Node], dict[str, Callable[[], bytes]]]:
    """Return the nodes by name ("" is the group), and for each chunk's path what makes its bytes.

    An array that is `published` keeps its chunks, so that a reader can follow its growth.
    """
    variables, attributes = xr.conventions.encode_dataset_coordinates(data.drop_encoding())
    nodes: dict[str, Node] = {"": GROUP | {"attributes": _plain(attributes)}}
    chunks: dict[str, Callable[[], bytes]] = {}
    for key, variable in variables.items():
        if variable.dtype.kind in "mM":
            variable = xr.conventions.encode_cf_variable(variable)
        name, values = str(key), variable.to_numpy()
        if values.dtype.kind not in _FILL:
            values = values.astype(np.dtypes.StringDType(), copy=False)
        shape = _chunk_shape(published[name]) if name in published else _split(variable, may_grow)
        node = nodes[name] = _describe(variable, shape)
        for chunk, region in _regions(node):
            chunks[f"{name}/{chunk}"] = partial(_pack, values[region], node)
    return nodes, chunks


def decode(
    nodes: Mapping[str, Node],
    group: str,
    arrays: Iterable[str],
    read: Callable[[str], bytes | None],
) -> xr.Dataset:
    """Return a group in memory. `read` takes a chunk's path, and gives None if it is unwritten."""
    variables, group_attributes = {}, dict(nodes[group]["attributes"])
    coordinates = set(group_attributes.pop("coordinates", "").split())
    for path in arrays:
        name, node = path.rpartition("/")[2], nodes[path]
        values = _filled(node, node["shape"])
        for chunk, region in _regions(node):
            if (content := read(f"{path}/{chunk}")) is not None:
                part = values[region]
                part[...] = _unpack(content, node)[tuple(map(slice, part.shape))]
        if node["data_type"] == _TEXT:
            values = values.astype(np.dtypes.StringDType())
        attributes = dict(node["attributes"])
        attributes.pop("_FillValue", None)  # It is NaN wherever an older release wrote one.
        coordinates |= set(attributes.pop("coordinates", "").split())
        variable = xr.Variable(node.get("dimension_names") or (), values, attributes)
        if attributes.keys() & {"calendar", "dtype"}:
            variable = xr.conventions.decode_cf_variable(name, variable).load()
        variables[name] = variable
        coordinates |= {name} if variable.dims == (name,) else set()
    coords = {name: variables.pop(name) for name in list(variables) if name in coordinates}
    return xr.Dataset(variables, coords, group_attributes)


def _split(variable: xr.Variable, may_grow: bool) -> list[int]:
    """Choose chunks of about a megabyte. Those of a table of points hold whole points."""
    shape = [max(size, 1) for size in variable.shape]
    if "point" in variable.dims and variable.ndim <= 2:
        axis = variable.dims.index("point")
        points = points_per_chunk(math.prod(shape) // shape[axis])
        shape[axis] = points if may_grow else min(points, shape[axis])
        return shape
    for axis, size in enumerate(shape):
        pieces = -(-8 * math.prod(shape) // _CHUNK_BYTES)
        shape[axis] = -(-size // pieces)
    return shape


def _describe(variable: xr.Variable, chunk_shape: list[int]) -> Node:
    kind = variable.dtype.kind
    as_bytes = {"name": "bytes", "configuration": {"endian": "little"}}
    return {
        "shape": list(variable.shape),
        "data_type": variable.dtype.name if kind in _FILL else _TEXT,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk_shape}},
        "chunk_key_encoding": FLAT_KEYS,
        "fill_value": _FILL.get(kind, ""),
        "codecs": [
            as_bytes if kind in _FILL else {"name": "vlen-utf8", "configuration": {}},
            {"name": "zstd", "configuration": {"level": 1, "checksum": False}},
        ],
        "attributes": _plain(variable.attrs),
        "dimension_names": list(variable.dims),
        "zarr_format": 3,
        "node_type": "array",
    }


def _plain(attributes: Mapping[Any, Any]) -> Any:
    """Return attributes as they will be read back, with numpy's values as Python's."""
    return json.loads(json.dumps(dict(attributes), default=lambda value: value.tolist()))


def _chunk_shape(node: Node) -> list[int]:
    return list(node["chunk_grid"]["configuration"]["chunk_shape"])


def _regions(node: Node) -> Iterator[tuple[str, Any]]:
    """Yield the name of each chunk's file, and its part of the array."""
    steps = _chunk_shape(node)
    counts = (range(-(-size // step)) for size, step in zip(node["shape"], steps, strict=True))
    for place in product(*counts):
        region = (slice(i * step, (i + 1) * step) for i, step in zip(place, steps, strict=True))
        yield ".".join(["c", *map(str, place)]), (*region, ...)  # The dots keep a scalar an array.


def _dtype(node: Node) -> np.dtype[Any]:
    is_text = node["data_type"] == _TEXT
    return np.dtype(object) if is_text else np.dtype(node["data_type"]).newbyteorder("<")


def _filled(node: Node, shape: list[int]) -> NDArray[Any]:
    dtype = _dtype(node).newbyteorder("=")
    return np.full(shape, np.nan if dtype.kind in "fc" else node["fill_value"], dtype)


def _pack(values: NDArray[Any], node: Node) -> bytes:
    is_whole = list(values.shape) == (shape := _chunk_shape(node))
    if is_whole and node["data_type"] == _TEXT and (values == (word := values.item(0))).all():
        return _pack_repeated(word, values.size)
    if not is_whole:
        whole = _filled(node, shape)
        whole[tuple(map(slice, values.shape))] = values
        values = whole
    flat = np.ascontiguousarray(values, _dtype(node)).ravel()
    return bytes(Zstd(1).encode(VLenUTF8().encode(flat) if flat.dtype == object else flat))


@lru_cache(maxsize=4)
def _pack_repeated(word: str, count: int) -> bytes:
    """Text is slow to encode, and a large design repeats one word chunk after chunk."""
    return bytes(Zstd(1).encode(VLenUTF8().encode(np.full(count, word, dtype=object))))


def _unpack(content: bytes, node: Node) -> NDArray[Any]:
    raw, dtype = Zstd().decode(content), _dtype(node)
    flat = VLenUTF8().decode(raw) if dtype.kind == "O" else np.frombuffer(raw, dtype)
    return np.reshape(flat, _chunk_shape(node))
