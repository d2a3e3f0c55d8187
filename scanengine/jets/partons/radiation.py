"""LBT's induced radiation (q-hat paper, eqs. 8 to 10), in the fluid's rest frame.

Emissions are drawn by the veto algorithm, from a Poisson process that bounds their spectrum.
The Delta paper gives neither the cuts nor the coupling's scale, so its q-hat takes JETSCAPE's.
"""

import math

import numpy as np

from scanengine.compiled import inlined
from scanengine.jets.partons.elastic import attempt, collide
from scanengine.jets.partons.kinematics import boost, combine, daughter
from scanengine.jets.partons.model import medium_coupling
from scanengine.jets.partons.records import (
    GLUON,
    JetModel,
    JetRun,
    Parton,
    Vector,
    mass_squared,
    momentum,
    restart_clock,
    set_momentum,
    spawn,
)
from scanengine.jets.partons.splitting import (
    draw_fraction,
    emission_share,
    height,
    lowest_virtuality,
)
from scanengine.jets.qhat import HBARC, debye_mass_squared, running_coupling

_PARTNERS = 50  # tried for an emission, before it counts as kinematically forbidden


@inlined
def _least_fraction(model: JetModel, E: float, T: float) -> float:
    if model.parametrised:
        return 2 * math.pi * T / E
    return math.sqrt(debye_mass_squared(T, model.alpha_s)) / E


@inlined
def emission_slope(model: JetModel, pid: int, E: float, T: float, gluon_qhat: float) -> float:
    """Return the rate of attempts over t - t_i, in GeV^2; `gluon_qhat` is q-hat / T^3."""
    least = _least_fraction(model, E, T)
    if least >= 0.5:
        return 0.0
    span = 2 * (1 / least - 1 / (1 - least))
    coupling = model.emission_alpha if model.parametrised else medium_coupling(model, E, T)
    return float(coupling * gluon_qhat * T**3 * height(pid) * span / (math.pi * E))


@inlined
def draw_emission(run: JetRun, pid: int, E: float, T: float, clock: float) -> tuple[float, float]:
    """Attempt an emission, and return the gluon's fraction z and kt^2, or zeros if it is vetoed."""
    model, least = run.model, _least_fraction(run.model, E, T)
    run.tally.work += 1
    rest = draw_fraction(least, 1 - least, np.True_, run.rng.random())[0]
    z = min(rest, 1 - rest) if pid == GLUON else 1 - rest
    level = run.rng.random() / emission_share(pid, rest, np.True_)
    # The phase (t - t_i) / (2 tau_f), from the envelope min(1, 1 / phase^2) of sin^2 / phase^2.
    phase = 2 * run.rng.random()
    phase = phase if phase < 1 else 1 / (2 - phase)
    per_formation = 2 * phase * HBARC / clock
    screened = 2 * E * z * (1 - z) * per_formation
    kt2 = screened - z * z * mass_squared(model, pid)
    # A thermal parton must supply the light-cone momentum 1 / tau_f.
    if level >= 1 or kt2 <= 0 or per_formation > math.pi * T:
        return 0.0, 0.0
    share = (math.sin(phase) / min(phase, 1.0) * kt2 / screened) ** 2
    if model.parametrised:
        share *= running_coupling(kt2, model.emission_alpha) / model.emission_alpha
    elif kt2 > (z * E) ** 2:
        return 0.0, 0.0
    return (z, kt2) if level < share else (0.0, 0.0)


@inlined
def _virtualities(model: JetModel, parton: Parton, z: float) -> tuple[float, float]:
    """Return the virtualities of the parton and of the gluon after an emission."""
    if not model.share_virtuality:
        return parton.virtuality, 0.0
    left, taken = (1 - z) ** 2 * parton.virtuality, z * z * parton.virtuality
    return (
        left if left > lowest_virtuality(model, parton.pid) else 0.0,
        taken if taken > model.lowest_virtuality else 0.0,
    )


@inlined
def radiate(run: JetRun, parton: Parton, u: Vector, T: float, z: float, kt2: float) -> None:
    """Emit a gluon: a scattering lifts the parton to the pair's mass, and it then splits."""
    p, mass2 = boost(momentum(parton), u, -1.0), mass_squared(run.model, parton.pid)
    left, taken = _virtualities(run.model, parton, z)
    gain = (kt2 + mass2 + left) / (1 - z) + (kt2 + taken) / z - mass2 - parton.virtuality
    for _ in range(_PARTNERS):
        scattering = attempt(run, parton.pid, p, T, run.model.alpha_s)
        if scattering.forward == parton.pid and collide(run, parton, p, u, scattering, gain):
            pair = momentum(parton)
            emitted = daughter(boost(pair, u, -1.0), z, kt2, taken, run.rng.random())
            emitted = boost(emitted, u, 1.0)
            gluon = spawn(run, parton, GLUON, parton.status)
            set_momentum(gluon, emitted)
            set_momentum(parton, combine(1.0, pair, -1.0, emitted))
            parton.virtuality, gluon.virtuality = left, taken
            if run.model.restart_clock:
                restart_clock(parton)
                parton.clock = 0.0
            return
