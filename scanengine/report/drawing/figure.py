"""One page of a chart as a matplotlib Figure."""

from collections.abc import Callable
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.transforms import ScaledTranslation

from scanengine.figures.chart import COLOURS, Axis, Chart, Panel
from scanengine.report.drawing import text, ticks
from scanengine.report.drawing.layout import PAD, RATIO_HEIGHT, Labelled, Layout
from scanengine.report.drawing.marks import add_mark

# Each applies only where the user has left matplotlib's default.
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": False,  # Bands would hide the ticks, which point inward.
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "axes.titlesize": "small",
    "axes.titlepad": 4.0,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "legend.columnspacing": 1.1,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "xtick.labelsize": "small",
    "ytick.labelsize": "small",
    "xtick.direction": "in",
    "ytick.direction": "in",
}


def draw(
    page: Chart,
    size: tuple[float, float] | None = None,
    new_figure: Callable[..., Figure] = Figure,
) -> Figure:
    """Draw one of a chart's `pages`, at a `size` in inches."""
    style = {key: v for key, v in _STYLE.items() if mpl.rcParams[key] == mpl.rcParamsDefault[key]}
    with mpl.rc_context(style | {"text.parse_math": True}):
        marks = [mark for panel in filter(None, page.panels) for mark in panel.marks]
        names = {
            page.legend.get(m.name, m.name): m.name for m in marks if m.name and m.style.legend
        }
        layout = Layout(page, list(names), size)
        figure = new_figure(figsize=(layout.width / 72, layout.height / 72), layout="none")
        grid = figure.add_gridspec(layout.rows, layout.columns, **layout.margins())
        handles: dict[str, tuple[Any, ...]] = {}
        for index in layout.panels:
            handles = _add_panel(figure, grid[index], layout, index) | handles
        if names:
            _add_legend(figure, layout, [handles[name] for name in names.values()], list(names))
        if page.note:
            figure.text(0.995, 0.003, page.note, ha="right", va="bottom", size="x-small", alpha=0.6)
    return figure


def _add_panel(
    figure: Figure, cell: SubplotSpec, layout: Layout, index: int
) -> dict[str, tuple[Any, ...]]:
    """Draw a panel and its ratio, and return the artists of the legend's entries."""
    panel, labelled = layout.panels[index], layout.labelled[index]
    height, beside = layout.cell_height / layout.stack, layout.tick_room(index)
    tight = layout.is_corner
    cells: Any = [cell]
    if layout.stack > 1:
        cells = cell.subgridspec(2, 1, height_ratios=(1, RATIO_HEIGHT), hspace=0)
    top = bottom = figure.add_subplot(cells[0], label=panel.name)
    _set_y(top, panel.y, layout, labelled, (height, beside), tight)
    if panel.ratio:
        top.tick_params(labelbottom=False)
        bottom = figure.add_subplot(cells[1], sharex=top, label=panel.ratio.name)
        _set_y(bottom, panel.ratio.y, layout, labelled, (RATIO_HEIGHT * height, beside), True)
        _set_x_label(top, "", layout)
    if panel.x.log:
        bottom.set_xscale("log")
    bottom.set_xlim(panel.x.limits)
    bottom.tick_params(labelbottom=labelled.x_ticks)
    ticks.apply(
        bottom.xaxis, panel.x, layout.panel_width, layout.x_font, tight, not labelled.x_ticks
    )
    _set_x_label(bottom, panel.x.label * labelled.x_label, layout)
    words, size = layout.title(panel)
    top.set_title(words, y=1, pad=layout.title_pad, fontsize=size)
    if panel.ratio:
        bottom.set_title("", y=1)  # A title without a place is costly to place.
        _add_marks(bottom, panel.ratio)
    handles = _add_marks(top, panel)
    if panel.colour_scale and top.images:
        top.images[0].set_clim(panel.colour_scale.limits)
        if layout.has_colour_bar(index):
            _add_colour_bar(top, panel.colour_scale, layout)
    return handles


def _set_x_label(axes: Axes, label: str, layout: Layout) -> None:
    words, size = text.fitted(label, layout.label_font, layout.panel_width, 2)
    axes.set_xlabel(words, fontsize=size)
    axes.xaxis.set_label_coords(0.5, 0, _shifted(axes, 0, -layout.x_tick_room - PAD / 2))


def _set_y(
    axes: Axes, y: Axis, layout: Layout, labelled: Labelled, room: tuple[float, float], tight: bool
) -> None:
    """Set up a y axis. Its `room` is its own length, and the width of its ticks' labels."""
    length, beside = room
    if y.log:
        axes.set_yscale("log")
    axes.set_ylim(y.limits)
    axes.tick_params(labelleft=labelled.y_ticks)
    ticks.apply(
        axes.yaxis, y, length, layout.y_font, tight, layout.is_corner and not labelled.y_ticks
    )
    if y.categories:
        names, sizes = zip(*(text.fitted(n, layout.y_font, beside) for n in y.shown), strict=True)
        axes.set_yticklabels(names, fontsize=min(sizes))
    lines = layout.y_label_lines(y)
    words, size = text.fitted(y.label * labelled.y_label, layout.label_font, 1.05 * length, lines)
    axes.set_ylabel(words, fontsize=size)
    axes.yaxis.set_label_coords(0, 0.5, _shifted(axes, -beside - PAD, 0))


def _shifted(axes: Axes, across: float, up: float) -> Any:
    """Return the Axes' own coordinates, moved by some points."""
    return axes.transAxes + ScaledTranslation(across / 72, up / 72, axes.figure.dpi_scale_trans)


def _add_marks(axes: Axes, panel: Panel) -> dict[str, tuple[Any, ...]]:
    handles: dict[str, tuple[Any, ...]] = {}
    for mark in panel.marks:
        artist = add_mark(axes, mark, panel.x.reaches)
        if mark.style.legend:
            handles[mark.name] = (*handles.get(mark.name, ()), artist)
    return handles


def _add_colour_bar(axes: Axes, scale: Axis, layout: Layout) -> None:
    place = (1 + 5 / layout.panel_width, 0, 7 / layout.panel_width, 1)
    bar = axes.figure.colorbar(axes.images[0], cax=axes.inset_axes(place))
    ticks.apply(bar.ax.yaxis, scale, layout.cell_height, layout.y_font)
    bar.set_label(text.escaped(scale.label))


def _add_legend(figure: Figure, layout: Layout, handles: list[Any], names: list[str]) -> None:
    room = layout.width - 5 * layout.legend_font
    # Matplotlib leaves out an entry that starts with an underscore.
    labels = [
        " " * n.startswith("_") + text.fitted(n, layout.legend_font, 0.7 * room)[0] for n in names
    ]
    place: Any = "upper right" if layout.is_legend_inside else "outside upper center"
    legend = figure.legend(
        handles, labels, loc=place, ncols=layout.legend_columns, borderaxespad=0.2
    )
    for handle in legend.legend_handles:
        if isinstance(handle, mpl.lines.Line2D):
            handle.set_markersize(max(handle.get_markersize(), 3))
