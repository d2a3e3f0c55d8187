"""Inputs that all design points share, one chunk for each `medium` of each array."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from scanstore.writer import Writer


class SharedTable:
    """`ready(medium)` turns from NaN to 1 once all of a medium's arrays are written."""

    def __init__(
        self,
        writer: Writer,
        group: str,
        count: int,
        variables: Mapping[str, tuple[str, ...]],
        frame: xr.Dataset,
    ) -> None:
        if not writer.has(group):
            writer.commit({group: frame})
        self._writer, self.count = writer, count
        self._arrays: dict[str, Any] = {}
        for name, dims in variables.items():
            sizes = {dim: frame.sizes[dim] for dim in dims}
            self._arrays[name] = writer.array(
                f"{group}/{name}", {"medium": count} | sizes, (1, *sizes.values()), "float32"
            )
        self._ready = writer.array(f"{group}/ready", {"medium": count}, (1024,))

    def missing(self) -> list[int]:
        """Return the media that were never written, or of which a chunk has been lost."""
        lacking = np.isnan(self._ready[:])
        for array in self._arrays.values():
            keys = (f"{array.path}/c.{i}{'.0' * (array.ndim - 1)}" for i in range(len(lacking)))
            lacking |= [self._writer.holds(key, None) for key in keys]
        return [int(index) for index in np.flatnonzero(lacking)]

    def put(self, index: int, arrays: Mapping[str, NDArray[Any]]) -> None:
        for name, stored in self._arrays.items():
            stored[index] = self._padded(name, arrays[name])
        self._ready[index] = 1

    def pairs(
        self, index: int, arrays: Mapping[str, NDArray[Any]]
    ) -> list[tuple[NDArray[Any], NDArray[Any]]]:
        """Return each stored array of a medium, beside what `put` would store in its place."""
        return [
            (np.asarray(stored[index]), self._padded(name, arrays[name]))
            for name, stored in self._arrays.items()
        ]

    def _padded(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Continue with zeros an array that is shorter than its coordinates."""
        padded = np.zeros(self._arrays[name].shape[1:], dtype=self._arrays[name].dtype)
        padded[tuple(map(slice, array.shape))] = array
        return padded
