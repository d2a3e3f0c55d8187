"""The compiled loops that select particles and prepare them for FastJet."""

import math

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.compiled import jit
from scanengine.jets.events.record import DECAYED

PT, TRACK_PT, Y, PHI = range(4)  # the columns of `locate`

_MARGIN = 1.001  # keeps rounding from deciding what is left out
_CELLS = 512


@jit
def _among(pid: int, codes: Ints) -> bool:
    found = False
    for code in codes:
        found |= code == abs(pid)
    return found


@jit
def _rapidity(energy: float, pt: float, pz: float) -> float:
    """As in FastJet, a squared mass that rounding made negative counts as zero."""
    transverse = max((energy + pz) * (energy - pz), pt * pt)
    size = 0.5 * math.log((energy + abs(pz)) ** 2 / transverse)
    return size if pz >= 0 else -size


@jit
def accepted(momentum: Floats, pt: Floats, eta: bool, window: tuple[float, float]) -> Bools:
    """Return whether each absolute rapidity, or with `eta` pseudorapidity, is in the window."""
    inside = np.empty(len(pt), np.bool_)
    for i in range(len(pt)):
        energy, pz = momentum[i, 0], momentum[i, 3]
        angle = math.asinh(pz / pt[i]) if eta else _rapidity(energy, pt[i], pz)
        inside[i] = window[0] <= abs(angle) < window[1]
    return inside


@jit
def candidates(pid: Ints, momentum: Floats, codes: Ints, span: tuple[float, float]) -> Ints:
    """Return the rows of the particles with one of these absolute codes and a pT in this span."""
    rows, found = np.empty(len(pid), np.int64), 0
    floor = max(span[0], 0.0) ** 2 / _MARGIN
    for i in range(len(pid)):
        square = momentum[i, 1] ** 2 + momentum[i, 2] ** 2
        if square > floor and span[0] <= math.sqrt(square) < span[1] and _among(pid[i], codes):
            rows[found] = i
            found += 1
    return rows[:found]


@jit(boundscheck=True)  # the entries may come from a user's code
def binned(event: Ints, x: Floats, weight: Floats, low: Floats, high: Floats, size: int) -> Floats:
    """Return the (event, bin) sums of the entries' weights, for `size` events."""
    counts = np.zeros((size, len(low)))
    for i in range(len(x)):
        for b in range(len(low)):
            if low[b] <= x[i] < high[b]:
                counts[np.uint64(event[i]), b] += weight[i]
    return counts


@jit
def locate(pid: Ints, status: Ints, momentum: Floats, tracks: Ints, unseen: Ints) -> Floats:
    """Return each particle's pT, pT as a track, y and phi, or zeros if no jet can hold it."""
    place = np.zeros((len(pid), 4))
    for i in range(len(pid)):
        pt = math.sqrt(momentum[i, 1] ** 2 + momentum[i, 2] ** 2)
        if pt > 0 and abs(status[i]) != DECAYED and not _among(pid[i], unseen):
            place[i, PT] = pt
            place[i, TRACK_PT] = pt if _among(pid[i], tracks) else 0.0
            place[i, Y] = _rapidity(momentum[i, 0], pt, momentum[i, 3])
            place[i, PHI] = math.atan2(momentum[i, 2], momentum[i, 1])
    return place


@jit
def components(momentum: Floats, rows: Ints) -> Floats:
    """Return E, px, py and pz of these rows, each in one piece, as FastJet takes them."""
    columns = np.empty((4, len(rows)))
    for i in range(len(rows)):
        for k in range(4):
            columns[k, i] = momentum[rows[i], k]
    return columns


@jit
def hole_pt(
    offsets: Ints, holes: Bools, place: Floats, event: Ints, jets: Floats, radius: float
) -> Floats:
    """Sum the pT of the holes within `radius` of each jet's axis, in y and phi."""
    total = np.zeros(len(event))
    for j in range(len(event)):
        y = _rapidity(jets[j, 0], math.hypot(jets[j, 1], jets[j, 2]), jets[j, 3])
        phi = math.atan2(jets[j, 2], jets[j, 1])
        for i in range(offsets[event[j]], offsets[event[j] + 1]):
            if holes[i]:
                turn = math.pi - abs(math.pi - abs(place[i, PHI] - phi))
                if turn**2 + (place[i, Y] - y) ** 2 < radius**2:
                    total[j] += place[i, PT]
    return total


@jit
def isolated_groups(
    offsets: Ints, chosen: Bools, place: Floats, radius: float, needs: Floats
) -> tuple[Ints, Ints, Ints]:
    """Split events into groups that can be clustered apart, and keep those that may hold a jet.

    Only objects closer than `radius` merge, and their sum lies between them in both y and phi.
    So nothing ever enters or crosses an empty band wider than `radius`, and cutting along one
    changes no jet. `needs` is (observable, 3): least jet pT, largest |y|, least leading track.
    Returns the groups' particles, their offsets, and each group's event.
    """
    members = np.empty(len(chosen), np.int64)
    starts, owner, softest = [0], [0], needs[:, 0].min()
    for event in range(len(offsets) - 1):
        first, end = offsets[event], offsets[event + 1]
        # Each group waits with the next axis to cut along, and the axes on which it has no gap.
        pending = [(first + np.flatnonzero(chosen[first:end]), Y, 0)]
        while pending:
            group, axis, gapless = pending.pop()
            if not _could_count(group, place, needs):
                continue
            if gapless == 2:
                for k in range(len(group)):
                    members[starts[-1] + k] = group[k]
                starts.append(starts[-1] + len(group))
                owner.append(event)
                continue
            part, parts = _label(group, place, axis, radius)
            if parts == 1:
                pending.append((group, Y + PHI - axis, gapless + 1))
                continue
            totals = np.zeros(parts)  # most parts are too soft to be worth a copy
            for k in range(len(group)):
                totals[part[k]] += place[group[k], PT]
            for k in range(parts):
                if totals[k] * _MARGIN >= softest:
                    pending.append((group[part == k], Y + PHI - axis, 1))
    return members[: starts[-1]], np.array(starts), np.array(owner)[1:]


@jit
def _could_count(group: Ints, place: Floats, needs: Floats) -> bool:
    """A jet has at most the scalar sum of pT, and a |y| and |eta| no nearer than the group's."""
    total, track, low, high = 0.0, 0.0, math.inf, -math.inf
    for i in group:
        total, track = total + place[i, PT], max(track, place[i, TRACK_PT])
        low, high = min(low, place[i, Y]), max(high, place[i, Y])
    for n in range(len(needs)):
        near = max(low, -high) <= needs[n, 1] * _MARGIN
        if len(group) and near and total * _MARGIN >= needs[n, 0] and track >= needs[n, 2]:
            return True
    return False


@jit
def _label(group: Ints, place: Floats, axis: int, radius: float) -> tuple[Ints, int]:
    """Number the stretches between empty bands. Cells that keep their extremes avoid a sort."""
    low, high = math.inf, -math.inf
    for i in group:
        low, high = min(low, place[i, axis]), max(high, place[i, axis])
    width = max(radius, (high - low) / (_CELLS - 1))
    used = min(int((high - low) / width) + 1, _CELLS)
    cells, part = np.empty((3, used)), np.empty(len(group), np.int64)
    cells[0], cells[1] = math.inf, -math.inf
    for k in range(len(group)):
        value = place[group[k], axis]
        part[k] = cell = min(int((value - low) / width), used - 1)
        cells[0, cell], cells[1, cell] = min(cells[0, cell], value), max(cells[1, cell], value)
    last, reach = 0, low
    for cell in range(used):
        if cells[0, cell] <= high:
            last += cells[0, cell] - reach > radius * _MARGIN
            cells[2, cell], reach = last, cells[1, cell]
    wraps = axis == PHI and low + 2 * math.pi - high <= radius * _MARGIN
    parts = max(last, 1) if wraps else last + 1
    for k in range(len(group)):
        part[k] = int(cells[2, part[k]]) % parts
    return part, parts
