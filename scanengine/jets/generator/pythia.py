"""Instances of PYTHIA, and their event records as arrays."""

import ctypes
import struct
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pythia8mc
from numpy.typing import NDArray

from scanengine.arrays import Ints
from scanengine.errors import RunError

Pythia = Any
UserHooks = pythia8mc.UserHooks
Records = NDArray[np.void]  # with the fields pid, status, momentum (px, py, pz, E), time

# A fixed seed for the start-up, whose search for maxima draws random numbers.
_COMMON = ("Print:quiet = on", "Check:event = off", "Random:setSeed = on", "Random:seed = 1")


@cache
def _defaults() -> Pythia:
    return pythia8mc.Pythia("", False)


def blank() -> Pythia:
    """Return a PYTHIA with default settings. Copying them is fifty times faster than reading."""
    if _defaults().settings.parm("Pythia:versionNumber") < 8.3155:
        return pythia8mc.Pythia("", False)  # a copy would write its particle data to the original
    return pythia8mc.Pythia(_defaults().settings, _defaults().particleData, False)


def start(lines: Iterable[str], hooks: Any = None) -> Pythia:
    """Return a PYTHIA initialised with `lines`, whose events depend on its random numbers alone."""
    pythia, lines = blank(), list(lines)
    if hooks is not None:
        pythia.setUserHooksPtr(hooks)
    if not (all(map(pythia.readString, [*_COMMON, *lines])) and pythia.init()):
        raise RunError(f"PYTHIA does not start with: {'; '.join(lines)}")
    return pythia


def reseed(pythia: Pythia, rng: np.random.Generator) -> None:
    pythia.rndm.init(int(rng.integers(1, 900_000_000)))


class Recorder:
    """A recorder collects copies of PYTHIA's event record.

    PYTHIA's Python objects cost 3 us a particle, more than it takes to make one. The particles
    lie side by side in memory, so they are copied at once and read as a structured array.
    """

    def __init__(self, event: Any) -> None:
        self._event, self._type = event, _layout()
        self._memory, self._sizes, self._labels = bytearray(), list[int](), list[int]()

    @property
    def is_full(self) -> bool:
        """Beyond this size, the copies would no longer stay in the processor's cache."""
        return len(self._memory) > 2**21

    def copy(self, label: int) -> None:
        self._sizes.append(size := self._event.size())
        self._labels.append(label)
        self._memory += ctypes.string_at(_address(self._event[0]), size * self._type.itemsize)

    def take(self) -> tuple[Records, Ints]:
        """Return and forget the particles copied so far, with the label of each one's event."""
        records = np.frombuffer(self._memory, self._type)
        labels = np.repeat(np.array(self._labels, int), self._sizes)
        self._memory, self._sizes, self._labels = bytearray(), [], []
        return records, labels


def momenta(records: Records, rows: Ints | slice = slice(None)) -> NDArray[np.float64]:
    """Return the momenta of the particles in these rows, with the columns E, px, py, pz."""
    return records["momentum"][rows].take([3, 0, 1, 2], axis=1)


def _address(wrapper: Any) -> int:
    """Return the address of the C++ object, which pybind11 keeps right after Python's header."""
    return ctypes.c_size_t.from_address(id(wrapper) + object.__basicsize__).value


@cache
def _layout() -> np.dtype[np.void]:
    """Find where each field of a particle lies in memory, by the value that was put there."""
    pythia = blank()
    event, momentum = pythia.event, (1.1, 2.2, 3.3, 9.9)
    for _ in range(2):
        event.append(2212, 91, 0, 0, 0, 0, 0, 0, *momentum, 0.0)
    event[0].tProd(7.7)
    first = _address(event[0])
    size = _address(event[1]) - first
    memory = ctypes.string_at(first, size) if 0 < size < 1024 else b""
    offsets = [
        memory.find(struct.pack("ii", 2212, 91)),
        memory.find(struct.pack("4d", *momentum)),
        memory.find(struct.pack("d", 7.7)),
    ]
    if min(offsets) < 0:
        version = pythia.settings.parm("Pythia:versionNumber")
        raise RunError(f"The particles of PYTHIA {version} cannot be read. Install 8.317.")
    return np.dtype(
        {
            "names": ["pid", "status", "momentum", "time"],
            "formats": ["i4", "i4", "4f8", "f8"],
            "offsets": [offsets[0], offsets[0] + 4, *offsets[1:]],
            "itemsize": size,
        }
    )
