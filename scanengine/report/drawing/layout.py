"""The size of a page and the room around its panels, from the sizes of the fonts.

Matplotlib's constrained layout would draw every page a second time to find them. All lengths are
in points.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import rcParams

from scanengine.figures.chart import Axis, Chart, Panel
from scanengine.report.drawing import text, ticks

PAGE, COLUMN = 7.0 * 72, 3.4 * 72  # the widths of a journal's page and column
_TALLEST = 9.4 * 72
LINE = 1.25  # the height of a line of text, in units of the font size
RATIO_HEIGHT = 0.48  # of the panel above it
PAD = 4.0
TITLE_LINES = 3


@dataclass(frozen=True)
class Labelled:
    """This says which labels a panel has. It leaves those that a neighbour has to that one."""

    x_ticks: bool
    x_label: bool
    y_ticks: bool
    y_label: bool


def _font(key: Any) -> float:
    return text.points(rcParams[key])


class Layout:
    """The grid of one page, whose axes have their limits. `size` is in inches."""

    def __init__(self, page: Chart, legend: list[str], size: tuple[float, float] | None) -> None:
        self._page, self.columns, self.is_corner = page, page.columns, page.corner
        self.rows = -(-len(page.panels) // self.columns)
        self.label_font, self.title_font = _font("axes.labelsize"), _font("axes.titlesize")
        self.x_font, self.y_font = _font("xtick.labelsize"), _font("ytick.labelsize")
        self.legend_font = _font("legend.fontsize")
        # An index beneath an exponent hangs lower than one alone.
        hangs_low = any(panel and {"^", "_"} <= set(panel.title) for panel in page.panels)
        self.title_pad = rcParams["axes.titlepad"] + 0.25 * self.title_font * hangs_low
        self.panels = {index: panel for index, panel in enumerate(page.panels) if panel}
        self.labelled = {index: self._labelled(index) for index in self.panels}
        self._tick_rooms = {index: self._tick_room(index) for index in self.panels}
        self.width = 72 * size[0] if size else self._natural_width()
        self._across()
        self._legend(legend)
        self._down(size)

    def _labelled(self, index: int) -> Labelled:
        panels, (row, column) = self.panels, divmod(index, self.columns)
        if self.is_corner:
            is_last, is_first = row == self.rows - 1, column == 0
            return Labelled(is_last, is_last, is_first, is_first)
        own, below = panels[index], panels.get(index + self.columns)
        has_x = below is None or below.x.label != own.x.label
        if not column or not (left := panels.get(index - 1)):
            return Labelled(True, has_x, True, True)
        theirs, ours = ([each.y for each in (p, p.ratio) if each] for p in (left, own))
        has_y = [y.label for y in theirs] != [y.label for y in ours]
        return Labelled(True, has_x, theirs != ours, has_y)

    def _natural_width(self) -> float:
        if self.is_corner:
            return max(min(70 + 105 * self.columns, PAGE), COLUMN, 56 * self.columns)
        is_wide = any(len(panel.y.categories) > 8 for panel in self.panels.values())
        is_wide |= any(self._y_room(index) > COLUMN / 3 for index in self.panels)
        return PAGE if self.columns > 1 or is_wide else COLUMN

    def tick_room(self, index: int) -> float:
        """Return the width of the ticks on the y axes of a panel's column, with their labels."""
        rooms = self._tick_rooms.items()
        return max(room for other, room in rooms if not (other - index) % self.columns)

    def _tick_room(self, index: int) -> float:
        panel = self.panels[index]
        if not self.labelled[index].y_ticks:
            return 0.0
        below = ticks.widest(panel.ratio.y, self.y_font, is_short=True) if panel.ratio else 0
        return max(self._tick_width(panel.y), below) + self.tick_pad("y")

    def _tick_width(self, axis: Axis) -> float:
        if axis.categories:
            return min(max(text.width(name, self.y_font) for name in axis.shown), 0.62 * PAGE)
        return 0.0 if axis.density else ticks.widest(axis, self.y_font)

    def tick_pad(self, letter: str) -> float:
        keys = ("major.pad", "major.size", "direction")
        pad, size, direction = (rcParams[f"{letter}tick.{key}"] for key in keys)  # type: ignore[index]
        return float(pad + size * (direction != "in"))

    def _y_room(self, index: int) -> float:
        has_label = self.labelled[index].y_label and bool(self.panels[index].y.label)
        lines = self.y_label_lines(self.panels[index].y)
        return self.tick_room(index) + has_label * (lines * LINE * self.label_font + 2 * PAD)

    def y_label_lines(self, axis: Axis) -> int:
        """Return 2 if a label is too long for a panel's height, which is only estimated yet."""
        width = PAGE / max(self.columns, 2) - 45 * (not self.is_corner)
        height = width * (1 if self.is_corner else self._page.aspect)
        return 1 + (text.width(axis.label, self.label_font) > text.OVERHANG * height)

    def _across(self) -> None:
        bars = [index for index in self.panels if self.has_colour_bar(index)]
        bar_room = bool(bars) * (16 + 3 * self.y_font + LINE * self.label_font)
        rooms = {index: self._y_room(index) for index in self.panels}
        inner = [room for index, room in rooms.items() if index % self.columns]
        self.left = PAD + max(room for index, room in rooms.items() if not index % self.columns)
        self.right = 1.3 * self.x_font + bar_room
        self.left = max(self.left, 1.3 * self.x_font)
        self.gap_x = (
            4.0 if self.is_corner else max(max(inner, default=0) + 2 * PAD, 2.4 * self.x_font)
        )
        self.gap_x += bar_room * any((index + 1) % self.columns for index in bars)
        room = self.width - self.left - self.right - (self.columns - 1) * self.gap_x
        self.panel_width = max(room / self.columns, 10.0)

    def _legend(self, names: list[str]) -> None:
        widths = np.array([text.width(name, self.legend_font) for name in names])
        keys: Any = ("legend.handlelength", "legend.handletextpad", "legend.columnspacing")
        widths += self.legend_font * sum(rcParams[key] for key in keys)
        # A corner plot has room for it above the diagonal.
        free = self.width - self.left - -(-self.columns // 2) * (self.panel_width + self.gap_x)
        self.is_legend_inside = self.is_corner and bool(widths.max(initial=0) < free)
        self.is_legend_inside &= 1.6 * self.legend_font * len(names) < free
        self.legend_columns = rows = 1
        for rows in range(1, len(names) + 1) if not self.is_legend_inside else ():
            self.legend_columns = -(-len(names) // rows)
            if sum(map(max, np.array_split(widths, self.legend_columns))) < self.width + PAD:
                break
        has_rows = bool(names) and not self.is_legend_inside
        self._legend_height = has_rows * (rows * 1.6 * self.legend_font + PAD)

    def has_colour_bar(self, index: int) -> bool:
        """Say whether a panel has one. It leaves it to a right neighbour with the same scale."""
        scale, right = self.panels[index].colour_scale, self.panels.get(index + 1)
        is_left_to = right and (index + 1) % self.columns and right.colour_scale == scale
        return bool(scale and not is_left_to)

    def title(self, panel: Panel) -> tuple[str, float]:
        room = self.panel_width + (0 if self.is_corner else min(self.gap_x - 2 * PAD, 12))
        return text.fitted(panel.title, self.title_font, room, 1 if self.is_corner else TITLE_LINES)

    def _down(self, size: tuple[float, float] | None) -> None:
        panels = self.panels.values()
        lines = max(self.title(p)[0].count("\n") + 1 if p.title else 0 for p in panels)
        title = lines * LINE * self.title_font + self.title_pad * bool(lines)
        self.x_tick_room = self.tick_pad("x") + LINE * self.x_font
        is_long = any(
            text.width(p.x.label, self.label_font) > text.OVERHANG * self.panel_width
            for p in panels
        )
        label = (1 + is_long) * LINE * self.label_font + PAD
        inner = any(
            own.x_label and i + self.columns in self.panels for i, own in self.labelled.items()
        )
        self.top, self.bottom = (
            self._legend_height + title + 2 * PAD,
            self.x_tick_room + label + PAD,
        )
        self.bottom += self.legend_font * bool(self._page.note)
        self.gap_y = 4.0 if self.is_corner else self.x_tick_room + inner * label + title + 1.5 * PAD
        self.stack = 1 + RATIO_HEIGHT * any(panel.ratio for panel in panels)
        around = self.top + self.bottom + (self.rows - 1) * self.gap_y
        if categories := max(len(panel.y.categories) for panel in panels):
            height = 1.4 * self.y_font * (categories + 1) + 12
        elif self.is_corner or any(panel.colour_scale for panel in panels):
            height = self.panel_width  # A map in a frame that is not square would be distorted.
        else:
            height = self._page.aspect * max(self.panel_width, 0.8 * self.width / self.columns)
            height = min(height * self.stack, (_TALLEST - around) / self.rows)
        self.height = 72 * size[1] if size else around + self.rows * height
        self.cell_height = max((self.height - around) / self.rows, 10.0)

    def margins(self) -> dict[str, float]:
        """Return the options of matplotlib's GridSpec."""
        across, up = self.width, self.height
        left, bottom = min(self.left / across, 0.8), min(self.bottom / up, 0.45)
        return {
            "left": left,
            "right": max(1 - self.right / across, left + 0.05),
            "bottom": bottom,
            "top": max(1 - self.top / up, bottom + 0.05),
            "wspace": self.gap_x / self.panel_width,
            "hspace": self.gap_y / self.cell_height,
        }
