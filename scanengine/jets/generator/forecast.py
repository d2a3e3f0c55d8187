"""Jet spectra forecast from the hard branches of showers, at a small part of an event's cost.

A forecast is a control variate: `whole_events` corrects it with the events that it finishes. So the
numbers here, which were fitted to such events, decide only how fast a result converges.
"""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Bools, Floats, Ints
from scanengine.compiled import inner, jit
from scanengine.jets.events.measure import NEUTRINOS, Histogram
from scanengine.jets.events.record import Events
from scanengine.jets.generator.lists import directions, in_cones


class Response(NamedTuple):
    """How the rest of the shower and the hadronisation change the pT in a cone, in GeV."""

    softest: float  # Partons below this pT are not followed for a forecast.
    loss: float  # for each parton in the cone
    scatter: float  # from each parton
    holes: float  # the share of their pT that the jet loses


RESPONSES = {
    "vacuum": Response(0.0, 0.2, 0.3, 1.0),
    "papers": Response(5.0, 0.2, 0.5, 1.1),
    "jetscape": Response(3.0, 1.0, 1.0, 0.0),  # Its shift takes soft partons and holes away.
}
_SEED, _JET = 0.15, 0.6  # of an observable's lowest pT: the least for a cone's seed, and its sum
_SURPRISE, _NEUTRINO = 0.01, 0.1  # the chance of a far miss, and what heavy quarks add to it
_NARROW = 0.15  # in log pT; in a wider bin, less of the noise comes from finishing the events


class Jets(NamedTuple):
    """Each jet's pT will have a logistic distribution with this `mean` and `scale`."""

    event: Ints
    eta: Floats
    mean: Floats
    scale: Floats
    leading: Floats  # the pT of its hardest parton
    heavy: Floats  # the share of charm and bottom quarks in its pT


class Forecast:
    """This forecasts observables in showers that were followed down to `thresholds`."""

    def __init__(self, partons: Events, guides: Collection[Histogram], response: Response) -> None:
        pt, eta, phi = directions(partons.momentum)
        flavour, self._size = abs(partons.pid), len(partons)
        pt *= np.where(partons.status < 0, -1, ~np.isin(flavour, NEUTRINOS))
        lowest: dict[float, float] = {}
        for guide in guides:
            radius = guide.measure.radius or 0.0
            lowest[radius] = min(lowest.get(radius, np.inf), guide.pt_range[0])
        is_heavy, self._jets = (flavour == 4) | (flavour == 5), dict[float, Jets]()
        for radius, low in lowest.items():
            found = _cones(partons.offsets, pt, eta, phi, is_heavy, radius, low, *response[1:])
            self._jets[radius] = Jets(found[0].astype(int), *found[1:])

    def counts(self, histogram: Histogram) -> Floats:
        """Return the expected (event, bin) counts."""
        jets, chances = self._chances(histogram)
        np.add.at(counts := np.zeros((self._size, len(histogram.low))), jets.event, chances)
        return counts

    def doubt(
        self, histogram: Histogram, worth: Callable[[Floats, Floats], Floats], pt_hat: float
    ) -> Floats:
        """Return the root mean square of what each event's counts will differ from the forecast by.

        Bins are added in quadrature, each weighted by the `worth` of a jet at its pT and eta. Most
        jets lie near a bin's lower edge, or near `pt_hat` if the scatterings begin within the bin.
        """
        (jets, chances), low, high = self._chances(histogram), histogram.low, histogram.high
        typical = np.maximum(np.minimum(np.sqrt(low * high), 1.15 * low), pt_hat * (pt_hat < high))
        of_bins = worth(typical, np.zeros(len(low))) ** 2
        of_bins *= np.minimum(_NARROW / np.log(high / low), 1)
        surprise = _SURPRISE + _NEUTRINO * jets.heavy
        inside = (chances * (1 - chances + surprise[:, None]) * of_bins).sum(axis=1)
        outside = (
            surprise * np.maximum(1 - chances.sum(axis=1), 0) * worth(jets.mean, jets.eta) ** 2
        )
        return np.sqrt(np.bincount(jets.event, inside + outside, self._size))

    def _chances(self, histogram: Histogram) -> tuple[Jets, Floats]:
        """Return the jets, and the (jet, bin) chances that they will count."""
        measure = histogram.measure
        jets = self._jets[measure.radius or 0.0]
        chances = _between(histogram.low, histogram.high, jets.mean[:, None], jets.scale[:, None])
        near, far = measure.window
        accepted = _between(near or -far, far, abs(jets.eta), 0.003 + 0.5 / jets.mean)
        if cut := measure.leading_track:
            accepted /= 1 + 60 * (cut / jets.leading) ** 0.75 * (cut / jets.mean) ** 2.1
        return jets, chances * accepted[:, None]


def thresholds(hard: Events, guides: Collection[Histogram], response: Response) -> Floats:
    """Return the pT down to which each hard parton's shower is followed for a forecast.

    It is infinite for a parton that is too far from any jet that could count.
    """
    pt, eta, phi = directions(hard.momentum)
    radius = 0.3 + max(guide.measure.radius or 0.0 for guide in guides)
    around, matters = in_cones(hard.offsets, pt, eta, phi, radius), np.zeros(len(pt), bool)
    for guide in guides:
        is_near = abs(eta) < guide.measure.window[1] + radius
        matters |= is_near & (around > _JET * guide.pt_range[0])
    return np.where(matters, response.softest, np.inf)


def _between(low: Floats | float, high: Floats | float, mean: Floats, scale: Floats) -> Floats:
    """Return the chance that a logistic variable lies between two limits."""
    upper, lower = (np.tanh((limit - mean) / (2 * scale)) for limit in (high, low))
    return np.asarray((upper - lower) / 2)


@inner
def _turn(phi: float, axis: float) -> float:
    turn = phi - axis
    return turn - 2 * math.pi * ((turn > math.pi) - (turn < -math.pi))


@jit
def _cones(
    offsets: Ints,
    pt: Floats,
    eta: Floats,
    phi: Floats,
    is_heavy: Bools,
    radius: float,
    lowest: float,
    loss: float,
    scatter: float,
    holes: float,
) -> Floats:
    """Return the fields of `Jets` as rows, from cones around the hardest partons that are free.

    Holes have a negative pT. A parton near the cone's edge counts in part, as its hadrons will.
    """
    free, found, count = pt.copy(), np.empty((6, (pt > _SEED * lowest).sum())), 0
    for event in range(len(offsets) - 1):
        first, end = offsets[event], offsets[event + 1]
        while end > first:
            seed = first + np.argmax(free[first:end])
            if free[seed] <= _SEED * lowest:
                break
            y, azimuth = eta[seed], phi[seed]
            for _ in range(3):
                total, along, across = 1e-9, 0.0, 0.0
                for i in range(first, end):
                    gap, turn = eta[i] - y, _turn(phi[i], azimuth)
                    own = max(free[i], 0.0) * (gap * gap + turn * turn < radius * radius)
                    total, along, across = total + own, along + own * gap, across + own * turn
                y, azimuth = y + along / total, azimuth + across / total
            mean, variance, heavy = -0.5 / radius, 0.7 / radius, 0.0
            for i in range(first, end):
                beyond = math.sqrt((eta[i] - y) ** 2 + _turn(phi[i], azimuth) ** 2) - radius
                steps = beyond / (0.01 + 0.25 / max(free[i], 1e-9))
                if free[i] < 0:
                    mean += holes * free[i] * (beyond < 0)
                elif free[i] > 0 and steps < 6:
                    share, soft = 1 / (1 + math.exp(steps)), min(free[i], 1.0)
                    mean += share * (free[i] - loss * soft)
                    variance += share * (0.4 * (1 - share) * free[i] ** 2 + scatter**2 * soft)
                    heavy += share * free[i] * is_heavy[i]
                    free[i] *= beyond >= 0
            free[seed] = 0.0
            if mean > _JET * lowest:
                scale = math.sqrt(variance + (0.04 * heavy) ** 2)
                for row, value in enumerate((float(event), y, mean, scale, pt[seed], heavy / mean)):
                    found[row, count] = value
                count += 1
    return found[:, :count]
