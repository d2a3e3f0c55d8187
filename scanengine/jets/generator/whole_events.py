"""Observables that need whole events, such as jets.

Most of an event's time goes into its soft partons, its hadrons and their clustering, which seldom
move a jet into another bin. So jet spectra are estimated on two levels:

1. The hard branches of the showers give a forecast g of the event's counts.
2. With a chance q, which is large where g is in doubt, the event is finished and has the counts f.

The event then counts as g + (f - g) / q if it was finished, and as g if not. The mean of that is
the mean of f, whatever g is. Other observables have g = 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.jets.events.counting import count
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.record import Events, is_coloured
from scanengine.jets.events.systems import Setup
from scanengine.jets.generator.folding import fold
from scanengine.jets.generator.forecast import RESPONSES, Forecast, thresholds
from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.jets.generator.importance import Importance, split
from scanengine.jets.generator.listing import KEPT_DECAYED, is_guide, listed_species
from scanengine.jets.generator.lists import Counts, merge, pick, summed
from scanengine.jets.generator.showers import Showered, Showers

_FORECAST, _EVENT, _PARTON = 10.0, 130.0, 1.8  # rough costs in microseconds


@dataclass
class WholeEvents:
    """This counts observables in the `hard` events, and notes the work for the guides as `cost`.

    All counts are (event, bin), and summed over the weighted copies of each event.
    """

    hard: Events
    setup: Setup
    importance: Importance
    showers: Showers
    cost: float = 0.0

    def count_all(self, histograms: Mapping[str, Histogram], rng: np.random.Generator) -> Counts:
        """Finish every event once."""
        every = np.arange(len(self.hard))
        final = self.showers.evolve(self.hard, every, self.showers.vertices(every, rng), rng)
        return self._count(final, every, histograms, rng)[0]

    def count(
        self,
        histograms: Mapping[str, Histogram],
        chooser: np.random.Generator,
        rng: np.random.Generator,
    ) -> tuple[Counts, Events | None]:
        """Return the counts, and the events to keep if the study keeps any.

        `chooser` picks the events and their vertices, which design points may share.
        """
        importance, showers = self.importance, self.showers
        chosen, weight, least = importance.whole_events(self.hard, chooser)
        copies, vertices = pick(self.hard, chosen, weight), showers.vertices(chosen, chooser)
        # An event's first copy stands for all, so that kept events are independent.
        once, first = np.unique(chosen, return_index=True)
        of_all = np.maximum(weight[first], self.hard.weight[once])
        if not importance.forecast:
            final = showers.evolve(copies, chosen, vertices, rng)
            self.cost += _cost(final) if importance.needs_whole_events else 0.0
            counts, hadrons = self._count(final, chosen, histograms, rng)
            return counts, pick(hadrons, first, of_all) if self.setup.keeps_events else None

        response = RESPONSES[importance.shower]
        softest = thresholds(copies, importance.forecast, response)
        begun = showers.evolve(copies, chosen, vertices, rng, softest)
        followed = begun.partons.select(np.flatnonzero(softest[begun.records["origin"]] < np.inf))
        guides = {name: h for name, h in histograms.items() if is_guide(h, self.setup)}
        forecast = Forecast(followed, importance.forecast, response)
        counts = self._corrected(forecast, begun, chosen, least, guides, rng)
        later = {name: h for name, h in histograms.items() if name not in guides}
        if not (later or self.setup.keeps_events):
            return counts, None
        # The few events that were finished would serve other observables badly.
        final = showers.resume(begun, first, of_all, chosen, rng)
        more, hadrons = self._count(final, once, later, rng)
        return counts | more, hadrons if self.setup.keeps_events else None

    def _corrected(
        self,
        forecast: Forecast,
        begun: Showered,
        scatterings: Ints,
        least: Floats,
        histograms: Mapping[str, Histogram],
        rng: np.random.Generator,
    ) -> Counts:
        weight = begun.partons.weight
        chance = np.maximum(self.importance.finishing(forecast, weight), least)
        alive, raised = split(weight, chance, rng)
        final = self.showers.resume(begun, alive, raised, scatterings, rng)
        self.cost += begun.cost + _FORECAST * len(weight) + _cost(final)
        counts = self._count(final, scatterings[alive], histograms, rng)[0]
        weight = weight - np.bincount(alive, raised, len(weight))
        expected = {
            name: forecast.counts(histogram)
            for name, histogram in histograms.items()
            if self.importance.forecasts(histogram)
        }
        for name, each in summed(expected, weight, scatterings, len(self.hard)).items():
            counts[name] += each
        return counts

    def _count(
        self,
        final: Showered,
        scatterings: Ints,
        histograms: Mapping[str, Histogram],
        rng: np.random.Generator,
    ) -> tuple[Counts, Events]:
        hadrons, folded = self._hadronise(final.partons, histograms, rng)
        hadrons = replace(hadrons, plane=final.partons.plane)
        counts = count(hadrons, {n: h for n, h in histograms.items() if n not in folded}) | folded
        return summed(counts, hadrons.weight, scatterings, len(self.hard)), hadrons

    def _hadronise(
        self, showers: Events, histograms: Mapping[str, Histogram], rng: np.random.Generator
    ) -> tuple[Events, Counts]:
        """Return the final particles, and the counts that come from fragmentation functions.

        Colourless particles of the hard process bypass the fragmentation.
        """
        settings, setup = self.showers.settings, self.setup
        spectra = {name: h for name, h in histograms.items() if not h.measure.is_jet}
        kept = (*KEPT_DECAYED, *listed_species(setup.guides)) * setup.keeps_events
        listed = sorted({*listed_species(spectra.values()), *kept})
        hadroniser = Hadroniser(listed, settings.pythia, settings.jetscape)
        coloured = is_coloured(showers.pid)
        partons = showers if coloured.all() else showers.select(np.flatnonzero(coloured))
        others = hadroniser.decay(showers.select(np.flatnonzero(~coloured)), rng)
        folded: Counts = {}
        if settings.hadronisation == "strings":
            final = hadroniser.strings(partons, setup.collision.sqrt_s, rng)
        elif settings.hadronisation == "independent":
            final = hadroniser.independent(partons, rng)
        else:
            direct = count(others, spectra)
            folded = {n: fold(partons, h, hadroniser) + direct[n] for n, h in spectra.items()}
            has_jets = len(folded) < len(histograms)
            unlisted = replace(hadroniser, listed=())
            final = unlisted.independent(partons, rng) if has_jets else partons
        return final if coloured.all() else merge(final, others), folded


def _cost(final: Showered) -> float:
    return final.cost + _EVENT * len(final.partons) + _PARTON * len(final.records)
