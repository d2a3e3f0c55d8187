"""One batch of events, from the hard scattering to the histograms' sums."""

from copy import copy
from dataclasses import replace
from functools import partial
from math import gcd

import numpy as np

from scanengine.arrays import Ints
from scanengine.jets.events.counting import EventCounter
from scanengine.jets.events.strata import Stratum
from scanengine.jets.events.systems import Setup
from scanengine.jets.generator import hard
from scanengine.jets.generator.importance import Importance
from scanengine.jets.generator.listing import enriched_flavours, triggered_names, unplanned_names
from scanengine.jets.generator.lists import hardest_first
from scanengine.jets.generator.settings import GeneratorSettings
from scanengine.jets.generator.showers import Place, Showers
from scanengine.jets.generator.triggers import Triggers
from scanengine.jets.generator.whole_events import WholeEvents
from scanengine.jets.medium.lookup import vacuum
from scanengine.jets.medium.media import Media, event_plane
from scanengine.simulators.protocol import Batch, Loader, Sums

_CHUNK = 250  # events in memory at once
_KEPT_BYTES = 300e6  # of media
# Rough costs in microseconds, which only weigh one bin of pT-hat against another.
_TRIED, _RADIATED, _WITH_MPI = 15.0, 55.0, 800.0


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
        enriched = enriched_flavours(setup, settings, pt_hat[0])
        process = hard.Process(
            collision.sqrt_s, *pt_hat, settings.isr, settings.mpi, settings.pythia, enriched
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
            weight += float(sample.exposure.sum())
            cost += _TRIED * sample.tried + len(chunk) * (_WITH_MPI if settings.mpi else _RADIATED)
            showers = Showers(chunk, place, media, settings)
            if triggered:
                triggers = Triggers(triggered, importance, showers, collision.sqrt_s, of_triggers)
                analysis.add_weighted(triggers.count(events, for_triggers), sample.exposure)
                cost += triggers.cost
            in_whole = WholeEvents(events, setup, importance, showers)
            if whole or setup.keeps_events:
                counts, kept = in_whole.count(whole, for_whole, of_whole)
                # What may be counted again in kept events has only their weights to go by.
                exposure = sample.exposure if settings.preselect else events.weight
                analysis.add_weighted(counts, exposure if importance.needs_whole_events else None)
                if kept is not None:
                    analysis.keep(kept)
                cost += in_whole.cost
            if unplanned:
                counts = in_whole.count_all(unplanned, *of_whole.spawn(1))
                analysis.add_weighted(counts, sample.exposure)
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
