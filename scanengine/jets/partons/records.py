"""The records that the compiled Monte Carlo works on, and the small operations on them."""

from typing import Any, NamedTuple

import numpy as np

from scanengine.compiled import inlined

GLUON = 21
RECOIL, HOLE = 1, -1  # the status of a shower parton is 0
NEW, WAITING, FINAL = range(3)  # A hard parton is new until it has been given its virtuality.

Vector = tuple[float, float, float, float]  # E, px, py, pz
Velocity = tuple[float, float, float]
Flag = bool | np.bool_  # numba compiles a function anew for a literal True or False

Parton = Any  # a record of this type:
PARTON = np.dtype(
    [
        *((name, np.int32) for name in ("pid", "status", "origin")),
        ("induced", np.bool_),  # the medium term, not the vacuum one, gave it its virtuality
        ("stage", np.int8),
        *((name, float) for name in ("E", "px", "py", "pz", "t", "x", "y", "z")),
        ("virtuality", float),  # p^2 - M^2; zero once it can split no more
        ("due", float),  # the time of its splitting
        *((name, float) for name in ("ti", "xi", "yi", "zi")),  # where it was produced
        ("clock", float),  # its time in hot matter since then, on the fluid's clock
    ],
    align=True,
)
JetModel = Any  # a record of the type model.MODEL
TALLY = np.dtype([("count", np.int64), ("work", np.int64), ("softest", float)])
# A piece of the path ahead of a parton: its ends, and q-hat = base x H(t) + density x hard(t).
SEGMENT = np.dtype([(name, float) for name in ("near", "far", "base", "density")])


class JetRun(NamedTuple):
    """This is the working state of one call of the Monte Carlo."""

    model: JetModel
    rng: np.random.Generator
    partons: Any  # (capacity,) PARTON; each row in use ends as a final parton
    tally: Any  # TALLY: the rows in use, the work done, and the pT below which partons wait
    path: Any  # (segments,) SEGMENT, scratch


@inlined
def is_full(run: JetRun) -> bool:
    return bool(run.tally.count >= len(run.partons))


@inlined
def spawn(run: JetRun, parent: Parton, pid: int, status: int) -> Parton:
    """Add an on-shell parton where `parent` is. If the array is full, overwrite its last row."""
    parton = run.partons[min(run.tally.count, len(run.partons) - 1)]
    run.tally.count += 1
    parton.pid, parton.status, parton.origin = pid, status, parent.origin
    parton.t, parton.x, parton.y, parton.z = parent.t, parent.x, parent.y, parent.z
    parton.virtuality, parton.due, parton.induced, parton.clock = 0.0, parent.due, False, 0.0
    parton.stage = FINAL if status == HOLE else WAITING
    restart_clock(parton)
    return parton


@inlined
def goes_on(run: JetRun, parton: Parton) -> bool:
    """Tell whether to follow this parton now. It may be final, or too soft to have its turn."""
    is_soft = parton.px**2 + parton.py**2 < run.tally.softest**2
    return bool(parton.stage == WAITING and not (is_soft or is_full(run)))


@inlined
def restart_clock(parton: Parton) -> None:
    parton.ti, parton.xi, parton.yi, parton.zi = parton.t, parton.x, parton.y, parton.z


@inlined
def travelled(parton: Parton) -> Vector:
    """Return the displacement since production; its time in the fluid's frame is LBT's t - t_i."""
    return parton.t - parton.ti, parton.x - parton.xi, parton.y - parton.yi, parton.z - parton.zi


@inlined
def momentum(parton: Parton) -> Vector:
    return parton.E, parton.px, parton.py, parton.pz


@inlined
def set_momentum(parton: Parton, p: Vector) -> None:
    parton.E, parton.px, parton.py, parton.pz = p


@inlined
def mass_squared(model: JetModel, pid: int) -> float:
    return float(model.charm2 if abs(pid) == 4 else model.bottom2 if abs(pid) == 5 else 0.0)


@inlined
def light_quark(uniform: float) -> int:
    """Turn a uniform random number into the PDG code of d, u, s or one of their antiquarks."""
    index = int(6 * uniform)
    return index + 1 if index < 3 else 2 - index
