"""Real events of JETSCAPE 3.7.1, and the quantities by which the generator is compared."""

import csv
import gzip
from typing import NamedTuple
from unittest import mock

import numpy as np

from scanengine.jets.events.files import EventFile
from scanengine.jets.events.record import DECAYED, Events, is_coloured
from scanengine.jets.generator.lists import gather, kinematics
from scanengine.jets.medium.lookup import brick, vacuum
from scanengine.jets.partons import model
from scanengine.jets.partons.evolve import evolve
from scanengine.jets.partons.settings import TransportSettings

HARD = 12.0  # GeV: the showers of harder partons are compared
# The settings of the record of MATTER and LBT.
BRICK, SETTINGS = brick(0.25, 5.0, 0.6), TransportSettings(conventions="jetscape", Q_s=2)


class Record(NamedTuple):
    hard: Events  # the partons that start showers
    partons: Events  # final, in the order in which JETSCAPE hadronises them
    origin: np.ndarray  # each final parton's row in `hard`
    hadrons: Events


def _events(rows, count):
    """Build events from rows of event, pid, status, pT, eta, phi and E."""
    event, pid, status, pt, eta, phi, energy = np.array(rows).T
    momentum = np.c_[energy, pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta)]
    return gather(event, pid, status, momentum, np.ones(count))


def read_graphs(folder):
    """Read the full record of 50 events with MATTER and LBT in a brick.

    Return rows for `_events` of the hard partons and of the hadrons, and each shower's edges: their
    first and last vertex, and such a row that goes on with x, y, z and t.
    """
    hard, showers, hadrons, event, starts = [], [], [], -1, False
    with gzip.open(folder / "hadronisation/matter_lbt_200_showers.dat.gz", "rt") as file:
        for words in map(str.split, file):
            if words[1:] == ["Event"]:
                event += 1
            elif starts:
                hard.append([event, *map(float, words[1:7])])
                showers.append([])
            elif words[1:2] == ["P"]:
                showers[-1].append((*words[0].split("=>"), [event, *map(float, words[3:13])]))
            elif words[1:2] == ["H"]:
                hadrons.append([event, *map(float, words[3:9])])
            starts = "Initating" in words
    return hard, hadrons, showers


def read_record(folder):
    """Return the hard partons, final partons and hadrons of that record."""
    hard, hadrons, showers = read_graphs(folder)
    partons, origin, count = [], [], hard[-1][0] + 1
    for index, edges in enumerate(showers):
        parents = {start for start, _, _ in edges}
        final = [row[:7] for _, end, row in edges if end not in parents]
        partons, origin = partons + final, origin + [index] * len(final)
    hard, partons, hadrons = (_events(rows, count) for rows in (hard, partons, hadrons))
    return Record(hard, partons, np.array(origin), hadrons)


def join(parts):
    sizes = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
    names = ("pid", "status", "momentum", "weight", "plane")
    return Events(np.cumsum(sizes), *(np.concatenate([vars(p)[n] for p in parts]) for n in names))


def read_matter(folder):
    """Return the partons and the hadrons of 150 events with MATTER and recoils."""
    names = (f"hadronisation/matter_5020_{name}.dat.gz" for name in ("partons", "hadrons"))
    return tuple(join(list(EventFile(folder / name))) for name in names)


def coloured(events):
    return events.select(np.flatnonzero(is_coloured(events.pid)))


def _distance(momentum, axis):
    turn = np.arctan2(momentum[:, 2], momentum[:, 1]) - np.arctan2(axis[:, 2], axis[:, 1])
    return np.hypot(kinematics(momentum)[1] - kinematics(axis)[1], np.angle(np.exp(1j * turn)))


def in_cone(events, axes, radius=0.4):
    """Return the pT, less holes, within `radius` of each particle of the events `axes`."""
    pt, owner = kinematics(events.momentum)[0], events.owners()
    signed = np.where(events.status < 0, -pt, pt) * (abs(events.status) != DECAYED)
    return np.array(
        [
            signed[rows] @ (_distance(events.momentum[rows], axis[None]) < radius)
            for event, axis in zip(axes.owners(), axes.momentum, strict=True)
            for rows in [owner == event]
        ]
    )


def leading(events):
    """Return each event's particle of highest pT."""
    pt, owner = kinematics(events.momentum)[0], events.owners()
    return events.select(np.sort(np.lexsort((pt, owner))[events.offsets[1:] - 1]))


def hard_partons(record):
    rows = np.flatnonzero(kinematics(record.hard.momentum)[0] > HARD)
    return rows, record.hard.select(rows)


def shower_table(hard, final, origin):
    """Return, for each shower: its shares of pT within 0.4, within 0.8 and in the leading parton,
    and its numbers of shower partons, recoils and holes."""
    pt, size = kinematics(final.momentum)[0], len(hard)
    share = np.where(final.status < 0, -pt, pt) / kinematics(hard)[0][origin]
    distance, lead = _distance(final.momentum, hard[origin]), np.zeros(size)
    np.maximum.at(lead, origin, share)
    cones = [np.bincount(origin, share * (distance < radius), size) for radius in (0.4, 0.8)]
    counts = [np.bincount(origin, final.status == status, size) for status in (0, 1, -1)]
    return np.array([*cones, lead, *counts])


def shower(pid, momentum, medium, settings, seed=1):
    """Shower each parton as an event of its own."""
    count, rng = len(pid), np.random.default_rng(seed)
    return evolve(np.arange(count + 1), pid, momentum, np.zeros((count, 2)), medium, settings, rng)


def brick_comparison(record, settings=SETTINGS, repeats=40):
    """Return JETSCAPE's means of `shower_table`, ours from the same partons, and their error."""
    rows, hard = hard_partons(record)
    theirs = shower_table(record.hard.momentum, record.partons, record.origin)[:, rows]
    momentum = np.tile(hard.momentum, (repeats, 1))
    final = shower(np.tile(hard.pid, repeats), momentum, BRICK, settings)
    ours = shower_table(momentum, final, final.origin).reshape(6, repeats, -1).mean(axis=1)
    return theirs.mean(axis=1), ours.mean(axis=1), (theirs - ours).std(axis=1) / len(rows) ** 0.5


def cone_comparison(partons, hadrons, axes, hadroniser, sqrt_s=5020, repeats=4):
    """Return the in-cone pT of JETSCAPE's hadrons, of ours from its partons, and their error.

    Both runs took their remnants from a beam energy of 5020 GeV. Photons of their showers are not
    among their hadrons, so they are left out of ours.
    """
    rng, theirs = np.random.default_rng(1), in_cone(hadrons, axes)
    made = (hadroniser.strings(coloured(partons), sqrt_s, rng) for _ in range(repeats))
    ours = np.mean([in_cone(events, axes) for events in made], axis=0)
    return theirs.mean(), ours.mean(), (theirs - ours).std() / len(ours) ** 0.5


def _fire(parton, config, count):
    """Return the first momenta and the final partons for a set-up of JETSCAPE's parton gun."""
    settings = {"conventions": "jetscape", "stages": "matter", "elastic": "recoil" in config}
    settings["Q_min" if "vac" in config else "Q_s"] = 2 if "Q2" in config else 1
    settings |= {"c1": 10, "c2": 100} if "Ht" in config else {}
    pid, mass = {"quark": (1, 0), "gluon": (21, 0), "charm": (4, 1.5)}[parton]
    momentum = np.tile([np.hypot(100, mass), 100, 0, 0], (count, 1))
    medium = vacuum() if "vac" in config else brick(0.3, 4.0, 0.6)
    return momentum, shower(np.full(count, pid), momentum, medium, TransportSettings(**settings))


def gun(parton, config, count):
    """Return the shower partons, leading share and recoils of a row of JETSCAPE's parton gun."""
    momentum, final = _fire(parton, config, count)
    table = shower_table(momentum, final, final.origin)
    table[2] = 0
    np.maximum.at(table[2], final.origin, final.momentum[:, 0] * (final.status == 0) / 100)
    return table[[3, 2, 4]].mean(axis=1), table[[3, 2, 4]].std(axis=1) / count**0.5


def gun_comparison(row, count):
    """Return JETSCAPE's `gun` from a row of its table, ours, and the error of the difference."""
    keys = ("n_shower", "z_lead", "n_recoil")
    theirs, errors = (np.array([float(row[key + end]) for key in keys]) for end in ("", "_err"))
    ours, own_errors = gun(row["parton"], row["config"], count)
    return theirs, ours, np.hypot(errors, own_errors)


def read_fractions(folder):
    """Return the gun's histograms of its final shower partons' energy fractions, by set-up.

    Their rows hold a bin's lower edge, its partons per event, and the error of that.
    """
    histograms = {}
    with (folder / "gun_z_hist.csv").open() as file:
        for row in csv.DictReader(file):
            if row["kind"] == "shower":
                numbers = [float(row[key]) for key in ("z_lo", "per_event", "err")]
                histograms.setdefault((row["parton"], row["config"]), []).append(numbers)
    return histograms


def fraction_comparison(parton, config, histogram, exact=False, count=20_000):
    """Return the chi-square of our showers against such a histogram, and the bins that count.

    With `exact`, the bisection that draws z goes on until its error is negligible.
    """
    edges, theirs, error = np.transpose(histogram)
    with mock.patch.object(model, "Z_PRECISION", (0, 1e-9) if exact else model.Z_PRECISION):
        final = _fire(parton, config, count)[1]
    counts, bins = np.zeros((count, len(edges))), np.digitize(final.momentum[:, 0] / 100, edges)
    np.add.at(counts, (final.origin, bins - 1), final.status == 0)
    variance = error**2 + counts.var(axis=0) / count
    filled = variance > 0
    return ((counts.mean(axis=0) - theirs)[filled] ** 2 / variance[filled]).sum(), filled.sum()
