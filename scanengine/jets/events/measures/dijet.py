"""The momentum balance of an event's two hardest jets."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from scanengine.arrays import Floats
from scanengine.jets.events import angles
from scanengine.jets.events.measure import (
    BACK_TO_BACK,
    Angle,
    Entries,
    JetMeasure,
    Momentum,
    Selected,
    Variable,
)
from scanengine.jets.events.record import Events
from scanengine.study.section import mistake


class Dijet(JetMeasure):
    """`pt` is the range of the leading jet, and `normalise: jet` divides by the accepted pairs."""

    kind = "dijet"

    variable: Literal["x_j", "a_j"] = "x_j"
    subleading_pt: Momentum
    delta_phi: Angle = BACK_TO_BACK

    def pt_range(self, low: Floats, high: Floats) -> tuple[float, float]:
        return self.subleading_pt, np.inf  # a jet above the range of `pt` still leads its event

    def x_variable(self) -> Variable:
        return Variable(r"x_\mathrm{J}" if self.variable == "x_j" else r"A_\mathrm{J}")

    def entries(self, selected: Selected, events: Events) -> Entries:
        event, first, size = np.unique(selected.event, return_index=True, return_counts=True)
        event, first = event[size > 1], first[size > 1]
        leading, second = selected.pt[first], selected.pt[first + 1]
        keep = (self.pt[0] <= leading) & (leading < self.pt[1])
        keep &= angles.delta_phi(*selected.momentum[[first, first + 1]]) > self.delta_phi
        x = second / leading if self.variable == "x_j" else (leading - second) / (leading + second)
        norm = np.bincount(event[keep], minlength=len(events)).astype(float)
        return Entries(event[keep], x[keep], np.ones(keep.sum()), norm)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not 0 < self.subleading_pt <= self.pt[0]:
            fix = f"Give a value above 0, and at most the leading jet's {self.pt[0]:g} GeV."
            raise mistake(f"found {self.subleading_pt:g}", fix, "subleading_pt")
        return self
