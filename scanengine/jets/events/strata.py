"""The `pt_hat` setting divides a simulation into bins of pT-hat, which are its strata."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from scanengine.jets.events.systems import Setup
from scanengine.study.document import Keys
from scanengine.study.schema import Study
from scanengine.study.section import mistake

Stratum = tuple[float, float]
_ANY_ENERGY = 0.0


def _rising(edges: list[float]) -> list[float]:
    if len(edges) < 2 or edges[0] < 0 or not all(a < b for a, b in pairwise(edges)):
        raise mistake(f"found {edges}", "Give two or more rising edges; the last may be .inf.")
    return edges


def _by_energy(raw: Any) -> Any:
    return raw if isinstance(raw, dict) else {_ANY_ENERGY: raw}


PtHat = Annotated[
    dict[float, Annotated[list[float], AfterValidator(_rising)]], BeforeValidator(_by_energy)
]


def strata(study: Study, pt_hat: PtHat, setup: Setup, at: Keys) -> list[Stratum]:
    """Return the bins of pT-hat for this system's energy, which its pp reference shares."""
    sqrt_s = setup.collision.sqrt_s
    edges = pt_hat.get(sqrt_s) or pt_hat.get(_ANY_ENERGY)
    if edges is None or edges[-2] >= sqrt_s / 2:
        found = f"there are no bins that {sqrt_s:g} GeV can fill, all starting below {sqrt_s / 2:g}"
        fix = "Give edges for each energy, as in {200: [5, 10, 60], 5020: [10, 50, .inf]}."
        raise study.error(at, found, fix)
    return list(pairwise(edges))


def labels(bins: list[Stratum]) -> list[str]:
    return [f"{low:g}-{high:g}" for low, high in bins]


def from_labels(names: Iterable[str]) -> list[Stratum]:
    return [(float(low), float(high)) for low, high in (name.split("-") for name in names)]
