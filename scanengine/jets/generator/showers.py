"""The showers of hard scatterings, each in the medium that its scattering was given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.jets.events.record import Events
from scanengine.jets.generator.lists import rows_of
from scanengine.jets.generator.settings import GeneratorSettings
from scanengine.jets.medium.lookup import Medium
from scanengine.jets.medium.media import Media
from scanengine.jets.partons.evolve import Records, columns, develop, hard_partons, joined
from scanengine.simulators.protocol import Arrays

Place = tuple[Medium, Arrays]  # a medium, with its binary collisions and its event plane

_STEP, _PARTON = 0.04, 0.1  # rough costs in microseconds


class Showered(NamedTuple):
    partons: Events
    records: Records  # of the same partons; `origin` is the row of each one's hard parton
    cost: float


@dataclass(frozen=True)
class Showers:
    """Scattering i crosses the medium `place(indices[i])`, however often it is showered."""

    indices: Ints
    place: Callable[[int], Place]
    media: Media | None
    settings: GeneratorSettings

    def vertices(self, scatterings: Ints, rng: np.random.Generator) -> Floats:
        """Draw x and y for each of these ascending `scatterings`, which may repeat."""
        points = np.zeros((len(scatterings), 2))
        for start, end, (_, facts) in self._runs(scatterings) if self.media else ():
            assert self.media
            points[start:end] = self.media.vertices({0: facts}.__getitem__, 0, end - start, rng)
        return points

    def planes(self) -> Floats:
        """Return the azimuth of each scattering's event plane."""
        return np.array([self.place(i)[1].get("plane", 0.0) for i in self.indices.tolist()])

    def evolve(
        self,
        events: Events,
        scatterings: Ints,
        vertices: Floats,
        rng: np.random.Generator,
        softest: Floats | float = 0.0,
    ) -> Showered:
        """Shower events, each of which holds some or all hard partons of its scattering.

        Partons below the pT that `softest` gives for their hard parton wait for `resume`.
        """
        hard = hard_partons(events.offsets, events.pid, events.momentum, vertices)
        return self._develop(hard, events.offsets, events.weight, scatterings, rng, softest)

    def resume(
        self,
        begun: Showered,
        chosen: Ints,
        weight: Floats,
        scatterings: Ints,
        rng: np.random.Generator,
    ) -> Showered:
        """Finish the `chosen` events, which ascend and do not repeat, with new weights."""
        offsets = np.cumsum(np.append(0, np.diff(begun.partons.offsets)[chosen]))
        given = begun.records.take(rows_of(begun.partons, chosen))
        return self._develop(given, offsets, weight, scatterings[chosen], rng, 0.0)

    def _develop(
        self,
        given: Records,
        offsets: Ints,
        weight: Floats,
        scatterings: Ints,
        rng: np.random.Generator,
        softest: Floats | float,
    ) -> Showered:
        parts, plane, work = [], np.empty(len(weight)), 0
        softest = np.broadcast_to(softest, len(given))
        for start, end, (medium, facts) in self._runs(scatterings):
            own = slice(offsets[start], offsets[end])
            made, _, more = develop(given[own], medium, self.settings, rng, softest[own])
            parts.append(made)
            plane[start:end], work = facts.get("plane", 0.0), work + more
        made = joined(parts)
        firsts = np.append(given["origin"], np.iinfo(np.int32).max)[offsets]
        events = Events(np.searchsorted(made["origin"], firsts), *columns(made), weight, plane)
        return Showered(events, made, _STEP * work + _PARTON * len(made))

    def _runs(self, scatterings: Ints) -> Iterator[tuple[int, int, Place]]:
        """Yield the start, the end and the place of each run of scatterings in one medium."""
        indices = self.indices[scatterings]
        edges = np.flatnonzero(np.diff(indices, prepend=-1, append=-1))
        for start, end in pairwise(edges.tolist()):
            yield start, end, self.place(int(indices[start]))
