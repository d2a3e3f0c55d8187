"""Several stores side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from scanengine.analysis.registry import ANALYSES
from scanengine.errors import InputError
from scanengine.figures.chart import Axis, Chart
from scanengine.figures.corner import READABLE_CORNER, corner, marginals
from scanengine.figures.page import Finding, Models, interval
from scanengine.figures.results import Results
from scanengine.figures.table import Table
from scanengine.reading import read_results
from scanengine.verdicts import summary
from scanstore.layout import StorePath


def read(stores: Sequence[StorePath]) -> Models:
    """Read the stores, and return them by name."""
    for index, store in enumerate(stores):
        if Path(store).resolve() in [Path(other).resolve() for other in stores[:index]]:
            raise InputError(store, "this store is given twice", "Name each store once.")
    return named([read_results(store) for store in stores])


def named(models: Sequence[Results]) -> Models:
    """Name each model by its study or, where names repeat, by its path."""
    counts = Counter(results.name for results in models)
    return {r.name if counts[r.name] == 1 else str(r.path): r for r in models}


def findings(models: Models) -> Iterator[Finding]:
    """Yield how the models compare, then what each one's own report would ask to check."""
    for analysis in ANALYSES:
        yield from analysis.compared_findings(models)
    for name, results in models.items():
        warnings = [each["message"] for each in summary.warnings(results)]
        warnings += ["It has no posterior to compare."] * ("posterior" not in results)
        text = "" if warnings else results["posterior"].attrs["verdict"]
        yield Finding(name, text, "check" if warnings else "fine", remarks=warnings)


def posteriors(models: Models) -> Iterator[Chart | Table]:
    """Yield the posteriors of all models, overlaid and side by side in a table."""
    sets = {name: r.draws if "posterior" in r else {} for name, r in models.items()}
    fitted = {name: results for name, results in models.items() if "posterior" in results}
    if not (uses := Counter(quantity for r in fitted.values() for quantity in r.varied)):
        return
    axes = {quantity: _common_axis(fitted, quantity) for quantity in uses}
    free = {quantity for results in fitted.values() for quantity in results.free}
    first = next(iter(fitted.values()))
    common = [quantity for quantity in axes if quantity in free and uses[quantity] > 1]
    if shared := {q: axes[q] for q in first.quantities or common[:READABLE_CORNER]}:
        caption = "Quantities are matched by name."
        if not first.quantities and len(common) > READABLE_CORNER:
            caption += f" The first {READABLE_CORNER} are drawn; --corner chooses others."
        yield corner("posterior", "Posteriors", caption, shared, sets)
    caption, panels = "All parameters and derived quantities.", marginals(axes, sets)
    yield Chart("posterior-marginals", "Each quantity alone", caption, panels)
    rows = [
        (quantity, *(interval(r, quantity) if quantity in r.draws else "" for r in fitted.values()))
        for quantity in uses
    ]
    caption = "Medians, with central 90% intervals."
    yield Table("posterior", "Medians and intervals", caption, ("quantity", *fitted), rows)


def _common_axis(models: Models, quantity: str) -> Axis:
    axes = [r.axes([quantity])[quantity] for r in models.values() if quantity in r.draws]
    ends = [end for axis in axes for end in axis.limits or (-np.inf, np.inf)]
    return replace(axes[0], log=all(axis.log for axis in axes), limits=(min(ends), max(ends)))
