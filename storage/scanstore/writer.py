"""The only code that changes a store. Every step leaves one that opens and resumes."""

import json
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import xarray as xr
import zarr
from zarr.abc.buffer import Buffer
from zarr.codecs import ZstdCodec
from zarr.storage import LocalStore

from scanstore.copies import Copies
from scanstore.encoding import FLAT_KEYS, GROUP, encode
from scanstore.integrity import ChunkList, StoreDamaged, checksum, intact
from scanstore.layout import (
    FORMAT_VERSION,
    INDEX,
    INDEX_BACKUP,
    WRITING_THREADS,
    StoreError,
    StorePath,
    is_chunk,
    nodes,
    read_index,
    refuse_to_write_remote,
    run_folder,
    write_durably,
    write_synchronised,
)
from scanstore.lock import Lock

_LARGE_BYTES = 4 << 20
_PRECIOUS, _WITH_AXES = ("design/", "axes/"), ("batches/", "added/", "media/")
_LASTING = (*_PRECIOUS, *_WITH_AXES, "checks/", "events/", "failures/")


class _WritableStore(LocalStore):
    """zarr's own writes are atomic, but a crash of the node could leave a chunk empty."""

    def __init__(self, writer: "Writer") -> None:
        super().__init__(writer.path)
        self._writer = writer

    async def get(self, key: str, *options: Any, **named: Any) -> Buffer | None:
        value = await super().get(key, *options, **named)
        content = None if value is None else value.to_bytes()
        if is_chunk(key) and not self._writer.holds(key, content):
            raise StoreDamaged.of(self.root, [key])
        return value

    async def set(self, key: str, value: Buffer) -> None:
        self._writer.put(key, value.to_bytes())

    async def delete(self, key: str) -> None:
        """zarr deletes a chunk that holds nothing but the fill value."""
        if (self.root / key).exists():
            self._writer.discard([key])


class Writer:
    """Changes a locked store. Get one from `writing`."""

    def __init__(self, path: Path, lock: Lock) -> None:
        self.path, self.lock, self._staging = path, lock, _staging(path)
        shutil.rmtree(self._staging, ignore_errors=True)
        self._staging.mkdir()
        if not path.exists() or (path.is_dir() and not any(path.iterdir())):
            empty = _index({"format_version": FORMAT_VERSION, "stages": {}, "unsealed": []}, {})
            write_durably(self._staging / "new" / INDEX, empty, self._staging)
            (self._staging / "new").replace(path)
        index = read_index(path)
        self.attributes: dict[str, Any] = index["attributes"]
        self._nodes, self._is_backed_up = nodes(index), False
        # From here on the checksums are those of the files, also where the index lags behind.
        stored = ChunkList.of(self.attributes)
        self._chunks = ChunkList(stored.checksums, [])
        for node in self._nodes:
            if f"{node}/".startswith(tuple(stored.unsealed)):
                self._list_chunks(node)

    def has(self, group: str) -> bool:
        return group in self._nodes

    def is_axis(self, path: str) -> bool:
        """Tell whether an array is the coordinate of a dimension."""
        return _is_axis(path, self._nodes[path])

    def group_attributes(self, group: str) -> dict[str, Any]:
        return dict(self._nodes[group]["attributes"])

    def commit(self, groups: Mapping[str, xr.Dataset] | None = None, **attributes: Any) -> None:
        """Publishes groups and root attributes in one step.

        A group that is already published may only grow along `point`; `withdraw` any other first.
        """
        added: dict[str, Any] = {}
        for group, data in sorted((groups or {}).items()):
            self._clear_unpublished(group, added)
            added |= self._write(group, data)
        if any(path.startswith(_PRECIOUS + _WITH_AXES) for path in added) or not self._is_backed_up:
            self._copies().update(_precious(self._nodes | added))
            self._is_backed_up = True
        self._chunks.unsealed = []
        self._publish(self._nodes | added, attributes)

    def withdraw(self, groups: Iterable[str], **attributes: Any) -> None:
        """Removes groups, with all below them; readers lose sight of them first."""
        gone = tuple(f"{group}/" for group in groups)
        kept = {path: node for path, node in self._nodes.items() if not f"{path}/".startswith(gone)}
        checksums = self._chunks.checksums
        self._chunks.checksums = {k: v for k, v in checksums.items() if not k.startswith(gone)}
        self._publish(kept, attributes)
        for group in gone:
            shutil.rmtree(self.path / group, ignore_errors=True)

    def array(
        self,
        path: str,
        sizes: Mapping[str, int],
        chunks: Sequence[int],
        dtype: str = "float64",
    ) -> zarr.Array[Any]:
        """An array in a published group, to be filled in place; NaN until then. Never shrinks."""
        store, shape = _WritableStore(self), tuple(sizes.values())
        if path in self._nodes:
            array = zarr.open_array(store, path=path, mode="r+")
            if (grown := tuple(map(max, shape, array.shape))) != array.shape:
                array.resize(grown)
        else:
            array = zarr.create_array(
                store,
                name=path,
                shape=shape,
                chunks=tuple(chunks),
                dtype=dtype,
                fill_value=np.nan if dtype.startswith("float") else 0,
                dimension_names=list(sizes),
                chunk_key_encoding=FLAT_KEYS,
                compressors=ZstdCodec(checksum=True),
                overwrite=True,
            )
        self._publish(self._nodes | {path: _load(self.path / path / INDEX)}, {})
        return array

    def put(self, key: str, content: bytes) -> None:
        """Write one file of an array. The next `commit` seals the array again."""
        if is_chunk(key):
            self._unseal(key.rpartition("/")[0])
        write_durably(self.path / key, content, self._staging)
        if is_chunk(key):
            self._chunks.checksums[key] = checksum(content)

    def holds(self, key: str, content: bytes | None) -> bool:
        """Tell whether this is what was written as a chunk. None stands for no file."""
        return self._chunks.is_sound(key, content)

    def repair(self, reads_events: bool = False) -> list[str]:
        """Check every file, restore those that have a copy, and return the others that are lost.

        Kept events can be terabytes, so without `reads_events` their files are read only if they
        have the wrong size or are newer than the index.
        """
        index = _index(self.attributes, self._nodes)
        return self._copies().repair(
            self._nodes, index, "checksums" in self.attributes, reads_events
        )

    def discard(self, keys: Iterable[str], **attributes: Any) -> None:
        """Turn damaged chunks into unwritten ones."""
        for key in keys:
            (self.path / key).unlink(missing_ok=True)
            self._chunks.checksums.pop(key, None)
        self.commit(**attributes)

    def seal(self) -> None:
        """Record the checksums of the arrays that were being filled."""
        if self._chunks.unsealed:
            self.commit()

    def _unseal(self, node: str) -> None:
        if f"{node}/" not in self._chunks.unsealed:
            self._chunks.unsealed.append(f"{node}/")
            self._publish(self._nodes, {})

    def _list_chunks(self, node: str) -> None:
        for file in sorted((self.path / node).glob("c*")):
            if file.is_file():
                content, key = file.read_bytes(), f"{node}/{file.name}"
                self._chunks.checksums[key] = checksum(content) if intact(content) else "0"

    def _copies(self) -> Copies:
        return Copies(self.path, self._chunks, self._staging)

    def _clear_unpublished(self, group: str, added: dict[str, Any]) -> None:
        """Makes the groups down to `group`, over whatever a killed driver left there."""
        parts = group.split("/")
        for path in ("/".join(parts[: depth + 1]) for depth in range(len(parts))):
            if path not in self._nodes and path not in added:
                shutil.rmtree(self.path / path, ignore_errors=True)
                if path != group:
                    write_durably(self.path / path / INDEX, _dump(GROUP), self._staging)
                    added[path] = GROUP

    def _write(self, group: str, data: xr.Dataset) -> dict[str, Any]:
        """Put a group's files in their place, and return its nodes by path."""
        paths = {str(name): f"{group}/{name}" for name in data.variables}
        published = {name: self._nodes[path] for name, path in paths.items() if self.has(path)}
        described, chunks = encode(data, published, may_grow=group == "design")
        added = {paths.get(name, group): node for name, node in described.items()}
        # The chunks come first, so that an array's shape grows only once they are there.
        files = {f"{group}/{key}": make for key, make in chunks.items()}
        files |= {f"{path}/{INDEX}": partial(_dump, node) for path, node in added.items()}
        # A result that a crash of the node has cut short fails its checksum, and is made again.
        write = write_synchronised if f"{group}/".startswith(_LASTING) else Path.write_bytes
        staged = {key: f"{self._staging}/{uuid4().hex}" for key in files}

        def stage(key: str) -> str:
            write(Path(staged[key]), content := files[key]())
            return checksum(content)

        with ThreadPoolExecutor(WRITING_THREADS) as threads:
            is_slow = write is write_synchronised or data.nbytes > _LARGE_BYTES
            checksums = dict(
                zip(files, (threads.map if is_slow else map)(stage, files), strict=True)
            )
        if group in self._nodes:
            self._unseal(group)
        self.lock.check()
        for path in added:
            (self.path / path).mkdir(exist_ok=True)
        for key, file in staged.items():
            Path(file).replace(self.path / key)
        self._chunks.checksums |= {key: checksums[key] for key in filter(is_chunk, files)}
        return added

    def _publish(self, listed: dict[str, Any], attributes: Mapping[str, Any]) -> None:
        own = {"format_version": FORMAT_VERSION, **vars(self._chunks)}
        updated = self.attributes | json.loads(_dump({**attributes, **own}))
        if listed != self._nodes or _dump(updated) != _dump(self.attributes):
            content = _index(updated, listed)
            self.lock.check()
            for name in (INDEX_BACKUP, INDEX):
                write_durably(self.path / name, content, self._staging)
            self.attributes, self._nodes = updated, listed


@contextmanager
def writing(store: StorePath) -> Iterator[Writer]:
    """Locks a store, and creates it if need be."""
    refuse_to_write_remote(store)
    path = Path(store).resolve()
    if path.exists() and (path.is_file() or any(path.iterdir())):
        read_index(store)  # refuse someone else's files before making anything beside them
    with Lock(path) as lock:
        writer = Writer(path, lock)
        try:
            yield writer
        finally:
            with suppress(OSError, StoreError):  # An unsealed store is as good as a killed one.
                writer.seal()


def _precious(listed: Mapping[str, Any]) -> set[str]:
    """Return the arrays of the design, and the axes that give the batches their meaning."""
    return {
        path
        for path, node in listed.items()
        if path.startswith(_PRECIOUS) or (path.startswith(_WITH_AXES) and _is_axis(path, node))
    }


def _is_axis(path: str, node: Mapping[str, Any]) -> bool:
    return node.get("dimension_names") == [path.rpartition("/")[2]]


def _staging(store: Path) -> Path:
    return run_folder(store) / "staging"


def _load(file: Path) -> Any:
    return json.loads(file.read_bytes())


def _dump(content: Any) -> bytes:
    return json.dumps(content).encode()


def _index(attributes: Mapping[str, Any], listed: Mapping[str, Any]) -> bytes:
    # zarr nests the flat list by runs of equal parents, so siblings must stand together.
    order = sorted(listed, key=lambda path: (path.count("/"), path.split("/")))
    metadata = {path: listed[path] for path in order}
    consolidated = {"kind": "inline", "must_understand": False, "metadata": metadata}
    return _dump(GROUP | {"attributes": attributes, "consolidated_metadata": consolidated})
