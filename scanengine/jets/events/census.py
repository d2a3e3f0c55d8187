"""A file can be sound and yet lack what an observable needs. That is found out here."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from scanengine.errors import InputError
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.record import SCATTERING_CENTRE, Events, is_coloured, is_hadron

_UNHADRONISED = 23  # JETSCAPE hands partons to PYTHIA with this status
_MOST_FAILURES = 0.1  # a hadronisation that fails now and then leaves such partons too
_PION, _PION_MASS = 211, 0.13957
# If pions seem so many times too heavy, the momenta are in the first unit and read as the second.
_WRONG_UNITS = {1e3: ("MeV", "GeV"), 1e-3: ("GeV", "MeV")}


class Census:
    """Notes which kinds of particle a file's events hold."""

    def __init__(self) -> None:
        self._events, self._particles, self._unhadronised = 0, 0, 0
        self._has_hadrons, self._has_centres = False, False
        self._pion_mass: float | None = None

    def add(self, events: Events) -> None:
        self._events += len(events)
        self._particles += len(events.pid)
        if not self._has_hadrons:  # the first few particles mostly settle it
            self._has_hadrons = any(is_hadron(pid).any() for pid in (events.pid[:100], events.pid))
        if self._pion_mass is None:
            self._pion_mass = _pion_mass(events)
        if len(rows := np.flatnonzero(events.status == _UNHADRONISED)):
            self._unhadronised += len(set(events.owners()[rows[is_coloured(events.pid[rows])]]))
        if len(rows := np.flatnonzero(events.status == SCATTERING_CENTRE)):
            self._has_centres |= bool(is_coloured(events.pid[rows]).any())

    def check(self, path: Path, histograms: Mapping[str, Histogram]) -> None:
        if not self._particles:
            fix = "Check that the program is set to write its final hadrons or partons."
            raise InputError(path, f"its {self._events} events hold no particle", fix)
        for factor, (real, read) in _WRONG_UNITS.items():
            if self._pion_mass and abs(self._pion_mass / _PION_MASS / factor - 1) < 0.1:
                found = f"the pions' mass shows that its momenta are in {real}, and not in {read}"
                fix = f"In HepMC, give each event the line 'U {real.upper()} MM'."
                raise InputError(path, found, fix)
        for name, histogram in histograms.items():
            measure = histogram.measure
            of_hadrons = measure.species == "charged_jets" or max(measure.codes, default=0) > 100
            of_hadrons |= measure.counts_tracks
            if (of_hadrons or measure.leading_track) and not self._has_hadrons:
                found = f"it holds only partons, and '{name}' needs hadrons"
                raise InputError(path, found, "Give the file of final hadrons.")
            if of_hadrons and measure.subtract_holes and self._has_centres:
                found = f"its holes are partons, and cannot be taken from the hadrons of '{name}'"
                fix = "Give events without recoils, or write `subtract_holes: false`."
                raise InputError(path, found, fix)
            lost = self._has_hadrons and self._unhadronised > _MOST_FAILURES * self._events
            if lost and measure.species == "jets":
                found = (
                    f"{self._unhadronised} of its {self._events} events hold bare partons, as "
                    "JETSCAPE's `colored` hadronisation leaves recoils and holes alike"
                )
                fix = f"For '{name}', give the parton files, or events of `colorless` or `hybrid`."
                raise InputError(path, found, fix)


def _pion_mass(events: Events) -> float | None:
    """Return the median mass of the first charged pions, which tells the unit of the momenta."""
    found = (np.flatnonzero(np.abs(pid) == _PION)[:100] for pid in (events.pid[:2000], events.pid))
    pions = events.momentum[next((rows for rows in found if len(rows)), [])]
    squares = pions[:, 0] ** 2 - np.sum(pions[:, 1:] ** 2, axis=1)
    return float(np.sqrt(np.abs(np.median(squares)))) if len(pions) else None
