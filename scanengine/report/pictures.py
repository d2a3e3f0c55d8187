"""The files of a report's figures. Several processes draw them, if that repays their start."""

import gc
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import Any, NamedTuple

import matplotlib as mpl
from joblib import Parallel, cpu_count, delayed
from matplotlib.backends.backend_pdf import PdfPages

from scanengine.figures.chart import Chart
from scanengine.figures.pages import pages
from scanengine.figures.table import chart_csv
from scanengine.report.drawing.figure import draw
from scanengine.report.drawing.fonts import truetype

DOTS_PER_INCH = 160
_PIXELS_PER_INCH = 120  # on the web page
_FEW_PANELS = 40
_MOST_PROCESSES = 3
# LaTeX may be missing, and the page must know the size of each image.
_FIXED: dict[Any, Any] = {"text.usetex": False, "savefig.bbox": None}


class Picture(NamedTuple):
    """A chart's files, and the sizes of its images in pixels, by the endings of their names."""

    files: dict[str, bytes]
    images: dict[str, tuple[int, int]]


def _in_parallel(**options: Any) -> Any:
    return Parallel(min(cpu_count(), _MOST_PROCESSES), batch_size=1, max_nbytes=None, **options)


@contextmanager
def early_start() -> Iterator[None]:
    """Let the processes start while the caller reads the store."""
    started = _in_parallel(return_as="generator")(delayed(_idle)() for _ in range(_MOST_PROCESSES))
    try:
        yield
    finally:
        list(started)


def _idle() -> None:
    """Do nothing. A process imports this module, and with it matplotlib, in order to call it."""


def pictures(charts: Sequence[Chart]) -> dict[str, Picture]:
    """Draw the charts under the present rcParams, and return their pictures by name."""
    panels = {chart.name: len(list(filter(None, chart.panels))) for chart in charts}
    largest_first = sorted(charts, key=lambda chart: -panels[chart.name])
    settings = {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"}
    run = _in_parallel() if sum(panels.values()) > _FEW_PANELS else Parallel(1)
    drawn = run(delayed(picture)(chart, settings) for chart in largest_first)
    return {chart.name: each for chart, each in zip(largest_first, drawn, strict=True)}


def picture(chart: Chart, settings: dict[Any, Any]) -> Picture:
    """Return one PDF with all pages, a PNG of each, and the CSV. Equal charts give equal files."""
    files, images, pdf = {".csv": chart_csv(chart)}, {}, BytesIO()
    with mpl.rc_context(settings | truetype() | _FIXED), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The figure shows a box for it.
        with PdfPages(pdf, metadata={"CreationDate": None}) as document:
            for number, page in enumerate(pages(chart), 1):
                ending = f"-page-{number}" * (number > 1) + ".png"
                with _collected_at_the_end():
                    files[ending], images[ending] = _save(page, document)
            with _collected_at_the_end():  # Reading the fonts makes as many objects as a page.
                document.close()
    return Picture(files | {".pdf": pdf.getvalue()}, images)


def _save(page: Chart, document: Any) -> tuple[bytes, tuple[int, int]]:
    """Add a page to the PDF, and return its PNG with the size that this has on the web page."""
    figure, png = draw(page), BytesIO()
    figure.savefig(png, format="png", dpi=DOTS_PER_INCH, pil_kwargs={"compress_level": 1})
    document.savefig(figure, dpi=DOTS_PER_INCH)
    width, height = (round(_PIXELS_PER_INCH * side) for side in figure.get_size_inches())
    return png.getvalue(), (width, height)


@contextmanager
def _collected_at_the_end() -> Iterator[None]:
    """Free a Figure's many cycles in one pass. Collecting as it grows takes a tenth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        gc.collect(1)
        if was_enabled:
            gc.enable()
