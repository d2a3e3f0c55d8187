"""A parton's straight path: its times, and the integral of q-hat along it."""

import math

from scanengine.compiled import inlined
from scanengine.jets.medium.lookup import Medium, exit_time, fluid
from scanengine.jets.partons.kinematics import dot, four_velocity
from scanengine.jets.partons.model import DELTA_TERM, INCOHERENT_TERM, base_qhat, interacts
from scanengine.jets.partons.records import JetModel, JetRun, Parton, Velocity
from scanengine.jets.qhat import HBARC

SEGMENTS = 12
HORIZON = 1e5  # fm/c; only a parton along the beam is still in the medium then


@inlined
def drift(parton: Parton, v: Velocity, time: float) -> None:
    parton.t += time
    parton.x += v[0] * time
    parton.y += v[1] * time
    parton.z += v[2] * time


@inlined
def _proper_time(parton: Parton) -> float:
    return math.sqrt(max((parton.t - parton.z) * (parton.t + parton.z), 0.0))


@inlined
def _proper_delay(parton: Parton, vz: float, now: float, then: float) -> float:
    gain, slope = then * then - now * now, parton.t - parton.z * vz
    rate = slope + math.sqrt(slope * slope + max(1 - vz * vz, 0.0) * gain)
    return float(min(gain / rate, HORIZON))


@inlined
def age(medium: Medium, parton: Parton) -> float:
    """Return the parton's time on the medium's clock: proper time, but plain time in a brick."""
    return float(parton.t) if medium.uniform > 0 else _proper_time(parton)


@inlined
def delay(medium: Medium, parton: Parton, vz: float, now: float, then: float) -> float:
    """Return the laboratory time in which the parton's `age` goes from `now` to `then`."""
    return then - now if medium.uniform > 0 else _proper_delay(parton, vz, now, then)


@inlined
def _time_to_start(model: JetModel, medium: Medium, parton: Parton, vz: float) -> float:
    """Return the time until the medium starts; JETSCAPE's brick too starts at a proper time."""
    if medium.uniform > 0 and not model.stepped:
        return float(max(medium.start - parton.t, 0.0))
    now = _proper_time(parton)
    return _proper_delay(parton, vz, now, medium.start) if now < medium.start else 0.0


@inlined
def time_left(medium: Medium, parton: Parton, v: Velocity) -> float:
    """Return the time after which the parton meets no more hot matter."""
    leaves = exit_time(medium, parton.t, parton.x, parton.y, parton.z, v[0], v[1], v[2])
    return float(min(leaves, HORIZON) - parton.t)


@inlined
def fluid_ahead(
    medium: Medium, parton: Parton, v: Velocity, time: float
) -> tuple[float, float, float, float]:
    x, y, z = parton.x + v[0] * time, parton.y + v[1] * time, parton.z + v[2] * time
    return fluid(medium, parton.t + time, x, y, z)


@inlined
def tabulate_path(run: JetRun, medium: Medium, parton: Parton, v: Velocity, energy: float) -> int:
    """Fill `run.path` with the hot segments ahead, in 1/GeV and GeV^3, and count them.

    They grow with distance, so that short formation times are resolved too.
    """
    enters = _time_to_start(run.model, medium, parton, v[2])
    extent = time_left(medium, parton, v) - enters
    if run.model.stepped and medium.uniform > 0:  # It takes the length as a light-cone length.
        extent -= medium.end * (1 - math.sqrt(0.5))
    if not extent > 0:
        return 0
    pieces, count = 1 if medium.uniform > 0 else SEGMENTS, 0
    for piece in range(pieces):
        near = enters + extent * (piece / pieces) ** 2
        far = enters + extent * ((piece + 1) / pieces) ** 2
        T, vx, vy, vz = fluid_ahead(medium, parton, v, (near + far) / 2)
        flow = dot(four_velocity(vx, vy, vz), (1.0, v[0], v[1], v[2]))
        E = energy if run.model.stepped else energy * flow
        if T > 0 and (run.model.stepped or interacts(run.model, E, T)):
            segment = run.path[count]
            segment.near, segment.far = near / HBARC, far / HBARC
            segment.density = T**3 * flow
            segment.base = segment.density * base_qhat(run.model, E, T)
            count += 1
    run.tally.work += pieces
    return count


@inlined
def interference(x: float, term: int) -> float:
    """Integrate the medium term's phase factor up to x = distance / formation time."""
    if term == INCOHERENT_TERM:  # 2 - 2 cos without the cosine
        return 2 * min(x, 1.0)
    if term == DELTA_TERM:  # Delta paper, eq. 2
        x = min(x, 1.0)
        return 2 * (x - math.sin(x))
    x = min(x, 1.5)  # q-hat paper, eq. 3
    return 2 * x + (2 * x * x - 8) * math.sin(x) + 6 * x * math.cos(x)


@inlined
def path_integral(run: JetRun, count: int, formation: float, H: float, hard: float) -> float:
    """Integrate q-hat times the phase factor along `run.path`, in GeV^2."""
    total, reached, before = 0.0, 0.0, 0.0
    for index in range(count):
        segment = run.path[index]
        if segment.near > 1.5 * formation:
            break
        if segment.near != reached:
            before = interference(segment.near / formation, run.model.term)
        after = interference(segment.far / formation, run.model.term)
        total += max(segment.base * H + segment.density * hard, 0.0) * (after - before)
        reached, before = segment.far, after
    return total * formation


@inlined
def integral_bounds(run: JetRun, count: int, H: float, hard: float) -> tuple[float, float, float]:
    """Return a, b and c such that `path_integral` is below a tau_f, b / tau_f^2 and c."""
    peak, moment, total = 0.0, 0.0, 0.0
    for index in range(count):
        segment = run.path[index]
        qhat = max(segment.base, 0.0) * H + segment.density * hard
        peak = max(peak, qhat)
        moment += qhat * (segment.far**3 - segment.near**3) / 3
        total += qhat * (segment.far - segment.near)
    if run.model.term == INCOHERENT_TERM:
        return 2 * peak, math.inf, 2 * total
    # Both papers' factors are below x^2 and below 1, and their positive parts' areas below 1/3.
    return peak / 3, moment, total
