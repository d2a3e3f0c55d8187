"""What observables need of an event: the decayed hadrons to list, and whether it must be whole."""

from collections.abc import Iterable

import numpy as np

from scanengine.arrays import Ints
from scanengine.jets.events.measure import SPECIES, Histogram
from scanengine.jets.events.measures.flow import EllipticFlow
from scanengine.jets.events.measures.spectrum import Spectrum
from scanengine.jets.events.systems import Setup
from scanengine.jets.generator.settings import GeneratorSettings

KEPT_DECAYED = (*SPECIES["pi0"], *SPECIES["D"], *SPECIES["Ds+"])  # kept events list all of these


def listed_species(histograms: Iterable[Histogram]) -> list[int]:
    """Return the PDG codes that these histograms count whether or not the hadron decays."""
    measures = (histogram.measure for histogram in histograms)
    return sorted({code for m in measures if m.species != "charged" for code in m.codes})


def is_inclusive(histogram: Histogram) -> bool:
    """Tell whether this is a sum over single hadrons, which needs no event as a whole."""
    measure = histogram.measure
    is_single = type(measure) in (Spectrum, EllipticFlow) and not measure.is_jet
    return is_single and measure.normalise != "event"


def triggered_names(setup: Setup, settings: GeneratorSettings) -> list[str]:
    """Name the observables that are counted in the strings of trigger partons.

    Triggers are chosen for the store's first observables, and serve those within their cuts.
    """
    guides = [guide for guide in setup.guides if is_inclusive(guide) and settings.preselect]
    return [
        name
        for name, histogram in setup.histograms.items()
        if is_inclusive(histogram) and any(_covers(guide, histogram) for guide in guides)
    ]


def heaviest_quark(pid: Ints) -> Ints:
    """Return the PDG code of each hadron's heaviest quark, and 0 for other particles."""
    return np.maximum(abs(pid) // 100 % 10, abs(pid) // 1000 % 10, dtype=np.int32)


def heavy_flavours(histogram: Histogram) -> set[int]:
    """Return 4 if charmed hadrons are counted, and 5 if bottom hadrons are."""
    return {*heaviest_quark(np.array(histogram.measure.codes, np.int32)).tolist()} & {4, 5}


def _covers(guide: Histogram, other: Histogram) -> bool:
    """Light hadrons make triggers of all flavours, but heavy ones hardly any except their own."""
    own, needed = heavy_flavours(guide), heavy_flavours(other)
    has_flavour = not own or (bool(needed) and needed <= own)
    has_window = other.measure.window[1] <= guide.measure.window[1]
    return bool(has_flavour and has_window and guide.pt_range[0] <= other.pt_range[0])
