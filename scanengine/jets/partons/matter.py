"""MATTER: the virtuality-ordered shower.

The Sudakov factor is the product of a vacuum and a medium factor. Each draws a virtuality by the
veto algorithm, and the higher one wins.
"""

import math

import numpy as np

from scanengine.compiled import inlined
from scanengine.jets.medium.lookup import Medium
from scanengine.jets.partons.kinematics import combine, daughter, velocity
from scanengine.jets.partons.model import shower_coupling, virtuality_terms
from scanengine.jets.partons.path import integral_bounds, path_integral, tabulate_path
from scanengine.jets.partons.records import (
    GLUON,
    Flag,
    JetRun,
    Parton,
    Velocity,
    mass_squared,
    momentum,
    restart_clock,
    set_momentum,
    spawn,
)
from scanengine.jets.partons.splitting import (
    draw_fraction,
    fraction_limits,
    height,
    lowest_virtuality,
    open_flavours,
    pair_share,
    shower_share,
)
from scanengine.jets.qhat import HBARC, LAMBDA, one_loop_coupling


@inlined
def _trial(run: JetRun, pid: int, t: float, induced: Flag) -> float:
    """Estimate the splittings per ln t without bias; if induced, in units of path integral / t."""
    low, high = fraction_limits(run.model, pid, t)
    z, span = draw_fraction(low, high, induced, run.rng.random())
    share = shower_share(run.model, pid, z, t, induced)
    run.tally.work += 1
    coupling = shower_coupling(run.model, t)
    return float(coupling / (2 * math.pi) * height(pid) * span * share)


@inlined
def _most_flavours(run: JetRun, t: float) -> float:
    """Return the largest factor by which further flavours raise the coupling below t."""
    return float(shower_coupling(run.model, t) / one_loop_coupling(run.model.coupling_scale * t))


@inlined
def vacuum_virtuality(run: JetRun, pid: int, lowest: float, t: float) -> float:
    """Draw the vacuum term's virtuality below t, or return 0 if it is not above `lowest`."""
    scale, t0 = run.model.coupling_scale, run.model.t0
    # The coupling times ln(t / t0) is monotonic.
    at_top = one_loop_coupling(scale * t) * math.log(t / t0)
    at_bottom = one_loop_coupling(scale * lowest) * math.log(lowest / t0)
    bound = height(pid) / math.pi * max(at_top, at_bottom) * _most_flavours(run, t)
    while True:
        t *= run.rng.random() ** (1 / bound)
        if t <= lowest:
            return 0.0
        if run.rng.random() * bound < _trial(run, pid, t, np.False_):
            return float(t)


@inlined
def induced_virtuality(
    run: JetRun, segments: int, pid: int, energy: float, of_H: float, lowest: float, t: float
) -> float:
    """Draw the medium term's virtuality likewise; `of_H` is the energy at which H is taken."""
    model = run.model
    # H falls with t, and the hard term peaks at Q = Q_s^2 / Lambda. JETSCAPE fixes H at the top.
    most_H = virtuality_terms(model, t if model.stepped else lowest, of_H)[0]
    most_hard = virtuality_terms(model, (model.Q_s**2 / LAMBDA) ** 2, of_H)[1]
    a, b, c = integral_bounds(run, segments, most_H, most_hard)
    if c == 0:
        return 0.0
    most = min(c, (a * a * b) ** (1 / 3), a * 2 * energy / lowest, b * (t / (2 * energy)) ** 2)
    coupling = one_loop_coupling(model.coupling_scale * lowest) * _most_flavours(run, t)
    bound = coupling * height(pid) * most / (math.pi * model.t0)
    while True:
        t *= run.rng.random() ** (1 / bound)
        if t <= lowest:
            return 0.0
        needed = run.rng.random() * bound * t / _trial(run, pid, t, np.True_)
        formation = 2 * energy / t
        if needed < min(a * formation, b / formation**2):
            H, hard = (most_H, 0.0) if model.stepped else virtuality_terms(model, t, of_H)
            if needed < path_integral(run, segments, formation, H, hard):
                return float(t)


@inlined
def draw_virtuality(
    run: JetRun, medium: Medium, parton: Parton, v: Velocity, energy: float, highest: float
) -> None:
    """Draw a parton's virtuality below `highest` from the Sudakov factor along its velocity v."""
    parton.virtuality, parton.induced = 0.0, False
    lowest = lowest_virtuality(run.model, parton.pid)
    if highest <= lowest:
        return
    parton.virtuality = vacuum_virtuality(run, parton.pid, lowest, highest)
    lowest = max(lowest, parton.virtuality)
    if not (run.model.matter and medium.hottest > 0):
        return
    segments = tabulate_path(run, medium, parton, v, energy)
    induced = induced_virtuality(run, segments, parton.pid, energy, energy, lowest, highest)
    if induced > 0:
        parton.virtuality, parton.induced = induced, True


@inlined
def schedule(run: JetRun, parton: Parton) -> None:
    """Draw the time of the splitting from half a Gaussian, whose mean is the formation time.

    With LBT alone, the vacuum shower is complete at the vertex.
    """
    restart_clock(parton)
    parton.clock = 0.0
    if parton.virtuality > 0:
        radius = math.sqrt(-math.pi * math.log(1 - run.rng.random()))
        spread = radius * math.cos(math.pi / 2 * run.rng.random())
        formation = 2 * parton.E / parton.virtuality * HBARC if run.model.matter else 0.0
        parton.due = parton.t + spread * formation


@inlined
def draw_channel(run: JetRun, parton: Parton) -> tuple[float, int, int]:
    """Draw a splitting's fraction z, the daughter that takes it, and the other daughter."""
    model, pid, t = run.model, parton.pid, parton.virtuality
    low, high = fraction_limits(model, pid, t)
    while True:
        z = draw_fraction(low, high, parton.induced, run.rng.random())[0]
        level = run.rng.random()
        if level < shower_share(model, pid, z, t, parton.induced):
            break
    if pid == GLUON:
        flavour = 1 + int(level / pair_share(model, z, parton.induced))
        if flavour <= open_flavours(model, z, t, parton.induced):
            return z, flavour, -flavour
    return z, pid, GLUON


@inlined
def split(run: JetRun, medium: Medium, parton: Parton) -> None:
    """Split the parton: it becomes one daughter, and the other is added to the shower."""
    model, p = run.model, momentum(parton)
    z, first, second = draw_channel(run, parton)
    mass2 = mass_squared(model, parton.pid)
    one, two = mass_squared(model, first), mass_squared(model, second)
    # What the masses leave of the virtuality; with it as their scale, kt2 cannot be negative.
    free = parton.virtuality + mass2 - one / z - two / (1 - z)
    v = velocity(p, mass2)
    other = spawn(run, parton, second, parton.status)
    parton.pid = first
    draw_virtuality(run, medium, parton, v, z * p[0], z * z * free)
    draw_virtuality(run, medium, other, v, (1 - z) * p[0], (1 - z) ** 2 * free)
    kt2 = z * (1 - z) * free - (1 - z) * parton.virtuality - z * other.virtuality
    taken = daughter(p, z, max(kt2, 0.0), one + parton.virtuality, run.rng.random())
    set_momentum(parton, taken)
    set_momentum(other, combine(1.0, p, -1.0, taken))
    schedule(run, parton)
    schedule(run, other)
    run.tally.work += 3
