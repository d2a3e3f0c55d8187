"""Equations of state. Temperatures are in GeV, energy densities in GeV/fm^3."""

from collections.abc import Callable
from functools import cache

import numpy as np

from scanengine.arrays import Floats
from scanengine.jets.qhat import HBARC

ROOT_STEP = 1 / 400  # tables are even in the fourth root of the energy density
_ROWS = 6000
_ENERGY = (np.maximum(np.arange(_ROWS), 1e-3) * ROOT_STEP) ** 4
_IDEAL_GAS = 95 * np.pi**2 / 180  # p / T^4 of gluons and three massless flavours
_COLDEST_FIT = 0.11


class EquationOfState:
    """An equation of state is a `table` of (e + p) / s, p / e and the squared speed of sound.

    In chemical equilibrium, (e + p) / s is the temperature. Once the hadrons' abundances are
    frozen it exceeds the `temperature`, by the chemical potentials' share of the enthalpy.
    """

    def __init__(self, table: Floats, temperature: Floats | None = None) -> None:
        self.table, self.in_equilibrium = table, temperature is None
        self._temperature = table[:, 0] if temperature is None else temperature

    def temperature(self, energy: Floats) -> Floats:
        return _interpolate(energy, self._temperature)

    def pressure(self, energy: Floats) -> Floats:
        return energy * _interpolate(energy, self.table[:, 1])

    def entropy(self, energy: Floats) -> Floats:
        """Return the entropy per fm^3 at this energy density."""
        return (energy + self.pressure(energy)) / _interpolate(energy, self.table[:, 0])

    def energy_at_entropy(self, entropy: Floats) -> Floats:
        roots = self.entropy(_ENERGY) ** (1 / 3)
        energy: Floats = np.interp(entropy ** (1 / 3), roots, _ENERGY**0.25) ** 4
        return energy


def _interpolate(energy: Floats, column: Floats) -> Floats:
    values: Floats = np.interp(np.sqrt(np.sqrt(energy)) / ROOT_STEP, np.arange(_ROWS), column)
    return values


def from_pressure(pressure: Callable[[Floats], Floats]) -> EquationOfState:
    """Tabulate from p / T^4 as a function of T. Below 110 MeV the speed of sound is fixed."""
    log_t = np.linspace(np.log(_COLDEST_FIT), np.log(4.0), 8000)
    t = np.exp(log_t)
    p = pressure(t) * t**4 / HBARC**3
    e = p * (np.gradient(np.log(p), log_t, edge_order=2) - 1)
    ratio = np.interp(_ENERGY, e, p / e)
    sound = np.interp(_ENERGY, e, np.gradient(p, e), left=ratio[0])
    cold = t[0] * (_ENERGY / e[0]) ** (ratio[0] / (1 + ratio[0]))
    temperature = np.where(e[0] > _ENERGY, cold, np.interp(_ENERGY, e, t))
    return EquationOfState(np.column_stack((temperature, ratio, sound)))


def hotqcd_pressure(temperature: Floats) -> Floats:
    """Return p / T^4 of HotQCD, Phys. Rev. D 90, 094503 (2014), eq. 16 and table II."""
    t = temperature / 0.154
    above = _IDEAL_GAS - 8.7704 / t + 3.9200 / t**2 + 0.3419 / t**4
    below = 1 - 1.2600 / t + 0.8425 / t**2 - 0.0475 / t**4
    pressure: Floats = (1 + np.tanh(3.8706 * (t - 0.9761))) / 2 * above / below
    return pressure


@cache
def lattice() -> EquationOfState:
    return from_pressure(hotqcd_pressure)


def _s95p_pressure(energy: Floats) -> Floats:
    """Return the fit to s95p-PCE of Shen, Heinz, Huovinen and Song, arXiv:1010.1856."""

    def plasma(e: Floats) -> Floats:
        pressure: Floats = 0.3327 * e - 0.3223 * e**0.4585 - 0.003906 * e * np.exp(-0.05697 * e)
        return pressure

    pieces: list[Callable[[Floats], Floats]] = [
        lambda e: 0.3299 * np.expm1(0.4346 * e),
        lambda e: 1.024e-7 * np.exp(6.041 * e) + 0.007273 + 0.14578 * e,
        lambda e: 0.30195 * np.exp(0.31308 * e) - 0.256232,
        lambda e: plasma(e) + 0.1167 * e**-1.233 + e * (0.1436 * np.exp(-0.9131 * e) - 0.0007),
        plasma,
    ]
    piece = np.searchsorted([0.50285633, 1.62, 1.86, 9.98783558], energy)
    found: Floats = np.piecewise(energy, [piece == index for index in range(len(pieces))], pieces)
    return found


@cache
def s95p_pce() -> EquationOfState:
    """Return s95p with partial chemical equilibrium below 165 MeV (arXiv:0912.2541)."""
    ratio = _s95p_pressure(_ENERGY) / _ENERGY
    # Entropy and the frozen abundances dilute together, so ds / s = de / (e + p) throughout.
    slope = 1 / (1 + ratio)
    log_s = np.append(0, np.cumsum(np.diff(np.log(_ENERGY)) * (slope[1:] + slope[:-1]) / 2))
    per_entropy = _ENERGY * (1 + ratio) / np.exp(log_s)
    frozen, freeze_out = 0.203054 * _ENERGY**0.30679, 0.51439398  # the fit's T, and its last e
    per_entropy *= np.interp(freeze_out, _ENERGY, frozen / per_entropy)
    table = np.column_stack((per_entropy, ratio, np.gradient(ratio * _ENERGY, _ENERGY)))
    return EquationOfState(table, np.where(freeze_out > _ENERGY, frozen, per_entropy))


EQUATIONS = {"hotqcd": lattice, "s95p-pce": s95p_pce}
