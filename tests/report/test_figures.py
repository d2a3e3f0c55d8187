"""The public functions of `scanengine.plot`, and the figures as a referee would check them."""

import inspect
import io
import itertools
import json
import shutil
import subprocess
from pathlib import Path

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.patches import PathPatch
from matplotlib.text import Text

import scanengine
import scanstore
from scanengine import InputError, plot
from scanengine.figures.pages import pages
from scanengine.report.drawing.figure import draw
from scanengine.report.pictures import picture

EDGES = np.array([10, 20, 40, 80.0])
VALUES, STAT, SYS = np.array([0.3, 0.4, 0.55]), 0.03, 0.04
NAMES = ["CMS_PbPb5020_jet_R0.4_10to30", "CMS_PbPb5020_jet_R0.4_5to10", "STAR_AuAu200_ch_0to5"]
MODEL = """
import numpy as np

def model(params):
    return {name: np.array([0.3, 0.4, 0.55]) * 4 * params["a"] * params["b"] for name in NAMES}
"""


@pytest.fixture(autouse=True)
def _closed():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def tree(store):
    return scanstore.open_tree(store)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A fit to three tables of R_AA, whose names are those of a campaign's files."""
    folder = tmp_path_factory.mktemp("raa")
    (folder / "model.py").write_text(f"NAMES = {NAMES}\n{MODEL}")
    rows = np.c_[EDGES[:-1], EDGES[1:], VALUES, np.tile([STAT, STAT, SYS, SYS], (3, 1))]
    header = "Version 1.0\nXY PT RAA\nLabel xmin xmax y stat,low stat,high sys,low sys,high"
    np.savetxt(folder / "raa.dat", rows, header=header)
    settings = {
        "name": "raa",
        "parameters": {"a": {"range": [0, 1]}, "b": {"range": [0, 1]}},
        "derived": {"ab": "a * b"},
        "design": {"points": 16},
        "simulator": {"kind": "python", "function": "model.py:model"},
        "observables": {name: {"data": "raa.dat"} for name in NAMES},
        "emulator": {"method": "pca", "kernel": "rbf", "n_pc": 1},
        "posterior": {"chains": 2, "ess": 300},
        "analyses": dict.fromkeys(["evidence", "sobol", "pulls"], False),
    }
    (folder / "study.yaml").write_text(json.dumps(settings))
    scanengine.submit(folder / "study.yaml", workers=1, quiet=True)
    return folder / "study.yaml"


@pytest.fixture(scope="module")
def raa(study):
    return scanstore.open_tree(study.parent / "raa.zarr")


def test_panels_have_the_fields_words_in_natural_order_on_one_range(raa):
    tops = plot.predictions_posterior(raa).axes[::2]
    assert [axes.get_title().replace("\N{EN DASH}", "-") for axes in tops] == [
        "STAR Au-Au 200 GeV, 0-5%\ncharged hadrons",
        "CMS Pb-Pb 5.02 TeV, 5-10%\njets, $R$ = 0.4",
        "CMS Pb-Pb 5.02 TeV, 10-30%\njets, $R$ = 0.4",
    ]
    assert tops[0].get_ylabel() == r"$R_\mathrm{AA}$"
    assert tops[0].figure.axes[1].get_xlabel() == r"$p_\mathrm{T}$ (GeV)"
    assert len({axes.get_ylim() for axes in tops}) == 1


def test_data_have_bin_widths_statistical_bars_and_systematic_boxes(raa):
    top, ratio = plot.predictions_posterior(raa, observables=NAMES[0]).axes
    median = raa["predictive/parameter_quantiles"].sel(probability=0.5).values[:3]
    for axes, scale in ((top, 1), (ratio, median)):
        (boxes,) = (patch for patch in axes.patches if isinstance(patch, PathPatch))
        corners = boxes.get_path().vertices.reshape(3, 5, 2)
        assert corners.min(1) == pytest.approx(np.c_[EDGES[:-1], (VALUES - SYS) / scale])
        assert corners.max(1) == pytest.approx(np.c_[EDGES[1:], (VALUES + SYS) / scale])
        bars, dots = axes.lines[-2:]
        across, up = bars.get_xydata().reshape(2, 3, 3, 2)[:, :, :2]
        assert across[..., 0] == pytest.approx(np.c_[EDGES[:-1], EDGES[1:]])
        assert pytest.approx(np.array([VALUES - STAT, VALUES + STAT]) / scale) == up[..., 1].T
        assert dots.get_ydata() == pytest.approx(VALUES / scale)


def test_the_central_curve_lies_inside_its_band_wherever_the_model_at_the_medians_lies(study):
    tree = scanstore.open_tree(study.parent / "raa.zarr")
    inner = tree["predictive/parameter_quantiles"].sel(probability=[0.05, 0.95]).values[:3]
    tree["predictive/at_median"] = 2 * tree["predictive/at_median"]
    curve = plot.predictions_posterior(tree, observables=NAMES[0]).axes[0].lines[1].get_ydata()
    assert ((inner[:, 0] < curve) & (curve < inner[:, 1])).all()


def test_new_labels_reach_the_figures_and_recompute_nothing(study, tmp_path):
    copy = shutil.copytree(study.parent, tmp_path / "copy")
    before = scanstore.attributes(copy / "raa.zarr")["stages"]
    settings = json.loads(study.read_text()) | {"labels": {"ab": r"$\kappa$"}}
    settings["observables"][NAMES[2]] |= {"label": "costs $5 or $6", "y_label": "yield"}
    settings["observables"] = {"*": {"x_label": "$E$ (MeV)"}} | settings["observables"]
    (copy / "study.yaml").write_text(json.dumps(settings))
    written = {path: path.stat().st_mtime_ns for path in copy.glob("raa.zarr/*/*/*")}
    scanengine.submit(copy / "study.yaml", workers=1, quiet=True)
    assert scanstore.attributes(copy / "raa.zarr")["stages"] == before
    assert written and written == {path: path.stat().st_mtime_ns for path in written}
    axes = plot.predictions_prior(copy / "study.yaml").axes[0]
    words = (axes.get_title(), axes.get_xlabel(), axes.get_ylabel())
    assert words == (r"costs \$5 or \$6", "$E$ (MeV)", "yield")
    assert plot.posterior_marginals(copy / "raa.zarr").axes[0].get_xlabel() == r"$\kappa$"
    with pytest.raises(InputError, match="Did you mean 'ab'"):
        scanengine.check(scanengine.make_study(settings | {"labels": {"abb": "x"}}, copy))


def test_a_generators_store_of_the_first_release_has_the_fields_axes():
    fixture = Path(__file__).parents[1] / "store" / "fixtures" / "format-1-generator.zip"
    figure = plot.predictions_prior(fixture)
    assert {axes.get_xlabel() for axes in figure.axes} == {r"$p_\mathrm{T}$ (GeV)"}
    assert figure.axes[0].get_ylabel() == r"$R_\mathrm{AA}$"


def test_the_user_chooses_the_quantities_of_a_corner_plot(raa):
    figure = plot.posterior(raa, quantities=["ab", "a"])
    assert [axes.get_xlabel() for axes in figure.axes[1:]] == ["ab", "$a$"]
    with pytest.raises(InputError, match="'c' is neither"):
        plot.posterior(raa, quantities="c")


def test_figures_follow_the_users_rc_params_and_leave_them_alone(raa):
    style = {
        "font.family": "serif",
        "axes.labelsize": 13,
        "xtick.labelsize": 6,
        "lines.linewidth": 3,
        "axes.prop_cycle": mpl.cycler(color=["#aa0000"]),
        "figure.figsize": (5, 6),
    }
    with mpl.rc_context(style):
        before = dict(mpl.rcParams)
        figure = plot.predictions_posterior(raa, observables="STAR*")
        assert dict(mpl.rcParams) == before
    top, ratio = figure.axes
    assert tuple(figure.get_size_inches()) == (5, 6)
    assert (top.yaxis.label.get_size(), top.yaxis.label.get_family()) == (13, ["serif"])
    assert {label.get_size() for label in ratio.get_xticklabels()} == {6}
    assert (top.lines[1].get_color(), top.lines[1].get_linewidth()) == ("#aa0000", 2)


@pytest.mark.parametrize(("stated", "is_truetype"), [("", True), ("pdf.fonttype: 3", False)])
def test_fonts_are_truetype_unless_a_matplotlibrc_says_otherwise(
    raa, tmp_path, monkeypatch, stated, is_truetype
):
    if stated:
        (tmp_path / "matplotlibrc").write_text(stated)
        monkeypatch.setenv("MATPLOTLIBRC", str(tmp_path))
    plot.posterior(raa).savefig(own := io.BytesIO(), format="pdf")
    reported = picture(next(plot._charts(plot._models(raa, {}))), {}).files[".pdf"]
    for pdf in (own.getvalue(), reported):
        assert (b"/FontFile2" in pdf, b"/Type3" in pdf) == (is_truetype, not is_truetype)
    assert mpl.rcParams["pdf.fonttype"] == 3


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext on PATH")
def test_text_can_be_read_in_the_users_own_collection_of_pages(raa):
    with PdfPages(pdf := io.BytesIO()) as document:
        document.savefig(plot.predictions_posterior(raa, observables="STAR*"))
    assert b"charged hadrons" in subprocess.check_output(
        ["pdftotext", "-", "-"], input=pdf.getvalue()
    )


def collisions(figure):
    """Return the texts that leave the figure, and the pairs that overlap."""
    renderer = mpl.backends.backend_agg.FigureCanvasAgg(figure).get_renderer()
    figure.draw_without_rendering()
    texts = [*figure.texts, *(text for legend in figure.legends for text in legend.texts)]
    for axes in figure.axes:
        texts += [axes.title, axes.xaxis.label, axes.yaxis.label]
        texts += [*axes.get_xticklabels(), *axes.get_yticklabels()]
    boxes = [(t, t.get_window_extent(renderer).padded(-1)) for t in texts if Text.get_text(t)]
    found = [t for t, box in boxes if figure.bbox.count_contains(box.corners()) < 4]
    pairs = itertools.combinations(boxes, 2)
    return found + [(a, b) for (a, first), (b, second) in pairs if first.overlaps(second)]


def test_no_label_overlaps_another_or_leaves_the_page(raa):
    for chart in plot._charts(plot._models(raa, {})):
        figure = draw(pages(chart)[0])
        assert not collisions(figure), chart.name
        assert figure.get_figwidth() <= 7 and figure.get_figheight() <= 9.5
    assert collisions(plot.predictions_posterior(raa, size=(1.5, 1.5)))


def test_every_figure_of_the_report_has_a_documented_function(tree, report, monkeypatch):
    assert set(plot.names(tree)) == {path.stem for path in report.glob("figures/*.pdf")}
    monkeypatch.setattr(plot, "_models", lambda *_: {})
    monkeypatch.setattr(plot, "_drawn", lambda models, name, options: name)
    functions = [f for name, f in vars(plot).items() if inspect.isfunction(f) and name[0] != "_"]
    own = [f for f in functions if f.__module__ == plot.__name__]
    assert all(function.__doc__ for function in own)
    drawn = {function(tree) for function in own if function not in (plot.figure, plot.names)}
    for kind in ("groups", "events", "noise", "length"):
        drawn |= {plot.posterior(tree, kind), plot.bands(tree, kind), plot.delta(tree, kind)}
    assert {path.stem for path in report.glob("figures/*.pdf")} <= drawn


def test_several_stores_are_compared_under_the_users_names(tree, rival):
    figure = plot.posterior({"mine": tree, "theirs": rival})
    assert [text.get_text() for text in figure.legends[0].texts] == ["mine", "theirs"]


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda store: plot.delta(store), "no figure 'delta'.*predictions-posterior"),
        (lambda store: plot.band(store, "qhat"), "no band 'qhat'"),
        (lambda store: plot.design(store, page=2), "no page 2"),
        (lambda store: plot.design(store, colums=2), "Did you mean 'columns'"),
        (lambda store: plot.predictions_prior(store, observables="ATLAS*"), r"no 'ATLAS\*'"),
        (lambda store: plot.design(store["design"]), "only a part of a store"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(raa, call, words):
    with pytest.raises(InputError, match=f"(?s){words}"):
        call(raa)
