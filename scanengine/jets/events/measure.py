"""The base of all measures, which say what an observable counts in each event."""

import json
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FiniteFloat,
    field_validator,
    model_validator,
)

from scanengine.arrays import Floats, Ints
from scanengine.errors import suggest
from scanengine.jets.events import angles, loops
from scanengine.jets.events.record import Events
from scanengine.simulators.protocol import Form
from scanengine.study.section import Interval, Section, mistake

# Antiparticles count too. `charged` are the hadrons that live long enough to leave a track.
SPECIES = {
    "charged": (211, 321, 2212, 3112, 3222, 3312, 3334),
    "pi0": (111,),
    "D": (421, 411, 413),
    "D0": (421,),
    "D+": (411,),
    "D*+": (413,),
    "Ds+": (431,),
}
JETS = ("jets", "charged_jets")
TRACKS = (11, 13, *SPECIES["charged"])
NEUTRINOS = (12, 14, 16)
DEFAULT_KIND = "spectrum"

Window = Annotated[
    Interval, BeforeValidator(lambda raw: raw if isinstance(raw, list | tuple) else (0, raw))
]
Momentum = Annotated[FiniteFloat, Field(ge=0)]
Angle = Annotated[float, Field(ge=0, lt=np.pi)]
BACK_TO_BACK = 7 * np.pi / 8


def _positive(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] <= 0:
        raise mistake(f"starts at {limits[0]:g}", "Give the measurement's lowest pT, in GeV.")
    return limits


PtRange = Annotated[
    Interval,
    BeforeValidator(lambda raw: raw if isinstance(raw, list | tuple) else (raw, np.inf)),
    AfterValidator(_positive),
]


class Members(NamedTuple):
    """Object i consists of the particles `rows[offsets[i]:offsets[i + 1]]` of its block."""

    offsets: Ints
    rows: Ints

    def take(self, objects: Ints) -> "Members":
        sizes = np.diff(self.offsets)[objects]
        rows = self.rows[angles.runs(self.offsets[objects], sizes)]
        return Members(np.cumsum([0, *sizes], dtype=np.int64), rows)


class Selected(NamedTuple):
    """The particles or jets that pass a measure's cuts, by event; an event's jets fall in pT."""

    event: Ints  # the event's position in its block
    momentum: Floats  # (object, 4): E, px, py, pz in GeV, with no holes subtracted
    pt: Floats  # for a jet, less that of its holes
    sign: Floats  # -1 for a hole, and otherwise 1
    members: Members | None = None  # of jets, only if the measure `needs_members`


class Entries(NamedTuple):
    """What a measure puts into its histogram. An event may have any number of entries."""

    event: Ints
    x: Floats  # the quantity that is binned
    weight: Floats  # without the event's own weight, which the engine applies
    norm: Floats | None = None  # each event's jets or photons, if not all the selected ones
    value: Floats | None = None  # for `normalise: mean`, the quantity that is averaged


class Variable(NamedTuple):
    """What a measure bins, for the axis of its figures. The symbol is in mathtext."""

    symbol: str
    unit: str = ""


PT = Variable(r"p_\mathrm{T}", "GeV")


class Measure(Section):
    """An observable's `measure` section. A subclass adds its own keys to these cuts."""

    kind: ClassVar[str]  # what a study writes as `kind`
    revision: ClassVar[int] = 1  # to be raised whenever the entries change
    normalisations: ClassVar[tuple[str, ...]] = ("none", "event", "area")
    needs_members: ClassVar[bool] = False
    counts_tracks: ClassVar[bool] = False  # so it has no meaning for partons
    mean_symbol: ClassVar[str] = ""  # in mathtext, for `normalise: mean`

    species: str | tuple[int, ...]
    eta: Window | None = None
    y: Window | None = None
    radius: Annotated[float, Field(gt=0, le=1.5)] | None = None
    leading_track: Momentum = 0.0
    constituent_pt: Momentum = 0.0
    subtract_holes: bool = True
    normalise: str = "none"
    ratio: bool | None = None  # to pp; by default for everything but a mean

    def prepare(self, folder: Path) -> None:
        """Find and check whatever the keys point to, starting from the study's `folder`."""

    def code(self) -> dict[str, str]:
        """Return the hashes of the user's files that decide the entries."""
        return {}

    def x_variable(self) -> Variable | None:
        """Name what is binned. With None, figures take their labels from the table or the study."""
        return None

    @abstractmethod
    def pt_range(self, low: Floats, high: Floats) -> tuple[float, float]:
        """Say which particles or jets to select. The generator plans its pT-hat bins from this.

        Args:
            low, high: The lower and upper edges of the observable's bins.

        Returns:
            The lowest and highest pT that matter, in GeV. The highest may be infinite.
        """

    @abstractmethod
    def entries(self, selected: Selected, events: Events) -> Entries:
        """Measure a block of events. No event's entries may depend on another event.

        Args:
            selected: The particles or jets within the cuts and `pt_range`.
            events: The whole block, with holes and weights.

        Returns:
            The values to histogram, each with its event and its weight.
        """

    @field_validator("species", mode="before")
    @classmethod
    def _known(cls, raw: Any) -> Any:
        if isinstance(raw, str) and (raw in SPECIES or raw in JETS):
            return raw
        codes = raw if isinstance(raw, list | tuple) else [raw]
        if codes and all(type(code) is int and 0 < code < 2**31 for code in codes):
            return tuple(sorted(set(codes)))
        fix = f"{suggest(str(raw), [*SPECIES, *JETS])} Or list positive PDG codes."
        raise mistake(f"there is no species {raw!r}", fix)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.normalise not in self.normalisations:
            found = f"the kind {self.kind} cannot be normalised by '{self.normalise}'"
            raise mistake(found, f"Write one of {', '.join(self.normalisations)}.", "normalise")
        if not self.species and (self.eta or self.y):
            raise mistake("cuts in `eta` or `y` need a `species`", "Add one, or remove the cut.")
        if self.species and (self.eta is None) == (self.y is None):
            raise mistake("needs either `eta` or `y`", "Give the measurement's, as in `eta: 1.0`.")
        if self.window[0] < 0:
            fix = "The cut is on the absolute value: write 0.5 for -0.5 to 0.5."
            raise mistake(f"found {self.window[0]:g}", fix, "eta" if self.eta else "y")
        if self.is_jet and self.radius is None:
            raise mistake("jets need a `radius`", "Add the measurement's, as in `radius: 0.4`.")
        for key in ("radius", "leading_track", "constituent_pt"):
            if getattr(self, key) and not self.is_jet:
                raise mistake("is for jets only", "Remove it, or set `species: jets`.", key)
        return self

    @property
    def form(self) -> Form:
        is_mean = self.normalise == "mean"
        ratio = not is_mean if self.ratio is None else self.ratio
        return Form(self.normalise != "none", is_mean, ratio, self.normalise == "event")

    @property
    def is_jet(self) -> bool:
        return self.species in JETS

    @property
    def codes(self) -> tuple[int, ...]:
        """These absolute PDG codes are counted. Jets have none."""
        return SPECIES.get(self.species, ()) if isinstance(self.species, str) else self.species

    @property
    def window(self) -> tuple[float, float]:
        """The absolute value of `eta` or `y`, whichever is given, must lie in this range."""
        return self.eta or self.y or (0.0, np.inf)


class JetMeasure(Measure):
    """A measure of the jets in a range of `pt`, whose bins are in another quantity."""

    normalisations = ("none", "event", "jet", "area")

    species: Literal["jets", "charged_jets"] = "jets"
    pt: PtRange
    normalise: str = "jet"

    def pt_range(self, low: Floats, high: Floats) -> tuple[float, float]:
        return self.pt


@dataclass(frozen=True)
class Histogram:
    """A measure and its bins, each from `low` up to `high`. Bins may leave gaps or overlap."""

    measure: Measure
    low: Floats
    high: Floats

    @property
    def pt_range(self) -> tuple[float, float]:
        return self.measure.pt_range(self.low, self.high)

    def fill(self, selected: Selected, events: Events) -> Floats:
        """Return the (event, bin) sums of the weights of the measure's entries.

        For a normalised measure, each event's share of every bin's divisor follows as further bins.
        """
        entries, normalise = self.measure.entries(selected, events), self.measure.normalise
        counts = self._binned(entries, entries.weight, len(events))
        if normalise == "none":
            return counts
        if normalise == "mean":
            assert entries.value is not None
            totals = self._binned(entries, entries.weight * entries.value, len(events))
            return np.hstack([totals, counts])
        norm: Floats = np.ones(len(events))
        if normalise == "area":
            norm = counts.cumsum(axis=1)[:, -1]
        elif normalise != "event":
            objects = np.bincount(selected.event, selected.sign, len(events)).astype(float)
            norm = objects if entries.norm is None else entries.norm
        return np.hstack([counts, np.broadcast_to(norm[:, None], counts.shape)])

    def _binned(self, entries: Entries, weight: Floats, size: int) -> Floats:
        columns = np.asarray(entries.event), np.asarray(entries.x, float), np.asarray(weight, float)
        return loops.binned(*columns, self.low, self.high, size)

    def identity(self) -> dict[str, Any]:
        dumped = self.measure.model_dump_json(exclude_defaults=True, exclude={"ratio"})
        settings = json.loads(dumped)
        if self.measure.kind != DEFAULT_KIND:
            settings["kind"] = self.measure.kind
        code = {"code": self.measure.code()} if self.measure.code() else {}
        return {"measure": settings, "bins": np.transpose([self.low, self.high]).tolist(), **code}
