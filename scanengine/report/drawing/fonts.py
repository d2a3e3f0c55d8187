"""TrueType fonts in PDF and PostScript files, since many journals refuse matplotlib's Type 3."""

from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure


def truetype() -> dict[Any, Any]:
    """Return the rcParams that embed TrueType, without those that the user's matplotlibrc sets.

    Only that file tells a wish for Type 3 from matplotlib's default.
    """
    stated = _stated_in(mpl.matplotlib_fname())
    if "pdf.fonttype" in stated:  # Matplotlib 3.11 fails on Type 3 in PDF with 42 in PostScript.
        return {}
    return {key: 42 for key in ("pdf.fonttype", "ps.fonttype") if key not in stated}


@cache
def _stated_in(path: str) -> set[str]:
    # Matplotlib's own file states every default, in comments that only its start-up reads.
    return set(mpl.rc_params_from_file(path, use_default_template=False))


class TrueTypeFigure(Figure):
    """A Figure whose `savefig` embeds TrueType. Matplotlib chooses the type only as it saves."""

    def savefig(self, fname: Any, **options: Any) -> None:
        # PdfPages embeds the fonts when it is closed, and all its pages must agree with that.
        with mpl.rc_context({} if isinstance(fname, PdfPages) else truetype()):
            super().savefig(fname, **options)
