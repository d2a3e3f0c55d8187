"""Every figure of the report as a function that takes a store and returns a matplotlib Figure.

A store is a path, a `Study`, or the tree that `scanstore.open_tree` returns. A list of stores, or
a mapping from names to stores, gives the figure of their comparison. The figures follow
`matplotlib.rcParams`, and belong to pyplot, so `plt.show` shows them and `plt.close` frees them.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TypedDict, Unpack
from urllib.parse import unquote

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib.figure import Figure

from scanengine.arguments import File, readable, store_errors
from scanengine.errors import InputError, suggest
from scanengine.figures.chart import Chart
from scanengine.figures.page import Models
from scanengine.figures.pages import pages
from scanengine.figures.results import Results
from scanengine.reading import read_results, results_of
from scanengine.report.comparison import named
from scanengine.report.drawing.figure import draw
from scanengine.report.drawing.fonts import TrueTypeFigure
from scanengine.report.page import compared, sections, with_quantities
from scanengine.study.schema import Study

Store = Study | File | xr.DataTree
Stores = Store | Sequence[Store] | Mapping[str, Store]

_USUAL_SIZES = ((6.4, 4.8), (6, 4))  # The defaults of matplotlib and of older notebooks.


class Options(TypedDict, total=False):
    """The keywords that every function here takes.

    Attributes:
        observables: The names or patterns of the observables to show, in their order.
        quantities: The parameters and derived quantities of a corner plot, in their order.
        columns: The number of panels in a row, except in a corner plot.
        size: The width and height in inches. By default it is `figure.figsize` if you have set
            that, and otherwise suits a journal's column or page.
        page: Which page to draw, from 1, if the panels fill several.
        value: The value of the categorical parameters, such as "model=lbt", whose own statistics
            to draw. By default they are compared.
    """

    observables: str | Sequence[str]
    quantities: str | Sequence[str]
    columns: int
    size: tuple[float, float]
    page: int
    value: str


@store_errors()
def figure(store: Stores, name: str, **options: Unpack[Options]) -> Figure:
    """Draw any figure of the report.

    Args:
        store: The store, or several to compare.
        name: The figure's name in the report, such as "predictions-posterior" or "band-2".
        **options: See `Options`.

    Returns:
        The figure. Each of its Axes has the name of its panel as its `get_label()`.
    """
    return _drawn(_models(store, options), name, options)


@store_errors()
def names(store: Stores, **options: Unpack[Options]) -> dict[str, int]:
    """Return the name of every figure that `store` has, with its number of pages."""
    return {chart.name: len(_pages(chart, options)) for chart in _charts(_models(store, options))}


def posterior(store: Stores, variants: str = "", **options: Unpack[Options]) -> Figure:
    """Draw the posterior as a corner plot, whose `quantities` you may choose.

    With `variants` it is overlaid with further posteriors: those of "groups", "named", "events",
    "noise", "length" or "discrepancy".
    """
    return figure(store, f"posterior-{variants}".rstrip("-"), **options)


@store_errors()
def band(store: Store, name: str | None = None, **options: Unpack[Options]) -> Figure:
    """Draw the band `name` of the study's `analyses.bands`, or else its first one."""
    models = _models(store, options)
    stored = [results["bands"].attrs["names"] for results in models.values() if "bands" in results]
    return _drawn(models, f"band-{_number(name, [*chain(*stored)], 'band')}", options)


def bands(store: Stores, variants: str = "", **options: Unpack[Options]) -> Figure:
    """Overlay the bands of several stores, or those of one store's `variants`, such as "groups"."""
    return figure(store, f"bands-{variants}".rstrip("-"), **options)


def delta(store: Store, subsets: str = "", **options: Unpack[Options]) -> Figure:
    """Draw the mean Delta by kernel, or for the `subsets` "groups", "events" or "noise"."""
    return figure(store, f"delta-{subsets}".rstrip("-"), **options)


@store_errors()
def scan(
    store: Store, output: str | None = None, categorical: bool = False, **options: Unpack[Options]
) -> Figure:
    """Draw a scan's `output`, or its first, against each numerical or `categorical` parameter."""
    models = _models(store, options)
    known = [e.name for r in models.values() if "predictions" in r for e in r.observables]
    name = f"scan-{_number(output, known, 'output')}" + "-categorical" * categorical
    return _drawn(models, name, options)


def left_out(store: Store, number: int = 1, **options: Unpack[Options]) -> Figure:
    """Draw the data that the first named variant, or that of this `number`, did not fit."""
    return figure(store, f"left-out-{number}", **options)


def predictions_posterior(store: Stores, **options: Unpack[Options]) -> Figure:
    """Draw the calibrated model against the data, with a panel of their ratio beneath each."""
    return figure(store, "predictions-posterior", **options)


def predictions_prior(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the simulation at every design point against the data."""
    return figure(store, "predictions-prior", **options)


def posterior_marginals(store: Stores, **options: Unpack[Options]) -> Figure:
    """Draw each derived quantity alone, and each parameter too if there are many."""
    return figure(store, "posterior-marginals", **options)


def posterior_each_group(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the posterior from each group of observables against that from all of them."""
    return figure(store, "posterior-each-group", **options)


def design(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the design points for each pair of parameters."""
    return figure(store, "design", **options)


def tension(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw how far each data set lies from what the others predict for it."""
    return figure(store, "tension", **options)


def pulls(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw how far the fit shifts the data along each correlated source of error."""
    return figure(store, "pulls", **options)


def discrepancy(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the posterior of the size of the model's discrepancy."""
    return figure(store, "discrepancy", **options)


def data_correlation(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the correlation matrix of the data."""
    return figure(store, "data-correlation", **options)


def sobol(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the total Sobol index of each parameter in every bin."""
    return figure(store, "sobol", **options)


def explained_variance(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the share of the predictions' variance that the emulator's components hold."""
    return figure(store, "explained-variance", **options)


def holdout_examples(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the simulation at a few points against the emulator that has not seen them."""
    return figure(store, "holdout-examples", **options)


def holdout_scatter(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the emulated values against the simulated ones, at held-out points."""
    return figure(store, "holdout-scatter", **options)


def holdout_residuals(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw histograms of the emulator's relative errors at held-out points."""
    return figure(store, "holdout-residuals", **options)


def holdout_pulls(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw histograms of the emulator's pulls at held-out points."""
    return figure(store, "holdout-pulls", **options)


def best_fit(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw new events at the best fit against the emulator there."""
    return figure(store, "best-fit", **options)


def closure_examples(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the posteriors of a few closure tests, with their truths."""
    return figure(store, "closure-examples", **options)


def closure_recovery(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw every closure test's median and interval against its truth."""
    return figure(store, "closure-recovery", **options)


def closure_ranks(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw histograms of the rank of the truth in the closure tests."""
    return figure(store, "closure-ranks", **options)


def closure_p_values(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw histograms of the closure tests' p-values."""
    return figure(store, "closure-p-values", **options)


def closure_coverage(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the coverage and the CRPS against the emulator's number of components."""
    return figure(store, "closure-coverage", **options)


def closure_bands(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the bands of a few closure tests, with the true curves."""
    return figure(store, "closure-bands", **options)


def delta_variance(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the variance of Delta for each kernel and number of components."""
    return figure(store, "delta-variance", **options)


def delta_products(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the products of Delta over all parameters, and mark the chosen setting."""
    return figure(store, "delta-products", **options)


def delta_scale(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the mean Delta of a normal posterior against its width."""
    return figure(store, "delta-scale", **options)


def media_maps(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the temperature of one medium of each system at three times."""
    return figure(store, "media-maps", **options)


def media_histories(store: Store, **options: Unpack[Options]) -> Figure:
    """Draw the temperature of the first few media against time."""
    return figure(store, "media-histories", **options)


def _number(name: str | None, known: list[str], what: str) -> int:
    if name is not None and name not in known:
        raise InputError(what, f"the store has no {what} '{name}'", suggest(name, known))
    return 1 if name is None else known.index(name) + 1


def _models(stores: Stores, options: Options) -> Models:
    """Read the stores, and apply the choices that change what is shown."""
    for key in options.keys() - Options.__annotations__.keys():
        raise InputError(key, "is no option of a figure", suggest(key, Options.__annotations__))
    models: Models
    if isinstance(stores, Mapping) and not isinstance(stores, xr.DataTree):
        models = {name: _read(store, name) for name, store in stores.items()}
    else:
        listed: Any = stores if isinstance(stores, list | tuple) else [stores]
        models = named([_read(store, f"store {n}") for n, store in enumerate(listed, 1)])
    only, chosen = (
        [given] if isinstance(given, str) else given
        for given in (options.get("observables", ()), options.get("quantities", ()))
    )
    models = {name: replace(results, only=only) for name, results in models.items()}
    if value := options.get("value"):
        models = {name: _of_value(results, value) for name, results in models.items()}
    return with_quantities(models, chosen, "quantities")


def _of_value(results: Results, value: str) -> Results:
    known = [unquote(label) for label in results.by_value]
    return [*results.by_value.values()][_number(value, known, "value") - 1]


def _read(store: Store, name: str) -> Results:
    if isinstance(store, xr.DataTree) and "format_version" in store.attrs:
        return results_of(store, Path(name))
    if isinstance(store, xr.DataTree | xr.Dataset):
        fix = "Give its path, or what scanstore.open_tree returns."
        raise InputError(name, "this is only a part of a store", fix)
    return read_results(readable(store))


def _charts(models: Models) -> Iterator[Chart]:
    parts = sections(*models.values()) if len(models) == 1 else compared(models)
    return (item for item in chain(*parts.values()) if isinstance(item, Chart))


def _pages(chart: Chart, options: Options) -> list[Chart]:
    if (columns := options.get("columns")) is not None and not chart.corner:
        if columns < 1:
            raise InputError("columns", f"found {columns}", "Give 1 or more.")
        chart = replace(chart, columns=columns)
    return pages(chart)


def _drawn(models: Models, name: str, options: Options) -> Figure:
    others = []
    for chart in _charts(models):
        if chart.name == name:
            break
        others.append(chart.name)
    else:
        fix = f"The figures are {', '.join(others) or 'none yet'}. The manual's page on the report"
        fix += " says what each one needs."
        raise InputError(" and ".join(models), f"there is no figure '{name}'", fix)
    own, number = _pages(chart, options), options.get("page", 1)
    if not 1 <= number <= len(own):
        raise InputError("page", f"there is no page {number}", f"Give 1 to {len(own)}.")
    width, height = plt.rcParams["figure.figsize"]
    is_set = (width, height) not in _USUAL_SIZES
    size = options.get("size") or (is_set and (width, height)) or None
    return draw(own[number - 1], size, partial(plt.figure, FigureClass=TrueTypeFigure))
