"""A parton's way through the medium, from its birth to its splitting or its exit.

The fluid is held fixed over a step. Within it, interactions happen in continuous time.
"""

import math

from scanengine.compiled import inlined
from scanengine.jets.medium.lookup import Medium
from scanengine.jets.partons.elastic import attempt, attempt_rate, collide
from scanengine.jets.partons.kinematics import boost, dot, four_velocity, velocity
from scanengine.jets.partons.model import base_qhat, elastic_scale, interacts, virtuality_terms
from scanengine.jets.partons.path import HORIZON, age, delay, drift, fluid_ahead, time_left
from scanengine.jets.partons.radiation import draw_emission, emission_slope, radiate
from scanengine.jets.partons.records import (
    JetRun,
    Parton,
    Vector,
    Velocity,
    is_full,
    mass_squared,
    momentum,
    travelled,
)
from scanengine.jets.qhat import HBARC

_INSTANT = 1e-5  # fm/c; above the rounding of a proper time at the horizon
_SMOOTH = 2.0  # fm/c; later the medium changes ever more slowly, and the steps grow


@inlined
def _velocity(run: JetRun, parton: Parton) -> Velocity:
    return velocity(momentum(parton), mass_squared(run.model, parton.pid))


@inlined
def _rates(run: JetRun, parton: Parton, E: float, T: float, in_lbt: bool) -> tuple[float, float]:
    """Return the elastic attempts per fm/c, and the radiative ones per fm/c and per t - t_i."""
    model, pid = run.model, parton.pid
    if not interacts(model, E, T):
        return 0.0, 0.0
    H, hard = virtuality_terms(model, parton.virtuality, E)
    qhat = max(base_qhat(model, E, T) * H + hard, 0.0)
    elastic, slope = 0.0, 0.0
    if model.elastic:
        elastic = attempt_rate(model, pid, T) * elastic_scale(model, pid, E, T, H, qhat)
    if in_lbt and model.radiation:
        slope = emission_slope(model, pid, E, T, qhat)
    return elastic / HBARC, slope / HBARC**2


@inlined
def _cross(
    run: JetRun, parton: Parton, v: Velocity, time: float, T: float, u: Vector, in_lbt: bool
) -> Velocity:
    """Move a parton for `time` through uniform fluid (T, u), and return its new velocity."""
    while True:
        E = dot(momentum(parton), u)
        slowing = dot((1.0, v[0], v[1], v[2]), u)  # the fluid's time over the laboratory's
        elastic, slope = _rates(run, parton, E, T, in_lbt)
        # The q-hat paper counts all time since production, and JETSCAPE only that in hot matter.
        clock = dot(travelled(parton), u) if run.model.parametrised else parton.clock
        total = elastic + slope * (clock + time * slowing)
        chance, wait = run.rng.random(), time
        if chance < total * slowing * time:  # otherwise the wait is certainly longer
            wait = min(-math.log(1 - chance) / (total * slowing), time)
        drift(parton, v, wait)
        parton.clock = clock = clock + wait * slowing
        time -= wait
        if time <= 0 or is_full(run):
            return v
        level = run.rng.random() * total
        if level < elastic:
            p = boost(momentum(parton), u, -1.0)
            collide(run, parton, p, u, attempt(run, parton.pid, p, T, run.model.alpha_s), 0.0)
        elif level < elastic + slope * clock:
            z, kt2 = draw_emission(run, parton.pid, E, T, clock)
            if z > 0:
                radiate(run, parton, u, T, z, kt2)
        v = _velocity(run, parton)


@inlined
def _traverse(run: JetRun, medium: Medium, parton: Parton, in_lbt: bool) -> None:
    """Move a parton until it leaves the medium or must split; in LBT it splits only outside."""
    v = _velocity(run, parton)
    while parton.t < HORIZON:
        now = age(medium, parton)
        if now > medium.end - _INSTANT:
            return
        step = run.model.step * max(1.0, now / _SMOOTH)
        then = medium.start if now < medium.start - _INSTANT else now + step
        time = delay(medium, parton, v[2], now, min(then, medium.end))
        remaining = parton.due - parton.t if parton.virtuality > 0 else math.inf
        if not in_lbt:
            time = min(time, remaining)
        T, vx, vy, vz = fluid_ahead(medium, parton, v, time / 2)
        run.tally.work += 1
        if T > 0:
            u = four_velocity(vx, vy, vz)
            if parton.virtuality == 0 and not interacts(run.model, dot(momentum(parton), u), T):
                return
            v = _cross(run, parton, v, time, T, u, in_lbt)
            if remaining <= time and not in_lbt:
                return
        elif remaining <= time or not time_left(medium, parton, v) > time:
            return
        else:
            drift(parton, v, time)


@inlined
def propagate(run: JetRun, medium: Medium, parton: Parton) -> None:
    """Move a parton until it is final or, if it is still virtual, to where it splits."""
    model = run.model
    in_lbt = model.lbt and parton.virtuality <= (model.Q_s**2 if model.matter else 0.0)
    in_matter = model.matter and model.elastic and parton.virtuality > 0
    if medium.hottest > 0 and (in_lbt or in_matter):
        _traverse(run, medium, parton, in_lbt)
    if parton.virtuality > 0 and parton.due > parton.t:
        drift(parton, _velocity(run, parton), parton.due - parton.t)
