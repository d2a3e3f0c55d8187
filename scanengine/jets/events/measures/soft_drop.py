"""The first splitting of a jet that passes Soft Drop (Larkoski et al., arXiv:1402.2657)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from scanengine.jets.events.measure import Entries, JetMeasure, Selected, Variable
from scanengine.jets.events.record import Events


class SoftDrop(JetMeasure):
    """A splitting passes if z > z_cut (Delta R / radius)^beta. Holes lower only the jet's pT."""

    kind = "soft_drop"
    needs_members = True

    variable: Literal["z_g", "r_g", "theta_g"]
    z_cut: Annotated[float, Field(gt=0, lt=0.5)] = 0.1
    beta: Annotated[FiniteFloat, Field(ge=0)] = 0.0
    least_r_g: Annotated[FiniteFloat, Field(ge=0)] = 0.0

    def x_variable(self) -> Variable:
        return Variable({"z_g": "z_g", "r_g": "r_g", "theta_g": r"\theta_g"}[self.variable])

    def entries(self, selected: Selected, events: Events) -> Entries:
        from scanengine.jets.events.clustering import soft_drop  # FastJet is optional

        assert selected.members is not None and self.radius is not None
        z_g, r_g = soft_drop(events, selected.members, self.z_cut, self.beta, self.radius)
        x = {"z_g": z_g, "r_g": r_g, "theta_g": r_g / self.radius}[self.variable]
        tagged = r_g > self.least_r_g
        return Entries(selected.event[tagged], x[tagged], np.ones(tagged.sum()))
