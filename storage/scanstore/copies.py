"""Copies of the files that could not be made again, and the repair of a store from them."""

import json
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scanstore.integrity import ChunkList, checksum, content_of, find_damage
from scanstore.layout import BACKUP, INDEX, INDEX_BACKUP, WRITING_THREADS, is_chunk, write_durably


@dataclass(frozen=True)
class Copies:
    """The backup folder of the locked store at `path`. A copy is named after its checksum."""

    path: Path
    chunks: ChunkList
    staging: Path

    def update(self, arrays: Collection[str]) -> None:
        """Keep a copy of each chunk of these arrays, and of no other."""
        keys = [key for key in self.chunks.checksums if key.rpartition("/")[0] in arrays]

        def copy(key: str) -> None:
            if checksum(content_of(self._copy_of(key)) or b"") != self.chunks.checksums[key]:
                self._copy(key, self.path / key, self._copy_of(key))

        with ThreadPoolExecutor(WRITING_THREADS) as threads:
            list(threads.map(copy, {self._copy_of(key): key for key in keys}.values()))
        for file in set((self.path / BACKUP).glob("*-*")) - set(map(self._copy_of, keys)):
            file.unlink()

    def repair(
        self, listed: Mapping[str, Any], index: bytes, index_has_copy: bool, reads_events: bool
    ) -> list[str]:
        """Restore what the `index` or a copy holds, and return the paths of the lost chunks."""
        lost = []
        for key in self._damaged(listed, reads_events):
            if not is_chunk(key):
                node = listed.get(key.rpartition("/")[0])
                content = index if key == INDEX else json.dumps(node, indent=2).encode()
                write_durably(self.path / key, content, self.staging)
            elif not self._copy(key, self._copy_of(key), self.path / key):
                lost.append(key)
        if index_has_copy and content_of(self.path / INDEX_BACKUP) != index:
            write_durably(self.path / INDEX_BACKUP, index, self.staging)
        return lost

    def _damaged(self, listed: Mapping[str, Any], reads_events: bool) -> list[str]:
        small, large = (ChunkList({}, self.chunks.unsealed) for _ in range(2))
        for key, expected in self.chunks.checksums.items():
            is_large = key.startswith("events/") and "/data/" in key and not reads_events
            (large if is_large else small).checksums[key] = expected
        keys = find_damage(self.path, listed, small)
        if large.checksums:
            written = 0 if INDEX in keys else (self.path / INDEX).stat().st_mtime_ns
            keys += [key for key in find_damage(self.path, [], large, written) if key != INDEX]
        return keys

    def _copy_of(self, key: str) -> Path:
        return self.path / BACKUP / self.chunks.checksums[key]

    def _copy(self, key: str, source: Path, target: Path) -> bool:
        """Copy a chunk if the source is sound, and tell whether it was."""
        content = content_of(source)
        if content is None or checksum(content) != self.chunks.checksums[key]:
            return False
        write_durably(target, content, self.staging)
        return True
