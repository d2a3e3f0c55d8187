"""The showers of hard scatterings, each in the medium that its scattering was given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.jets.events.record import Events
from scanengine.jets.generator.lists import join
from scanengine.jets.generator.settings import GeneratorSettings
from scanengine.jets.medium.lookup import Medium
from scanengine.jets.medium.media import Media
from scanengine.jets.partons.evolve import evolve
from scanengine.simulators.protocol import Arrays

Place = tuple[Medium, Arrays]  # a medium, with its binary collisions and its event plane

_STEP, _PARTON = 0.09, 0.2  # rough costs in microseconds


class Showered(NamedTuple):
    partons: Events
    origin: Ints  # the row of the hard parton from which each one descends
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
        self, events: Events, scatterings: Ints, vertices: Floats, rng: np.random.Generator
    ) -> Showered:
        """Shower events, each of which holds some or all hard partons of its scattering."""
        if not len(events):
            return Showered(events, np.empty(0, int), 0.0)
        parts, origins, cost = [], [], 0.0
        for start, end, (medium, facts) in self._runs(scatterings):
            offsets = events.offsets[start : end + 1]
            rows = slice(offsets[0], offsets[-1])
            hard = offsets - offsets[0], events.pid[rows], events.momentum[rows]
            final = evolve(*hard, vertices[start:end], medium, self.settings, rng)
            particles = final.offsets, final.pid, final.status, final.momentum
            plane = np.full(end - start, facts.get("plane", 0.0))
            parts.append(Events(*particles, events.weight[start:end], plane))
            origins.append(final.origin + offsets[0])
            cost += _STEP * final.work + _PARTON * len(final.pid)
        return Showered(join(parts), np.concatenate(origins), cost)

    def _runs(self, scatterings: Ints) -> Iterator[tuple[int, int, Place]]:
        """Yield the start, the end and the place of each run of scatterings in one medium."""
        indices = self.indices[scatterings]
        edges = np.flatnonzero(np.diff(indices, prepend=-1, append=-1))
        for start, end in pairwise(edges.tolist()):
            yield start, end, self.place(int(indices[start]))
