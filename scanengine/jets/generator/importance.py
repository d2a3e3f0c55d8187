"""How much work each scattering, parton and string deserves, for splitting and Russian roulette.

At every stage an object goes on in m copies on average, each with 1 / m of its weight. That is
unbiased for any m above zero. The variance is least for its cost if m is in proportion to the
weight times the root mean square of what the object will add to the bins, relative to their
contents. This module estimates that quantity, the object's worth. The numbers in it were set from
the variance and the cost of each stage in the Delta paper's study. They decide only how fast a
result converges, and never what it converges to.
"""

import math
from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.compiled import inner, jit
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.measures.spectrum import Spectrum
from scanengine.jets.events.record import Events
from scanengine.jets.generator.enrichment import ENRICHMENT
from scanengine.jets.generator.forecast import Forecast
from scanengine.jets.generator.hard import Chance, Process
from scanengine.jets.generator.listing import can_be_forecast, heavy_flavours, is_inclusive
from scanengine.jets.generator.lists import directions, in_cones
from scanengine.jets.generator.sampling import LOWEST_PT
from scanengine.jets.generator.settings import GeneratorSettings


class Shape(NamedTuple):
    """A parton's worth to one observable rises with pT as fast as the spectrum falls.

    Below `start` x the observable's lowest pT it falls by a further power `steep`. Above `top` x
    its highest pT it grows only linearly. Outside the acceptance it falls as exp(-`edge` x eta).
    """

    gluon: float
    quark: float
    heavy: float  # charm and bottom; for heavy hadrons, only their own flavour
    start: float
    steep: float
    top: float
    edge: float


# The shapes are for light hadrons, heavy hadrons, and all that needs whole events. They judge the
# partons of the 2 -> 2 scattering, those after initial-state radiation, those at the end of a
# shower, those on a string, and the hadrons before their decays.
SCATTERED = (
    Shape(0.3, 1.0, 0.4, 1.5, 1.5, 2.0, 2.0),
    Shape(0.3, 0.1, 20.0, 1.2, 1.0, 2.0, 1.5),
    Shape(1.0, 1.0, 1.0, 0.65, 6.0, 1.3, 0.5),
)
RADIATED = (
    Shape(0.25, 1.2, 0.4, 1.3, 2.0, 2.0, 5.0),
    Shape(0.6, 0.03, 5.0, 1.2, 2.0, 1.6, 5.0),
    Shape(1.0, 1.0, 1.0, 1.2, 6.0, 1.3, 12.0),
)
SHOWERED = (
    Shape(0.5, 1.0, 0.3, 1.2, 3.0, 1.4, 8.0),
    Shape(0.01, 0.01, 6.0, 1.1, 3.0, 1.3, 8.0),
)
TIED = (
    Shape(0.6, 1.0, 0.3, 1.25, 5.0, 1.4, 8.0),
    Shape(0.01, 0.01, 4.5, 1.1, 4.0, 1.3, 8.0),
)
PRIMARY = (
    Shape(1.0, 1.0, 0.05, 1.2, 4.0, 1.5, 10.0),
    Shape(0.01, 0.01, 0.7, 1.0, 4.0, 1.2, 10.0),
)
FORECAST = (*RADIATED[:2], Shape(1.0, 1.0, 1.0, 0.8, 6.0, 0.8, 15.0))  # judges forecast jets


class Effort(NamedTuple):
    """The mean copies that each stage makes of a typical useful object; a cheap one makes more."""

    scatterings: float
    whole_events: float  # of a scattering
    forecasts: float  # of a scattering too
    finished: float  # of a forecast that is wholly in doubt
    showers: float  # of a scattering's trigger; each stage below copies the one before it
    completed_events: float
    strings: float
    decays: float = 20.0


_EFFORTS = {  # by whether there are multi-parton interactions, and by the cost of the shower
    (False, "vacuum"): Effort(0.8, 0.7, 2.0, 0.45, 3.5, 1.1, 3.0),
    (False, "papers"): Effort(0.8, 0.5, 0.85, 0.8, 3.0, 1.0, 12.0),
    (False, "jetscape"): Effort(0.6, 0.25, 0.6, 0.75, 2.0, 0.3, 60.0, 10.0),
    (True, "vacuum"): Effort(0.4, 1.7, 6.0, 0.6, 9.0, 0.9, 3.0),
    (True, "papers"): Effort(0.4, 1.0, 2.5, 1.0, 6.0, 0.9, 12.0),
    (True, "jetscape"): Effort(0.4, 0.52, 2.6, 0.8, 6.0, 0.35, 60.0, 10.0),
}
_LEAST_SCATTERED = 0.08  # chance, over that of a useful event
_LEAST_FINISHED = 0.03  # the same
_WHOLE_COPIES = 0.015, 20.0  # the least and the most, on average
_RARE = 7.5  # Heavy quarks that are not enriched are so rare that they are kept more readily.
_WHOLE = 2.5  # Whole events gain least from all this, so they are given more of the time.
_HEAVY = 1.7  # Heavy hadrons take so little of it that they can have more too.
_LAST = 1.3  # Most of a bin's entries lie below so many times its lower edge.
_MOST = 500.0  # copies of one object


class Importance:
    """This gives the mean number of copies at each stage, for one bin of pT-hat.

    That number is an object's weight times its `worths` in the table `radiated`, `showered`, `tied`
    or `primary`. `forecast` lists the guides whose counts are forecast before events are finished.
    """

    def __init__(
        self,
        guides: Collection[Histogram],
        process: Process,
        settings: GeneratorSettings,
        has_medium: bool,
    ) -> None:
        self._process, self._settings, self._preselects = process, settings, settings.preselect
        inclusive = [h for h in guides if is_inclusive(h) and settings.preselect]
        whole = [h for h in guides if not (is_inclusive(h) and settings.preselect)]
        self.needs_whole_events = bool(whole)
        self._radius = max((h.measure.radius or 0.0 for h in whole), default=0.0)
        is_quenched = has_medium and settings.medium.kind != "vacuum"
        self.shower = settings.conventions if is_quenched else "vacuum"
        effort = _EFFORTS[settings.mpi, self.shower]
        # The pilot weighs the bins of pT-hat against each other, so each has its own unit of worth.
        pt_hat = np.geomspace(process.low, min(process.high, 4 * process.low), 9)
        table = self._table(SCATTERED, guides, 1.0)
        light, *heavy = (
            worths(table, np.full(9, pid, np.int32), pt_hat, np.zeros(9)) for pid in (1, 4, 5)
        )
        best = np.maximum(light, np.maximum(*heavy) / (ENRICHMENT if process.enriched else _RARE))
        unit = 1 / (best * (process.low / pt_hat) ** process.power).max()
        scales = np.cumprod([effort.scatterings, *effort[4:]]) * unit
        self._scattered = self._table(SCATTERED, guides, scales[0])
        self._least = _LEAST_SCATTERED * effort.scatterings
        self.forecast = [h for h in whole if self.forecasts(h) and settings.preselect]
        others = [h for h in whole if not self.forecasts(h)]
        begun = scales[0] * effort.forecasts
        self._whole = self._table(RADIATED, others, scales[0] * effort.whole_events)
        self._begun = self._table(RADIATED, self.forecast, begun)
        self._finished = self._table(FORECAST, self.forecast, begun * effort.finished)
        self._least_finished = _LEAST_FINISHED * effort.finished
        self.radiated, self.showered, self.tied, self.primary = (
            self._table(shapes, inclusive, scale)
            for shapes, scale in zip((RADIATED, SHOWERED, TIED, PRIMARY), scales[1:], strict=True)
        )

    @property
    def chance(self) -> Chance | None:
        """The chance that a 2 -> 2 scattering becomes an event."""
        return partial(_chance, self._scattered, self._least) if self._preselects else None

    def whole_events(self, events: Events, rng: np.random.Generator) -> tuple[Ints, Floats, Floats]:
        """Return the event and the weight of each copy that is showered for whole events.

        Last comes the least chance of finishing it, which observables without a forecast decide.
        """
        if not (self._preselects and self.needs_whole_events):
            return np.arange(len(events)), events.weight, np.ones(len(events))
        pt, eta, phi = directions(events.momentum)
        pt, owner = in_cones(events.offsets, pt, eta, phi, self._radius), events.owners()
        means = np.zeros((2, len(events)))
        for mean, table in zip(means, (self._whole, self._begun), strict=True):
            np.maximum.at(mean, owner, events.weight[owner] * worths(table, events.pid, pt, eta))
        mean = np.clip(means.max(axis=0), *_WHOLE_COPIES)
        chosen, weight = split(events.weight, mean, rng)
        least = np.clip(means[0], *_WHOLE_COPIES) / mean * (len(self._whole) > 0)
        return chosen, weight, least[chosen]

    def forecasts(self, histogram: Histogram) -> bool:
        return can_be_forecast(histogram, self._settings)

    def finishing(self, forecast: Forecast, weight: Floats) -> Floats:
        """Return the chance of finishing each event, from the doubt about its jets' bins."""
        rows, pt_hat = zip(self.forecast, self._finished, strict=True), self._process.low
        doubts = [forecast.doubt(guide, partial(_of_jets, row), pt_hat) for guide, row in rows]
        return np.asarray(np.clip(weight * np.max(doubts, axis=0), self._least_finished, 1))

    def _table(
        self,
        shapes: tuple[Shape, ...],
        histograms: Collection[Histogram],
        scale: float,
    ) -> Floats:
        """Return a row for each observable, with the columns that `_worth` reads."""
        rows, power = [], self._process.power
        for histogram in histograms:
            measure, (low, high) = histogram.measure, histogram.pt_range
            heavy, is_whole = heavy_flavours(histogram), not is_inclusive(histogram)
            shape = shapes[2 if is_whole else bool(heavy)]
            own = [shape.heavy if code in (heavy or {4, 5}) else shape.quark for code in (4, 5)]
            factors = np.array([shape.gluon, shape.quark, *own])
            # Few particles fall into a narrow acceptance, so each of them matters more.
            width = np.clip(measure.window[1] - measure.window[0], 0.3, 2.5)
            priority = _WHOLE if is_whole else _HEAVY if heavy else 1
            factors *= priority * scale / math.sqrt(width) / self._process.low**power
            if shapes in (TIED, PRIMARY):  # In wide bins, fragmentation adds less to the noise.
                steps = np.log(histogram.high / np.maximum(histogram.low, 1e-3))
                factors *= np.clip(0.2 / np.median(steps), 0.2, 1) ** 0.5
            start = shape.start * max(low, LOWEST_PT[measure.is_jet])
            reach = measure.window[1] + 0.5 * (measure.radius or 0.2)
            if isinstance(measure, Spectrum):  # In the last bin, a harder entry counts no more.
                high = min(high, _LAST * histogram.low.max())
            top = max(shape.top * high, start)
            rows.append([*factors, power, start, shape.steep, top, reach, shape.edge])
        return np.reshape(rows, (-1, 10))


def split(weight: Floats, mean: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Copy each object `mean` times on average, and return each copy's original and weight."""
    mean = np.minimum(mean, _MOST)
    original = np.repeat(np.arange(len(mean)), (mean + rng.random(len(mean))).astype(int))
    return original, weight[original] / mean[original]


def _of_jets(row: Floats, pt: Floats, eta: Floats) -> Floats:
    return worths(row[None], np.ones(len(pt), np.int32), pt, eta)


@inner
def _worth(table: Floats, pid: int, pt: float, eta: float) -> float:
    column, best = 0 if pid == 21 else abs(pid) - 2 if 4 <= abs(pid) <= 5 else 1, 0.0
    for row in range(len(table)):
        power, start, steep, top = table[row, 4], table[row, 5], table[row, 6], table[row, 7]
        log = power * math.log(min(pt, top)) - table[row, 9] * max(abs(eta) - table[row, 8], 0.0)
        if not start <= pt <= top:
            log += steep * math.log(pt / start) if pt < start else math.log(pt / top)
        best = max(best, table[row, column] * math.exp(log))
    return best


@jit
def worths(table: Floats, pid: Ints, pt: Floats, eta: Floats) -> Floats:
    """Return each parton's worth to the observable that needs it most."""
    found = np.empty(len(pid))
    for i in range(len(pid)):
        found[i] = _worth(table, pid[i], pt[i], eta[i])
    return found


@jit
def _chance(
    table: Floats,
    least: float,
    weight: float,
    pt: float,
    one: int,
    eta_one: float,
    two: int,
    eta_two: float,
) -> float:
    best = max(_worth(table, one, pt, eta_one), _worth(table, two, pt, eta_two))
    return min(max(weight * best, least), 1.0)
