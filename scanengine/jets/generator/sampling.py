"""The bins of pT-hat, and the softest particles that they serve."""

from collections.abc import Collection

import numpy as np

from scanengine.jets.events.measure import Histogram
from scanengine.jets.events.measures.spectrum import Spectrum

SOFTEST = 2.0  # GeV: partons of lower pT belong to the bulk
LOWEST_PT_HAT = 4.0  # by default
# The lowest pT-hat that matters, over an observable's lowest pT. Initial-state radiation can make
# a parton much harder than pT-hat, and a hadron takes only a part of it.
_REACH = {False: 0.66, True: 0.4}  # by whether it is a jet
LOWEST_PT = {False: 6.0, True: 10.0}  # that `LOWEST_PT_HAT` serves
_WIDE = 1.3  # a bin's upper edge over its lower one


def default_edges(histograms: Collection[Histogram], sqrt_s: float) -> tuple[float, ...]:
    """Return edges of pT-hat at powers of two that cover what is measured; the last bin is open.

    The first bin spans a factor of four. Its lower half contributes so rarely that a pilot would
    starve it, and each hadron from it would then be a spike. Below a jet spectrum with wide bins,
    much of the noise is in pT-hat itself, so there the edges are at half powers too.
    """
    low = max(min(_REACH[h.measure.is_jet] * h.pt_range[0] for h in histograms), LOWEST_PT_HAT)
    high = min(max(h.pt_range[1] for h in histograms), sqrt_s / 8)
    first = int(np.log2(min(low, sqrt_s / 4)))
    last = max(int(np.ceil(np.log2(high))), first)
    while last > first and 2**last > sqrt_s / 6:
        last -= 1
    edges = {2.0**power for power in range(first, last + 1) if power != first + 1}
    halves = np.rint(2 ** (np.arange(first + 1, last) + 0.5))
    for h in histograms:
        if h.measure.is_jet and isinstance(h.measure, Spectrum) and all(h.high > _WIDE * h.low):
            edges |= {*halves[(halves > 0.8 * h.low.min()) & (halves < h.high.max())].tolist()}
    return (*sorted(edges), np.inf)
