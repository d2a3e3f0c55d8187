"""How often a parton scatters and radiates in a step: LBT's rules 2 to 6 in docs/conventions.md.

A rate that is linear between two nodes is sampled by the veto algorithm at one of them, which is
picked with its weight in the interpolation. Everything is in the fluid's rest frame.
"""

import math

import numpy as np

from scanengine.compiled import inlined
from scanengine.jets.partons.broadening import SOFT_FIRST, TABLE_COUPLING
from scanengine.jets.partons.elastic import Scattering, attempt, attempt_rate, recoil_share
from scanengine.jets.partons.model import HTL, leading_order_qhat, medium_coupling
from scanengine.jets.partons.records import GLUON, JetModel, JetRun, Vector, mass_squared
from scanengine.jets.partons.splitting import draw_fraction
from scanengine.jets.qhat import C_A, HBARC, debye_mass_squared

_LOG_SCALE = 5.7 / (24 * math.pi * TABLE_COUPLING)  # 0.252
_MOST_GLUONS = 10  # in one step; reached only where the logarithm of rule 3 nears its zero
_MOST_ATTEMPTS = 500.0
_TICK = 0.2  # fm/c, between the times of LBT's tables


@inlined
def _nodes(size: float) -> tuple[float, float]:
    """Return the node e^k below the momentum `size`, and the weight of the next one."""
    node = math.exp(max(math.floor(math.log(size)), -1.0))
    return node, max((size / node - 1) / (math.e - 1), 0.0)


@inlined
def try_scattering(run: JetRun, pid: int, p: Vector, T: float, alpha_s: float) -> Scattering:
    """Attempt a scattering with the Debye cut of `alpha_s`; its partner is 0 if it is vetoed."""
    scattering = attempt(run, pid, p, T, alpha_s)
    if scattering.partner and recoil_share(p, mass_squared(run.model, pid), scattering, 0.0) <= 0:
        return Scattering(0, p, 0, 0, 0.0)
    return scattering


@inlined
def elastic_attempts(model: JetModel, pid: int, E: float, T: float, time: float) -> float:
    """Return the mean number of attempts to scatter within `time`, in fm/c."""
    running = medium_coupling(model, E, T) / model.alpha_s
    return float(attempt_rate(model, pid, T) * running * time / HBARC)


@inlined
def scatters(run: JetRun, pid: int, E: float, T: float, time: float) -> bool:
    """Tell whether at least one elastic scattering falls within `time`."""
    left, mass2 = elastic_attempts(run.model, pid, E, T, time), mass_squared(run.model, pid)
    while True:
        chance = run.rng.random()
        if chance >= left:  # the wait is certainly longer
            return False
        left += math.log(1 - chance)
        if left <= 0:
            return False
        size, upper = _nodes(math.sqrt(max(E * E - mass2, 1e-6)))
        if run.rng.random() < upper:
            size *= math.e
        p = (math.sqrt(size * size + mass2), 0.0, 0.0, size)
        if try_scattering(run, pid, p, T, TABLE_COUPLING).partner:
            return True


@inlined
def _radiation_qhat(model: JetModel, pid: int, E: float, T: float) -> float:
    """Return the parton's own q-hat by rule 3, in GeV^3."""
    node, upper = _nodes(math.sqrt(max(E * E - mass_squared(model, pid), 1e-6)))
    place = math.log(node / T) - SOFT_FIRST
    qhat = (1 - upper) * leading_order_qhat(model, pid, place)
    qhat += upper * leading_order_qhat(model, pid, place + 1)
    qhat *= model.alpha_s * medium_coupling(model, E, T) / TABLE_COUPLING**2
    if model.form != HTL:
        running = math.log(max(2 * E * T, 1.0) / debye_mass_squared(T, model.alpha_s))
        fixed = math.log(_LOG_SCALE * E / T)
        qhat *= max(running, 0.0) / fixed if fixed > 0 else 0.0
    return float(qhat * T**3)


@inlined
def try_gluon(
    run: JetRun, pid: int, mass2: float, E: float, T: float, clock: float, debye: float
) -> tuple[float, float]:
    """Attempt an emission by rule 4, and return its x and kt^2, or zeros if it is vetoed.

    The attempts have the density (2 or 4) / `debye`, for a gluon or a quark, in the units of
    `count_gluons`. Their envelope is 1/x^2 + 1/(1 - x)^2 times min(1, 1 / phase^2).
    """
    least = debye / E
    if least >= 0.5:
        return 0.0, 0.0
    run.tally.work += 1
    x, span = draw_fraction(least, 1 - least, np.True_, run.rng.random())
    w = x * (1 - x)
    kernel = (1 - w) ** 3 if pid == GLUON else (1 - x) ** 2 * (1 - x + x * x / 2)
    level = run.rng.random() * (1 - 2 * w) / (kernel * span * least / 2)
    phase = 2 * run.rng.random()
    phase = phase if phase < 1 else 1 / (2 - phase)
    per_formation = 2 * phase * HBARC / clock
    screened = 2 * E * w * per_formation
    kt2 = screened - x * x * mass2
    if level >= 1 or not 0 < kt2 < (x * E) ** 2 or per_formation > math.pi * T:
        return 0.0, 0.0
    share = (math.sin(phase) / min(phase, 1.0) * kt2 / screened) ** 2
    return (x, kt2) if level < share else (0.0, 0.0)


@inlined
def count_gluons(run: JetRun, pid: int, E: float, T: float, clock: float, time: float) -> int:
    """Draw the number of gluons that a step of `time` fm/c makes, by rules 5 and 6."""
    model, debye = run.model, math.sqrt(debye_mass_squared(T, TABLE_COUPLING))
    strength = C_A * medium_coupling(model, E, T) * _radiation_qhat(model, pid, E, T) / math.pi
    clock = _TICK * math.floor(clock / _TICK + 0.5 + 1e-6)
    mean = strength * clock * time / HBARC**2 * (2 if pid == GLUON else 4) / debye
    mass2, node = min(mass_squared(model, pid), model.charm2), 2.0 * math.floor(E / 2)
    count = 0
    for fresh in range(2):  # first whether the step radiates, and then how many gluons
        left, count = min(mean, _MOST_ATTEMPTS), 0
        while count < (_MOST_GLUONS if fresh else 1):
            left += math.log(1 - run.rng.random())
            if left <= 0:
                break
            energy = node + 2 if 2 * run.rng.random() < E - node else node
            if energy > 0 and try_gluon(run, pid, mass2, energy, T, clock, debye)[0] > 0:
                count += 1
        if count == 0 and not fresh:
            return 0
    return max(count, 1)
