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
_FORECAST_FROM = 75.0  # GeV times the radius; softer jets can consist of soft partons alone


def listed_species(histograms: Iterable[Histogram]) -> list[int]:
    """Return the PDG codes that these histograms count whether or not the hadron decays."""
    measures = (histogram.measure for histogram in histograms)
    return sorted({code for m in measures if m.species != "charged" for code in m.codes})


def is_inclusive(histogram: Histogram) -> bool:
    """Tell whether this is a sum over single hadrons, which needs no event as a whole."""
    measure = histogram.measure
    is_single = type(measure) in (Spectrum, EllipticFlow) and not measure.is_jet
    return is_single and measure.normalise != "event"


def can_be_forecast(histogram: Histogram, settings: GeneratorSettings) -> bool:
    """Tell whether this is a spectrum of jets whose pT the hard branches of showers foretell."""
    measure = histogram.measure
    is_spectrum = type(measure) is Spectrum and not measure.form.normalised
    is_full = measure.species == "jets" and measure.subtract_holes and measure.constituent_pt < 0.2
    is_hard = histogram.pt_range[0] >= _FORECAST_FROM * max(measure.radius or 0.0, 0.4)
    return is_spectrum and is_full and is_hard and settings.hadronisation == "strings"


def is_guide(histogram: Histogram, setup: Setup) -> bool:
    """Tell whether the store began with this observable, under any name."""
    return any(histogram is g or histogram.identity() == g.identity() for g in setup.guides)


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


def unplanned_names(setup: Setup, settings: GeneratorSettings) -> list[str]:
    """Name the later observables that reach beyond the cuts for which whole events are chosen.

    Roulette leaves a handful of the events that they need, with enormous weights. Most runs would
    miss those, and give too low a value with too small an error. So they get every scattering.
    """
    guides = [guide for guide in setup.guides if not is_inclusive(guide) and settings.preselect]
    triggered = triggered_names(setup, settings)
    return [
        name
        for name, histogram in setup.histograms.items()
        if guides and name not in triggered and not any(_is_within(histogram, g) for g in guides)
    ]


def heaviest_quark(pid: Ints) -> Ints:
    """Return the PDG code of each hadron's heaviest quark, and 0 for other particles."""
    return np.maximum(abs(pid) // 100 % 10, abs(pid) // 1000 % 10, dtype=np.int32)


def heavy_flavours(histogram: Histogram) -> set[int]:
    """Return 4 if charmed hadrons are counted, and 5 if bottom hadrons are."""
    return {*heaviest_quark(np.array(histogram.measure.codes, np.int32)).tolist()} & {4, 5}


def enriched_flavours(setup: Setup, settings: GeneratorSettings, pt_hat: float) -> tuple[int, ...]:
    """Return the heavy quarks that are worth drawing more often in the bin from `pt_hat` on."""
    if not settings.preselect or settings.pythia:  # Those lines may choose other densities.
        return ()
    near = (guide for guide in setup.guides if pt_hat < guide.pt_range[1])
    return tuple(sorted(set[int]().union(*map(heavy_flavours, near))))


def _covers(guide: Histogram, other: Histogram) -> bool:
    """Light hadrons make triggers of all flavours, but heavy ones hardly any except their own."""
    own, needed = heavy_flavours(guide), heavy_flavours(other)
    has_flavour = not own or (bool(needed) and needed <= own)
    return has_flavour and _is_within(other, guide)


def _is_within(histogram: Histogram, guide: Histogram) -> bool:
    has_window = histogram.measure.window[1] <= guide.measure.window[1]
    has_radius = (histogram.measure.radius or 0) <= (guide.measure.radius or 0)
    return bool(has_window and has_radius and guide.pt_range[0] <= histogram.pt_range[0])
