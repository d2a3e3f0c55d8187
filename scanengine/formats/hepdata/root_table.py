"""HEPData's ROOT files: a folder per table, with a graph and histograms per dependent variable."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from scanengine.arrays import Floats
from scanengine.errors import InputError
from scanengine.formats.hepdata.common import choose_table, distinct
from scanengine.formats.series import IndependentVariable, Series, Uncertainty
from scanengine.formats.text import check_file

_OBJECT = re.compile(r"(?:Graph|Hist)[12]D_y(\d+)")


def read(path: Path, table: str | None = None) -> list[Series]:
    """Return the table's dependent variables. ROOT files have no qualifiers and no missing rows."""
    import uproot

    check_file(path)
    try:
        # An open file, since uproot would read a colon in a path as the start of an object's name.
        with path.open("rb") as stream, uproot.open(stream) as file:
            names = file.keys(recursive=False, cycle=False, filter_classname="TDirectory*")
            folder = file[choose_table(path, {name: name for name in names}, table)]
            objects = dict(folder.items(recursive=False, cycle=False))
        count = max((int(m[1]) for name in objects if (m := _OBJECT.fullmatch(name))), default=0)
        series = [_series(path, objects, index) for index in range(1, count + 1)]
    except InputError:
        raise
    except Exception as error:  # A damaged file fails in any of uproot's layers and decompressors.
        found = f"this is not a readable ROOT file ({type(error).__name__})"
        raise InputError(path, found, "Download it again.") from error
    if not series:
        fix = "Use a ROOT file as HEPData exports it, or the table's YAML."
        raise InputError(path, "the table has no graph or histogram", fix)
    return series


def _series(path: Path, objects: dict[str, Any], index: int) -> Series:
    if (graph := objects.get(f"Graph1D_y{index}")) is not None:
        return _curve(path, objects, index, graph)
    if (histogram := objects.get(f"Hist2D_y{index}")) is not None:
        return _grid(histogram)
    return Series(f"y{index}", (), np.empty(0), ())


def _title(histogram: Any, axis: str) -> str:
    return "" if histogram is None else str(histogram.member(f"f{axis}axis").member("fTitle"))


def _decimals(histogram: Any) -> Floats:
    """Recover the published digits from single precision: the shortest that round to each entry."""
    return np.array(histogram.values().astype(str), dtype=float)


def _member(graph: Any, name: str) -> Floats:
    return np.array(graph.member(name), dtype=float)


def _curve(path: Path, objects: dict[str, Any], index: int, graph: Any) -> Series:
    x, value = _member(graph, "fX"), _member(graph, "fY")
    edges = np.array([x - _member(graph, "fEXlow"), x + _member(graph, "fEXhigh")])
    # The subtraction leaves rounding errors, which a cut at a bin's edge would notice.
    low, high = np.where(edges[0] < edges[1], np.char.mod("%.13g", edges).astype(float), np.nan)
    errors = _breakdown(objects, f"Hist1D_y{index}", x, value)
    up, down = _member(graph, "fEYhigh"), _member(graph, "fEYlow")
    if not errors and (up.any() or down.any()):
        errors = (Uncertainty("total", up, -down),)
    # The graph has the total error, which shows if a histogram of one source was left behind.
    if (sum(e.plus**2 + e.minus**2 for e in errors) < 0.999 * (up**2 + down**2)).any():
        found = f"the error histograms of y{index} do not add up to the errors of its graph"
        raise InputError(path, found, "Use the file as HEPData exports it, or the table's YAML.")
    frame = objects.get(f"Hist1D_y{index}", graph.member("fHistogram"))
    axis = IndependentVariable(_title(frame, "X"), x, low, high)
    doi = str(graph.member("fTitle"))
    return Series(_title(frame, "Y"), (axis,), value, errors, doi=doi, description=None)


def _breakdown(
    objects: dict[str, Any], name: str, x: Floats, value: Floats
) -> tuple[Uncertainty, ...]:
    """Read the error histograms, which exist only for tables whose bins form a histogram."""
    if name not in objects:
        return ()
    contents = _decimals(objects[name])
    bins = (np.searchsorted(objects[name].axis().edges(), x, "right") - 1).clip(
        0, len(contents) - 1
    )
    if not np.allclose(contents[bins], value, rtol=1e-5, atol=0):
        return ()
    matches = [m for key in objects if (m := re.fullmatch(rf"({name}_e\d+)(plus)?", key))]
    labels = [_title(objects[m[0]], "Y").removesuffix("_plus" if m[2] else "") for m in matches]
    errors = []
    for label, match in zip(distinct(labels), matches, strict=True):
        plus = _decimals(objects[match[0]])[bins]
        lower = objects.get(f"{match[1]}minus")
        minus = _decimals(lower)[bins] if lower is not None else 0 * plus if match[2] else -plus
        errors.append(Uncertainty(label, plus, minus))
    return tuple(errors)


def _grid(histogram: Any) -> Series:
    """Flatten a two-dimensional histogram, as HEPData stores a matrix."""
    values = _decimals(histogram)
    axes = []
    for i, bins in enumerate(np.indices(values.shape).reshape(2, -1)):
        edges = histogram.axis(i).edges()
        unknown = np.full(len(bins), np.nan)
        axes.append(
            IndependentVariable.of(
                _title(histogram, "XY"[i]), unknown, edges[bins], edges[bins + 1]
            )
        )
    return Series(_title(histogram, "Z"), tuple(axes), values.ravel(), ())
