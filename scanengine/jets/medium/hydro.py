"""Boost-invariant viscous hydrodynamics on a square grid. Units are GeV and fm."""

import math
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Floats
from scanengine.jets.medium import stencils as s
from scanengine.jets.medium.eos import EquationOfState

LONGEST_SIDE = s.WIDTH - 2 * s.GHOSTS  # in cells
COURANT = 0.27  # the longest time step, in grid steps
_PASSES = 3  # of the search for the rest frame; it starts from the last stage's


class FluidState(NamedTuple):
    """The fields are on (x, y) or uniform. The stresses are in the rest frame, over e + p."""

    energy: Floats
    ux: Floats | float = 0.0
    uy: Floats | float = 0.0
    pxx: Floats | float = 0.0
    pxy: Floats | float = 0.0
    pyy: Floats | float = 0.0
    bulk: Floats | float = 0.0


class Viscosity(NamedTuple):
    """The specific shear and bulk viscosities, as functions of the temperature in GeV.

    eta / s = `least` + `slope` max(T - 0.154, 0), and
    zeta / s = `peak` / (1 + ((T - `centre`) / `width`)^2).
    """

    least: float = 0.0
    slope: float = 0.0
    peak: float = 0.0
    centre: float = 0.183
    width: float = 0.022


class Fluid:
    """A fluid evolves in proper time on a grid, out of whose edges matter flows freely."""

    def __init__(
        self, state: FluidState, tau: float, step: float, eos: EquationOfState, viscosity: Viscosity
    ) -> None:
        self.tau, self.step, self.eos, self.viscosity = float(tau), float(step), eos, viscosity
        size = len(state.energy) + 2 * s.GHOSTS
        if not len(state.energy) == state.energy.shape[1] <= LONGEST_SIDE:
            raise ValueError(f"the grid must be square, with at most {LONGEST_SIDE} cells a side")
        self._grid = np.zeros((size, s.FIELDS, s.WIDTH))
        if not (viscosity.least or viscosity.slope):
            state = state._replace(pxx=0.0, pxy=0.0, pyy=0.0)
        if not viscosity.peak:
            state = state._replace(bulk=0.0)
        energy, ux, uy, pxx, pxy, pyy, bulk = (
            np.pad(np.broadcast_to(part, state.energy.shape), s.GHOSTS, "edge") for part in state
        )
        energy, gamma = np.maximum(energy, s.THINNEST), np.sqrt(1 + ux**2 + uy**2)
        pressure = eos.pressure(energy)
        tt, tx, ty, *_ = s.stress(ux, uy, pxx + bulk, pxy, pyy + bulk, gamma)
        enthalpy = tau * (energy + pressure)
        self._fields(s.ENERGY, 3)[:] = enthalpy * tt - tau * pressure, enthalpy * tx, enthalpy * ty
        self._fields(s.PXX, 4)[:] = pxx, pxy, pyy, bulk
        self._fields(s.UX, 2)[:] = ux, uy
        self._fields(s.DENSITY, 1)[:], self._fields(s.RATIO, 1)[:] = energy, pressure / energy
        s.recover(self._grid, eos.table, self.tau, 0.0, _PASSES)

    def field(self, field: int) -> Floats:
        """Return a view on (x, y) of one of the fields that `stencils` names."""
        return self._fields(field, 1)[0, s.GHOSTS : -s.GHOSTS, s.GHOSTS : -s.GHOSTS]

    @property
    def temperature(self) -> Floats:
        if self.eos.in_equilibrium:  # The stencils have looked it up already.
            return self.field(s.TEMPERATURE)
        return self.eos.temperature(self.field(s.DENSITY))

    @property
    def velocity(self) -> tuple[Floats, Floats]:
        return self.field(s.UX) / self.field(s.GAMMA), self.field(s.UY) / self.field(s.GAMMA)

    def entropy(self) -> tuple[float, float]:
        """Return dS/dy on the grid, and how much of it leaves the grid per fm/c."""
        density = self.field(s.DENSITY) * (1 + self.field(s.RATIO)) / self.field(s.TEMPERATURE)
        across, up = density * self.field(s.UX), density * self.field(s.UY)
        leaving = np.sum(across[-1] - across[0] + up[:, -1] - up[:, 0])
        inside = np.sum(density * self.field(s.GAMMA))
        return float(self.tau * self.step**2 * inside), float(self.tau * self.step * leaving)

    def evolve(self, until: float) -> None:
        steps = math.ceil((until - self.tau) / (COURANT * self.step) - 1e-9)
        for left in range(steps, 0, -1):
            dtau = float(until - self.tau) / left
            self._fields(s.LAST_UX, 2)[:] = self._fields(s.UX, 2)
            self._stage(self.tau, dtau, last=False)
            self._stage(self.tau + dtau, dtau, last=True)
            self.tau += dtau

    def _stage(self, tau: float, dtau: float, last: bool) -> None:
        grid, ghosts = self._grid, s.GHOSTS
        for charge, x, y in ((s.ENERGY, s.MX, s.MY), (s.MX, s.TXX, s.TXY), (s.MY, s.TXY, s.TYY)):
            s.faces(grid, charge, x, s.FACE_X + charge, s.ROW)
            s.faces(grid, charge, y, s.FACE_Y + charge, 1)
        least, slope, peak, centre, width = map(float, self.viscosity)
        s.rates(grid, tau, dtau, self.step, least, slope)
        if peak:
            s.bulk_rate(grid, tau, dtau, self.step, peak, centre, width)
        rates = self._fields(s.RATE, s.EVOLVED)
        for view in (rates, rates.swapaxes(1, 2)):
            view[:, :ghosts] = view[:, ghosts, None]
            view[:, -ghosts:] = view[:, -ghosts - 1, None]
        s.advance(grid, dtau, last)
        s.recover(grid, self.eos.table, self.tau + dtau, 1 / dtau, _PASSES)

    def _fields(self, first: int, count: int) -> Floats:
        first //= s.WIDTH
        return self._grid[:, first : first + count, : len(self._grid)].swapaxes(0, 1)
