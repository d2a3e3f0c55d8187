"""A parton's way through the medium in fixed steps, by docs/conventions.md."""

import math

from scanengine.compiled import inlined
from scanengine.jets.medium.lookup import Medium
from scanengine.jets.partons.elastic import HEADROOM
from scanengine.jets.partons.jetscape.collisions import scatter
from scanengine.jets.partons.jetscape.rates import count_gluons, elastic_attempts, scatters
from scanengine.jets.partons.jetscape.shower import STEP, split
from scanengine.jets.partons.kinematics import dot, four_velocity, velocity
from scanengine.jets.partons.model import virtuality_terms
from scanengine.jets.partons.path import drift, fluid_ahead, time_left
from scanengine.jets.partons.records import (
    FINAL,
    RECOIL,
    JetRun,
    Parton,
    Vector,
    goes_on,
    is_full,
    mass_squared,
    momentum,
)
from scanengine.jets.qhat import HBARC, debye_mass_squared

LAST = 150.0  # fm/c
_ROUNDING = 1e-6


@inlined
def _step(medium: Medium, parton: Parton, vz: float) -> float:
    """Return the step in the laboratory. Far forward it grows, since the fluid ages slowly."""
    if medium.uniform > 0 or parton.z**2 < 0.75 * parton.t**2:
        return STEP
    slope = parton.z / parton.t if parton.t > 0 else vz
    return STEP * max(1.0, 0.5 / math.sqrt(max(1 - slope * slope, 1e-6)))


@inlined
def _interact(run: JetRun, parton: Parton, u: Vector, T: float, time: float, in_lbt: bool) -> bool:
    """Let the parton interact for `time` on the fluid's clock, and tell whether it scattered."""
    model, pid, E = run.model, parton.pid, dot(momentum(parton), u)
    gluons, hit, debye2 = 0, False, debye_mass_squared(T, model.alpha_s)
    if not in_lbt:
        mean = elastic_attempts(model, pid, E, T, time) / HEADROOM
        hit = run.rng.random() < mean * virtuality_terms(model, parton.virtuality, E)[0]
    elif debye2 < E * E:
        parton.clock += time
        if parton.status == RECOIL and parton.t < parton.due - _ROUNDING:
            return False  # the parton that struck it has not split yet
        if model.radiation and 4 * debye2 < E * E:
            gluons = count_gluons(run, pid, E, T, parton.clock, time)
        hit = gluons == 0 and scatters(run, pid, E, T, time)
    if not (gluons or (hit and model.elastic)):
        return False
    if in_lbt:
        parton.due = parton.t  # which its recoils inherit
    scatter(run, parton, u, T, gluons)
    return True


@inlined
def _propagate(run: JetRun, medium: Medium, parton: Parton) -> bool:
    """Move a parton until it must split or is final, and tell whether it must split."""
    model, due, has_medium = run.model, parton.due, medium.hottest > 0
    lowest = model.lowest_virtuality if has_medium and model.matter else model.last_virtuality
    switch = model.Q_s**2 if model.matter else lowest
    waits = parton.virtuality <= switch + _ROUNDING
    v, leaves = velocity(momentum(parton), mass_squared(model, parton.pid)), 0.0
    while parton.t < LAST and not is_full(run):
        is_virtual = parton.virtuality > lowest + _ROUNDING
        if not waits and is_virtual and parton.t > due - _ROUNDING:
            return True
        if has_medium and (is_virtual or model.lbt):
            step = _step(medium, parton, v[2])
            step = min(step, due - parton.t) if is_virtual and not waits else step
            T, vx, vy, vz = fluid_ahead(medium, parton, v, step - _ROUNDING)
            drift(parton, v, step)
            run.tally.work += 1
            if T > 0 and parton.t**2 - parton.z**2 > medium.start**2:
                u = four_velocity(vx, vy, vz)
                time = step * dot((1.0, v[0], v[1], v[2]), u)
                if _interact(run, parton, u, T, time, waits and model.lbt):
                    v, leaves = velocity(momentum(parton), mass_squared(model, parton.pid)), 0.0
                if model.lbt and waits and is_virtual:
                    due = parton.t + 2 * parton.E / parton.virtuality * HBARC
                continue
            if is_virtual and parton.t > due - _ROUNDING:
                return True
            leaves = leaves or parton.t + time_left(medium, parton, v)
            if parton.t < leaves:
                continue
        if not is_virtual or due > LAST:
            return False
        drift(parton, v, max(due - parton.t, 0.0))
        return True
    return False


@inlined
def follow(run: JetRun, medium: Medium, first: int) -> None:
    """Propagate and split the parton in row `first` and its offspring, as long as they go on."""
    row = first
    while row < run.tally.count and not is_full(run):
        parton = run.partons[row]
        row += 1
        while goes_on(run, parton):
            if _propagate(run, medium, parton):
                split(run, medium, parton)
            else:
                parton.stage = FINAL
