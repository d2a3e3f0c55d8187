"""`scan report`: one page, with its figures and tables in files beside it."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from jinja2 import Environment, StrictUndefined

from scanengine.analysis.registry import ANALYSES, stored_analyses
from scanengine.errors import InputError, suggest
from scanengine.figures.chart import Chart
from scanengine.figures.page import Finding, Models, Sections
from scanengine.figures.results import Results
from scanengine.figures.table import Table, shown
from scanengine.reading import read_results
from scanengine.report import comparison
from scanengine.report.folder import publish
from scanengine.report.pictures import Picture, early_start, pictures
from scanengine.report.sections import (
    closure,
    delta,
    design,
    emulator,
    media,
    observables,
    posterior,
    provenance,
    scan,
    uncertainties,
    verification,
)
from scanengine.verdicts import summary
from scanstore.integrity import damage_warning, damaged
from scanstore.layout import StorePath
from scanstore.reading import groups


def write(stores: Sequence[StorePath], output: Path, corner: Sequence[str] = ()) -> Path:
    """Write the report of one store, or the comparison of several; return its `index.html`."""
    is_large = "holdout" in groups(stores[0])  # An emulator brings many figures.
    with early_start() if is_large else nullcontext():
        written = _files(stores, corner)
    publish(output, written)
    return output / "index.html"


def _files(stores: Sequence[StorePath], corner: Sequence[str]) -> dict[str, bytes]:
    if len(stores) == 1:
        (results,) = with_quantities({"": read_results(stores[0])}, corner, "--corner").values()
        findings = [*_damage(stores), *summary.findings(results)]
        written = render(results.name, findings, sections(results))
        for label, own in results.by_value.items():
            page = render(f"{results.name}, {label}", summary.findings(own), sections(own))
            written = {f"values/{label}/{name}": file for name, file in page.items()} | written
    else:
        models = with_quantities(comparison.read(stores), corner, "--corner")
        findings = [*_damage(stores), *comparison.findings(models)]
        written = render(" and ".join(models), findings, compared(models))
    return written


def with_quantities(models: Models, names: Sequence[str], where: str) -> Models:
    """Return the models with these quantities chosen for their corner plots."""
    views = [view for results in models.values() for view in (results, *results.by_value.values())]
    known = [name for view in views if "posterior" in view for name in view.varied]
    known = known or [name for view in views if "design" in view for name in view.parameters]
    for name in names:
        if name not in known:
            found = f"'{name}' is neither a free parameter nor a derived quantity"
            raise InputError(where, found, suggest(name, dict.fromkeys(known)))
    chosen = list(dict.fromkeys(names))
    return {name: replace(results, quantities=chosen) for name, results in models.items()}


def _damage(stores: Sequence[StorePath]) -> list[Finding]:
    """Warn of damage to what the report does not read. Damage to the rest is an error."""
    lost = filter(None, map(damaged, stores))
    return [Finding("Store", damage_warning(keys), "check") for keys in lost]


def sections(results: Results) -> Sections:
    """Return the charts and tables by heading, as far as the store has the numbers for them."""
    common: Sections = {
        "Posterior": posterior.items(results),
        "Scan": scan.items(results),
        "Bands": (),
        "Model and data": observables.items(results),
        "Quality of the fit": uncertainties.discrepancy(results),
        "Design": design.items(results),
        "Media": media.items(results),
        "Emulator": chain(emulator.items(results), verification.items(results)),
        "Closure tests": closure.items(results),
        "Delta": delta.items(results),
        "Sensitivity": delta.subsets(results, "groups"),
        "Stability": chain(delta.subsets(results, "events"), delta.subsets(results, "noise")),
        "Uncertainties": uncertainties.items(results),
    }
    analyses = [analysis.sections(results) for analysis in stored_analyses(results)]
    by_value = compared(results.by_value) if results.by_value else {}
    by_value = {heading: map(_unquoted, items) for heading, items in by_value.items()}
    return _joined(by_value, common, *analyses, {"Provenance": provenance.items(results)})


def _unquoted(item: Chart | Table) -> Chart | Table:
    """Let a legend spell categorical values as the study does, and not as their folders do."""
    if isinstance(item, Table):
        return item
    names = {mark.name for panel in filter(None, item.panels) for mark in panel.marks}
    return replace(item, legend={name: unquote(name).replace("=", " = ") for name in names})


def compared(models: Models) -> Sections:
    """Return the charts and tables of a comparison by heading."""
    common: Sections = {"Evidence": (), "Posteriors": comparison.posteriors(models), "Bands": ()}
    return _joined(common, *(analysis.compared_sections(models) for analysis in ANALYSES))


def _joined(*parts: Sections) -> Sections:
    """Join the items under equal headings. A heading stands where it is first named."""
    headings = dict.fromkeys(chain(*parts))
    return {heading: chain(*(part.get(heading, ()) for part in parts)) for heading in headings}


def render(title: str, findings: Iterable[Finding], parts: Sections) -> dict[str, bytes]:
    """Return all files of the report by relative path, the page last."""
    written: dict[str, bytes] = {}
    listed = {heading: own for heading, items in parts.items() if (own := list(items))}
    drawn = pictures([item for item in chain(*listed.values()) if isinstance(item, Chart)])
    shown_parts = {
        heading: [_entry(item, drawn, written) for item in items]
        for heading, items in listed.items()
    }
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["shown"] = shown
    template = environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
    page = template.render(title=title, findings=list(findings), sections=shown_parts, zip=zip)
    return written | {"index.html": page.encode()}


def _entry(
    item: Chart | Table, drawn: dict[str, Picture], written: dict[str, bytes]
) -> dict[str, Any]:
    """Add the item's files to `written`, and return what the template needs."""
    images: dict[str, tuple[int, int]] = {}
    if isinstance(item, Table):
        stem = f"tables/{item.name}"
        contents = {".csv": item.to_csv(), ".tex": item.to_latex()}
    else:
        stem, (contents, images) = f"figures/{item.name}", drawn[item.name]
    written.update({stem + ending: content for ending, content in contents.items()})
    return {"item": item, "stem": stem, "images": images}
