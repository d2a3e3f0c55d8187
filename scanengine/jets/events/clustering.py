"""Anti-kT jets are found by FastJet, once for all observables with the same jet definition."""

from collections.abc import Mapping

import awkward as ak
import fastjet
import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.jets.events import loops
from scanengine.jets.events.measure import NEUTRINOS, TRACKS, Histogram, Members, Selected
from scanengine.jets.events.record import Events

_COMPONENTS = ("E", "px", "py", "pz")
_ONE_JET = 10.0  # a radius within which all constituents of any jet merge
_TRACKS, _NEUTRINOS = np.array(TRACKS, np.int32), np.array(NEUTRINOS, np.int32)


def select_jets(events: Events, histograms: Mapping[str, Histogram]) -> dict[str, Selected]:
    """Return the jets that pass the cuts of each observable."""
    families: dict[tuple[object, ...], dict[str, Histogram]] = {}
    for name, histogram in histograms.items():
        measure = histogram.measure
        key = (measure.species, measure.radius, measure.constituent_pt)
        families.setdefault(key, {})[name] = histogram
    place = loops.locate(events.pid, events.status, events.momentum, _TRACKS, _NEUTRINOS)
    selected = {}
    for family in families.values():
        event, momentum, leading_track, hole_pt, members = _cluster(
            events, place, list(family.values())
        )
        raw_pt = np.hypot(momentum[:, 1], momentum[:, 2])
        for name, histogram in family.items():
            measure, (lowest, highest) = histogram.measure, histogram.pt_range
            pt = raw_pt - hole_pt * measure.subtract_holes  # holes leave the axis as it is
            keep = loops.accepted(momentum, raw_pt, measure.eta is not None, measure.window)
            keep &= (leading_track >= measure.leading_track) & (lowest <= pt) & (pt < highest)
            rows = np.flatnonzero(keep)[np.lexsort((-pt[keep], event[keep]))]
            jets = Selected(event[rows], momentum[rows], pt[rows], np.ones(len(rows)))
            if measure.needs_members:
                jets = jets._replace(members=members.take(rows))
            selected[name] = jets
    return selected


def _cluster(
    events: Events, place: Floats, family: list[Histogram]
) -> tuple[Ints, Floats, Floats, Floats, Members]:
    """Return the event, momentum, leading track, holes' pT and members of jets that may count."""
    measure = family[0].measure
    radius = measure.radius or 0.0
    pt = place[:, loops.TRACK_PT if measure.species == "charged_jets" else loops.PT]
    seen: Bools = pt > measure.constituent_pt
    # Holes only lower a jet's pT.
    needs = np.array(
        [(h.pt_range[0], h.measure.window[1], h.measure.leading_track) for h in family], float
    )
    members, offsets, owner = loops.isolated_groups(
        events.offsets, seen & (events.status >= 0), place, radius, needs
    )
    constituents = Members(np.zeros(1, np.int64), np.empty(0, np.int64))
    if not len(owner):
        return owner, np.empty((0, 4)), np.empty(0), np.empty(0), constituents
    particles = _lists(events, Members(offsets, members))
    definition = fastjet.JetDefinition(fastjet.antikt_algorithm, radius)
    sequence = fastjet.ClusterSequence(particles, definition)
    lowest = float(needs[:, 0].min())
    found = sequence.inclusive_jets(lowest).layout
    group = np.repeat(np.arange(len(owner)), np.diff(found.offsets.data))
    momentum = np.column_stack([found.content[name].data for name in _COMPONENTS])
    leading = np.zeros(len(group))
    if len(group) and (needs[:, 2].any() or any(h.measure.needs_members for h in family)):
        lists = sequence.constituent_index(lowest).layout.content
        starts = lists.offsets.data
        index = lists.content.data[: starts[-1]] + np.repeat(offsets[group], np.diff(starts))
        constituents = Members(starts, members[index])
        leading = np.maximum.reduceat(place[constituents.rows, loops.TRACK_PT], starts[:-1])
    hole_pt: Floats = np.zeros(len(group))
    if (holes := seen & (events.status < 0)).any():
        hole_pt = loops.hole_pt(events.offsets, holes, place, owner[group], momentum, radius)
    return owner[group], momentum, leading, hole_pt, constituents


def soft_drop(
    events: Events, jets: Members, z_cut: float, beta: float, radius: float
) -> tuple[Floats, Floats]:
    """Return z_g and r_g of each jet, both negative if none of its splittings passes."""
    if not len(jets.rows):
        return np.empty(0), np.empty(0)
    definition = fastjet.JetDefinition(fastjet.cambridge_algorithm, _ONE_JET)
    sequence = fastjet.ClusterSequence(_lists(events, jets), definition)
    groomed = sequence.exclusive_jets_softdrop_grooming(1, beta, z_cut, R0=radius)
    return ak.to_numpy(groomed.symmetrysoftdrop), ak.to_numpy(groomed.deltaRsoftdrop)


def _lists(events: Events, groups: Members) -> ak.Array:
    """Return the momenta of each group's particles, as FastJet takes them."""
    columns = list(map(ak.contents.NumpyArray, loops.components(events.momentum, groups.rows)))
    records = ak.contents.RecordArray(columns, _COMPONENTS)
    return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(groups.offsets), records))
