"""From the hard partons of many events to their final partons."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scanengine.arrays import Floats, Ints
from scanengine.compiled import entry, inlined
from scanengine.errors import RunError
from scanengine.jets.medium.lookup import Medium
from scanengine.jets.partons.jetscape import shower, stepping
from scanengine.jets.partons.kinematics import length, velocity
from scanengine.jets.partons.matter import draw_virtuality, schedule, split
from scanengine.jets.partons.model import build_model
from scanengine.jets.partons.path import SEGMENTS
from scanengine.jets.partons.records import (
    FINAL,
    GLUON,
    NEW,
    PARTON,
    RECOIL,
    SEGMENT,
    TALLY,
    WAITING,
    JetRun,
    Parton,
    goes_on,
    is_full,
    mass_squared,
    momentum,
    restart_clock,
    set_momentum,
)
from scanengine.jets.partons.settings import TransportSettings
from scanengine.jets.partons.transport import propagate

_ROWS = 2**14  # of the working array at first; results do not depend on it
_MOST_ROWS = 2**21
_MOMENTUM = ["E", "px", "py", "pz"]
_BYTES = np.dtype((np.void, PARTON.itemsize))  # numpy copies these faster than named fields

Records = NDArray[np.void]  # of the type PARTON


class Partons(NamedTuple):
    """The final partons are all on their mass shells, and in the order of their hard partons."""

    offsets: Ints  # (events + 1,)
    pid: Ints  # (partons,)
    status: Ints  # 0 shower, 1 recoil, -1 hole
    momentum: Floats  # (partons, 4): E, px, py, pz
    origin: Ints  # the hard parton's row
    initial: Floats  # (hard partons, 4): what shower + recoils - holes adds up to in `papers`
    work: int  # in proportion to the time taken, but reproducible


def evolve(
    offsets: ArrayLike,
    pid: ArrayLike,
    momentum: ArrayLike,
    vertices: ArrayLike,
    medium: Medium,
    settings: TransportSettings,
    rng: np.random.Generator,
) -> Partons:
    """Shower hard partons and transport them through a medium, with MATTER and LBT.

    Args:
        offsets: Event i holds the hard partons `offsets[i]:offsets[i + 1]`.
        pid: The PDG code of each hard parton.
        momentum: Their momenta in GeV, with the columns E, px, py, pz.
        vertices: The x and y in fm at which each event starts, at t = z = 0.
        medium: A medium from `brick` or `Media.load`.
        settings: The model of the shower and the transport.
        rng: The source of all random numbers.

    Returns:
        The final shower partons, recoils and holes of every event.
    """
    hard = hard_partons(offsets, pid, momentum, vertices)
    final, initial, work = develop(hard, medium, settings, rng)
    starts = np.searchsorted(origin := final["origin"].copy(), np.asarray(offsets))
    return Partons(starts, *columns(final), origin, initial, work)


def hard_partons(
    offsets: ArrayLike, pid: ArrayLike, momentum: ArrayLike, vertices: ArrayLike
) -> Records:
    """Return the records from which showers start. The arguments are those of `evolve`."""
    offsets = np.asarray(offsets)
    hard = np.zeros(offsets[-1], PARTON)
    hard["pid"], hard["origin"], hard["stage"] = pid, np.arange(len(hard)), NEW
    hard["x"], hard["y"] = np.repeat(np.reshape(vertices, (-1, 2)), np.diff(offsets), axis=0).T
    for name, column in zip(_MOMENTUM, np.reshape(momentum, (-1, 4)).T, strict=True):
        if not np.isfinite(column).all():
            raise RunError(f"A hard parton's {name} is not finite.")
        hard[name] = column
    return hard


def develop(
    given: Records,
    medium: Medium,
    settings: TransportSettings,
    rng: np.random.Generator,
    softest: Floats | float = 0.0,
) -> tuple[Records, Floats, int]:
    """Follow partons to their ends; return them with their offspring, `initial` and `work`.

    A parton below the pT `softest` of its given ancestor is left waiting. Partons do not act on
    each other, so a later call can finish it, and the shower is then as if made in one go.
    """
    softest = np.full(len(given), softest, float)
    initial, model = np.empty((len(given), 4)), build_model(settings)
    partons, path = np.empty(_ROWS, PARTON), np.empty(SEGMENTS, SEGMENT)
    kernel = _jetscape_kernel if settings.stepped else _kernel
    parts, done, work = [], 0, 0
    while done < len(given):
        state, tally = rng.bit_generator.state, np.zeros(1, TALLY)[0]
        left = given[done:], initial[done:], softest[done:]
        more = kernel(model, rng, partons, tally, path, medium, *left)
        if tally["count"] >= len(partons):
            if len(partons) >= _MOST_ROWS:
                raise RunError("A shower has millions of partons. Is q-hat or the brick too large?")
            rng.bit_generator.state, partons = state, np.empty(2 * len(partons), PARTON)
            continue
        parts.append(partons[: tally["count"]].view(_BYTES).copy())
        done, work = done + more, work + int(tally["work"])
    made = joined(parts)
    if settings.jetscape:  # The shift in hadronisation depends on this order.
        made = made.take(np.lexsort((made["ti"], made["origin"])))
    return made, initial, work


def joined(parts: Sequence[Records]) -> Records:
    return np.concatenate([np.empty(0, _BYTES), *(part.view(_BYTES) for part in parts)]).view(
        PARTON
    )


def columns(records: Records) -> tuple[Ints, Ints, Floats]:
    """Return the PDG codes, the status codes and the momenta E, px, py, pz."""
    momenta = np.column_stack([records[name] for name in _MOMENTUM])
    return records["pid"].copy(), records["status"].copy(), momenta


@inlined
def _leave_mass_shell(run: JetRun, medium: Medium, parton: Parton) -> None:
    """Give a hard parton its virtuality, at the same energy and in the same direction."""
    p, mass2 = momentum(parton), mass_squared(run.model, parton.pid)
    room = max(p[0] ** 2 - mass2, 0.0)
    highest = min(run.model.first_virtuality * (p[1] ** 2 + p[2] ** 2), room)
    draw_virtuality(run, medium, parton, velocity(p, mass2), p[0], highest)
    shrink = math.sqrt(room - parton.virtuality) / length(p)
    set_momentum(parton, (max(p[0], math.sqrt(mass2)), p[1] * shrink, p[2] * shrink, p[3] * shrink))
    schedule(run, parton)


@inlined
def _follow(run: JetRun, medium: Medium, first: int) -> None:
    """Propagate and split the parton in row `first` and its offspring, as long as they go on."""
    row = first
    while row < run.tally.count and not is_full(run):
        parton = run.partons[row]
        row += 1
        # The soft recoils stay as they are. Energy is judged in the frame of their rapidity.
        if parton.status == RECOIL and parton.E**2 - parton.pz**2 < run.model.recoil_energy**2:
            parton.stage = FINAL
        while goes_on(run, parton):
            propagate(run, medium, parton)
            if parton.virtuality == 0:
                parton.stage = FINAL
            else:
                split(run, medium, parton)


@inlined
def _starts_a_shower(parton: Parton) -> bool:
    coloured = parton.pid == GLUON or 0 < abs(parton.pid) <= 5
    return bool(coloured and length(momentum(parton)) > 0)


def _kernel_for(begin: Callable[..., None], follow: Callable[..., None]) -> Callable[..., int]:
    """Return the loop over given partons for one set of rules. A study compiles only its own."""

    def kernel(
        model: Any,
        rng: np.random.Generator,
        partons: Any,
        tally: Any,
        path: Any,
        medium: Medium,
        given: Any,
        initial: Floats,
        softest: Floats,
    ) -> int:
        """Follow given partons until the array `partons` is half full, and return how many."""
        run = JetRun(model, rng, partons, tally, path)
        for index in range(len(given)):
            first = tally.count
            if 2 * first > len(partons):
                return index
            partons[first], tally.count = given[index], first + 1
            parton = partons[first]
            tally.softest = softest[index]
            if parton.stage == NEW:
                parton.stage = WAITING if _starts_a_shower(parton) else FINAL
                restart_clock(parton)
                if parton.stage == WAITING:
                    begin(run, medium, parton)
            noted = initial[index]
            noted[0], noted[1], noted[2], noted[3] = momentum(parton)
            follow(run, medium, first)
        return len(given)

    kernel.__qualname__ = f"kernel_{begin.__name__}"  # Machine code is kept under this name.
    return entry(kernel)


_kernel = _kernel_for(_leave_mass_shell, _follow)
_jetscape_kernel = _kernel_for(shower.begin, stepping.follow)
