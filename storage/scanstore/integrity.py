"""The list of a store's chunks with their checksums, by which a lost or damaged file is noticed.

zarr itself reads a missing chunk as NaN or zero, without a word. The list is part of the index.
An array that is being filled is *unsealed*: its chunks may be newer than the list, so they are
judged by whether they decompress. A store of format 1 has no list, and is unsealed as a whole.
"""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from scanstore.layout import (
    INDEX,
    StoreError,
    StorePath,
    despite_stale_handles,
    nodes,
    read_index,
    remote_errors,
)
from scanstore.remote import is_remote, is_zip, mount

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class StoreDamaged(StoreError):
    """Files of a store are missing or damaged."""

    @classmethod
    def of(cls, store: StorePath, keys: Iterable[str]) -> Self:
        fix = "Run scan submit, which makes them again, and keep the store from scratch purges."
        if is_remote(store):
            fix = "Copy or pack it again, or unpack it and run scan submit, which makes them again."
        return cls(store, describe(keys), fix)


@dataclass
class ChunkList:
    """`checksums` are by path within the store, and `unsealed` holds prefixes of such paths."""

    checksums: dict[str, str]
    unsealed: list[str]

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> Self:
        return cls(dict(attributes.get("checksums", {})), list(attributes.get("unsealed", [""])))

    def is_sealed(self, key: str) -> bool:
        return key in self.checksums and not key.startswith(tuple(self.unsealed))

    def is_sound(self, key: str, content: bytes | None) -> bool:
        """Judge a chunk's content, which is None if there is no such file."""
        if content is None:
            return key not in self.checksums
        return checksum(content) == self.checksums[key] if self.is_sealed(key) else intact(content)


def checksum(content: bytes) -> str:
    """Return the size and the CRC-32 of a file's content."""
    return f"{len(content)}-{zlib.crc32(content):08x}"


def intact(content: bytes) -> bool:
    """Tell whether a chunk without a checksum is whole, as far as its compression shows."""
    from numcodecs import Zstd

    try:
        return content.startswith(_ZSTD_MAGIC) and Zstd().decode(content) is not None
    except (RuntimeError, ValueError, MemoryError):
        return False


def content_of(file: Path) -> bytes | None:
    try:
        return despite_stale_handles(file.read_bytes)
    except FileNotFoundError:
        return None


def damaged(store: StorePath) -> list[str]:
    """Return the paths of the files of `store` that are missing or damaged.

    This is quick, because it reads only files that are newer than the index or have the wrong
    size. A chunk's checksum is compared whenever it is read, and by every `scan submit`.
    A zip file is checked by its table of contents. For a folder at a URL this list is empty.
    """
    if is_remote(store):
        return _damaged_in_zip(store) if is_zip(store) else []
    for _ in range(5):  # A driver may replace files, and then the index, while we look.
        index = read_index(store)
        written = _stat(f"{store}/{INDEX}")[1]
        keys = find_damage(Path(store), nodes(index), ChunkList.of(index["attributes"]), written)
        if not keys or read_index(store) == index:
            return keys
    return []


def _damaged_in_zip(store: StorePath) -> list[str]:
    """Compare the sizes and checksums that a zip file lists with those of the index."""
    chunks = ChunkList.of(read_index(store)["attributes"])
    with remote_errors(store):
        files, root = mount(store, INDEX)
        entries = files.find(root, detail=True).items()
    packed = {k.removeprefix(f"{root}/"): f"{v['size']}-{v['CRC']:08x}" for k, v in entries}
    return [
        key
        for key, expected in chunks.checksums.items()
        if key not in packed or (chunks.is_sealed(key) and packed[key] != expected)
    ]


def find_damage(
    store: Path, listed: Iterable[str], chunks: ChunkList, trusted_until: int = -1
) -> list[str]:
    """Check all files, except those of the right size that last changed by `trusted_until`."""
    keys = []
    for key in [INDEX, *(f"{node}/{INDEX}" for node in listed)]:
        size, changed = _stat(f"{store}/{key}")
        is_trusted = size > 0 and changed <= trusted_until and key != INDEX
        if not (is_trusted or _is_json(content_of(store / key))):
            keys.append(key)
    for key, expected in chunks.checksums.items():
        size, changed = _stat(f"{store}/{key}")
        if trusted_until >= 0 and not chunks.is_sealed(key):
            is_sound = size > 0
        else:
            is_sound = changed <= trusted_until and expected.startswith(f"{size}-")
        if not (is_sound or chunks.is_sound(key, content_of(store / key))):
            keys.append(key)
    return keys


def describe(keys: Iterable[str]) -> str:
    """Name damaged files in a short phrase."""
    names = list(keys)
    more = f" and {len(names) - 5} more" if len(names) > 5 else ""
    return f"these files are missing or damaged: {', '.join(names[:5])}{more}"


def damage_warning(keys: Iterable[str]) -> str:
    """Return the warning that `scan status` and the report give of damaged files."""
    return f"In the store, {describe(keys)}. Run scan submit to make them again."


def _stat(file: str) -> tuple[int, int]:
    """Return a file's size and the time of its last change, both -1 if it is missing."""
    try:
        status = despite_stale_handles(Path(file).stat)
    except (FileNotFoundError, NotADirectoryError):
        return -1, -1
    return status.st_size, status.st_mtime_ns


def _is_json(content: bytes | None) -> bool:
    try:
        return "node_type" in json.loads(content or b"")
    except (ValueError, TypeError):
        return False
