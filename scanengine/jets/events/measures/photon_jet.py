"""The momentum balance between an isolated photon and the jets that recoil against it."""

from typing import Annotated

import numpy as np
from pydantic import Field

from scanengine.arrays import Ints
from scanengine.jets.events import angles
from scanengine.jets.events.measure import (
    BACK_TO_BACK,
    NEUTRINOS,
    Angle,
    Entries,
    JetMeasure,
    PtRange,
    Selected,
    Variable,
    Window,
)
from scanengine.jets.events.record import DECAYED, Events

_PHOTON = 22


class PhotonJet(JetMeasure):
    """Every recoiling jet of an event's hardest isolated photon counts, at x = pT / pT(photon)."""

    kind = "photon_jet"
    normalisations = ("none", "event", "photon", "area")

    photon_pt: PtRange
    photon_eta: Window
    isolation: Annotated[float, Field(gt=0)] = 5.0  # GeV of other particles' pT in the cone
    isolation_radius: Annotated[float, Field(gt=0, le=1.5)] = 0.4
    delta_phi: Angle = BACK_TO_BACK
    normalise: str = "photon"

    def x_variable(self) -> Variable:
        return Variable(r"x_{\mathrm{J}\gamma}")

    def entries(self, selected: Selected, events: Events) -> Entries:
        event, rows = self._photons(events)
        photon, jet = angles.pairs(event, selected.event)
        momentum = events.momentum[rows[photon]]
        keep = angles.delta_phi(momentum, selected.momentum[jet]) > self.delta_phi
        x = selected.pt[jet] / angles.transverse(momentum)
        norm = np.bincount(event, minlength=len(events)).astype(float)
        return Entries(event[photon[keep]], x[keep], np.ones(keep.sum()), norm)

    def _photons(self, events: Events) -> tuple[Ints, Ints]:
        """Return the events whose hardest isolated photon lies in `photon_pt`, and its rows."""
        pt, owners, status = angles.transverse(events.momentum), events.owners(), events.status
        seen = (abs(status) != DECAYED) & ~np.isin(abs(events.pid), NEUTRINOS)
        rows = np.flatnonzero((events.pid == _PHOTON) & seen & (status >= 0))
        rows = rows[pt[rows] >= self.photon_pt[0]]
        eta = abs(angles.pseudorapidity(events.momentum[rows]))
        rows = rows[(self.photon_eta[0] <= eta) & (eta < self.photon_eta[1])]
        photon, other = angles.pairs(owners[rows], owners)
        distance = angles.delta_r(events.momentum[rows[photon]], events.momentum[other])
        inside = (distance < self.isolation_radius) & seen[other] & (other != rows[photon])
        signed = pt[other] * np.where(status[other] < 0, -float(self.subtract_holes), 1.0)
        rows = rows[np.bincount(photon[inside], signed[inside], len(rows)) < self.isolation]
        rows = rows[np.lexsort((-pt[rows], owners[rows]))]
        rows = rows[np.unique(owners[rows], return_index=True)[1]]
        rows = rows[pt[rows] < self.photon_pt[1]]
        return owners[rows], rows
