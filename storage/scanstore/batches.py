"""Raw sums, `sums(point, stratum, batch, column)`, stored by position.

A row is NaN until its batch is done, and is never added to, so a batch counts once however often
it ran. There is no second ledger: the rename of a chunk is the commit.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scanstore.encoding import points_per_chunk
from scanstore.writer import Writer

Cell = tuple[int, int, int]  # point, stratum, batch

_ROWS_PER_CHUNK = 512
_CHUNK_BYTES = 4 << 20
_LARGEST_CHUNK_BYTES = 32 << 20  # A chunk is held in memory several times as it is written.


class BatchTable:
    """Buffers finished batches, and writes each chunk that they touch on `flush`."""

    def __init__(
        self,
        writer: Writer,
        group: str,
        shape: Cell,
        columns: int,
        is_single: bool = False,
        name: str = "sums",
    ) -> None:
        """With `is_single`, a point will never have more than one batch."""
        chunks = (points_per_chunk(columns), 1, 1) if is_single else _chunks(shape, columns)
        sizes = dict(zip(("point", "stratum", "batch"), shape, strict=True), column=columns)
        self._array = writer.array(f"{group}/{name}", sizes, (*chunks, columns))
        self._writer, self.shape = writer, shape
        # For each chunk's corner, pairs of an index within the chunk and the rows to go there.
        self._buffer: dict[Cell, list[tuple[Any, NDArray[np.float64]]]] = {}
        self.chunks: tuple[int, ...] = self._array.chunks[:3]

    def put(self, cell: Cell, row: NDArray[Any]) -> None:
        (point, stratum, batch), (points, strata, batches) = cell, self.chunks
        within = (point % points, stratum % strata, batch % batches)
        corner = (point - within[0], stratum - within[1], batch - within[2])
        self._buffer.setdefault(corner, []).append((within, row))

    def put_points(self, points: NDArray[Any], rows: NDArray[Any]) -> None:
        """Take the (point, column) rows of the only batch of each of these points."""
        chunks, within = np.divmod(points, self.chunks[0])
        for chunk in np.unique(chunks).tolist():
            own, corner = chunks == chunk, (chunk * self.chunks[0], 0, 0)
            self._buffer.setdefault(corner, []).append(((within[own], 0, 0), rows[own]))

    def flush(self) -> None:
        if self._buffer:
            self._writer.lock.check()
        for corner, entries in list(self._buffer.items()):
            region = _region(corner, self.chunks)
            block = np.array(self._array[region])
            for within, rows in entries:
                block[within] = rows
            self._array[region] = block
            del self._buffer[corner]

    def get(self, cells: Sequence[Cell]) -> NDArray[np.float64]:
        """Return the (cell, column) rows that have been written, reading each chunk once."""
        corners, within = np.divmod(np.array(cells), self.chunks)
        rows = np.empty((len(cells), self._array.shape[3]))
        for corner in np.unique(corners, axis=0):
            own, block = (corners == corner).all(axis=1), self._array.blocks[tuple(corner.tolist())]
            rows[own] = np.asarray(block)[tuple(within[own].T)]
        return rows

    def regions(self) -> Iterator[tuple[slice, ...]]:
        """The chunks, early batches of all points first."""
        starts = [range(0, size, step) for size, step in zip(self.shape, self.chunks, strict=True)]
        for batch, point, stratum in product(starts[2], starts[0], starts[1]):
            yield _region((point, stratum, batch), self.chunks)

    def points(self) -> Iterator[NDArray[np.float64]]:
        """Each point's (stratum, batch, column), with a chunk's worth of points in memory."""
        points, _, batches = self.shape
        for start in range(0, points, self.chunks[0]):
            yield from np.asarray(
                self._array[start : min(start + self.chunks[0], points), :, :batches]
            )


def _chunks(shape: Cell, columns: int) -> Cell:
    """Hundreds of batches a file, unless they are huge, from as few points as that allows."""
    rows = int(np.clip(_CHUNK_BYTES // (8 * columns), _ROWS_PER_CHUNK // 2, _ROWS_PER_CHUNK))
    rows = max(1, min(rows, _LARGEST_CHUNK_BYTES // (8 * columns)))
    _, strata, batches = shape
    pieces = -(-batches * strata // rows)
    per_stratum = max(-(-batches // pieces), -(-min(16, rows) // strata))
    return max(1, rows // (per_stratum * strata)), strata, per_stratum


def _region(corner: Cell, chunks: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(start, start + size) for start, size in zip(corner, chunks, strict=True))
