"""Events are turned into the bytes that a store keeps, and counted again from those."""

from collections.abc import Collection
from pathlib import Path

from scanengine.formats import kept_events
from scanengine.jets.events.census import Census
from scanengine.jets.events.counting import EventCounter
from scanengine.jets.events.record import Events
from scanengine.jets.events.systems import Setup
from scanengine.simulators.protocol import Sums


def recount(content: bytes, setup: Setup, names: Collection[str], exposes: bool = False) -> Sums:
    """Count these observables of a system in the kept events of one batch.

    With `exposes`, the weights are also the exposures of `EventCounter`.
    """
    histograms = {name: setup.histograms[name] for name in names}
    counter, census = EventCounter(histograms), Census()
    for block in kept_events.decode(content):
        events = Events(*block)
        counter.add(events, events.weight if exposes else None)
        census.add(events)
    if counter.events:  # Roulette may have left none.
        census.check(Path(f"events/{setup.name}"), histograms)
    return counter.sums(1.0)
