"""Partons to hadrons by PYTHIA: on common strings, or each parton alone."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.errors import RunError
from scanengine.jets.events.angles import runs
from scanengine.jets.events.record import DECAYED, Events
from scanengine.jets.generator import colourless, pythia
from scanengine.jets.generator.listing import heaviest_quark
from scanengine.jets.generator.lists import directions, gather
from scanengine.jets.generator.separation import separate
from scanengine.jets.partons.records import GLUON

_PARTNER = 5.0  # GeV: the far end of a lone parton's string
_REMNANT_PT = 0.2
_PROMPT = 1e-5  # mm/c: later than any D* decays, and earlier than nearly all B hadrons
_LONG = 10  # mm/c: a hadron that lives longer is stable
_SETTINGS = (
    "ProcessLevel:all = off",
    # Primary particles, as the experiments define them. A pi0 stands for its two photons.
    "ParticleDecays:limitTau0 = on",
    f"ParticleDecays:tau0Max = {_LONG}",
    "111:mayDecay = off",
)

_LIGHT = 3.0  # GeV above its quarks' masses: any heavier string is sure to break
_COMPANION = np.array([[1.5, 0.0, 400.0], [-1.5, 0.0, 400.0]])  # the ends of a string, in GeV

Fragments = tuple[Ints, Ints, Floats, Ints, Bools]  # code, status, momentum, system; which failed


class Strings(NamedTuple):
    """Partons in their order along strings. Event i has group 2i, and its holes group 2i + 1."""

    groups: Ints  # the place at which each group starts, and the end of the last
    starts: Ints  # the same for each string
    parton: Ints  # the row of the parton at each place, or -1 for a beam remnant
    role: Ints  # 1 at a string's start, 0 inside it, and -1 at its end
    code: Ints
    spatial: Floats  # (place, 3): px, py, pz


@dataclass(frozen=True)
class Hadroniser:
    """PYTHIA hadronises with the settings `lines`, and reports `listed` species even if decayed.

    With `jetscape`, the strings follow docs/conventions.md, and partons must come in its order.
    """

    listed: Collection[int] = ()
    lines: tuple[str, ...] = ()
    jetscape: bool = False

    def strings(self, partons: Events, sqrt_s: float, rng: np.random.Generator) -> Events:
        """Hadronise on colourless strings, with each event's holes on strings of their own."""
        tied = self.tie(partons, sqrt_s, rng)
        filled = np.flatnonzero(np.diff(tied.groups))
        spans = tied.groups[filled], np.diff(tied.groups)[filled]
        made = self._fragment(self._linked(tied.code, tied.role, tied.spatial), *spans, rng)
        code, status, momentum, source = self._mended(made, partons, tied, *spans, rng)
        return gather(filled[source] // 2, code, status, momentum, partons.weight)

    def refragment(
        self, partons: Events, tied: Strings, chosen: Ints, rng: np.random.Generator
    ) -> Events:
        """Return an event of hadrons for each of the `chosen` strings, which ascend and may repeat.

        Strings fragment independently, except that one which is too light to break needs another
        to take its recoil. It gets one along the beam, whose hadrons are below 2 GeV of pT.
        """
        starts, sizes = tied.starts[chosen], np.diff(tied.starts)[chosen]
        first, string = np.unique(chosen, return_index=True, return_inverse=True)[1:]
        # Each string is followed by the one along the beam, which most of them leave out.
        room = sizes[first] + 2
        places, ends = runs(starts[first], room), np.cumsum(room)
        places = np.minimum(places, len(tied.code) - 1)
        code, role, spatial = tied.code[places], tied.role[places], tied.spatial[places]
        beam = np.c_[ends - 2, ends - 1]
        code[beam], role[beam], spatial[beam] = [1, -1], [1, -1], _COMPANION
        records = self._linked(code, role, spatial)
        has_company = ~np.isin(starts, tied.groups) | ~np.isin(starts + sizes, tied.groups)
        extra = 2 * (has_company & _are_light(records, role)[::2][string])
        made = self._fragment(records, (ends - room)[string], sizes + extra, rng)
        code, status, momentum, source = self._mended(made, partons, tied, starts, sizes, rng)
        return gather(source, code, status, momentum, np.ones(len(chosen)))

    def without_decays(self) -> "Hadroniser":
        return replace(self, listed=(), lines=(*self.lines, "HadronLevel:Decay = off"))

    def tie(self, partons: Events, sqrt_s: float, rng: np.random.Generator) -> Strings:
        """Arrange the partons of each event along strings, and its holes along others."""
        group = 2 * partons.owners() + (partons.status < 0)
        by_group = np.argsort(group, kind="stable")
        offsets = np.searchsorted(group[by_group], np.arange(2 * len(partons) + 1))
        pid, momentum = partons.pid[by_group], partons.momentum[by_group]
        _, eta, phi = directions(momentum)
        groups, order, role = colourless.connect(offsets, (pid == GLUON).astype(int), eta, phi)
        # A string needs a quark and an antiquark, and no observable tells them apart.
        code = np.where(role == 0, GLUON, role * abs(np.append(pid, [1, 1])[order]))
        spatial = np.ascontiguousarray(momentum[:, 1:])
        spatial = separate(offsets, spatial) if self.jetscape else spatial
        spatial = np.vstack([spatial, np.zeros((2, 3))])[order]
        remnant = order < 0
        angle = rng.uniform(0, 2 * np.pi, remnant.sum())
        along = np.where(order[remnant] == colourless.FORWARD, sqrt_s, -sqrt_s) / 6
        spatial[remnant] = np.c_[_REMNANT_PT * np.cos(angle), _REMNANT_PT * np.sin(angle), along]
        starts = np.append(np.flatnonzero(role > 0), len(role))
        return Strings(groups, starts, np.append(by_group, [-1, -1])[order], role, code, spatial)

    def independent(self, partons: Events, rng: np.random.Generator) -> Events:
        """Hadronise by independent fragmentation of every parton."""
        pid, status, momentum, parent = self.alone(partons.pid, partons.momentum, rng)
        status = _status(status, partons.status[parent] < 0)
        return gather(partons.owners()[parent], pid, status, momentum, partons.weight)

    def decay(self, particles: Events, rng: np.random.Generator, copies: Ints | int = 1) -> Events:
        """Let `copies` of each colourless particle decay if it is unstable; keep the others."""
        energy, *spatial = particles.momentum.T
        mass = np.sqrt(np.maximum(energy**2 - sum(part**2 for part in spatial), 0))
        copies = np.broadcast_to(copies, len(mass))
        rows = np.repeat(np.arange(len(mass)), copies)
        records = pythia.particles(particles.pid[rows], particles.momentum[rows], mass[rows])
        starts = np.cumsum(copies) - copies
        code, status, momentum, parent, failed = self._fragment(records, starts, copies, rng)
        if failed.any():
            culprit = particles.pid[failed][0]
            raise RunError(f"PYTHIA cannot decay a particle with PDG code {culprit}.")
        # A particle that was handed to PYTHIA decays where it is, so its time tells nothing.
        is_late = (heaviest_quark(particles.pid) == 5) & (abs(particles.pid) // 10 % 100 != 55)
        rows = np.flatnonzero(~(is_late[parent] & (status < 0) & (heaviest_quark(code) == 4)))
        status = _status(status, particles.status[parent] < 0)[rows]
        owner = particles.owners()[parent[rows]]
        return gather(owner, code[rows], status, momentum[rows], particles.weight)

    def is_stable(self, pid: Ints) -> Bools:
        data, (codes, index) = (
            _generator(self.lines).particleData,
            np.unique(pid, return_inverse=True),
        )
        decays = [
            data.canDecay(c) and data.mayDecay(c) and data.tau0(c) <= _LONG for c in codes.tolist()
        ]
        return ~np.array(decays, bool)[index]

    def alone(
        self, pid: Ints, momentum: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Ints, Floats, Ints]:
        """Fragment partons one by one; return the hadrons' code, status, momentum and parent.

        Each parton pulls a string from a partner that flies the other way. The hadrons on the
        parton's side are its own.
        """
        size = np.maximum(np.linalg.norm(momentum[:, 1:], axis=1, keepdims=True), 1e-12)
        axis, gluon = momentum[:, 1:] / size, pid == GLUON
        colour, anticolour = 101 * (pid > 0), 102 * (gluon | (pid < 0))
        partner = np.where(gluon, GLUON, -2 * np.sign(pid))
        # A soft parton gets a harder partner, so that the string has the mass to break.
        recoil = -axis * np.maximum(_PARTNER, 2 / np.maximum(size, 1e-3))
        colours = np.column_stack([colour, anticolour])
        spatial = np.hstack([axis * np.maximum(size, 1e-3), recoil]).reshape(-1, 3)
        codes = np.column_stack([pid, partner]).ravel()
        records = self._partons(codes, colours.ravel(), colours[:, ::-1].ravel(), spatial)
        spans = 2 * np.arange(len(pid)), np.full(len(pid), 2)
        code, status, hadrons, parent, failed = self._fragment(records, *spans, rng)
        if failed.any():
            raise RunError(f"PYTHIA cannot fragment a parton with PDG code {pid[failed][0]}.")
        ahead = np.einsum("ij,ij->i", hadrons[:, 1:], axis[parent]) > 0
        return code[ahead], status[ahead], hadrons[ahead], parent[ahead]

    def masses(self, pid: Ints, of_all: bool = False) -> Floats:
        """Return PYTHIA's masses of heavy quarks, or `of_all` quarks, and otherwise zero."""
        data, flavours = _generator(self.lines).particleData, range(1 if of_all else 4, 6)
        return np.asarray(sum((abs(pid) == flavour) * data.m0(flavour) for flavour in flavours))

    def _linked(self, code: Ints, role: Ints, spatial: Floats) -> pythia.Records:
        """Return partons whose colours tie each one to the next on its string."""
        tag = 101 + np.arange(len(role))
        colours = tag * (role >= 0), (tag - 1) * (role <= 0)
        return self._partons(code, *colours, spatial, self.jetscape)

    def _mended(
        self,
        made: Fragments,
        partons: Events,
        tied: Strings,
        starts: Ints,
        sizes: Ints,
        rng: np.random.Generator,
    ) -> tuple[Ints, Ints, Floats, Ints]:
        """Return the hadrons' code, status, momentum and system. Systems are spans of `tied`."""
        code, status, momentum, source, failed = made
        if failed.any():  # a lone string that is too light to make two hadrons
            rows = tied.parton[runs(starts[failed], sizes[failed])]
            system = np.repeat(np.flatnonzero(failed), sizes[failed])[rows >= 0]
            rows = rows[rows >= 0]
            lone = self.alone(partons.pid[rows], partons.momentum[rows], rng)
            order = np.argsort(source := np.append(source, system[lone[3]]), kind="stable")
            code, status = np.append(code, lone[0])[order], np.append(status, lone[1])[order]
            momentum, source = np.vstack([momentum, lone[2]])[order], source[order]
        is_hole = np.searchsorted(tied.groups, starts, "right") % 2 == 0
        return code, _status(status, is_hole[source]), momentum, source

    def _partons(
        self, pid: Ints, colour: Ints, anticolour: Ints, spatial: Floats, all_masses: bool = False
    ) -> pythia.Records:
        mass = self.masses(pid, all_masses)
        energy = np.sqrt(np.einsum("ij,ij->i", spatial, spatial) + mass**2)
        return pythia.particles(pid, np.column_stack([energy, spatial]), mass, colour, anticolour)

    def _fragment(
        self, records: pythia.Records, starts: Ints, sizes: Ints, rng: np.random.Generator
    ) -> Fragments:
        """Hadronise systems, each of which is a span of `records`."""
        generator = _generator(self.lines)
        pythia.reseed(generator, rng)
        event, failed, parts = generator.event, [], []
        loader, recorder = pythia.Loader(event, records), pythia.Recorder(event)
        for span in zip(starts.tolist(), sizes.tolist(), strict=True):
            loader.load(*span)
            failed.append(not generator.forceHadronLevel(False))
            if not failed[-1]:
                recorder.copy(len(failed) - 1)
            if recorder.is_full:
                parts.append(self._wanted(*recorder.take()))
        parts.append(self._wanted(*recorder.take()))
        code, status, momentum, system = map(np.concatenate, zip(*parts, strict=True))
        return code, status, momentum, system, np.array(failed, dtype=bool)

    def _wanted(self, records: pythia.Records, source: Ints) -> tuple[Ints, Ints, Floats, Ints]:
        """Return code, status, momentum and source of final particles and of listed species.

        Of listed charm, only the prompt is kept.
        """
        pid, status = records["pid"].copy(), records["status"].copy()
        keep, species = status > 0, abs(pid)
        for code in self.listed:
            rows = np.flatnonzero(species == code)
            is_charm = heaviest_quark(np.array(code, np.int32)) == 4
            keep[rows] |= records["time"][rows] < _PROMPT if is_charm else True
        rows = np.flatnonzero(keep)
        return pid[rows], status[rows], pythia.momenta(records, rows), source[rows]


def _are_light(records: pythia.Records, role: Ints) -> Bools:
    """Tell for each string whether it may be too light to break."""
    starts = np.flatnonzero(role > 0)
    px, py, pz, energy = np.add.reduceat(records["momentum"], starts).T
    least = _LIGHT + np.add.reduceat(records["mass"], starts)
    return np.asarray(energy**2 - px**2 - py**2 - pz**2 < least**2)


def _status(of_pythia: Ints, is_hole: Bools) -> Ints:
    return np.where(of_pythia > 0, 1, DECAYED) * np.where(is_hole, -1, 1)


@lru_cache(maxsize=4)
def _generator(lines: tuple[str, ...]) -> pythia.Pythia:
    return pythia.start([*lines, *_SETTINGS])
