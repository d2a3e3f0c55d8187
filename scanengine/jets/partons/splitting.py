"""Splitting functions, and the envelopes under which their fraction z is drawn.

z belongs to the quark in q -> q g. The vacuum term goes as P(z), with the envelope
1/z + 1/(1-z); the induced ones go as P(z) / (z (1-z)), with 1/z^2 + 1/(1-z)^2.
"""

import math

from scanengine.compiled import inlined
from scanengine.jets.partons.model import DELTA_TERM
from scanengine.jets.partons.records import GLUON, Flag, JetModel, mass_squared
from scanengine.jets.qhat import C_A, C_F


@inlined
def height(pid: int) -> float:
    """Return the factor that lifts the envelope above the splitting function, for five flavours."""
    return 4.0 if pid == GLUON else 2 * C_F


@inlined
def draw_fraction(low: float, high: float, induced: Flag, uniform: float) -> tuple[float, float]:
    """Draw z from the envelope between `low` and `high`; also return the envelope's integral."""
    if induced:
        start = 1 / (1 - low) - 1 / low
        span = 1 / (1 - high) - 1 / high - start
        place = start + span * uniform
        return 0.5 + place / (4 + 2 * math.sqrt(4 + place * place)), span
    span = math.log(high * (1 - low) / (low * (1 - high)))
    odds = low / (1 - low) * math.exp(span * uniform)
    return odds / (1 + odds), span


@inlined
def emission_share(pid: int, z: float, induced: Flag) -> float:
    """Return the share of the envelope that q -> q g fills, or g -> g g with its factor 1/2."""
    value = C_A * (1 - z * (1 - z)) ** 2 if pid == GLUON else C_F * (1 + z * z) * z
    return value / (height(pid) * (1 - 2 * z * (1 - z) if induced else 1.0))


@inlined
def gluon_share(model: JetModel, z: float, induced: Flag) -> float:
    """Return the share that the shower's g -> g g fills. JETSCAPE counts z (1 - z) twice."""
    w, share = z * (1 - z), emission_share(GLUON, z, induced)
    if model.jetscape:
        share += C_A * w * w / (height(GLUON) * (1 - 2 * w if induced else 1.0))
    return share


@inlined
def pair_share(model: JetModel, z: float, induced: Flag) -> float:
    """Return the share that g -> q qbar fills for one flavour. JETSCAPE has half as much."""
    share = z * (1 - z) / (2 * height(GLUON)) * (1.0 if induced else 1 - 2 * z * (1 - z))
    return share / 2 if model.jetscape else share


@inlined
def lowest_virtuality(model: JetModel, pid: int) -> float:
    """Return the virtuality below which a parton is final; a heavy quark's z range closes there."""
    closed = model.t0 + math.sqrt(model.t0 * (model.t0 + 2 * mass_squared(model, pid)))
    return float(max(model.lowest_virtuality, closed))


@inlined
def fraction_limits(model: JetModel, pid: int, t: float) -> tuple[float, float]:
    mass2 = mass_squared(model, pid)
    return model.t0 / t + mass2 / (mass2 + t), 1 - model.t0 / t


@inlined
def open_flavours(model: JetModel, z: float, t: float, induced: Flag) -> int:
    """Count the flavours into which a gluon can split (Delta paper, eq. 3)."""
    room = min(z, 1 - z) * t - model.t0
    if model.jetscape and induced:
        return 3
    if not model.stepped:
        room = min(room, z * (1 - z) * t)
    return 3 if room <= model.charm2 else 4 if room <= model.bottom2 else 5


@inlined
def shower_share(model: JetModel, pid: int, z: float, t: float, induced: Flag) -> float:
    """Return the share of the envelope that all channels of the shower fill together."""
    if pid == GLUON:
        pairs = open_flavours(model, z, t, induced) * pair_share(model, z, induced)
        return gluon_share(model, z, induced) + pairs
    share = emission_share(pid, z, induced)
    if not (induced and model.term == DELTA_TERM):
        return share
    # Delta paper, eq. 2, in terms of chi / (1 + chi).
    heavy = (1 - z) * mass_squared(model, pid) / (z * t)
    return share * ((1 + z) / 2 * ((1 - heavy) ** 2 + heavy**2) - heavy * (1 - heavy))
