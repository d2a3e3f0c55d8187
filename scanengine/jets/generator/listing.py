"""What observables need of an event: the decayed hadrons to list, and whether it must be whole."""

from collections.abc import Iterable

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


def _covers(guide: Histogram, other: Histogram) -> bool:
    (lowest, highest), (low, high) = guide.pt_range, other.pt_range
    has_species = set(other.measure.codes) <= set(guide.measure.codes)
    has_window = other.measure.window[1] <= guide.measure.window[1]
    return bool(has_species and has_window and lowest <= low and high <= highest)
