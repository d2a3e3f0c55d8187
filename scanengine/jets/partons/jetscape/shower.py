"""The shower's rules 4 to 7 in docs/conventions.md. The Sudakov factor is that of `matter`.

Between splittings a parton's momentum is on shell, and its virtuality is kept beside it.
"""

import math

from scanengine.compiled import inlined
from scanengine.jets.medium.lookup import Medium
from scanengine.jets.partons.jetscape.fraction import coarse_fraction
from scanengine.jets.partons.kinematics import daughter, length, on_shell, velocity
from scanengine.jets.partons.matter import (
    draw_channel,
    induced_virtuality,
    schedule,
    vacuum_virtuality,
)
from scanengine.jets.partons.path import tabulate_path
from scanengine.jets.partons.records import (
    GLUON,
    JetRun,
    Parton,
    Vector,
    mass_squared,
    momentum,
    set_momentum,
    spawn,
)
from scanengine.jets.partons.splitting import fraction_limits, lowest_virtuality
from scanengine.jets.qhat import LAMBDA

STEP = 0.1  # fm/c
_DRAWS = 100


@inlined
def _hot_segments(run: JetRun, medium: Medium, parton: Parton, energy: float) -> int:
    if not (run.model.matter and medium.hottest > 0):
        return 0
    v = velocity(momentum(parton), mass_squared(run.model, parton.pid))
    return tabulate_path(run, medium, parton, v, energy)


@inlined
def _draw_virtuality(
    run: JetRun, segments: int, parton: Parton, energy: float, of_parent: float, highest: float
) -> None:
    """Draw a virtuality by rule 4; `of_parent` is the energy at which H is taken."""
    lowest = lowest_virtuality(run.model, parton.pid)
    parton.virtuality, parton.induced = highest, False
    if highest <= lowest:
        return
    t = max(vacuum_virtuality(run, parton.pid, lowest, highest), lowest)
    induced = induced_virtuality(run, segments, parton.pid, energy, of_parent, t, highest)
    parton.virtuality, parton.induced = max(t, induced), induced > 0


@inlined
def _release(run: JetRun, parton: Parton, p: Vector) -> None:
    """Give the parton the off-shell momentum `p`, and the step at which it is due to split."""
    set_momentum(parton, p)
    schedule(run, parton)
    if run.model.matter:
        parton.due = STEP * (math.floor(parton.due / STEP + 1e-6) + 1)
    set_momentum(parton, on_shell(p, mass_squared(run.model, parton.pid)))


@inlined
def begin(run: JetRun, medium: Medium, parton: Parton) -> None:
    """Give a hard parton its virtuality, at the same energy and in the same direction."""
    model, p = run.model, momentum(parton)
    room = max(p[0] ** 2 - mass_squared(model, parton.pid), 0.0)
    highest = min(model.first_virtuality * (p[1] ** 2 + p[2] ** 2), room)
    if highest <= lowest_virtuality(model, parton.pid):
        highest = min(highest, model.lowest_virtuality)
    _draw_virtuality(run, _hot_segments(run, medium, parton, p[0]), parton, p[0], p[0], highest)
    shrink = math.sqrt(room - parton.virtuality) / length(p)
    _release(run, parton, (p[0], p[1] * shrink, p[2] * shrink, p[3] * shrink))


@inlined
def split(run: JetRun, medium: Medium, parton: Parton) -> None:
    """Split the parton: it becomes one daughter, and the other is added to the shower."""
    model, pid, t, induced = run.model, parton.pid, parton.virtuality, parton.induced
    mass2 = mass_squared(model, pid)
    p = on_shell(momentum(parton), mass2 + t)
    low, high = fraction_limits(model, pid, t)
    is_open = high - low > 1e-6
    z, first, second = (low + high) / 2, pid, GLUON
    if is_open:
        first, second = draw_channel(run, parton)[1:]
    one, two = mass_squared(model, first), mass_squared(model, second)
    segments = _hot_segments(run, medium, parton, p[0])
    other = spawn(run, parton, second, parton.status)
    parton.pid, parton.clock, kt2 = first, 0.0, 0.0
    # Daughters that both keep their upper limits have no transverse momentum, whatever z is.
    draws = _DRAWS if is_open and high * high * t > model.lowest_virtuality else 1
    for _ in range(draws):
        if is_open:
            z = coarse_fraction(run, pid, first, t, induced)
        for side in range(2):
            child = other if side else parton
            share = 1 - z if side else z
            _draw_virtuality(run, segments, child, share * p[0], p[0], share * share * t)
        kt2 = z * (1 - z) * (t + mass2) - (1 - z) * (one + parton.virtuality)
        kt2 -= z * (two + other.virtuality)
        run.tally.work += 3
        if kt2 > LAMBDA**2:
            break
    kt2, turn = max(kt2, LAMBDA**2), run.rng.random()
    _release(run, parton, daughter(p, z, kt2, one + parton.virtuality, turn))
    _release(run, other, daughter(p, 1 - z, kt2, two + other.virtuality, turn + 0.5))
