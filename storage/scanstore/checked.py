"""Access to a store's files, with every chunk compared with the store's list as it is read."""

import asyncio
import json
from pathlib import Path
from typing import Any

from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest
from zarr.buffer import default_buffer_prototype
from zarr.storage import LocalStore

from scanstore.integrity import ChunkList, StoreDamaged, content_of
from scanstore.layout import INDEX, StorePath, is_chunk, nodes, read_index, remote_errors
from scanstore.remote import is_remote, mount, read_remote


class CheckedStore(LocalStore):
    """Reads a store as its index describes it. If `lenient`, damaged chunks count as unwritten."""

    def __init__(
        self,
        root: StorePath,
        *,
        read_only: bool = True,
        lenient: bool = False,
        index: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(Path(root).absolute(), read_only=read_only)
        index = index or read_index(root)
        self.chunks, self._lenient = ChunkList.of(index["attributes"]), lenient
        self._address = root if is_remote(root) else self.root
        self.nodes: dict[str, Any] = {"": index} | nodes(index)

    async def get(
        self,
        key: str,
        prototype: BufferPrototype | None = None,
        byte_range: ByteRequest | None = None,
    ) -> Buffer | None:
        assert byte_range is None, "a store has no shards"
        node, _, name = key.rpartition("/")
        if name == INDEX and node in self.nodes:
            content: bytes | None = json.dumps(self.nodes[node]).encode()
        else:
            content = await asyncio.to_thread(self.read, key)
        buffer = (prototype or default_buffer_prototype()).buffer
        return None if content is None else buffer.from_bytes(content)

    def read(self, key: str) -> bytes | None:
        """Return a file's content, or None if it was never written."""
        for _ in range(3):
            content = self._fetch(key)
            if not is_chunk(key) or self.chunks.is_sound(key, content):
                return content
            # A driver may have replaced the chunk since the index was read.
            self.chunks = ChunkList.of(read_index(self._address)["attributes"])
        if self._lenient:
            return None
        raise StoreDamaged.of(self._address, [key])

    def _fetch(self, key: str) -> bytes | None:
        return content_of(self.root / key)


class CheckedRemote(CheckedStore):
    """Reads a store in a zip file or at a URL. The index has all metadata, so nothing is listed."""

    _mounted: tuple[Any, str] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_mounted": None}  # Another process opens the file for itself.

    async def _open(self, *, mode: Any = None) -> None:
        self._is_open = True

    def _fetch(self, key: str) -> bytes | None:
        try:
            with remote_errors(self._address):
                mounted = self._mounted = self._mounted or mount(self._address, INDEX)
                return read_remote(*mounted, key)
        except FileNotFoundError:
            return None
