"""A batch's sums as one row of numbers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from scanengine.arrays import Floats, Ints
from scanengine.simulators.protocol import Exact, Sums, System
from scanengine.spectra.layout import Layout

HEAD = ("events", "weight", "cross_section", "cost")
EVENTS, WEIGHT, CROSS_SECTION, COST = range(len(HEAD))
_NORMS = ("{} norm", "{} norm^2", "{} x norm")  # the labels of the three rows of `Sums.norms`


class BadOutput(ValueError):
    """Raised when a batch returns something that must not be stored."""


@dataclass(frozen=True)
class Columns:
    """A row holds `HEAD`, then the histograms' sums in alphabetical order, then any squares.

    Last come the `Sums.norms` of the `normalised` histograms, which need the squares too.
    """

    histograms: Mapping[str, int]
    squares: bool
    normalised: tuple[str, ...] = ()  # in alphabetical order
    layouts: Mapping[str, Layout] = field(default_factory=dict)  # Of all but plain rows of bins.
    per_event: tuple[str, ...] = field(default=(), compare=False)  # among the normalised

    @classmethod
    def of(cls, sums: Sums) -> Self:
        """Return the columns that this batch fills."""
        if not sums.sums:
            raise BadOutput("the batch returned no observable")
        layouts = {name: Layout.of(values) for name, values in sums.sums.items()}
        sizes = {name: prod(layout.shape) for name, layout in layouts.items()}
        shaped = {name: layout for name, layout in layouts.items() if not layout.is_plain}
        return cls(sizes, sums.squares is not None, layouts=shaped)

    @classmethod
    def declared(cls, system: System) -> Self | None:
        """Return a system's columns, or None if only its first batches will show them."""
        normalised = tuple(sorted(name for name, form in system.forms.items() if form.normalised))
        per_event = tuple(name for name in normalised if system.forms[name].per_event)
        if not system.histograms:
            return None
        return cls(system.histograms, system.squares, normalised, per_event=per_event)

    @cached_property
    def slices(self) -> dict[str, slice]:
        """These say where each histogram lies among all the bins."""
        names = sorted(self.histograms)
        ends = np.cumsum([self.histograms[name] for name in names]).tolist()
        return {n: slice(end - self.histograms[n], end) for n, end in zip(names, ends, strict=True)}

    @cached_property
    def bins(self) -> int:
        return sum(self.histograms.values())

    @cached_property
    def norms(self) -> dict[str, Ints]:
        """These are the (3, bin) positions in a row of each normalised histogram's norms."""
        start, found = len(HEAD) + self.bins * (1 + self.squares), dict[str, Ints]()
        for name in self.normalised:
            found[name] = start + np.arange(3 * self.histograms[name]).reshape(3, -1)
            start += found[name].size
        return found

    @cached_property
    def width(self) -> int:
        norms = sum(places.size for places in self.norms.values())
        return len(HEAD) + self.bins * (1 + self.squares) + norms

    def places(self, name: str) -> Ints:
        """Return the positions in a row of all that belongs to one histogram."""
        sums = len(HEAD) + np.arange(self.slices[name].start, self.slices[name].stop)
        norms = self.norms.get(name, ())
        return np.concatenate([sums, *[sums + self.bins] * self.squares, *norms])

    @property
    def labels(self) -> list[str]:
        names = [f"{name}[{i}]" for name in self.slices for i in range(self.histograms[name])]
        norms = [
            label.format(each)
            for name in self.normalised
            for label in _NORMS
            for each in names[self.slices[name]]
        ]
        return [*HEAD, *names, *(f"{name}^2" for name in names if self.squares), *norms]

    def lack(self, expected: Mapping[str, int | None]) -> str:
        """Say which of these observables is missing or has another size; say nothing if none."""
        for name, size in expected.items():
            if name not in self.histograms:
                return f"the simulator returns {list(self.histograms)}, but not '{name}'"
            if size not in (None, self.histograms[name]):
                return f"the simulator returns {self.histograms[name]} bins of '{name}', not {size}"
        return ""

    def split(self, rows: Floats) -> tuple[Floats, Floats | None]:
        """Return the sums and the squares of rows that are (..., column)."""
        end = len(HEAD) + self.bins
        return rows[..., len(HEAD) : end], rows[
            ..., end : end + self.bins
        ] if self.squares else None

    def pack(self, sums: Sums) -> Floats:
        """Return the row of a batch, which must be whole and, unless it is `Exact`, finite."""
        row = np.empty(self.width)
        weight = sums.events if sums.weight is None else sums.weight
        row[: len(HEAD)] = sums.events, weight, sums.cross_section, sums.cost
        self._fill(row, len(HEAD), sums.sums)
        if self.squares:
            self._fill(row, len(HEAD) + self.bins, sums.squares or {})
        for name, places in self.norms.items():
            if np.shape(norms := sums.norms.get(name, ())) != places.shape:
                raise BadOutput(f"the batch returned no norms of shape {places.shape} for {name}")
            row[places] = norms
        if not isinstance(sums, Exact) and not np.isfinite(row).all():
            column = np.flatnonzero(~np.isfinite(row))[0]
            raise BadOutput(f"the batch returned {row[column]} for {self.labels[column]}")
        if sums.events <= 0 or weight <= 0:
            raise BadOutput(f"the batch returned {sums.events} events of weight {weight}")
        return row

    def _fill(self, row: Floats, offset: int, found: Mapping[str, ArrayLike]) -> None:
        if found.keys() != self.slices.keys():
            raise BadOutput(f"the batch returned {list(found)}, not {list(self.slices)}")
        for name, where in self.slices.items():
            values, size, layout = found[name], self.histograms[name], self.layouts.get(name)
            if type(values) is float and not (layout.shape if layout else size > 1):
                row[offset + where.start] = values  # A million points of a scan pass through here.
                continue
            if layout and (fault := layout.misfit(values)):
                raise BadOutput(f"the batch returned {name} with {fault}")
            values = np.asarray(values)
            if not layout and (values.ndim > 1 or values.size != size):
                raise BadOutput(
                    f"the batch returned shape {values.shape} for {name}, not ({size},)"
                )
            row[offset + where.start : offset + where.stop] = values.ravel()
