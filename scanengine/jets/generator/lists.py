"""Picking, merging and measuring events."""

import numpy as np
from numpy.typing import ArrayLike

from scanengine.arrays import Floats, Ints
from scanengine.compiled import jit
from scanengine.jets.events.angles import runs
from scanengine.jets.events.record import Events
from scanengine.jets.generator.colourless import squared_distance

Counts = dict[str, Floats]  # (event, bin), by observable


def gather(owner: Ints, pid: Ints, status: ArrayLike, momentum: Floats, weight: Floats) -> Events:
    """Build events from particles that are sorted by `owner`, the index of their event."""
    offsets = np.searchsorted(owner, np.arange(len(weight) + 1))
    return Events(offsets, pid, np.asarray(status), momentum, weight)


def rows_of(events: Events, chosen: Ints) -> Ints:
    """Return the rows of all particles in the `chosen` events."""
    return runs(events.offsets[chosen], np.diff(events.offsets)[chosen])


def pick(events: Events, chosen: Ints, weight: Floats | None = None) -> Events:
    """Return the events with the indices `chosen`, which may repeat, with new weights if given."""
    sizes, rows = np.diff(events.offsets)[chosen], rows_of(events, chosen)
    particles = events.pid[rows], events.status[rows], events.momentum.take(rows, axis=0)
    weight = events.weight[chosen] if weight is None else weight
    return Events(np.cumsum(np.append(0, sizes)), *particles, weight, events.plane[chosen])


def singles(events: Events, rows: Ints, weight: Floats) -> Events:
    """Return an event for each of these particles."""
    particles = events.pid[rows], events.status[rows], events.momentum[rows]
    return Events(np.arange(len(rows) + 1), *particles, weight)


def merge(one: Events, other: Events) -> Events:
    """Return events that hold the particles of both, which must describe the same collisions."""
    owner = np.concatenate([one.owners(), other.owners()])
    order = np.argsort(owner, kind="stable")
    pid, status, momentum = (
        np.concatenate([vars(one)[name], vars(other)[name]])[order]
        for name in ("pid", "status", "momentum")
    )
    return gather(owner[order], pid, status, momentum, one.weight)


def hardest_first(events: Events) -> Events:
    """Sort each event's particles by falling pT."""
    order = np.lexsort((-kinematics(events.momentum)[0], events.owners()))
    particles = events.pid[order], events.status[order], events.momentum[order]
    return Events(events.offsets, *particles, events.weight)


def kinematics(momentum: Floats) -> tuple[Floats, Floats]:
    """Return pT and pseudorapidity of momenta whose last columns are px, py, pz."""
    pt = np.maximum(np.sqrt(momentum[:, -3] ** 2 + momentum[:, -2] ** 2), 1e-12)
    return pt, np.arcsinh(momentum[:, -1] / pt)


def directions(momentum: Floats) -> tuple[Floats, Floats, Floats]:
    """Return pT, pseudorapidity and azimuth."""
    return *kinematics(momentum), np.arctan2(momentum[:, -2], momentum[:, -3])


@jit
def in_cones(offsets: Ints, pt: Floats, eta: Floats, phi: Floats, radius: float) -> Floats:
    """Return the pT within `radius` of each parton, since neighbours can make one jet together."""
    total = np.zeros(len(pt))
    for event in range(len(offsets) - 1):
        for i in range(offsets[event], offsets[event + 1]):
            for j in range(offsets[event], offsets[event + 1]):
                total[i] += pt[j] * (squared_distance(eta[i], phi[i], eta[j], phi[j]) <= radius**2)
    return total


def summed(counts: Counts, weight: Floats, original: Ints, size: int) -> Counts:
    """Add up the weighted counts of the copies of each of `size` events."""
    totals: Counts = {name: np.zeros((size, each.shape[1])) for name, each in counts.items()}
    for name, each in counts.items():
        rows = np.flatnonzero(each.any(axis=1))
        np.add.at(totals[name], original[rows], weight[rows, None] * each[rows])
    return totals
