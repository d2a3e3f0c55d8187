"""Parton densities with more heavy quarks, so that fewer scatterings are tried to find one.

Most charm comes from the proton's sea. PYTHIA can take the hard process from densities of its own,
while radiation and the underlying event keep the true ones. It interpolates them linearly in the
tabulated values, so a flavour whose table is multiplied by a factor is drawn exactly that much more
often, and the scattering's weight is divided by it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from io import StringIO
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from scanengine.jets.generator import pythia

ENRICHMENT = 35.0
_TABLE = "../pdfdata/NNPDF23_lo_as_0130_qed_0000.dat"  # PYTHIA's default, in LHAPDF's format


@contextmanager
def enriched_densities(flavours: tuple[int, ...]) -> Iterator[str | None]:
    """Yield the path of their table, if there are `flavours` to enrich."""
    if not flavours:
        yield None
        return
    with NamedTemporaryFile("w", suffix=".dat") as file:
        file.write(_table(flavours))
        file.flush()
        yield file.name


@cache
def _table(flavours: tuple[int, ...]) -> str:
    path = Path(pythia.blank().settings.word("xmlPath"), _TABLE)
    header, grid, end = path.read_text().split("---\n")
    x, scales, codes, *rows = grid.splitlines()
    factors = np.where(np.isin(abs(np.array(codes.split(), int)), flavours), ENRICHMENT, 1)
    np.savetxt(values := StringIO(), np.loadtxt(rows) * factors, "%.8e")
    return "---\n".join([header, f"{x}\n{scales}\n{codes}\n{values.getvalue()}", end])
