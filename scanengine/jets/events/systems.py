"""A study's observables decide which collision systems must be simulated."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scanengine.errors import suggest
from scanengine.jets.events.extra import require
from scanengine.jets.events.labels import labels
from scanengine.jets.events.measure import DEFAULT_KIND, Histogram
from scanengine.jets.events.measures import MEASURES
from scanengine.jets.revisions import REVISIONS
from scanengine.measurements.dataset import DataSet
from scanengine.simulators.bins import requested
from scanengine.simulators.protocol import Counting, Shared, System
from scanengine.study.schema import Study

_NUMBER = r"(\d+(?:\.\d+)?)"
_CLASS = rf"{_NUMBER}\s*%?\s*(?:-+|\u2013|to)\s*{_NUMBER}\s*(?:%|pct)?"
_PROTON = 2212
# The numbers of protons and of nucleons.
_NUCLEI = {"Pb": (82, 208), "Au": (79, 197), "Xe": (54, 129), "Cu": (29, 63), "Ru": (44, 96)}
_NUCLEI |= {"Zr": (40, 96), "Ne": (10, 20), "O": (8, 16), "U": (92, 238), "d": (1, 2), "p": (1, 1)}
_NUCLEUS = f"({'|'.join(_NUCLEI)})"
_SYSTEM = re.compile(
    rf"{_NUCLEUS}[-+ ]?{_NUCLEUS}[ _]?{_NUMBER}\s*(GeV|TeV)?(?:[ _,]+{_CLASS})?", re.IGNORECASE
)
_EXAMPLE = 'Write beams, energy in GeV and centrality, as in `system: "PbPb5020 0-10%"`.'


@dataclass(frozen=True, order=True)
class Collision:
    """`sqrt_s` is per nucleon pair, in GeV; `centrality` is in percent, and (0, 100) for pp."""

    sqrt_s: float
    nuclei: tuple[str, str]
    centrality: tuple[float, float] = (0.0, 100.0)

    @property
    def is_pp(self) -> bool:
        return self.nuclei == ("p", "p")

    @property
    def name(self) -> str:
        low, high = self.centrality
        return f"{''.join(self.nuclei)}{self.sqrt_s:g}" + f"_{low:g}-{high:g}" * (not self.is_pp)

    def facts(self) -> dict[str, Any]:
        """Return each beam's PDG code and energy in GeV, and the centrality class of ions."""
        beams = [
            (_PROTON if a == 1 else 10**9 + 10**4 * z + 10 * a, a * self.sqrt_s / 2)
            for z, a in map(_NUCLEI.__getitem__, self.nuclei)
        ]
        return {"beams": beams, "centrality": () if self.is_pp else self.centrality}


@dataclass(frozen=True)
class Setup:
    """A collision system with its histograms. `reference` names its pp system, unless it is pp."""

    collision: Collision
    histograms: dict[str, Histogram]
    reference: str | None
    keeps_events: bool = False
    first: tuple[Histogram, ...] = ()  # those with which its store began, if there is one

    @property
    def guides(self) -> tuple[Histogram, ...]:
        """A generator spends its events for these, so that later observables leave them alone."""
        return self.first or tuple(self.histograms.values())

    @property
    def name(self) -> str:
        return self.collision.name

    def system(self, strata: Sequence[str], shared: Shared | None = None) -> System:
        sizes = {name: len(histogram.low) for name, histogram in self.histograms.items()}
        forms = {name: histogram.measure.form for name, histogram in self.histograms.items()}
        counting = Counting(identity([self]), self.keeps_events, attributes=self.collision.facts())
        words = {
            name: labels(histogram.measure, bool(self.reference) and forms[name].ratio)
            for name, histogram in self.histograms.items()
        }
        layout = (self.name, sizes, tuple(strata), self.reference, True, True)
        return System(*layout, shared, forms, counting, words)


def setups(study: Study, keeps_events: bool = False) -> list[Setup]:
    """List the pp references by energy, then the others by energy, nuclei and centrality."""
    if not study.named_observables:
        fix = "Add one, with `data` or `bins`, `system` and `measure`."
        raise study.error(("observables",), "the study names no observable", fix)
    by_collision: dict[Collision, Setup] = {}
    for name in sorted(study.named_observables):
        histogram, data = _histogram(study, name)
        ions = _collision(study, name, data)
        pp = Collision(ions.sqrt_s, ("p", "p"))
        for collision, reference in ((pp, None), (ions, pp.name)):
            setup = Setup(collision, {}, reference, keeps_events)
            by_collision.setdefault(collision, setup).histograms[name] = histogram
    return sorted(by_collision.values(), key=lambda s: (not s.collision.is_pp, s.collision))


def identity(planned: Iterable[Setup]) -> dict[str, Any]:
    """Return each observable's measure and bins, for `Simulator.identity`."""
    return {name: h.identity() for setup in planned for name, h in setup.histograms.items()}


def from_identity(definition: Mapping[str, Any]) -> Histogram:
    """Return the histogram that `identity` recorded. It serves for planning, not for counting."""
    keys = dict(definition["measure"])
    kind = {measure.kind: measure for measure in MEASURES}[keys.pop("kind", DEFAULT_KIND)]
    low, high = np.array(definition["bins"], float).T
    return Histogram(kind.model_validate(keys), low, high)


def revisions(planned: Iterable[Setup], *names: str) -> dict[str, int]:
    """Return the named revisions, and those of the code that counts these systems' observables."""
    measures = [histogram.measure for setup in planned for histogram in setup.histograms.values()]
    used = ["counting", *names, *("jet finding" for measure in measures if measure.is_jet)]
    return {name: REVISIONS[name] for name in used} | {m.kind: m.revision for m in measures}


def _histogram(study: Study, name: str) -> tuple[Histogram, DataSet | None]:
    """Return an observable's measure and bins, and its data if it has any."""
    at, raw = ("observables", name), study.observable(name).measure
    if raw is None:
        fix = "Add one, as in `measure: {species: charged, eta: 1.0}`."
        raise study.error(at, "no `measure` says what to count", fix)
    kinds, keys = {measure.kind: measure for measure in MEASURES}, dict(raw)
    kind = str(keys.pop("kind", "function" if "function" in keys else DEFAULT_KIND))
    study.require(kind, kinds, "kind of measure", (*at, "measure", "kind"))
    measure = study.validated(kinds[kind], keys, (*at, "measure"))
    with study.at(*at, "measure"):
        measure.prepare(study.path(".").absolute())
    if measure.is_jet:
        require("fastjet")
    bins, data = requested(study, name)
    if bins is None:
        raise study.error(at, "has no bins", "Give `data`, or their edges as `bins`.")
    if not (np.isfinite(bins.x_low) & (bins.x_low < bins.x_high)).all():
        fix = "List the edges that the paper gives as `bins`, as in `bins: [5, 6, 8, 10]`."
        raise study.error((*at, "data"), "the table gives points without bin edges", fix)
    return Histogram(measure, np.array(bins.x_low, float), np.array(bins.x_high, float)), data


def for_system(
    study: Study, planned: Sequence[Setup], setup: Setup, given: str | Mapping[str, str], key: str
) -> str:
    """Return this system's value of a setting that names a value for each system, or just one."""
    at = ("simulator", key)
    peers = {s.collision: s.name for s in planned if s.collision.is_pp == setup.collision.is_pp}
    if isinstance(given, str) and len(peers) == 1:
        return given
    texts = {}
    for name, text in () if isinstance(given, str) else given.items():
        if (collision := parse_collision(name)) not in peers:
            found = f"no observable needs the system '{name}'"
            raise study.error((*at, name), found, suggest(name, peers.values()))
        texts[collision] = text
    if setup.collision not in texts:
        example = ", ".join(f"{name}: ..." for name in peers.values())
        raise study.error(at, f"there is none for {setup.name}", f"Write {{{example}}}.")
    return texts[setup.collision]


def parse_collision(text: str, centrality: str = "") -> Collision | None:
    """Read a system such as `PbPb5020 0-10%`, or return None. `centrality` is the default class."""
    if not (match := _SYSTEM.fullmatch(text.strip())):
        return None
    first, second = (n.lower() if n.lower() in "pd" else n.title() for n in match.group(1, 2))
    sqrt_s = round(float(match[3]) * (1000 if (match[4] or "").lower() == "tev" else 1), 6)
    if sqrt_s < 10:  # TeV without the unit
        return None
    if (first, second) == ("p", "p"):
        return Collision(sqrt_s, (first, second))
    other = re.fullmatch(_CLASS, centrality.strip(), re.IGNORECASE)
    if not (match[5] or other):
        return None
    low, high = map(float, other.groups() if other and not match[5] else match.group(5, 6))
    return Collision(sqrt_s, (first, second), (low, high)) if low < high <= 100 else None


def _collision(study: Study, name: str, data: DataSet | None) -> Collision:
    at = ("observables", name, "system")
    text = study.observable(name).system or (data.system if data else "")
    if not text:
        raise study.error(at[:2], "names no collision system", _EXAMPLE)
    collision = parse_collision(text, data.centrality if data else "")
    if collision is None:
        raise study.error(at, f"'{text}' is no complete collision system", _EXAMPLE)
    if collision.is_pp:
        fix = "Name the heavy-ion system. Its pp reference is added, and stored under /spectra."
        raise study.error(at, "pp has no parameters, and serves only as a reference", fix)
    if data and study.observable(name).fit and _contradicts(data.stated_system, collision):
        found = f"{data.origin} was measured in {data.stated_system}, and not in {text}"
        fix = "Correct the system or the table, or only show these data, with `fit: false`."
        raise study.error(at, found, fix)
    return collision


def _contradicts(stated: str, collision: Collision) -> bool:
    """Compare nuclei and energy. Papers round the energy, and a ratio may name only its pp."""
    if (table := parse_collision(stated, "0-100")) is None:
        return False
    same_nuclei = table.is_pp or sorted(table.nuclei) == sorted(collision.nuclei)
    return not same_nuclei or abs(table.sqrt_s / collision.sqrt_s - 1) > 0.02
