"""The elliptic anisotropy of hard particles or jets about the event plane."""

import numpy as np

from scanengine.arrays import Floats
from scanengine.jets.events import angles
from scanengine.jets.events.measure import PT, Entries, Measure, Selected, Variable
from scanengine.jets.events.record import Events


class EllipticFlow(Measure):
    """v2 is the mean of cos 2(phi - plane) in each bin of pT."""

    kind = "v2"
    mean_symbol = "v_2"
    normalisations = ("mean",)

    normalise: str = "mean"

    def pt_range(self, low: Floats, high: Floats) -> tuple[float, float]:
        return low.min(), high.max()

    def x_variable(self) -> Variable:
        return PT

    def entries(self, selected: Selected, events: Events) -> Entries:
        angle = angles.azimuth(selected.momentum) - events.plane[selected.event]
        return Entries(selected.event, selected.pt, selected.sign, value=np.cos(2 * angle))
