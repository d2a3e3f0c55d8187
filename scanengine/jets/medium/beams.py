"""The nuclei that can collide, and what a collision energy implies. Lengths are in fm."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from scanengine.arrays import Floats
from scanengine.errors import InputError


@dataclass(frozen=True)
class Nucleus:
    """A spherical nucleus with the density (1 + w r^2 / R^2) / (1 + exp((r - R) / skin))."""

    nucleons: int
    radius: float
    skin: float
    w: float = 0.0

    @property
    def edge(self) -> float:
        return self.radius + 10 * self.skin

    def density(self, r: Floats) -> Floats:
        """Return the density at these radii, without its normalisation."""
        shape = np.maximum(1 + self.w * (r / self.radius) ** 2, 0)
        return np.asarray(shape / (1 + np.exp((r - self.radius) / self.skin)))


@dataclass(frozen=True)
class Beams:
    nuclei: tuple[Nucleus, Nucleus]
    cross_section: float  # inelastic, of two nucleons, in fm^2
    multiplicity: float  # dN_ch/deta of the 5% most central events
    binary_share: float  # of the two-component Glauber model


NUCLEI = {
    "O": Nucleus(16, 2.608, 0.513, -0.051),
    "Ne": Nucleus(20, 2.805, 0.571),
    "Cu": Nucleus(63, 4.20, 0.596),
    "Xe": Nucleus(129, 5.36, 0.590),
    "Au": Nucleus(197, 6.38, 0.535),
    "Pb": Nucleus(208, 6.62, 0.546),
}
_GOLD, _LEAD = (NUCLEI["Au"], NUCLEI["Au"]), (NUCLEI["Pb"], NUCLEI["Pb"])
# The beams whose multiplicity is measured. All others are scaled from them.
BEAMS = {
    "AuAu200": Beams(_GOLD, 4.23, 687.4, 0.14),
    "PbPb2760": Beams(_LEAD, 6.4, 1601.0, 0.118),
    "PbPb5020": Beams(_LEAD, 7.0, 1943.0, 0.118),
}
_ENERGIES = (200.0, 2760.0, 5020.0, 7000.0)  # GeV: those of `BEAMS`, and the highest
_CROSS_SECTIONS = (*(beams.cross_section for beams in BEAMS.values()), 7.32)
_POWER_OF_S = 0.155  # of dN_ch/deta per participant in central collisions: arXiv:1512.06104


@cache
def find_beams(name: str) -> Beams:
    """Return the beams of a name such as XeXe5440 or CuAu200, whose energy is in GeV."""
    if name in BEAMS:
        return BEAMS[name]
    symbol = f"({'|'.join(NUCLEI)})"
    match = re.fullmatch(rf"{symbol}{symbol}(\d+(?:\.\d+)?)", name)
    if not (match and _ENERGIES[0] <= float(match[3]) <= _ENERGIES[-1]):
        fix = (
            f"It covers {', '.join(NUCLEI)} from {_ENERGIES[0]:g} to {_ENERGIES[-1]:g} GeV. "
            "For other beams, read histories from files."
        )
        raise InputError(name, "has no built-in medium", fix)
    return scaled_beams((NUCLEI[match[1]], NUCLEI[match[2]]), float(match[3]))


def scaled_beams(nuclei: tuple[Nucleus, Nucleus], sqrt_s: float) -> Beams:
    """Scale the measured beams: the multiplicity per participant follows ALICE's fit."""
    at, known, measured = np.log(sqrt_s), np.log(_ENERGIES), list(BEAMS.values())
    cross_section = float(np.polyval(np.polyfit(known, _CROSS_SECTIONS, 2), at))
    lead = BEAMS["PbPb5020"]
    per_participant = lead.multiplicity / central_participants(lead.nuclei, lead.cross_section)
    per_participant *= (sqrt_s / 5020) ** (2 * _POWER_OF_S)
    multiplicity = float(per_participant * central_participants(nuclei, cross_section))
    binary_share = float(np.interp(at, known[:-1], [beams.binary_share for beams in measured]))
    # Rounded, so that the size of the grid is the same on every processor.
    return Beams(nuclei, round(cross_section, 3), round(multiplicity, 1), round(binary_share, 4))


@cache
def central_participants(nuclei: tuple[Nucleus, Nucleus], cross_section: float) -> float:
    """Return the mean N_part of the 5% most central events, in the optical Glauber model."""
    step = 0.25
    axis, impacts = step * np.arange(-52, 53), step * (np.arange(84) + 0.5)
    x, y = axis[:, None], axis[None, :]
    radii = np.linspace(0, 20, 201)
    profiles = []
    for nucleus in nuclei:
        column = nucleus.density(np.hypot(radii, axis[:, None])).sum(axis=0)
        profiles.append(column / (np.interp(np.hypot(x, y), radii, column).sum() * step**2))
    (a, b), left = (n.nucleons for n in nuclei), np.interp(np.hypot(x, y), radii, profiles[0])
    participants, collides = np.empty((2, len(impacts)))
    for row, impact in enumerate(impacts):
        right = np.interp(np.hypot(x - impact, y), radii, profiles[1])
        struck = a * left * (1 - (1 - cross_section * right) ** b)
        struck += b * right * (1 - (1 - cross_section * left) ** a)
        participants[row] = struck.sum() * step**2
        collides[row] = 1 - (1 - cross_section * (left * right).sum() * step**2) ** (a * b)
    area = np.cumsum(impacts * collides)
    central = 0.05 * area[-1]
    return float(np.interp(central, area, np.cumsum(impacts * participants)) / central)
