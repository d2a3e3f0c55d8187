"""Hadron spectra without the noise of fragmentation, by PYTHIA's fragmentation functions."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from scanengine.arrays import Floats
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.record import Events
from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.jets.generator.lists import kinematics
from scanengine.seeds import stream

_PARTONS = {21: 40_000, 1: 20_000, 2: 20_000, 3: 10_000, 4: 10_000, 5: 4_000}  # for each table
_MOMENTUM = 50.0
_LOG_Z = np.linspace(np.log(2e-3), 0, 800)


@dataclass(frozen=True)
class Fragmentation:
    """This holds the hadrons per parton above each `_LOG_Z`, and their mean transverse mass^2.

    z is the share of E + p along the parton, in which strings fragment alike at all energies.
    """

    above: Floats
    mass_squared: float


def fold(partons: Events, histogram: Histogram, hadroniser: Hadroniser) -> Floats:
    """Return the mean counts (event, bin) of independent fragmentation, with holes subtracted."""
    measure, counts = histogram.measure, np.zeros((len(partons), len(histogram.low)))
    pt, eta = kinematics(partons.momentum)
    inside = (abs(eta) >= measure.window[0]) & (abs(eta) < measure.window[1])
    inside &= (pt > histogram.low.min()) & ((partons.status >= 0) | measure.subtract_holes)
    owner, edges = partons.owners(), np.array([histogram.low, histogram.high])
    functions = _tabulate(hadroniser.lines, measure.codes, measure.species == "charged")
    for flavour, function in functions.items():
        rows = np.flatnonzero(inside & (abs(partons.pid) == flavour))
        stretch = np.cosh(eta[rows])
        parton = _light_cone(pt[rows] * stretch, hadroniser.masses(np.array(flavour)) ** 2)
        hadron = _light_cone(edges[:, None] * stretch[:, None], function.mass_squared)
        above = np.interp(np.log(hadron / parton[:, None]), _LOG_Z, function.above)
        sign = np.where(partons.status[rows] < 0, -1.0, 1.0)
        np.add.at(counts, owner[rows], sign[:, None] * (above[0] - above[1]))
    return counts


def _light_cone(momentum: Floats, mass_squared: Floats | float) -> Floats:
    return np.asarray(momentum + np.sqrt(momentum**2 + mass_squared))


@lru_cache(maxsize=16)
def _tabulate(
    lines: tuple[str, ...], codes: tuple[int, ...], final: bool
) -> dict[int, Fragmentation]:
    """Tabulate each flavour's function, with a fixed seed so that pp and AA share its errors."""
    hadroniser, functions = Hadroniser(() if final else codes, lines), {}
    for flavour, count in _PARTONS.items():
        rng, piece = stream(0, "fragmentation", flavour), 2000
        pid, along = np.full(piece, flavour), np.tile([_MOMENTUM, 0, 0, _MOMENTUM], (piece, 1))
        made = (hadroniser.alone(pid, along, rng) for _ in range(count // piece))
        energy, _, _, ahead = np.vstack([p[np.isin(abs(c), codes)] for c, _, p, _ in made]).T
        z = (energy + ahead) / _light_cone(np.array(_MOMENTUM), hadroniser.masses(pid[0]) ** 2)
        above = len(z) - np.searchsorted(np.sort(np.log(z)), _LOG_Z)
        above[-1] = 0
        # Weighted as a falling spectrum weights them.
        mass_squared = (energy**2 - ahead**2) @ z**4 / max((z**4).sum(), 1e-300)
        functions[flavour] = Fragmentation(above / count, float(mass_squared))
    return functions
