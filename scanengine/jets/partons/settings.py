"""What a study can say about the shower and the transport. Units are GeV and fm."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from scanengine.jets.qhat import LAMBDA
from scanengine.study.section import Section, mistake

Positive = Annotated[FiniteFloat, Field(gt=0)]
NotNegative = Annotated[FiniteFloat, Field(ge=0)]

# The only settings on which the shower in vacuum depends.
VACUUM_KEYS = ("Q_min", "t0", "first_virtuality", "coupling_scale", "charm_mass", "bottom_mass")
# JETSCAPE's rules leave no room for these, and its fixed steps none for the cut-offs.
_PAPERS_ONLY = ("medium_term", "restart_clock", "share_virtuality")
_CUT_OFFS = ("recoil_energy", "lowest_energy", "step")


class TransportSettings(Section):
    """These settings define the shower and the transport. See docs/transport.md for each.

    Args:
        conventions: The papers' printed equations, or the model as JETSCAPE's code runs it.
        stages, Q_s: The stages of energy loss, and the virtuality at which MATTER hands to LBT.
        qhat, alpha_s: The formula for q-hat, and the medium's coupling.
        c1, c2: The coefficients of H, by which q-hat falls with virtuality (Delta paper, eq. 9).
        virtuality_form, c3: That form of H, or the exponential one with its further coefficient.
        A, B, C, D: The coefficients of the q-hat paper's eqs. 12 and 13.
        medium_term: The form of MATTER's medium-induced splitting function.
        elastic, radiation: Whether partons scatter, and whether they radiate in LBT.
        restart_clock: Whether an LBT emission restarts the parton's formation time.
        share_virtuality: Whether a gluon that LBT emits takes a part of the virtuality.
        recoil_energy, lowest_energy: Softer recoils, and softer partons, do not interact.
        step: The proper time over which the fluid is held fixed.
        Q_min, t0: The virtuality at which the shower ends, and the cut t0 / t on z and 1 - z.
        first_virtuality: A hard parton's highest virtuality t, as a fraction of its pT^2.
        coupling_scale: The squared scale of the shower's coupling, as a fraction of t.
        charm_mass, bottom_mass: The masses of the heavy quarks.
    """

    conventions: Literal["papers", "jetscape"] = "papers"
    stages: Literal["matter+lbt", "matter", "lbt"] = "matter+lbt"
    Q_s: Annotated[FiniteFloat, Field(ge=1)] = 2.0

    qhat: Literal["htl_running", "htl", "abcd", "virtuality"] = "htl_running"
    alpha_s: Annotated[float, Field(gt=0, le=1)] = 0.3
    c1: NotNegative = 0.0
    c2: NotNegative = 0.0
    virtuality_form: Literal["logarithmic", "exponential"] = "logarithmic"
    c3: NotNegative = 0.0
    A: NotNegative = 0.0
    B: NotNegative = 1.0
    C: NotNegative = 0.0
    D: NotNegative = 1.0

    medium_term: Literal["delta", "qhat", "incoherent"] = "delta"
    elastic: bool = True
    radiation: bool = True
    restart_clock: bool = True
    share_virtuality: bool = False
    recoil_energy: Annotated[float, Field(ge=0)] = 3.0
    lowest_energy: Annotated[FiniteFloat, Field(ge=0.5)] = 1.0
    step: Annotated[FiniteFloat, Field(ge=0.01)] = 0.25

    Q_min: Positive = 1.0
    t0: Positive = 0.405
    first_virtuality: Annotated[float, Field(ge=0, le=1)] = 0.25
    coupling_scale: Positive = 0.25
    charm_mass: Positive = 1.5
    bottom_mass: Positive = 4.8

    @property
    def parametrised(self) -> bool:
        return self.qhat in ("abcd", "virtuality")

    @property
    def jetscape(self) -> bool:
        return self.conventions == "jetscape"

    @property
    def stepped(self) -> bool:
        """Whether all rules of JETSCAPE's public code apply; it has no parametrised q-hat."""
        return self.jetscape and not self.parametrised

    @property
    def last_virtuality(self) -> float:
        """The virtuality at which the shower of a light parton ends in pp, in GeV^2."""
        return max(self.Q_min**2, 2 * self.t0)

    @property
    def lowest_virtuality(self) -> float:
        """The lowest virtuality at which a light parton can split, in GeV^2."""
        return 2 * self.t0 if self.stepped else self.last_virtuality

    @model_validator(mode="after")
    def _fits_the_conventions(self) -> Self:
        if self.c3 > 0 and self.virtuality_form != "exponential":
            raise mistake("c3 has no effect here", "Add virtuality_form: exponential.", "c3")
        if not self.jetscape:
            return self
        for key in _PAPERS_ONLY + _CUT_OFFS * self.stepped:
            if getattr(self, key) != type(self).model_fields[key].default:
                found = f"conventions: jetscape decides '{key}' itself"
                raise mistake(found, "Remove it, or write conventions: papers.", key)
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        scale = self.coupling_scale * self.lowest_virtuality
        if scale < 2 * LAMBDA**2:
            key = "t0" if self.stepped else "Q_min"
            raise mistake(
                f"the shower's coupling would be needed at {scale:.3g} GeV^2, close to its pole",
                f"Raise {key} or coupling_scale until that is {2 * LAMBDA**2:.2g} or more.",
                key,
            )
        for weight, cut in ("AB", "CD"):
            if getattr(self, weight) > 0 and getattr(self, cut) == 0:
                raise mistake(f"{cut} = 0 makes q-hat infinite", f"Keep {cut} above 0.", cut)
        if not self.parametrised and (self.A > 0 or self.C > 0):
            found = f"A and C have no effect with qhat: {self.qhat}"
            raise mistake(found, "Choose qhat: abcd or qhat: virtuality.", "qhat")
        return self
