"""Strings for partons whose colour the medium has randomised (arXiv:1910.05481).

Quarks are paired by their distance in pseudorapidity and azimuth, each gluon joins the nearest
pair, and a string runs from one quark through its gluons, nearest first, to the other.
"""

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.compiled import inner, jit

FORWARD, BACKWARD = -1, -2  # in place of a parton's index: a quark along either beam
_BEAM_ETA = 9.0


@jit
def connect(offsets: Ints, gluon: Ints, eta: Floats, phi: Floats) -> tuple[Ints, Ints, Ints]:
    """Order each group of partons along strings, and return new offsets, indices and roles.

    A role is 1 at a string's start, 0 inside it, and -1 at its end. Remnants complete the pairs.
    """
    groups = len(offsets) - 1
    starts = np.zeros(groups + 1, np.int64)
    order = np.zeros(len(eta) + 2 * groups, np.int64)
    role = np.zeros(len(order), np.int64)
    for group in range(groups):
        first, size, at = offsets[group], offsets[group + 1] - offsets[group], starts[group]
        # The rows are eta, phi and the parton's index.
        ends, links, chain = np.empty((3, size + 2)), np.empty((3, size)), np.empty((3, size))
        quarks = gluons = 0
        for index in range(first, first + size):
            if gluon[index]:
                gluons = _put(links, gluons, eta[index], phi[index], index)
            else:
                quarks = _put(ends, quarks, eta[index], phi[index], index)
        while size and (quarks == 0 or quarks % 2):
            forward = (group + quarks // 2 + quarks) % 2 == 0
            beam = _BEAM_ETA if forward else -_BEAM_ETA
            quarks = _put(ends, quarks, beam, 0.0, FORWARD if forward else BACKWARD)
        _pair(ends, quarks)
        string = _nearest_pairs(ends, quarks, links, gluons)
        for pair in range(quarks // 2):
            order[at], role[at] = int(ends[2, 2 * pair]), 1
            own = 0
            for link in range(gluons):
                if string[link] == pair:
                    own = _put(chain, own, links[0, link], links[1, link], int(links[2, link]))
            here_eta, here_phi = ends[0, 2 * pair], ends[1, 2 * pair]
            for link in range(own):
                _bring_nearest(chain, link, own, here_eta, here_phi)
                here_eta, here_phi = chain[0, link], chain[1, link]
                order[at + 1 + link] = int(chain[2, link])
            order[at + own + 1], role[at + own + 1] = int(ends[2, 2 * pair + 1]), -1
            at += own + 2
        starts[group + 1] = at
    return starts, order[: starts[-1]], role[: starts[-1]]


@inner
def _put(points: Floats, count: int, eta: float, phi: float, index: int) -> int:
    points[0, count], points[1, count], points[2, count] = eta, phi, index
    return count + 1


@inner
def squared_distance(eta: float, phi: float, other_eta: float, other_phi: float) -> float:
    turn = abs(phi - other_phi)
    return (eta - other_eta) ** 2 + min(turn, 2 * np.pi - turn) ** 2


@inner
def _bring_nearest(points: Floats, first: int, end: int, eta: float, phi: float) -> None:
    """Move the nearest of the points from `first` on to that place; the others keep their order."""
    best, least = first, np.inf
    for other in range(first, end):
        distance = squared_distance(eta, phi, points[0, other], points[1, other])
        if distance < least:
            best, least = other, distance
    for row in range(3):
        moved = points[row, best]
        for other in range(best, first, -1):
            points[row, other] = points[row, other - 1]
        points[row, first] = moved


@inner
def _pair(ends: Floats, count: int) -> None:
    """Let each quark in turn be followed by the nearest one that is still free."""
    for end in range(0, count, 2):
        _bring_nearest(ends, end + 1, count, ends[0, end], ends[1, end])


@jit(error_model="numpy")
def _nearest_pairs(ends: Floats, quarks: int, links: Floats, gluons: int) -> Ints:
    """Return for each gluon the pair to whose quarks its distances have the least sum."""
    string, least = np.zeros(gluons, np.int64), np.full(gluons, np.inf)
    eta, phi = links[0], links[1]
    for pair in range(quarks // 2):
        eta_one, phi_one = ends[0, 2 * pair], ends[1, 2 * pair]
        eta_two, phi_two = ends[0, 2 * pair + 1], ends[1, 2 * pair + 1]
        for link in range(gluons):  # innermost, so that it is vectorised
            distance = np.sqrt(squared_distance(eta[link], phi[link], eta_one, phi_one))
            distance += np.sqrt(squared_distance(eta[link], phi[link], eta_two, phi_two))
            string[link] = pair if distance < least[link] else string[link]
            least[link] = min(distance, least[link])
    return string
