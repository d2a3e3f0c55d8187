"""From a collision to its history: normalisation, free streaming and hydrodynamics."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from scanengine import seeds
from scanengine.arrays import Floats
from scanengine.errors import InputError, RunError
from scanengine.jets.medium import streaming
from scanengine.jets.medium.beams import Beams
from scanengine.jets.medium.centrality import CentralityClass
from scanengine.jets.medium.eos import EQUATIONS, EquationOfState
from scanengine.jets.medium.hydro import LONGEST_SIDE, Fluid, FluidState, Viscosity
from scanengine.jets.medium.lookup import pack
from scanengine.jets.medium.settings import EARLIEST, MediumSettings

# Final dS/dy over dN_ch/deta in 0-10% PbPb at 2.76 TeV (Hanus, Mazeliauskas and Reygers; ALICE).
ENTROPY_PER_CHARGED = 11335 / 1447.5
_FROZEN = 0.15  # GeV; the final entropy is counted once all matter is colder


@dataclass(frozen=True)
class Evolution:
    """This evolves initial profiles on the grid, and through the stages, of the `settings`."""

    settings: MediumSettings
    beams: Beams

    @property
    def step(self) -> float:
        lumpy = self.settings.initial == "glauber" and not self.settings.averaged
        return self.settings.step or (0.16 if lumpy else 0.25)

    @property
    def eos(self) -> EquationOfState:
        return EQUATIONS[self.settings.eos]()

    @property
    def multiplicity(self) -> float:
        return self.settings.multiplicity or self.beams.multiplicity

    @property
    def axis(self) -> Floats:
        cells = math.ceil(15 * max(self._scale, 0.8) / self.step)
        return self.step * np.arange(-cells, cells + 1.0)

    @property
    def times(self) -> Floats:
        first = max(min(self.settings.start, self.settings.free_streaming or math.inf), EARLIEST)
        interval = min(0.2, first / 3)
        frames = math.ceil(18 * max(self._scale, 0.8) / interval)
        return first + interval * np.arange(frames + 0.0)

    @property
    def _scale(self) -> float:
        """Estimate the fireball's size and lifetime, relative to the default at 5.02 TeV."""
        colder = 0.154 / min(self.settings.stop_temperature, 0.154)
        return float(colder**1.5 * (self.multiplicity / 1943) ** (1 / 3))

    def deposit(self, profile: Floats, norm: float) -> Floats:
        """Return tau e before free streaming or, without that stage, tau s at the start.

        Free streaming makes entropy in proportion to e^(3/4). TRENTo's parameters were fitted with
        the reduced thickness as the energy; the Glauber density stands for the entropy.
        """
        steeper = self.settings.free_streaming and self.settings.initial == "glauber"
        return norm * profile ** (4 / 3 if steeper else 1)

    def state(self, deposit: Floats, tau: float) -> FluidState:
        """Return the matter's state at a proper time up to the start of the hydrodynamics."""
        if self.settings.free_streaming:
            return streaming.match(streaming.stream(deposit, self.step, tau), self.eos)
        return FluidState(self.eos.energy_at_entropy(deposit / tau))

    def fluid(self, deposit: Floats) -> Fluid:
        settings = self.settings
        tau = settings.free_streaming or settings.start
        bulk = settings.zeta_over_s, settings.zeta_temperature, settings.zeta_width
        viscosity = Viscosity(settings.eta_over_s, settings.eta_over_s_slope, *bulk)
        return Fluid(self.state(deposit, tau), tau, self.step, self.eos, viscosity)

    def history(self, deposit: Floats) -> Floats:
        """Return T, vx and vy as (field, tau, x, y), up to the first time when all is cold."""
        stop, frames = self.settings.stop_temperature, []
        for frame in self._frames(deposit):
            frames.append(frame := np.array(frame, np.float32))
            if not np.isfinite(frame).all():
                raise RunError("The hydrodynamics became unstable. Lower medium.step.")
            if max(frame[0, [0, -1]].max(), frame[0][:, [0, -1]].max()) >= stop:
                break
            if frame[0].max() < stop:
                return np.stack(frames, axis=1)
        raise RunError("The medium outgrew its grid. Raise medium.stop_temperature.")

    def _frames(self, deposit: Floats) -> Iterator[Floats]:
        fluid = self.fluid(deposit)
        for tau in self.times:
            if tau < fluid.tau - 1e-9:
                energy, ux, uy, *_ = self.state(deposit, tau)
                gamma = np.sqrt(1 + ux**2 + uy**2)
                yield np.array((self.eos.temperature(energy), ux / gamma, uy / gamma))
            else:
                fluid.evolve(tau)
                yield np.array((fluid.temperature, *fluid.velocity))

    def charged(self, deposit: Floats) -> float:
        """Estimate dN_ch/deta from the final entropy, which includes what viscosity has added."""
        return final_entropy(self.fluid(deposit)) / ENTROPY_PER_CHARGED


def final_entropy(fluid: Fluid) -> float:
    """Evolve the fluid until it is cold, and return dS/dy with all that has left the grid."""
    inside, leaving = fluid.entropy()
    gone, interval = 0.0, 0.4
    while fluid.temperature.max() > _FROZEN:
        fluid.evolve(fluid.tau + interval)
        before, (inside, leaving) = leaving, fluid.entropy()
        gone += interval * (before + leaving) / 2
    return inside + gone


def normalisation(evolution: Evolution) -> float:
    """Find the factor that gives the 5% most central events their measured multiplicity."""
    settings = evolution.settings
    step = 0.3 if settings.initial == "glauber" and not settings.averaged else 0.5
    update = {"step": step, "stop_temperature": _FROZEN, "count": 1}
    return _calibrated(replace(evolution, settings=settings.model_copy(update=update)))


@cache
def _calibrated(coarse: Evolution) -> float:
    settings = coarse.settings
    central, rng = CentralityClass(coarse.beams, settings.initial, 0, 5), seeds.stream(0, "entropy")
    # The final entropy grows nearly as this power of the deposit, so few corrections are needed.
    power = 0.77 if settings.free_streaming else 0.98
    if settings.averaged:
        profiles, typical = [central.average(coarse.axis, rng)[0]], 1.0
    else:
        many = [event.profile(coarse.axis) for event in islice(central.events(rng), 300)]
        yields = np.array([np.sum(coarse.deposit(profile, 1) ** power) for profile in many])
        nearest = np.argsort(abs(yields - yields.mean()))[:3]
        profiles, typical = [many[i] for i in nearest], yields.mean() / yields[nearest].mean()
    norm = 10.0
    for tried in (profiles[:1], profiles[:1], profiles):
        charged = np.mean([coarse.charged(coarse.deposit(profile, norm)) for profile in tried])
        norm *= float(coarse.multiplicity / (typical * charged)) ** (1 / power)
    return norm


class Simulated:
    """This makes the histories of one centrality class with the built-in hydrodynamics."""

    def __init__(
        self, settings: MediumSettings, beams: Beams, centrality: tuple[float, float]
    ) -> None:
        self.evolution = Evolution(settings, beams)
        self.events = CentralityClass(beams, settings.initial, *centrality)
        self.count = 1 if settings.averaged else settings.count
        if len(axis := self.evolution.axis) > LONGEST_SIDE:
            found = f"needs {len(axis)} cells a side, and the limit is {LONGEST_SIDE}"
            raise InputError("step", found, "Choose a longer step.")
        self.coords: Mapping[str, Floats] = {"tau": self.evolution.times, "x": axis, "y": axis}
        self.files: Mapping[str, Path] = {}

    def make(self, index: int, rng: np.random.Generator) -> Mapping[str, Floats]:
        evolution = self.evolution
        if evolution.settings.averaged:
            profile, collisions = self.events.average(evolution.axis, rng)
        else:
            event = self.events.with_jet(index, rng)
            profile, collisions = event.profile(evolution.axis), event.collisions(evolution.axis)
        frames = evolution.history(evolution.deposit(profile, normalisation(evolution)))
        collisions = np.where(collisions > 1e-7 * collisions.max(), collisions, 0)
        return pack(frames, evolution.settings.stop_temperature) | {"collisions": collisions}
