"""Jet fragmentation functions: the tracks around a jet's axis, as ATLAS defines them."""

from typing import Literal

import numpy as np

from scanengine.jets.events import angles
from scanengine.jets.events.measure import (
    PT,
    TRACKS,
    Entries,
    JetMeasure,
    Momentum,
    Selected,
    Variable,
)
from scanengine.jets.events.record import DECAYED, Events


class Fragmentation(JetMeasure):
    """Counts tracks within `radius` of the axis, at z = pT cos(Delta R) / pT of the jet."""

    kind = "fragmentation"
    counts_tracks = True

    variable: Literal["z", "xi", "pt"] = "z"
    track_pt: Momentum = 0.0

    def x_variable(self) -> Variable:
        return {"z": Variable("z"), "xi": Variable(r"\xi"), "pt": PT}[self.variable]

    def entries(self, selected: Selected, events: Events) -> Entries:
        is_track = np.isin(abs(events.pid), TRACKS) & (abs(events.status) != DECAYED)
        is_track &= (events.status >= 0) | self.subtract_holes
        rows = np.flatnonzero(is_track & (angles.transverse(events.momentum) > self.track_pt))
        jet, track = angles.pairs(selected.event, events.owners()[rows])
        distance = angles.delta_r(selected.momentum[jet], events.momentum[rows[track]])
        near = distance < (self.radius or 0.0)
        jet, rows = jet[near], rows[track[near]]
        pt = angles.transverse(events.momentum[rows])
        z = pt * np.cos(distance[near]) / selected.pt[jet]
        x = {"z": z, "xi": -np.log(z), "pt": pt}[self.variable]
        return Entries(selected.event[jet], x, np.where(events.status[rows] < 0, -1.0, 1.0))
