import csv
import io
import shutil
import subprocess
import warnings

import matplotlib as mpl
import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from scipy.stats import chi2, norm, truncnorm

from scanengine.figures import results
from scanengine.figures.chart import Axis, Chart, Panel, Style
from scanengine.figures.corner import corner
from scanengine.figures.density import LEVELS, histogram, regions
from scanengine.figures.pages import pages
from scanengine.figures.table import chart_csv
from scanengine.report.drawing import text
from scanengine.report.drawing.figure import draw
from scanengine.report.pictures import picture
from scanengine.report.sections.delta import gaussian_delta


def chart_of(*panels):
    return Chart("name", "Title", "Caption", panels)


def drawn(chart):
    figure = draw(pages(chart)[0])
    figure.canvas = FigureCanvasAgg(figure)
    figure.canvas.draw()
    return figure


def pixels(chart):
    return np.asarray(drawn(chart).canvas.buffer_rgba())[..., :3] / 255


def centre(image, colour):
    rows, columns = np.nonzero(np.abs(image - colour).max(axis=-1) < 0.05)
    return np.array([columns.mean(), rows.mean()])


@pytest.mark.parametrize("log, share", [(False, 9 / 99), (True, 0.5)])
def test_a_point_is_drawn_where_its_value_lies(log, share):
    panel = Panel(x=Axis(log=log), y=Axis())
    for x, y, colour in [(1, 0, "#ff0000"), (100, 4, "#00ff00"), (10, 3, "#0000ff")]:
        panel.points("", x, y, colour, size=9)
    image = pixels(chart_of(panel))
    first, last, between = (centre(image, colour) for colour in np.eye(3))
    assert last[0] > first[0] and last[1] < first[1]
    assert (between - first) / (last - first) == pytest.approx([share, 0.75], abs=0.01)


def test_cells_are_drawn_with_y_upward_and_x_to_the_right():
    panel = Panel(colour_scale=Axis(limits=(0, 2)))
    panel.add("cells", "", Style("brg"), x=[0, 1], y=[[0], [1]], z=[[0, np.nan], [np.nan, 2]])
    image = pixels(chart_of(panel))
    low, high = centre(image, [0, 0, 1]), centre(image, [0, 1, 0])
    assert high[0] > low[0] + 50 and high[1] < low[1] - 50


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("ends", [(2e-9, 3e-4), (0.13, 0.165), (1000.001, 1000.004), (3, 7e8)])
def test_tick_labels_name_their_places(ends, log):
    axes = draw(pages(chart_of(Panel(x=Axis(log=log, limits=ends))))[0]).axes[0]
    assert len(axes.get_xticks()) >= 2
    for place, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True):
        plain = label.get_text().replace("$10^", "1e").replace(r"{\times}10^", "e")
        assert float(plain.translate(str.maketrans("", "", "${}"))) == pytest.approx(
            place, rel=1e-9
        )


def area(outline):
    loops = np.split(outline, np.flatnonzero(np.isnan(outline[:, 0])))
    return sum(np.trapezoid(*loop[np.isfinite(loop[:, 0])].T) for loop in loops)


@pytest.mark.parametrize("correlation", [0, 0.8, -0.95, 0.9999])
def test_contours_are_the_ellipses_of_a_normal_distribution(correlation):
    covariance = [[1, correlation], [correlation, 1]]
    x, y = np.random.default_rng(1).multivariate_normal([0, 0], covariance, 40_000).T
    outlines = regions(x, y, Axis(), Axis())
    for level, outline in zip(LEVELS, outlines, strict=True):
        exact = np.pi * chi2(2).ppf(level) * np.sqrt(1 - correlation**2)
        assert abs(area(outline)) == pytest.approx(exact, rel=0.04)


def test_contours_hold_their_share_at_a_prior_edge_and_on_a_log_scale():
    rng = np.random.default_rng(2)
    x, y = rng.exponential(size=40_000), rng.lognormal(size=40_000)
    outlines = regions(x, y, Axis(), Axis(log=True))
    for level, outline in zip(LEVELS, outlines, strict=True):
        assert Path(outline).contains_points(np.c_[x, y]).mean() == pytest.approx(level, abs=0.01)
        assert outline[:, 0].min() == pytest.approx(x.min())


def test_a_contour_has_a_straight_side_only_at_an_edge():
    rng, axis = np.random.default_rng(3), Axis(limits=(-20, 20))
    y = rng.normal(size=500)
    for x, has_edge in ((rng.gamma(5, size=500), False), (rng.exponential(size=500), True)):
        across = regions(x, y, axis, axis)[0][:, 0]
        assert (np.sum(across == np.nanmin(across)) > 2) == has_edge
        assert not has_edge or np.nanmin(across) >= 0


@pytest.mark.parametrize("count", [1, 3])
def test_a_map_is_not_distorted(count):
    side, scale = Axis("$x$ (fm)", limits=(-1, 1)), Axis("$T$", limits=(0, 1))
    panel = Panel("medium", side, side, colour_scale=scale)
    panel.add("cells", "", Style("inferno"), z=np.eye(2))
    for axes in drawn(chart_of(*[panel] * count)).axes:
        assert axes.bbox.width == pytest.approx(axes.bbox.height, rel=0.01)


def test_the_ticks_of_a_ratio_keep_clear_of_its_label():
    for low, high in ((0.74, 1.47), (0.72, 1.42), (0.7, 1.5)):
        ratio = Panel(y=Axis("data / fit", limits=(low, high)))
        panel = Panel("two\nlines", y=Axis("$R$", limits=(0, 1.2)), ratio=ratio)
        below = drawn(chart_of(*[panel] * 3)).axes[1]
        left = min(label.get_window_extent().x0 for label in below.get_yticklabels())
        assert left - below.yaxis.label.get_window_extent().x1 > 2


def test_a_cut_histogram_keeps_the_density():
    sample = np.random.default_rng(3).normal(size=200_000)
    edges, density = histogram(sample, Axis(limits=(0, 1)), bins=5)
    assert density == pytest.approx(np.diff(norm.cdf(edges)) / 0.2, rel=0.03)


@pytest.mark.parametrize("std", [0.01, 0.2, 10])
def test_delta_of_a_normal_posterior(std):
    truth = (np.arange(200) + 0.5) / 200
    mean, variance = truncnorm(-truth / std, (1 - truth) / std, scale=std).stats()
    assert gaussian_delta(std) == pytest.approx(np.mean(variance + mean**2), rel=0.003)


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
def test_the_pdf_holds_formulas_as_symbols_and_all_other_text_as_typed():
    typed = ["$5 to $10", r"$\nosuch$", r"a\$b \input{x}", "<b>R&D</b> 5%", "_first", r"$\frac{b$"]
    panel = Panel(r"costs $3, $\alpha$")
    for name in typed:
        panel.line(name, [0, 1], [0, 1])
    pdf = picture(chart_of(panel), {}).files[".pdf"]
    found = subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode()
    assert [
        name for name in [*typed, "costs $3, \N{GREEK SMALL LETTER ALPHA}"] if name not in found
    ] == []


def test_latex_gets_only_formulas_that_mathtext_knows():
    with mpl.rc_context({"text.usetex": True}):
        assert text.escaped(r"a_b 5% $\alpha$") == r"a\_b 5\% $\alpha$"
        assert r"\input" not in text.escaped(r"$\input{x}$")


@pytest.mark.parametrize(
    "label",
    ["$", "$$", "$ $", "${$", "$" + "{" * 90 + "}" * 90 + "$", "a\nb\0", "喷注", " ", "x" * 5000],
    ids=range(9),
)
def test_no_label_breaks_a_chart(label):
    panel = Panel(label, Axis(label), Axis(label, categories=[label]))
    panel.points(label, 1, 0)
    with warnings.catch_warnings(action="ignore"):  # of the glyphs that the font lacks
        assert drawn(chart_of(panel)).get_figwidth() <= 7


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("y", [[np.nan] * 3, [0, 0, 0], [-1, 2, np.inf], [1e-100, 1, 1e100]])
def test_no_numbers_break_a_chart(y, log):
    panel = Panel(y=Axis(log=log))
    panel.curve("a", [1, 2, 3], y, 0.1, 0)
    panel.band("b", [1, 2, 3], y, y, "#000000", 0.3)
    assert picture(chart_of(panel), {}).files[".pdf"].startswith(b"%PDF")


def test_a_corner_copes_with_draws_that_are_constant_or_not_finite():
    x = np.random.default_rng(4).normal(size=500)
    draws = {"x": x, "flat": 0 * x, "gaps": np.where(x > 0, x, np.inf), "none": x * np.nan}
    chart = corner("name", "", "", {name: Axis(name) for name in draws}, {"": draws})
    assert len(drawn(chart).axes) == 10
    assert chart.panels[8].marks and not chart.panels[4].marks
    assert [mark.kind for mark in chart.panels[5].marks] == ["rule"]


def test_equal_charts_give_equal_files_and_a_report_needs_no_latex():
    panel = Panel("$x$")
    panel.line("a", [0, 1], [0, 1])
    plain = picture(chart_of(panel), {})
    assert picture(chart_of(panel), {"savefig.bbox": "tight", "text.usetex": True}) == plain
    assert picture(chart_of(panel), {"font.size": 12}) != plain


def test_many_panels_fill_several_pages_that_share_their_ranges():
    panels = [Panel(y=Axis(share="y")) for _ in range(26)]
    for index, panel in enumerate(panels):
        panel.line("", [0, 1], [index / 100, 1000 if index == 3 else 1])
    own = pages(chart_of(*panels))
    assert [len(page.panels) for page in own] == [12, 12, 2]
    limits = [panel.y.limits for page in own for panel in page.panels]
    assert limits.pop(3)[1] > 1000  # It would flatten the others.
    assert set(limits) == {(-0.05, 1.05)}


def test_the_csv_holds_the_numbers_that_are_drawn():
    panel = Panel("first")
    panel.line("curves", [1, 2], [[3, 4], [5, np.nan]])
    panel.points("data", 7, -8, error=0.5)
    assert list(csv.reader(io.StringIO(chart_csv(chart_of(panel)).decode()))) == [
        ["panel", "series", "mark", "curve", "x", "y", "y_low", "y_high"],
        ["first", "curves", "line", "0", "1", "3", "", ""],
        ["first", "curves", "line", "0", "2", "4", "", ""],
        ["first", "curves", "line", "1", "1", "5", "", ""],
        ["first", "curves", "line", "1", "2", "", "", ""],
        ["first", "data", "points", "", "7", "-8", "-8.5", "-7.5"],
    ]


def test_a_diagonal_is_read_in_blocks(monkeypatch):
    monkeypatch.setattr(results, "_ROWS_AT_ONCE", 3)
    matrix = np.arange(49.0).reshape(7, 7)
    assert results.diagonal(xr.DataArray(matrix)).tolist() == np.diag(matrix).tolist()
