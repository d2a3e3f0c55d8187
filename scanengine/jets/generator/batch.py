"""One batch of events, from the hard scattering to the histograms' sums."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import partial
from math import gcd

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.jets.events.counting import EventCounter, count
from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.record import Events, is_coloured
from scanengine.jets.events.strata import Stratum
from scanengine.jets.events.systems import Setup
from scanengine.jets.generator import hard
from scanengine.jets.generator.folding import fold
from scanengine.jets.generator.hadronisation import Hadroniser
from scanengine.jets.generator.importance import Importance
from scanengine.jets.generator.listing import (
    KEPT_DECAYED,
    listed_species,
    triggered_names,
    unplanned_names,
)
from scanengine.jets.generator.lists import hardest_first, merge, pick
from scanengine.jets.generator.settings import GeneratorSettings
from scanengine.jets.generator.showers import Place, Showers
from scanengine.jets.generator.triggers import Triggers
from scanengine.jets.medium.lookup import vacuum
from scanengine.jets.medium.media import Media, event_plane
from scanengine.simulators.protocol import Batch, Loader, Sums

_CHUNK = 250  # events in memory at once
_KEPT_BYTES = 300e6  # of media
# Rough costs in microseconds, which only weigh one bin of pT-hat against another.
_TRIED, _RADIATED, _WITH_MPI, _EVENT, _PARTON = 15.0, 55.0, 800.0, 130.0, 1.8


class Runner:
    """This runs batches. Between them it keeps only media and shared scatterings, to save time."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int, float, float], Place] = {}
        self._shared_scatterings = hard.Remembered()

    def run(
        self,
        batch: Batch,
        setup: Setup,
        pt_hat: Stratum,
        settings: GeneratorSettings,
        media: Media | None,
        shared: Loader,
    ) -> Sums:
        rng, collision = batch.rng(), setup.collision
        process = hard.Process(
            collision.sqrt_s, *pt_hat, settings.isr, settings.mpi, settings.pythia
        )
        if media:
            media = copy(media)
            media.settings = settings.medium
        importance = Importance(setup.guides, process, settings, media is not None)
        triggered = {name: setup.histograms[name] for name in triggered_names(setup, settings)}
        unplanned = {name: setup.histograms[name] for name in unplanned_names(setup, settings)}
        whole = {n: h for n, h in setup.histograms.items() if n not in triggered | unplanned}
        first, second = (settings.nuclear_pdf and name != "p" for name in collision.nuclei)
        indices = media_of_events(batch, media.count if media else 1)
        analysis, weight, cost = EventCounter(setup.histograms, setup.keeps_events), 0.0, 0.0
        place = partial(self._place, batch.system, media, shared=shared)
        shares = settings.share_scatterings and media is not None
        common = batch.common_rng() if shares else rng
        scatter = self._shared_scatterings.scatter if shares else hard.scatter
        for chunk in np.array_split(indices, -(-batch.events // _CHUNK)):
            # With streams of their own, neither path depends on whether the other is taken.
            of_triggers, of_whole = rng.spawn(2)
            of_hard, for_triggers, for_whole = common.spawn(3)
            sample = scatter(process, len(chunk), of_hard, importance.chance, (first, second))
            events = hardest_first(sample.events) if settings.jetscape else sample.events
            weight += sample.weight
            cost += _TRIED * sample.tried + len(chunk) * (_WITH_MPI if settings.mpi else _RADIATED)
            showers = Showers(chunk, place, media, settings)
            if triggered:
                triggers = Triggers(triggered, importance, showers, collision.sqrt_s, of_triggers)
                analysis.add_weighted(triggers.count(events, for_triggers))
                cost += triggers.cost
            if whole or setup.keeps_events:
                chosen, weights = importance.whole_events(events, for_whole)
                vertices = showers.vertices(chosen, for_whole)
                final = showers.evolve(pick(events, chosen, weights), chosen, vertices, of_whole)
                hadrons, given = _hadronise(final.partons, whole, setup, settings, of_whole)
                hadrons = replace(hadrons, plane=final.partons.plane)
                analysis.fill(hadrons, given, whole, chosen)
                if setup.keeps_events:
                    analysis.keep(_one_of_each(hadrons, chosen, events.weight))
                # Neither keeping nor later observables may change how the pilot spreads events.
                if importance.needs_whole_events:
                    cost += final.cost + _EVENT * len(chosen) + _PARTON * len(final.records)
            if unplanned:
                every, (own,) = np.arange(len(events)), of_whole.spawn(1)
                partons = showers.evolve(events, every, showers.vertices(every, own), own).partons
                hadrons, given = _hadronise(partons, unplanned, setup, settings, own)
                analysis.fill(replace(hadrons, plane=partons.plane), given, unplanned, every)
        sums = analysis.sums(hard.cross_section(process), cost / batch.events)
        return replace(sums, events=batch.events, weight=weight)

    def _place(self, system: int, media: Media | None, index: int, shared: Loader) -> Place:
        """Return a medium with its binary collisions and event plane, from memory if kept."""
        if media is None or media.declare() is None:
            return media.load(shared, index) if media else vacuum(), {}
        key = system, index, media.settings.start, media.settings.stop_temperature
        if (place := self._kept.pop(key, None)) is None:
            arrays = shared(index)
            facts = {"collisions": arrays["collisions"], "plane": event_plane(arrays)}
            place = media.load(lambda _: arrays, index), facts
        self._kept[key] = place
        while sum(medium.cells.nbytes for medium, _ in self._kept.values()) > _KEPT_BYTES:
            del self._kept[next(iter(self._kept))]
        return place


def media_of_events(batch: Batch, count: int) -> Ints:
    """Assign each event a medium, in turns that spread any number of batches evenly.

    Reading a medium costs about as much as ten events. Media are ordered by centrality, and a
    stride near the golden ratio makes any run of turns cover it. All design points get the same.
    """
    each = min(count, max(batch.events // 40, min(batch.events, 4)))
    stride = next(s for s in range(round(0.618 * count), 2 * count + 1) if gcd(s, count) == 1)
    turns = (batch.number + 17 * batch.stratum) * each + np.arange(each)
    # Where the events do not divide evenly, each batch favours other media.
    turns = np.roll(turns, batch.number)
    return (turns * stride % count)[np.arange(batch.events) * each // batch.events]


def _one_of_each(copies: Events, originals: Ints, weight: Floats) -> Events:
    """Let an event's first copy stand for all, so that kept events are independent."""
    once, first = np.unique(originals, return_index=True)
    return pick(copies, first, np.maximum(copies.weight[first], weight[once]))


def _hadronise(
    showers: Events,
    histograms: Mapping[str, Histogram],
    setup: Setup,
    settings: GeneratorSettings,
    rng: np.random.Generator,
) -> tuple[Events, dict[str, Floats]]:
    """Return the final particles, and the counts of observables that use fragmentation functions.

    Colourless particles of the hard process bypass the fragmentation.
    """
    spectra = {name: h for name, h in histograms.items() if not h.measure.is_jet}
    listed = sorted({*listed_species(spectra.values()), *KEPT_DECAYED * setup.keeps_events})
    hadroniser = Hadroniser(listed, settings.pythia, settings.jetscape)
    coloured = is_coloured(showers.pid)
    partons = showers if coloured.all() else showers.select(np.flatnonzero(coloured))
    others = hadroniser.decay(showers.select(np.flatnonzero(~coloured)), rng)
    given: dict[str, Floats] = {}
    if settings.hadronisation == "strings":
        final = hadroniser.strings(partons, setup.collision.sqrt_s, rng)
    elif settings.hadronisation == "independent":
        final = hadroniser.independent(partons, rng)
    else:
        direct = count(others, spectra)
        given = {name: fold(partons, h, hadroniser) + direct[name] for name, h in spectra.items()}
        has_jets = len(given) < len(histograms)
        final = replace(hadroniser, listed=()).independent(partons, rng) if has_jets else partons
    return final if coloured.all() else merge(final, others), given
