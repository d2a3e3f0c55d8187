"""Events are counted here: particles or jets are selected, measured, binned and summed."""

from collections.abc import Mapping

import numpy as np

from scanengine.arrays import Floats
from scanengine.formats import kept_events
from scanengine.jets.events import loops
from scanengine.jets.events.measure import Histogram, Members, Selected
from scanengine.jets.events.record import DECAYED, Events
from scanengine.simulators.protocol import Sums


class EventCounter:
    """Sums histograms over blocks of events. Blocks of hundreds hide FastJet's cost per call.

    A spectrum is divided by the sum of the weights. If the cross section is known apart from that
    sum, the sum's noise belongs in the error. Then give `exposure`, each event's part of the sum.
    """

    def __init__(self, histograms: Mapping[str, Histogram], keeps: bool = False) -> None:
        self.histograms, self._keeps, self._kept = histograms, keeps, list[bytes]()
        self.events, self.weight, self.particles = 0, 0.0, 0
        # The rows are the sums of n and n^2, and for a normalised measure of d, d^2 and n d.
        self._totals: dict[str, Floats] = {
            name: np.zeros((5 if h.measure.form.normalised else 2, len(h.low)))
            for name, h in histograms.items()
        }
        self._exposed: dict[str, Floats] = {}  # the sums of n e, 1, e and e^2, with the exposure e

    def add(self, events: Events, exposure: Floats | None = None) -> None:
        """Count a block of the batch's events in all observables, and keep it."""
        counts = count(events, self.histograms)
        self.add_weighted({n: events.weight[:, None] * c for n, c in counts.items()}, exposure)
        self.keep(events)

    def keep(self, events: Events) -> None:
        """Note the weight of these events, and keep them if the batch keeps any."""
        if self._keeps and (len(events) or not self._kept):  # Without a block, none seems kept.
            self._kept.append(kept_events.encode(kept_events.Block(**vars(events))))
        self.events += len(events)
        self.weight += float(events.weight.sum())
        self.particles += len(events.pid)

    def add_weighted(self, counts: Mapping[str, Floats], exposure: Floats | None = None) -> None:
        """Add (event, bin) weighted counts. All copies of one event must share a row.

        Copies are not independent, so the error follows from the square of their sum.
        """
        for name, weighted in counts.items():
            totals = self._totals[name]
            n, d = np.hsplit(weighted, [totals.shape[1]])
            self._totals[name] = _added(totals, n, n**2, *([d, d**2, n * d] if d.shape[1] else []))
            if exposure is not None and not d.shape[1]:  # In a quotient, the weights' sum cancels.
                before, e = self._exposed.get(name, np.zeros((4, n.shape[1]))), exposure[:, None]
                self._exposed[name] = _added(before, *np.broadcast_arrays(n * e, e**0, e, e**2))

    def sums(self, cross_section: float, cost: float = 1.0) -> Sums:
        """Return the sums over all events so far, for a cross section in mb."""
        sums, squares = ({name: t[row] for name, t in self._totals.items()} for row in (0, 1))
        for name, (cross, events, exposure, its_squares) in self._exposed.items():
            # Less sums^2 / events, these are the squared residuals n - rate x e.
            rate = sums[name] / exposure
            residuals = squares[name] - 2 * rate * cross + rate**2 * its_squares
            squares[name] = residuals + sums[name] ** 2 / events
        norms = {name: totals[2:] for name, totals in self._totals.items() if len(totals) > 2}
        kept = b"".join(self._kept)
        return Sums(self.events, sums, squares, self.weight, cross_section, cost, norms, kept)


def _added(totals: Floats, *terms: Floats) -> Floats:
    """Add event by event, which keeps the rounding independent of the size of the blocks."""
    return np.array(np.concatenate([totals[None], np.stack(terms, axis=1)]).cumsum(axis=0)[-1])


def count(events: Events, histograms: Mapping[str, Histogram]) -> dict[str, Floats]:
    """Return each observable's (event, bin) counts, before the events' weights are applied."""
    particles = {name: h for name, h in histograms.items() if not h.measure.is_jet}
    selected = {name: _select_particles(events, h) for name, h in particles.items()}
    if jets := {name: h for name, h in histograms.items() if h.measure.is_jet}:
        from scanengine.jets.events.clustering import select_jets  # FastJet is optional

        selected |= select_jets(events, jets)
    return {name: h.fill(selected[name], events) for name, h in histograms.items()}


def _select_particles(events: Events, histogram: Histogram) -> Selected:
    measure, (lowest, highest) = histogram.measure, histogram.pt_range
    codes, span = np.array(measure.codes, np.int32), (float(lowest), float(highest))
    rows = loops.candidates(events.pid, events.momentum, codes, span)
    momentum, status = events.momentum[rows], events.status[rows]
    pt = np.sqrt(momentum[:, 1] ** 2 + momentum[:, 2] ** 2)
    keep = loops.accepted(momentum, pt, measure.eta is not None, measure.window)
    keep &= (status >= 0) | measure.subtract_holes
    keep &= (abs(status) != DECAYED) | (measure.species != "charged")
    event = np.searchsorted(events.offsets, rows[keep], "right") - 1
    sign, members = (
        np.where(status[keep] < 0, -1.0, 1.0),
        Members(np.arange(len(event) + 1), rows[keep]),
    )
    return Selected(event, momentum[keep], pt[keep], sign, members)
