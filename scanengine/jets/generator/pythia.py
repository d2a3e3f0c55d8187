"""Instances of PYTHIA, and their event records read and written as arrays."""

import ctypes
import struct
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import pythia8mc
from numpy.typing import ArrayLike, NDArray

from scanengine.arrays import Floats, Ints
from scanengine.errors import RunError

Pythia = Any
UserHooks = pythia8mc.UserHooks
Records = NDArray[np.void]  # with the fields of `_layout`; momentum is px, py, pz, E

# A fixed seed for the start-up, whose search for maxima draws random numbers.
_COMMON = ("Print:quiet = on", "Check:event = off", "Random:setSeed = on", "Random:seed = 1")
_OUTGOING = 23  # the status of a parton that leaves the hard process
_POINTERS = 24  # bytes at the end of a particle, which lead to its species and its event
_ROOM = 2**24  # more particles than any event has


@cache
def _defaults() -> Pythia:
    return pythia8mc.Pythia("", False)


def blank() -> Pythia:
    """Return a PYTHIA with default settings. Copying them is fifty times faster than reading."""
    if _defaults().settings.parm("Pythia:versionNumber") < 8.3155:
        return pythia8mc.Pythia("", False)  # a copy would write its particle data to the original
    return pythia8mc.Pythia(_defaults().settings, _defaults().particleData, False)


def start(lines: Iterable[str], hooks: Any = None, densities: str | None = None) -> Pythia:
    """Return a PYTHIA initialised with `lines`, whose events depend on its random numbers alone.

    `densities` is the path of a table of parton densities for the hard process only.
    """
    pythia, lines = blank(), list(lines)
    if hooks is not None:
        pythia.setUserHooksPtr(hooks)
    if densities:
        pythia.settings.flag("PDF:useHard", True)
        pythia.settings.word("PDF:pHardSet", f"LHAGrid1:{densities}")  # A line ends at a blank.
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
        self._event, self._type = event, _layout().dtype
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


def particles(
    pid: Ints, momentum: Floats, mass: Floats, colour: ArrayLike = 0, anticolour: ArrayLike = 0
) -> Records:
    """Return outgoing particles for a `Loader`. The columns of `momentum` are E, px, py, pz."""
    records = np.frombuffer(bytearray(_layout().data) * len(pid), _layout().dtype)
    records["pid"], records["status"], records["mass"] = pid, _OUTGOING, mass
    records["colour"], records["anticolour"] = colour, anticolour
    records["momentum"] = momentum.take([1, 2, 3, 0], axis=1)
    return records


class Loader:
    """A loader makes spans of `records` the content of PYTHIA's event.

    Appending a parton from Python takes about as long as fragmenting it. So the numbers of the
    particles that the event has already are overwritten, and PYTHIA then looks their species up.
    """

    def __init__(self, event: Any, records: Records) -> None:
        self._event, self._address = event, 0
        self._numbers = _numbers(records)
        self._last_tag = int(records["colour"].max(initial=0))
        event.reset()

    def load(self, start: int, size: int) -> None:
        event = self._event
        spare = event.size() - 1 - size  # The first entry stands for the whole event.
        for _ in range(-spare):
            event.append(21, _OUTGOING, 0, 0, 0.0, 0.0, 0.0, 0.0)
        event.popBack(max(spare, 0))
        if (address := _address(event[0])) != self._address:
            memory = (ctypes.c_char * (_ROOM * _layout().itemsize)).from_address(address)
            self._address, self._places = (
                address,
                _numbers(np.frombuffer(memoryview(memory), _layout().dtype)),
            )
        self._places[1 : size + 1] = self._numbers[start : start + size]
        event.restorePtrs()
        event.clearJunctions()
        event.initColTag(self._last_tag)


def _numbers(records: Records) -> Records:
    """Return a view of the part of each particle that holds no pointer."""
    first = records.dtype.fields["pid"][1]  # type: ignore[index]
    return records.getfield(np.dtype(f"V{records.itemsize - _POINTERS - first}"), first)


def momenta(records: Records, rows: Ints | slice = slice(None)) -> NDArray[np.float64]:
    """Return the momenta of the particles in these rows, with the columns E, px, py, pz."""
    return records["momentum"][rows].take([3, 0, 1, 2], axis=1)


def _address(wrapper: Any) -> int:
    """Return the address of the C++ object, which pybind11 keeps right after Python's header."""
    return ctypes.c_size_t.from_address(id(wrapper) + object.__basicsize__).value


@cache
def _layout() -> Records:
    """Return one new particle, with fields that were found by the values that were put there."""
    pythia = blank()
    event, momentum = pythia.event, (1.1, 2.2, 3.3, 9.9)
    for _ in range(2):
        event.append(2212, 91, 0, 0, 0, 0, 501, 502, *momentum, 5.5)
    event[0].tProd(7.7)
    event[0].tau(8.8)
    first = _address(event[0])
    size = _address(event[1]) - first
    memory = ctypes.string_at(first, 2 * size) if 0 < size < 1024 else b""
    fields = {
        "pid": ("i4", struct.pack("ii", 2212, 91)),
        "status": ("i4", struct.pack("ii", 91, 0)),
        "colour": ("i4", struct.pack("ii", 501, 502)),
        "anticolour": ("i4", struct.pack("i", 502)),
        "momentum": ("4f8", struct.pack("4d", *momentum)),
        "mass": ("f8", struct.pack("d", 5.5)),
        "time": ("f8", struct.pack("d", 7.7)),
    }
    start = max(memory.find(fields["pid"][1]), 0)
    offsets = [memory.find(mark, start) for _, mark in fields.values()]
    # The lifetime is a particle's last number.
    if min(offsets) < 0 or memory.find(struct.pack("d", 8.8)) != size - _POINTERS - 8:
        version = pythia.settings.parm("Pythia:versionNumber")
        raise RunError(f"The particles of PYTHIA {version} cannot be read. Install 8.317.")
    formats = [kind for kind, _ in fields.values()]
    layout: Any = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": size}
    return np.frombuffer(memory, np.dtype(layout), count=1, offset=size)
