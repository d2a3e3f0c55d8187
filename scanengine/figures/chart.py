"""What a figure shows: panels, their axes, and marks that hold the numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from scanengine.arrays import Floats

INK, GREY = "#1c2430", "#8a94a3"
# After Okabe and Ito, whose colours stay apart for colour-blind readers.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
COLOURS = (BLUE, ORANGE, GREEN, PINK, "#e69f00", "#56b4e9", "#6a4c93", "#8c6d31", INK, GREY)

Kind = Literal[
    "line", "band", "points", "boxes", "steps", "bars", "rule", "outline", "region", "cells"
]


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


@dataclass(frozen=True)
class Axis:
    """An axis spans its marks unless it has `limits`. `categories` stand at 0, 1, ... downward."""

    label: str = ""
    log: bool = False
    limits: tuple[float, float] | None = None
    categories: Sequence[str] = ()
    integer: bool = False
    density: bool = False  # starts at zero and has no ticks
    share: str = ""  # In a chart, the axes that have the same word here get one range.
    always_shares: bool = False  # even if its own marks would fill only a small part of that
    reaches: tuple[float, ...] = ()  # values that it shows besides those of its marks
    category_labels: Sequence[str] = ()  # for the figure, where the CSV file has `categories`

    @property
    def shown(self) -> Sequence[str]:
        return self.category_labels or self.categories

    def warp(self, values: ArrayLike) -> Floats:
        """Return the values, or their decimal logarithms if the axis is logarithmic."""
        array = np.asarray(values, dtype=float)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log10(np.maximum(array, 0))) if self.log else array

    def unwarp(self, values: ArrayLike) -> Floats:
        array = np.asarray(values, dtype=float)
        return 10**array if self.log else array


@dataclass(frozen=True)
class Style:
    """A style says how a mark looks under default rcParams. For cells, `colour` is a map."""

    colour: str = INK
    alpha: float = 1.0
    size: float = 1.3  # a line's width or a point's diameter, in points
    bar: float = 0.7  # the width of error bars
    nudge: tuple[float, float] = (0, 0)  # in points, so that equal marks do not hide each other
    dashed: bool = False
    legend: bool = True
    outliers: bool = False  # the axes need not reach its most extreme values
    whole_bars: bool = True  # the y axis must reach the ends of even its longest bars


@dataclass(frozen=True)
class Mark:
    """A mark is one drawn series. Its `numbers` are (n,) or (curve, n), named as in the CSV."""

    kind: Kind
    name: str
    numbers: dict[str, Floats]
    style: Style

    def repeats(self, other: "Mark") -> bool:
        if (self.kind, self.name, [*self.numbers]) != (other.kind, other.name, [*other.numbers]):
            return False
        return all(np.array_equal(v, other.numbers[k], True) for k, v in self.numbers.items())


@dataclass
class Panel:
    """A panel is one pair of axes. `name` stands for it in the CSV file if it has no title."""

    title: str = ""
    x: Axis = Axis()
    y: Axis = Axis()
    name: str = ""
    colour_scale: Axis | None = None  # of `z`, with limits
    marks: list[Mark] = field(default_factory=list)
    ratio: "Panel | None" = None  # a lower panel on the same x axis

    def add(self, kind: Kind, name: str, style: Style, **numbers: ArrayLike | None) -> None:
        """Add a mark, unless it is empty or the panel already has it."""
        given = {
            key: np.atleast_1d(np.asarray(v, float)) for key, v in numbers.items() if v is not None
        }
        arrays = np.broadcast_arrays(*given.values())
        mark = Mark(kind, name, dict(zip(given, arrays, strict=True)), style)
        if any(np.isfinite(a).any() for a in arrays) and not any(map(mark.repeats, self.marks)):
            self.marks.append(mark)

    def line(self, name: str, x: ArrayLike, y: ArrayLike, colour: str = INK, **style: Any) -> None:
        """Add one curve, or several if `y` is (curve, n)."""
        self.add("line", name, Style(colour, **style), x=x, y=y)

    def band(
        self, name: str, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, alpha: float
    ) -> None:
        self.add("band", name, Style(colour, alpha), x=x, y_low=low, y_high=high)

    def points(
        self,
        name: str,
        x: ArrayLike,
        y: ArrayLike,
        colour: str = INK,
        error: ArrayLike | None = None,
        size: float = 3.5,
        **style: Any,
    ) -> None:
        bars = {} if error is None else {"y_low": np.subtract(y, error), "y_high": np.add(y, error)}
        self.add("points", name, Style(colour, size=size, **style), x=x, y=y, **bars)

    def curve(
        self, name: str, x: ArrayLike, y: ArrayLike, error: ArrayLike | None, index: int
    ) -> None:
        """Add points with error bars, joined by a line; `index` sets it apart from other curves."""
        step = 6 / max(4, np.size(x))  # A point must stay closest to its own place on x.
        nudge = (step * ((index + 1) // 2 % 4) * (-1) ** index, 0)
        self.points(name, x, y, colour(index), error, size=3, nudge=nudge)
        if np.size(x) > 1:
            self.line(name, x, y, colour(index), size=1, nudge=nudge)

    def histogram(
        self, name: str, edges: Floats, y: ArrayLike, colour: str, fill: bool = True
    ) -> None:
        kind: Kind = "bars" if fill else "steps"
        self.add(kind, name, Style(colour, size=1.1), x_low=edges[:-1], x_high=edges[1:], y=y)

    def rule(self, name: str, colour: str = GREY, dashed: bool = True, **place: ArrayLike) -> None:
        """Add lines across the panel at `x=` or `y=`."""
        self.add("rule", name, Style(colour, size=0.9, dashed=dashed), **place)


@dataclass
class Chart:
    """A chart is a grid of panels, row by row. In a `corner`, only the outer axes have labels."""

    name: str
    title: str
    caption: str
    panels: Sequence[Panel | None]
    columns: int = 0  # 0: as many as suit the number of panels
    aspect: float = 0.72  # height over width of a panel
    corner: bool = False
    legend: Mapping[str, str] = field(default_factory=dict)  # what it shows for a mark's name
    note: str = ""  # small words in a corner of the figure
