"""Hard scatterings from PYTHIA: the partons that start showers, and any colourless particles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.errors import RunError
from scanengine.jets.events.record import Events
from scanengine.jets.generator import pythia
from scanengine.jets.generator.enrichment import ENRICHMENT, enriched_densities
from scanengine.jets.generator.lists import gather
from scanengine.jets.generator.sampling import SOFTEST

_REMNANT = 63  # PYTHIA's status of what is left of a beam
_CALIBRATION = 20_000  # events for a cross section: 0.3%
_LEAD = 100822080
_MOST_REMEMBERED = 7_000_000  # partons, which take 300 MB

# The chance of keeping a scattering, from its weight, pT-hat, and each product's code and eta.
Chance = Callable[[float, float, int, float, int, float], float]


@dataclass(frozen=True)
class Process:
    """A process is hard QCD in one bin of pT-hat, with the further PYTHIA settings `lines`.

    Quarks of the `enriched` flavours scatter more often, and with lower weights.
    """

    sqrt_s: float
    low: float
    high: float
    isr: bool = True
    mpi: bool = False
    lines: tuple[str, ...] = ()
    enriched: tuple[int, ...] = ()

    @property
    def power(self) -> float:
        """Events are biased by this power of pT-hat, which makes them about even in its log."""
        return round(4 + 10 * 2 * self.low / self.sqrt_s, 2)

    def settings(self) -> list[str]:
        return [
            f"Beams:eCM = {self.sqrt_s}",
            "HardQCD:all = on",
            f"PhaseSpace:pTHatMin = {self.low}",
            f"PhaseSpace:pTHatMax = {self.high if self.high < self.sqrt_s / 2 else -1}",
            "PhaseSpace:bias2Selection = on",
            f"PhaseSpace:bias2SelectionPow = {self.power}",
            f"PhaseSpace:bias2SelectionRef = {self.low}",
            f"PartonLevel:ISR = {self.isr}",
            f"PartonLevel:MPI = {self.mpi}",
            "PartonLevel:FSR = off",
            "SpaceShower:QEDshowerByQ = off",
            "ColourReconnection:reconnect = off",
            "HadronLevel:all = off",
            *self.lines,
        ]


@dataclass(frozen=True)
class Sample:
    """A spectrum is the cross section x the weighted counts in `events` / the sum of `exposure`."""

    events: Events
    exposure: Floats  # the weight of each event's scattering, and of those left out before it
    tried: int


@cache
def cross_section(process: Process) -> float:
    """Return the pp cross section in mb, with a fixed seed so that pp and AA share its error."""
    generator = pythia.start([*process.settings(), "PartonLevel:all = off"])
    for _ in range(_CALIBRATION):
        generator.next()
    return float(generator.infoPython().sigmaGen())


def scatter(
    process: Process,
    count: int,
    rng: np.random.Generator,
    chance: Chance | None = None,
    nuclear: tuple[bool, bool] = (False, False),
) -> Sample:
    """Generate `count` events, keeping each with its `chance` and weighting it by the inverse."""
    generator, veto = _generator(process)
    pythia.reseed(generator, rng)
    veto.begin(generator, chance, process.enriched)
    recorder, infos, (weight, exposure) = pythia.Recorder(generator.event), [], np.empty((2, count))
    for number in range(count):
        if not (generator.next() or any(generator.next() for _ in range(100))):
            raise RunError("PYTHIA makes no event in this bin of pT-hat.")
        recorder.copy(number)
        weight[number], exposure[number] = veto.accept()
        if process.lines or any(nuclear):
            infos.append(generator.infoPython())
    weight *= _nuclear_factors(process, infos, nuclear) if any(nuclear) else 1
    records, event = recorder.take()
    rows: Ints = np.flatnonzero((records["status"] > 0) & (records["status"] != _REMNANT))
    pid, momentum = records["pid"][rows], pythia.momenta(records, rows)
    is_parton = (abs(pid) <= 5) | (pid == 21)
    wanted = is_parton & (np.hypot(*momentum[:, 1:3].T) > SOFTEST)
    # In hard QCD, any other particle is a rare photon or quarkonium of the underlying event.
    for row in np.flatnonzero(~is_parton).tolist() if process.lines else ():
        wanted[row] = _is_colourless(generator, int(pid[row]), infos[event[rows[row]]])
    status = np.zeros(wanted.sum())
    events = gather(event[rows][wanted], pid[wanted], status, momentum[wanted], weight)
    return Sample(events, exposure, veto.tried)


class Remembered:
    """This keeps the scatterings that design points share, so that a worker makes them once."""

    def __init__(self) -> None:
        self._samples, self._partons = dict[tuple[Process, int, int], Sample](), 0

    def scatter(self, process: Process, count: int, rng: np.random.Generator, *more: Any) -> Sample:
        """Return what `scatter` would. Within one study, the first three arguments decide that."""
        if sample := self._samples.get(key := (process, count, int(rng.integers(2**63)))):
            return sample
        sample = scatter(process, count, rng, *more)
        # Every point asks for all samples in turn, so one that made room would be missed next.
        if self._partons < _MOST_REMEMBERED:
            self._samples[key], self._partons = sample, self._partons + len(sample.events.pid)
        return sample


class _Veto(pythia.UserHooks):  # type: ignore[misc]
    """This plays roulette with 2 -> 2 scatterings before PYTHIA spends any radiation on them."""

    def begin(
        self, generator: pythia.Pythia, chance: Chance | None, enriched: tuple[int, ...]
    ) -> None:
        # A copy of PYTHIA's Info takes long to make, but goes on showing the current weight.
        self._current, self._uniform = generator.infoPython().weight, generator.rndm.flat
        self._chance, self._last = chance, (0.0, 1.0)
        self._enriched, self._vetoed, self.tried = enriched, 0.0, 0

    def accept(self) -> tuple[float, float]:
        """Return the weight and the exposure of the event that has just been made."""
        (weight, chance), vetoed, self._vetoed = self._last, self._vetoed, 0.0
        return weight / chance, weight + vetoed

    def canVetoProcessLevel(self) -> bool:
        return True

    def doVetoProcessLevel(self, process: Any) -> bool:
        weight, chance = self._current(), 1.0
        if enriched := self._enriched:
            incoming = (process[3].idAbs() in enriched) + (process[4].idAbs() in enriched)
            weight /= ENRICHMENT**incoming
        if self._chance:
            one, two = process[5], process[6]
            chance = self._chance(weight, one.pT(), one.id(), one.eta(), two.id(), two.eta())
        self._last, self.tried = (weight, chance), self.tried + 1
        if is_vetoed := bool(chance < 1 and self._uniform() >= chance):
            self._vetoed += weight
        return is_vetoed


@lru_cache(maxsize=32)
def _generator(process: Process) -> tuple[pythia.Pythia, _Veto]:
    """Return a PYTHIA to keep between batches; it weights an event above its fixed maxima."""
    veto, lines = _Veto(), [*process.settings(), "PhaseSpace:increaseMaximum = off"]
    with enriched_densities(process.enriched) as densities:
        return pythia.start(lines, veto, densities), veto


def _is_colourless(generator: pythia.Pythia, pid: int, info: Any) -> bool:
    """Tell whether a particle that is no parton can join the final state, or refuse the process.

    Multi-parton interactions make colour-octet quarkonia in any process. Those are left out.
    """
    if not generator.particleData.colType(pid):
        return True
    name = generator.particleData.name(pid)
    if "(8)" in name and "(8)" not in info.name():
        return False
    raise RunError(
        f"The hard process made a {name}, which has colour but cannot start a shower. "
        "Switch its process off under `pythia`."
    )


def _nuclear_factors(process: Process, infos: Sequence[Any], nuclear: tuple[bool, bool]) -> Floats:
    """Return nuclear over free parton densities, for the hard process only, as in PYTHIA."""
    factors = np.ones(len(infos))
    free, bound, _ = _densities(process.lines)
    for row, info in enumerate(infos):
        partons = (info.id1pdf(), info.x1pdf()), (info.id2pdf(), info.x2pdf())
        for (pid, x), in_nucleus in zip(partons, nuclear, strict=True):
            if in_nucleus:
                factors[row] *= bound.xf(pid, x, info.Q2Fac()) / free.xf(pid, x, info.Q2Fac())
    return factors


@cache
def _densities(lines: tuple[str, ...]) -> tuple[Any, Any, pythia.Pythia]:
    """Return the parton densities of a proton and of lead (EPS09), and the PYTHIA behind them."""
    unused = ("HardQCD:gg2gg = on", "PhaseSpace:pTHatMin = 10", "PartonLevel:all = off")
    owner = pythia.start([*lines, *unused, "PDF:nPDFSetA = 1"])
    return owner.getPDFPtr(2212, 2, "A"), owner.getPDFPtr(_LEAD, 2, "A"), owner
