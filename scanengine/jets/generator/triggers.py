"""Spectra of single hadrons, with the work spent on the few partons that can make a hard one.

Every string belongs to the hard parton, its trigger, from which its worthiest parton descends. So
a spectrum is a sum over triggers, and each term can be sampled on its own:

1. The trigger's hard branches alone are showered, several times and from different vertices.
2. If one of them ends hard, the soft branches and the rest of the event are showered too.
3. All partons are tied into strings, and those of the trigger are fragmented several times.
4. A hard hadron among their products decays several times, and most soft ones are dropped.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.compiled import jit
from scanengine.jets.events.counting import count
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.record import Events, is_coloured
from scanengine.jets.generator.folding import fold
from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.jets.generator.importance import Importance, split, worths
from scanengine.jets.generator.listing import heaviest_quark, listed_species
from scanengine.jets.generator.lists import (
    Counts,
    gather,
    kinematics,
    pick,
    rows_of,
    singles,
    summed,
)
from scanengine.jets.generator.showers import Showered, Showers

_TIED, _STRING, _LINK, _HADRON = 0.25, 4.0, 0.8, 0.9  # rough costs in microseconds
_NEAR = 2.0  # GeV^2: partons of a lower squared mass act on a string much like one
_SOFT = 1.5  # GeV of pT
_LEADING = 0.2  # of a trigger's pT: softer partons are followed only if the shower is kept
_SURE = 10.0  # so that the partons of a completed event are always tied, if not its holes


class Triggers:
    """This counts inclusive observables in hard events, and notes its work as `cost`."""

    def __init__(
        self,
        histograms: Mapping[str, Histogram],
        importance: Importance,
        showers: Showers,
        sqrt_s: float,
        rng: np.random.Generator,
    ) -> None:
        self._histograms, self._importance, self._showers = histograms, importance, showers
        self._sqrt_s, self._rng, self.cost = sqrt_s, rng, 0.0
        settings = showers.settings
        listed = listed_species(histograms.values())
        self._hadroniser = Hadroniser(listed, settings.pythia, settings.jetscape)

    def count(self, events: Events, chooser: np.random.Generator) -> Counts:
        """Return the (event, bin) counts, summed over all weighted copies of each event.

        `chooser` picks the triggers and their vertices, which design points may share.
        """
        coloured = is_coloured(events.pid)
        counts = self._of_partons(events.select(np.flatnonzero(coloured)), chooser)
        if coloured.all():
            return counts
        others = self._hadroniser.decay(events.select(np.flatnonzero(~coloured)), self._rng)
        direct = count(replace(others, plane=self._showers.planes()), self._histograms)
        return {name: counts[name] + events.weight[:, None] * direct[name] for name in counts}

    def _of_partons(self, hard: Events, chooser: np.random.Generator) -> Counts:
        weight = hard.weight[owner := hard.owners()]
        pt, eta = kinematics(hard.momentum)
        worth = worths(self._importance.radiated, hard.pid, pt, eta)
        trigger, weight = split(weight, weight * worth, chooser)
        scattering = owner[trigger]
        vertices = self._showers.vertices(scattering, chooser)
        method = self._showers.settings.hadronisation
        softest = _LEADING * pt[trigger] * (method == "strings")
        begun = self._evolve(singles(hard, trigger, weight), scattering, vertices, softest)
        own = begun.partons
        if method == "folded":
            counts = {n: fold(own, h, self._hadroniser) for n, h in self._histograms.items()}
            return summed(counts, weight, scattering, len(hard))
        if method == "independent":
            hadrons, shower = self._independent(own)
        else:
            primary, shower = self._strings(hard, trigger, vertices, begun)
            hadrons, string = self._decayed(primary)
            shower = shower[string]
        counts = count(replace(hadrons, plane=own.plane[shower]), self._histograms)
        return summed(counts, hadrons.weight, scattering[shower], len(hard))

    def _independent(self, partons: Events) -> tuple[Events, Ints]:
        """Return an event of hadrons for each copy of a parton, and that parton's shower."""
        weight = partons.weight[partons.owners()]
        worth = worths(self._importance.tied, partons.pid, *kinematics(partons.momentum))
        rows, weight = split(weight, weight * worth, self._rng)
        hadrons = self._hadroniser.independent(singles(partons, rows, weight), self._rng)
        self.cost += (_STRING + 20 * _HADRON) * len(rows)
        return hadrons, partons.owners()[rows]

    def _strings(
        self, hard: Events, trigger: Ints, vertices: Floats, begun: Showered
    ) -> tuple[Events, Ints]:
        """Return an event of hadrons for each copy of a string, and its trigger's shower."""
        own, rng = begun.partons, self._rng
        best = np.maximum.reduceat(self._worths(own), own.offsets[:-1])
        alive, weight = split(own.weight, np.minimum(own.weight * best, 1), rng)
        finished = self._showers.resume(begun, alive, weight, hard.owners()[trigger], rng)
        showers, self.cost = finished.partons, self.cost + finished.cost
        partons, origin = self._completed(hard, trigger[alive], vertices[alive], showers)
        owner = partons.owners()
        is_own = origin == trigger[alive][owner]
        # Tying takes long, so it is seldom done for the holes, which have strings of their own.
        group, best = 2 * owner + (partons.status < 0), np.zeros(2 * len(alive))
        np.maximum.at(best, group[is_own], self._worths(showers))
        weight = np.repeat(weight, 2)
        chance = np.minimum(_SURE * weight * best, 1)
        rows = np.flatnonzero((rng.random(len(chance)) < chance)[group])
        self.cost += _TIED * len(rows)
        weight = weight[group[rows]] / chance[group[rows]]
        hadrons, leader = self._refragmented(partons.select(rows), is_own[rows], weight)
        return hadrons, alive[owner[rows[leader]]]

    def _worths(self, showers: Events) -> Floats:
        spatial = np.ascontiguousarray(showers.momentum[:, 1:])
        return _worths_together(self._importance.showered, showers.pid, spatial, showers.offsets)

    def _refragmented(self, partons: Events, is_own: Bools, weight: Floats) -> tuple[Events, Ints]:
        """Fragment the strings whose worthiest parton `is_own`; return that parton of each copy."""
        tied = self._hadroniser.tie(partons, self._sqrt_s, self._rng)
        worth = _worths_together(self._importance.tied, tied.code, tied.spatial, tied.starts)
        place = _leaders(tied.starts, np.where(tied.parton < 0, -1.0, worth))
        strings = np.flatnonzero(is_own[tied.parton[place]])
        leader, worth = tied.parton[place[strings]], worth[place[strings]]
        copies, weight = split(weight[leader], weight[leader] * worth, self._rng)
        strings, undecayed = strings[copies], self._hadroniser.without_decays()
        self.cost += _STRING * len(strings) + _LINK * float(np.diff(tied.starts)[strings].sum())
        hadrons = undecayed.refragment(partons, tied, strings, self._rng)
        return replace(hadrons, weight=weight), leader[copies]

    def _decayed(self, primary: Events) -> tuple[Events, Ints]:
        """Return an event for the copies of each primary hadron, and the index of its string."""
        weight, flavour = primary.weight[primary.owners()], heaviest_quark(primary.pid)
        mean = weight * worths(self._importance.primary, flavour, *kinematics(primary.momentum))
        many = np.flatnonzero(mean > 1)
        mean[many[self._hadroniser.is_stable(primary.pid[many])]] = 1
        rows, weight = split(weight, mean, self._rng)
        self.cost += _HADRON * (len(primary.pid) + len(rows))
        rows, first, copies = np.unique(rows, return_index=True, return_counts=True)
        self.cost += _STRING * len(rows)
        hadrons = self._hadroniser.decay(singles(primary, rows, weight[first]), self._rng, copies)
        return hadrons, primary.owners()[rows]

    def _completed(
        self, hard: Events, trigger: Ints, vertices: Floats, showers: Events
    ) -> tuple[Events, Ints]:
        """Add the other showers of each trigger's event, and return each parton's origin too."""
        scattering = hard.owners()[trigger]
        sizes = np.diff(hard.offsets)[scattering]
        rows = rows_of(hard, scattering)
        is_other = np.flatnonzero(rows != np.repeat(trigger, sizes))
        rest = self._evolve(pick(hard, scattering).select(is_other), scattering, vertices)
        owner = np.append(showers.owners(), rest.partons.owners())
        origin = np.append(trigger[showers.owners()], rows[is_other][rest.records["origin"]])
        order = np.argsort(owner * len(hard.pid) + origin, kind="stable")  # as in a whole event
        pid, status, momentum = (
            np.concatenate([vars(showers)[name], vars(rest.partons)[name]]).take(order, axis=0)
            for name in ("pid", "status", "momentum")
        )
        return gather(owner[order], pid, status, momentum, showers.weight), origin[order]

    def _evolve(
        self, events: Events, scatterings: Ints, vertices: Floats, softest: Floats | float = 0.0
    ) -> Showered:
        final = self._showers.evolve(events, scatterings, vertices, self._rng, softest)
        self.cost += final.cost
        return final


def _worths_together(table: Floats, pid: Ints, spatial: Floats, starts: Ints) -> Floats:
    """Return each parton's worth, with the help of others of its shower or string."""
    pt, eta = kinematics(spatial)
    return worths(table, pid, _with_collinear(starts, spatial, pt), eta)


@jit
def _with_collinear(starts: Ints, p: Floats, pt: Floats) -> Floats:
    """Add to each pT that of the partons which fly along, and which one hadron can absorb too."""
    total, size = pt.copy(), np.empty(len(pt))
    for i in range(len(pt)):
        size[i] = np.sqrt(pt[i] ** 2 + p[i, 2] ** 2)
    for part in range(len(starts) - 1):
        for i in range(starts[part], starts[part + 1]):
            if pt[i] < _SOFT:
                continue
            for j in range(starts[part], starts[part + 1]):
                along = p[i, 0] * p[j, 0] + p[i, 1] * p[j, 1] + p[i, 2] * p[j, 2]
                mass_squared = 2 * (size[i] * size[j] - along)
                total[i] += (i != j) * min(pt[j], 0.5 * pt[i]) / (1 + (mass_squared / _NEAR) ** 2)
            total[i] = min(total[i], 2 * pt[i])
    return total


@jit
def _leaders(starts: Ints, worth: Floats) -> Ints:
    """Return the place of the worthiest parton on each string."""
    leader = starts[:-1].copy()
    for string in range(len(leader)):
        for place in range(starts[string], starts[string + 1]):
            if worth[place] > worth[leader[string]]:
                leader[string] = place
    return leader
