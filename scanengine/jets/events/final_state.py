"""These readers take JETSCAPE's final-state files, as text with any header version or binary."""

import codecs
import math
import re
import struct
from collections.abc import Generator
from io import BufferedIOBase
from itertools import pairwise
from pathlib import Path

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.compiled import jit
from scanengine.errors import InputError
from scanengine.formats.text import at, quoted
from scanengine.jets.events import blocks, rows
from scanengine.jets.events.blocks import ONE_JOB, RESTORE, cut_short, finite
from scanengine.jets.events.record import DECAYED, Events

_START = re.compile(rb"(?m)^[ \t]*#[ \t]*(?:Event[ \t]+\d+[ \t]+[\w |]|\S+[ \t]+Event\d+ID)")
_OLDEST = re.compile(r"Event(\d+)ID")
_LEGEND = ["n", "pid", "status", "e", "px", "py", "pz"]
_NO_PLANE = -999
_SOFT = (11, 27)  # the status of hadrons from iSS, and of those from SMASH

_SKIPPED = " Some versions of JETSCAPE also count the rows that `statusToSkip` leaves out."

_FILE_HEAD, _EVENT_HEAD, _TRAILER = map(struct.Struct, ("<5i", "<idf20xi", "<2d"))
_PARTICLE = np.dtype([("pid", "<i4"), ("status", "<i4"), ("momentum", "<f4", 4)])


class _JobState:
    """Checks that a file's events are numbered in order, and that a cross section ends them."""

    def __init__(self, path: Path, has_trailer: bool) -> None:
        self.path, self.events, self.number = path, 0, 0
        self.cross_section: float | None = None
        self.has_trailer = has_trailer  # the formats without a version line may have none

    def begin(self, number: int, weight: float) -> None:
        if self.cross_section is not None or (self.events and number != self.number + 1):
            found = f"event {number} follows event {self.number}"
            raise InputError(self.path, found, ONE_JOB)
        if not math.isfinite(weight):
            raise InputError(self.path, f"the weight of event {number} is no number", RESTORE)
        self.events, self.number = self.events + 1, number

    def end(self) -> float | None:
        if not (self.events or self.has_trailer):
            raise InputError(self.path, "no line is an event's header", "Check the file.")
        if self.cross_section is None and self.has_trailer:
            raise cut_short(self.path, self.events, "without the cross section (sigmaGen)")
        return self.cross_section


def read_text(stream: BufferedIOBase, path: Path) -> Generator[Events, None, float | None]:
    """Yield blocks of events, and return the cross section in mb if the file states one."""
    job, line = _JobState(path, has_trailer=False), 1
    for block in blocks.blocks(stream, path, _START):
        events, lines = _parse(block.removeprefix(codecs.BOM_UTF8), job, line)
        line += lines
        yield events
    return job.end()


def _parse(block: bytes, job: _JobState, first_line: int) -> tuple[Events, int]:
    # No row has fewer than 14 bytes, and no comment fewer than 2. Unused pages cost nothing.
    most = len(block) // 14 + 1
    pid, status, momentum = np.empty(most, np.int32), np.empty(most, np.int32), np.empty((most, 4))
    comments = np.empty((len(block) // 2, 3), np.int64)
    restarts = np.empty(most, np.int64)
    size, notes, restarted, lines, fault = rows.parse(
        np.frombuffer(block, np.uint8), pid, status, momentum, comments, restarts
    )
    offsets, promised, weights, planes = [], [], [], []
    for start, end, row in comments[:notes].tolist():
        text = block[start:end].decode(errors="replace")
        try:
            header = _comment(text, job)
        except ValueError as error:
            where = at(job.path, first_line + block.count(b"\n", 0, start))
            found = f"after {job.events} events, {quoted(text)} {error}"
            raise InputError(where, found, RESTORE) from None
        if header:
            offsets.append(row)
            promised.append(header[0])
            weights.append(header[1])
            planes.append(header[2])
    if fault >= 0:
        text = quoted(block[fault : block.index(b"\n", fault)].decode(errors="replace").strip())
        found = f"{text} in event {job.number} is not a row of index, pid, status, E, px, py, pz"
        raise InputError(at(job.path, first_line + lines), found, RESTORE)
    _check_counts(bounds := [*offsets, size], promised, job)
    particles = pid[:size], _final(status[:size]), momentum[:size]
    events = Events(np.array(bounds), *particles, np.array(weights), np.array(planes))
    if within := set(restarts[:restarted].tolist()).difference(offsets):
        events = _first_samples(events, sorted(within.union(bounds)), job)
    return events, lines


def _final(status: Ints) -> Ints:
    """These files list no decayed particle, so none may keep the status that marks one."""
    decayed = np.abs(status) == DECAYED
    return np.where(decayed, np.sign(status), status) if decayed.any() else status


def _first_samples(events: Events, cuts: list[int], job: _JobState) -> Events:
    """Keep one sample of each event's soft hadrons. The rows between two cuts are numbered as one.

    Further samples are of the same fluid, so they are neither more particles nor more events.
    """
    keep, firsts = np.ones(len(events.pid), bool), set(events.offsets.tolist())
    seen: set[int] = set()
    for start, end in pairwise(cuts):
        seen, status = set() if start in firsts else seen, events.status[start:end]
        if status[0] in seen.difference(_SOFT):
            number = job.number - len(events) + np.searchsorted(events.offsets, start, "right")
            found = f"the rows of event {number} start again from 0, and are not soft hadrons"
            raise InputError(job.path, found, "Give each event a header of its own.")
        keep[start:end] = ~np.isin(status, list(seen.intersection(_SOFT)))
        seen.update(np.unique(status).tolist())
    return events.select(np.flatnonzero(keep))


def _comment(text: str, job: _JobState) -> tuple[int, float, float] | None:
    """Read a comment line. Of an event's header, return the particle count, weight and plane."""
    content, _, legend = text.lstrip()[1:].partition("|")
    words = content.split()
    if len(words) > 2 and words[0] != "Event" and (oldest := _OLDEST.fullmatch(words[1])):
        words = ["Event", oldest[1], "N_hadrons", words[2], "EPangle", words[0]]
    pairs, first = iter(words), words[0] if words else ""
    keys = dict(zip(pairs, pairs))  # noqa: B905 - a keyword would slow every event
    is_header = first == "Event" and keys.get("Event", "").isdigit()
    is_first = first == "JETSCAPE_FINAL_STATE"
    job.has_trailer |= is_first
    if legend and (is_header or is_first) and legend.lower().split()[:7] != _LEGEND:
        raise ValueError("does not list the columns N, pid, status, E, Px, Py, Pz")
    if first == "sigmaGen":
        if "sigmaErr" not in words:
            raise ValueError("is cut short")
        job.cross_section = finite(keys["sigmaGen"])
    if not is_header:
        return None
    if not (count := keys.get("N_hadrons") or keys.get("N_partons") or "").isdigit():
        raise ValueError("gives no number of particles")
    job.begin(int(keys["Event"]), weight := finite(keys.get("weight", "1")))
    plane = finite(keys["EPangle"]) if "EPangle" in keys else 0.0
    return int(count), weight, plane if plane > _NO_PLANE else 0.0


def _check_counts(offsets: list[int], promised: list[int], job: _JobState) -> None:
    if offsets[0]:
        raise InputError(job.path, "there are particles before the first event's header", RESTORE)
    for i, count in enumerate(promised):
        if (found := offsets[i + 1] - offsets[i]) != count:
            number = job.number - len(promised) + 1 + i
            fault = f"the header of event {number} promises {count} particles, but {found} follow"
            raise InputError(job.path, fault, RESTORE + _SKIPPED * (found < count))


def read_binary(stream: BufferedIOBase, path: Path) -> Generator[Events, None, float | None]:
    """Yield blocks of events, and return the cross section in mb."""
    job, size = _JobState(path, has_trailer=True), 0
    bodies: list[bytes] = []
    heads: list[tuple[float, float]] = []
    stream.read(_FILE_HEAD.size)
    while len(head := stream.read(_EVENT_HEAD.size)) == _EVENT_HEAD.size:
        number, weight, plane, count = _EVENT_HEAD.unpack(head)
        job.begin(number, weight)
        wanted = count * _PARTICLE.itemsize
        body = stream.read(wanted) if 0 <= wanted <= blocks.MAX_EVENT_BYTES else b""
        if len(body) != wanted:
            _check_counts([0, len(body) // _PARTICLE.itemsize], [count], job)
        bodies.append(body)
        heads.append((weight, plane if plane > _NO_PLANE else 0.0))
        if (size := size + len(head) + wanted) > blocks.BLOCK_BYTES // 2:
            yield _unpack(bodies, heads, path)
            bodies, heads, size = [], [], 0
    # The first 16 bytes of one more event could pass for the trailer.
    if len(head) == _TRAILER.size and int.from_bytes(head[:4], "little") != job.number + 1:
        job.cross_section = _TRAILER.unpack(head)[0]
    yield _unpack(bodies, heads, path)
    return job.end()


def _unpack(bodies: list[bytes], heads: list[tuple[float, float]], path: Path) -> Events:
    words = np.frombuffer(b"".join(bodies), "<i4").reshape(-1, _PARTICLE.itemsize // 4)
    pid, status, momentum, total = _columns(words, words.view("<f4"))
    if not math.isfinite(total):
        raise InputError(path, "a particle's momentum is no number", RESTORE)
    offsets = np.cumsum([0, *map(len, bodies)]) // _PARTICLE.itemsize
    return Events(offsets, pid, _final(status), momentum, *np.reshape(heads, (-1, 2)).T)


@jit
def _columns(integers: Ints, singles: Floats) -> tuple[Ints, Ints, Floats, float]:
    """Part the particles' words into codes, statuses and momenta, and add up all the momenta."""
    momentum, total = np.empty((len(singles), 4)), 0.0
    for i in range(len(singles)):
        for k in range(4):
            momentum[i, k] = singles[i, k + 2]
        total += (momentum[i, 0] + momentum[i, 1]) + (momentum[i, 2] + momentum[i, 3])
    return integers[:, 0].copy(), integers[:, 1].copy(), momentum, total
