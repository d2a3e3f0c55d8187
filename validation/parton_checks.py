"""Measurements on the Monte Carlo's output, each beside its direct integral."""

import csv
from typing import NamedTuple

import numpy as np
from scipy.integrate import cumulative_trapezoid, trapezoid

from scanengine.jets.medium.lookup import brick, history, vacuum
from scanengine.jets.partons.evolve import evolve
from scanengine.jets.partons.settings import TransportSettings
from validation import parton_equations as direct
from validation.parton_equations import MASS

PIDS = {"quark": 1, "gluon": 21, "charm": 4, "bottom": 5}
ABCD = {"qhat": "abcd", "A": 0.2, "B": 5, "C": 0.4, "D": 3}
EQ_13 = {"qhat": "virtuality", "A": 3, "C": 0.3, "D": 3}
ON_SHELL = {"stages": "lbt", "first_virtuality": 0, "recoil_energy": np.inf, "step": 10}


class Comparison(NamedTuple):
    sampled: np.ndarray
    error: np.ndarray
    expected: np.ndarray

    def agrees(self, tolerance=0.005):
        """Within four standard errors and the tolerance."""
        allowed = 4 * self.error + tolerance * self.expected
        return bool(np.all(abs(self.sampled - self.expected) <= allowed))

    def against(self, expected):
        return self._replace(expected=expected)


def compare(samples, expected):
    """`samples` has the events on its last axis."""
    error = np.std(samples, axis=-1) / np.sqrt(np.shape(samples)[-1])
    return Comparison(np.mean(samples, axis=-1), error, np.asarray(expected))


def gun(pid, pt, events, medium, rapidity=0.0, seed=1, **settings):
    """One parton an event, from the origin along +x."""
    mt = np.hypot(pt, MASS[pid])
    p = np.tile([mt * np.cosh(rapidity), pt, 0, mt * np.sinh(rapidity)], (events, 1))
    hard = np.arange(events + 1), np.full(events, pid), p, np.zeros((events, 2))
    return evolve(*hard, medium, TransportSettings(**settings), np.random.default_rng(seed))


def per_event(final, values):
    return np.bincount(final.origin, values, len(final.initial))


def leading(final):
    return np.maximum.reduceat(final.momentum[:, 0] * (final.status == 0), final.offsets[:-1])


def square(p):
    return p[..., 0] ** 2 - (p[..., 1:] ** 2).sum(axis=-1)


def flowing(vx, cooling=1 / 3):
    """A medium that cools as in Bjorken's flow and moves along x, and the gun's path in it."""
    tau, x = np.linspace(0.6, 5, 221), np.array([-50.0, 0, 50])
    T = np.broadcast_to((0.45 * (0.6 / tau) ** cooling)[:, None, None], (len(tau), 3, 3))
    fields = {"temperature": T, "vx": np.full(T.shape, vx), "vy": np.zeros(T.shape)}
    medium = history(fields, {"tau": tau, "x": x, "y": x}, 0.6, 0.15)
    flow = (1 - vx) / np.sqrt(1 - vx * vx)
    return medium, (0.6, 5.0, lambda time: (0.45 * (0.6 / time) ** cooling, flow))


MEDIA = {
    "vacuum": (vacuum(), None),
    "brick": (brick(0.4, 5, 0.6), (0.6, 5.0, lambda time: (0.4, 1.0))),
    "flow": flowing(-0.4),
}
SUDAKOV = {
    "quark, vacuum": (1, "vacuum", {}),
    "gluon, vacuum": (21, "vacuum", {}),
    "bottom, vacuum": (5, "vacuum", {}),
    "quark, Delta eq. 2": (1, "brick", {}),
    "charm, Delta eq. 2": (4, "brick", {"qhat": "htl"}),
    "gluon, Delta eq. 2, H(t)": (21, "brick", {"c1": 5, "c2": 100, "Q_s": 3}),
    "quark, q-hat eq. 3, ABCD": (1, "brick", {"medium_term": "qhat", **ABCD}),
    "gluon, q-hat eqs. 3 and 13": (21, "brick", {"medium_term": "qhat", **EQ_13}),
    "quark, incoherent": (1, "brick", {"medium_term": "incoherent", "alpha_s": 0.1}),
    "quark, Delta eq. 2, cooling flow": (1, "flow", {}),
}


def sudakov(case, events, pt=40.0, factor=0.02):
    """The chance that the first virtuality is below each of five values."""
    pid, name, settings = SUDAKOV[case]
    medium, path = MEDIA[name]
    settings = {"stages": "matter", "elastic": False, "first_virtuality": factor, **settings}
    first = square(gun(pid, pt, events, medium, **settings).initial) - MASS[pid] ** 2
    t, E = np.geomspace(1, factor * pt * pt, 6)[:-1], np.hypot(pt, MASS[pid])
    equation = TransportSettings(**settings), pid, E, factor * pt * pt, t
    return compare(first < t[:, None], direct.sudakov(*equation, path)), direct.sudakov(*equation)


def light_cone_fractions(final):
    """Of the events with two shower partons: the second's pid, z and kt^2 about their sum."""
    pairs = (per_event(final, final.status == 0) == 2)[final.origin] & (final.status == 0)
    p = final.momentum[pairs].reshape(-1, 2, 4)
    total, second = p.sum(axis=1), p[:, 1]
    size = np.linalg.norm(total[:, 1:], axis=1)
    along = (second[:, 1:] * total[:, 1:]).sum(axis=1) / size
    z = (second[:, 0] + along) / (total[:, 0] + size)
    return final.pid[pairs][1::2], z, (second[:, 1:] ** 2).sum(axis=1) - along**2


def elastic(pid, E, events, T=0.3, **settings):
    """Scatterings and broadening per fm, in a brick too thin to change the parton."""
    settings = {**ON_SHELL, "radiation": False, "qhat": "htl", **settings}
    rate, broadening = direct.elastic(pid, E, T, settings.get("alpha_s", 0.3))
    length = min(E / 200, 0.3) / rate
    final = gun(pid, np.sqrt(E * E - MASS[pid] ** 2), events, brick(T, length), **settings)
    kt2 = (final.momentum[:, 2:] ** 2).sum(axis=1) * (final.status == 0)
    counted = per_event(final, final.status < 0), per_event(final, kt2)
    return compare(counted[0] / length, rate), compare(counted[1] / length, broadening)


Z_EDGES, KT2_EDGES = (0, 0.06, 0.1, 0.2, 0.35, 1), (0, 0.5, 1, 2, 5, np.inf)


def radiation(pid, events, E=50.0, T=0.3, times=(0.3, 1.5), like=None, **settings):
    """The chance of a first gluon in bins of z, then of kt^2; expected as for `like`."""
    # Whatever has lost energy interacts no more.
    settings = {**ON_SHELL, "elastic": False, "lowest_energy": E - 1e-6, **settings}
    medium = brick(T, times[1], times[0])
    final = gun(pid, np.sqrt(E * E - MASS[pid] ** 2), events, medium, **settings)
    _, z, kt2 = light_cone_fractions(final)
    counts = np.append(np.histogram(z, Z_EDGES)[0], np.histogram(kt2, KT2_EDGES)[0])
    time = np.linspace(*times, 40)
    equation = TransportSettings(**settings), like or pid, E, T
    equation += (time if equation[0].parametrised else time - times[0],)
    none_yet = np.exp(-cumulative_trapezoid(direct.emission_rate(*equation), time, initial=0))
    rates = [direct.emission_rate(*equation, z_range=Z_EDGES[i : i + 2]) for i in range(5)]
    rates += [direct.emission_rate(*equation, kt2_range=KT2_EDGES[i : i + 2]) for i in range(5)]
    expected = trapezoid(np.array(rates) * none_yet, time)
    return Comparison(counts / events, np.sqrt(counts) / events, expected)


def mixed_events(events, medium, seed=1, **settings):
    """Up to four partons an event, of all kinds, energies and rapidities, and photons."""
    rng = np.random.default_rng(seed)
    offsets = np.append(0, np.cumsum(rng.integers(0, 5, events)))
    pid = rng.choice([21, 21, 21, 1, -1, 2, -3, 4, -4, 5, 22], offsets[-1])
    pt, y, phi = rng.uniform([-1, -5, 0], [7, 5, 2 * np.pi], (len(pid), 3)).T
    pt = np.exp(pt)
    mt = np.hypot(pt, masses(pid))
    p = np.column_stack([mt * np.cosh(y), pt * np.cos(phi), pt * np.sin(phi), mt * np.sinh(y)])
    vertices = rng.normal(0, 2, (events, 2))
    return pid, p, evolve(offsets, pid, p, vertices, medium, TransportSettings(**settings), rng)


def masses(pid):
    return np.select([abs(pid) == 4, abs(pid) == 5], [1.5, 4.8])


def imbalance(final, holes=-1.0):
    """The largest miss of any hard parton's four-momentum, in GeV."""
    sign = np.where(final.status < 0, holes, 1.0)
    sums = np.column_stack([per_event(final, sign * column) for column in final.momentum.T])
    return abs(sums - final.initial).max()


def flavour_imbalance(pid, final, holes=-1.0):
    sign = np.where(final.status < 0, holes, 1.0) * np.sign(final.pid)
    return sum(
        abs(per_event(final, sign * (abs(final.pid) == q)) - np.sign(pid) * (abs(pid) == q)).sum()
        for q in range(1, 6)
    )


def jetscape_gun(data):
    """(parton, configuration) -> its row of JETSCAPE's figures."""
    with (data / "jetscape" / "gun_summary.csv").open() as file:
        return {(row["parton"], row["config"]): row for row in csv.DictReader(file)}


def gun_figures(final):
    """Shower partons, leading z and recoils of a 100 GeV gun."""
    counts = (per_event(final, final.status == status).mean() for status in (0, 1))
    return next(counts), leading(final).mean() / 100, next(counts)
