"""From the hard partons of many events to their final partons."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import ArrayLike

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
    GLUON,
    HOLE,
    PARTON,
    RECOIL,
    SEGMENT,
    TALLY,
    JetRun,
    Parton,
    is_full,
    mass_squared,
    momentum,
    set_momentum,
    spawn,
)
from scanengine.jets.partons.settings import TransportSettings
from scanengine.jets.partons.transport import propagate

_ROWS = 2**14  # of the working array at first; results do not depend on it
_MOST_ROWS = 2**21
_MOMENTUM = ["E", "px", "py", "pz"]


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
    offsets = np.asarray(offsets)
    hard = np.zeros(offsets[-1], PARTON)
    hard["pid"], hard["origin"] = pid, np.arange(len(hard))
    hard["x"], hard["y"] = np.repeat(np.reshape(vertices, (-1, 2)), np.diff(offsets), axis=0).T
    for name, column in zip(_MOMENTUM, np.reshape(momentum, (-1, 4)).T, strict=True):
        if not np.isfinite(column).all():
            raise RunError(f"A hard parton's {name} is not finite.")
        hard[name] = column
    initial, model = np.empty((len(hard), 4)), build_model(settings)
    partons, path = np.zeros(_ROWS, PARTON), np.empty(SEGMENTS, SEGMENT)
    labels, momenta = [np.empty((3, 0), np.int32)], [np.empty((0, 4))]
    kernel = _jetscape_kernel if settings.stepped else _kernel
    done = work = 0
    while done < len(hard):
        state, tally = rng.bit_generator.state, np.zeros(1, TALLY)[0]
        more = kernel(model, rng, partons, tally, path, medium, hard[done:], initial[done:])
        if tally["count"] >= len(partons):
            if len(partons) >= _MOST_ROWS:
                raise RunError("A shower has millions of partons. Is q-hat or the brick too large?")
            rng.bit_generator.state, partons = state, np.zeros(2 * len(partons), PARTON)
            continue
        final = partons[: tally["count"]]
        if settings.jetscape:  # The shift in hadronisation depends on this order.
            final = final[np.lexsort((final["ti"], final["origin"]))]
        labels.append(np.array([final["pid"], final["status"], final["origin"]]))
        momenta.append(structured_to_unstructured(final[_MOMENTUM], copy=True))
        done, work = done + more, work + int(tally["work"])
    pids, status, origin = np.concatenate(labels, axis=1)
    starts = np.searchsorted(origin, offsets)
    return Partons(starts, pids, status, np.concatenate(momenta), origin, initial, work)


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
    """Propagate and split the parton in row `first` and its offspring until all are final."""
    row = first
    while row < run.tally.count and not is_full(run):
        parton = run.partons[row]
        row += 1
        # The soft recoils stay as they are. Energy is judged in the frame of their rapidity.
        soft = parton.E**2 - parton.pz**2 < run.model.recoil_energy**2
        if parton.status == HOLE or (parton.status == RECOIL and soft):
            continue
        while not is_full(run):
            propagate(run, medium, parton)
            if parton.virtuality == 0:
                break
            split(run, medium, parton)


@inlined
def _add_hard(run: JetRun, hard: Parton) -> Parton:
    parton = spawn(run, hard, hard.pid, hard.status)
    set_momentum(parton, momentum(hard))
    return parton


@inlined
def _starts_a_shower(parton: Parton) -> bool:
    coloured = parton.pid == GLUON or 0 < abs(parton.pid) <= 5
    return bool(coloured and length(momentum(parton)) > 0)


@inlined
def _note(initial: Floats, row: int, parton: Parton) -> None:
    initial[row, 0], initial[row, 1], initial[row, 2], initial[row, 3] = momentum(parton)


@inlined
def _as_in_papers(run: JetRun, medium: Medium, row: int, initial: Floats, index: int) -> None:
    parton = run.partons[row]
    _leave_mass_shell(run, medium, parton)
    _note(initial, index, parton)
    _follow(run, medium, row)


@inlined
def _as_in_jetscape(run: JetRun, medium: Medium, row: int, initial: Floats, index: int) -> None:
    shower.begin(run, medium, run.partons[row])
    stepping.follow(run, medium, row)


def _kernel_for(develop: Callable[..., None]) -> Callable[..., int]:
    """Return the loop over hard partons for one set of rules. A study compiles only its own."""

    def kernel(
        model: Any,
        rng: np.random.Generator,
        partons: Any,
        tally: Any,
        path: Any,
        medium: Medium,
        hard: Any,
        initial: Floats,
    ) -> int:
        """Shower hard partons until the array `partons` is half full, and return how many."""
        run = JetRun(model, rng, partons, tally, path)
        for index in range(len(hard)):
            first = tally.count
            if 2 * first > len(partons):
                return index
            parton = _add_hard(run, hard[index])
            _note(initial, index, parton)
            if _starts_a_shower(parton):
                develop(run, medium, first, initial, index)
        return len(hard)

    kernel.__qualname__ = f"kernel{develop.__name__}"  # Machine code is kept under this name.
    return entry(kernel)


_kernel, _jetscape_kernel = _kernel_for(_as_in_papers), _kernel_for(_as_in_jetscape)
