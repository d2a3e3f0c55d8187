"""The inclusive pT spectrum of particles or jets, whose ratio to pp is R_AA."""

from scanengine.arrays import Floats
from scanengine.jets.events.measure import PT, Entries, Measure, Selected, Variable
from scanengine.jets.events.record import Events


class Spectrum(Measure):
    kind = "spectrum"

    def pt_range(self, low: Floats, high: Floats) -> tuple[float, float]:
        return low.min(), high.max()

    def x_variable(self) -> Variable:
        return PT

    def entries(self, selected: Selected, events: Events) -> Entries:
        return Entries(selected.event, selected.pt, selected.sign)
