"""The parts of a report's page, and the wording that its sections share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import xarray as xr

from scanengine.figures.chart import Chart
from scanengine.figures.results import Results, StoredObservable
from scanengine.figures.table import Rounded, Table

Sections = dict[str, Iterable[Chart | Table]]  # by heading
Models = Mapping[str, Results]  # the stores of a comparison, by name

_MOST_DIAGNOSED, _KEPT = 60, 24

SUBSET_TITLES = {
    "groups": "groups of observables",
    "events": "a fraction of the events",
    "noise": "added noise",
}


@dataclass(frozen=True)
class Finding:
    """A finding is one line of the summary at the top of the page."""

    topic: str
    text: str
    verdict: Literal["fine", "check", ""] = ""
    entries: Sequence[str] = ()  # short texts, shown in columns
    remarks: Sequence[str] = ()  # sentences, shown as paragraphs


def listed(names: Sequence[object], most: int = 12) -> str:
    """Join the first `most` names with commas, and count the rest."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest


def examples(count: int, most: int) -> list[int]:
    """Pick up to `most` of `count` points at random, but the same ones in every report."""
    return sorted(np.random.default_rng(0).permutation(count)[:most].tolist())


def at_most(
    results: Results, badness: Callable[[StoredObservable], float] | None = None
) -> tuple[list[StoredObservable], str]:
    """Return the observables of a diagnostic figure, and its caption's words if some are left out.

    Of very many, those with the highest `badness` are kept, or else a random few.
    """
    shown = results.shown
    if results.only or len(shown) <= _MOST_DIAGNOSED:
        return shown, ""
    if badness:
        kept, how = sorted(np.argsort([-badness(each) for each in shown])[:_KEPT]), "worst"
    else:
        kept, how = examples(len(shown), _KEPT), "random"
    words = f" Of the {len(shown)} observables, {_KEPT} are drawn ({how} ones); the table has all."
    return [shown[index] for index in kept], words


def rounded(row: xr.DataArray, *others: float) -> list[Rounded]:
    """Round the 5, 16, 50, 84 and 95% quantiles, then `others`, to suit the interval's width."""
    values = row.sel(probability=[0.05, 0.16, 0.5, 0.84, 0.95]).values
    spread = (values[3] - values[1]) / 2
    # A quantity of one sign may span decades, and its small values must not turn into zero.
    one_sign = values[0] * values[-1] > 0
    return [
        Rounded(v, min(spread, abs(v) or spread) if one_sign else spread)
        for v in (*values, *others)
    ]


def interval(results: Results, name: str) -> str:
    """Write a quantity's posterior median and central 90% interval."""
    return written(results["summary"]["quantiles"].sel(quantity=name))


def typeset(results: Results, name: str) -> str:
    """Write a quantity's median for a figure, with the distances to its 5% and 95% quantiles."""
    low, _, median, _, high = rounded(results["summary"]["quantiles"].sel(quantity=name))
    up, down = (Rounded(abs(end.value - median.value), median.spread) for end in (high, low))
    text = f"${median}^{{+{up}}}_{{-{down}}}$"
    return text if set(text) <= set("$^_{}+-.0123456789") else interval(results, name)


def written(quantiles: xr.DataArray) -> str:
    """Write the median and the central 90% interval of these quantiles."""
    low, _, median, _, high = rounded(quantiles)
    return f"{median} [{low}, {high}]"
