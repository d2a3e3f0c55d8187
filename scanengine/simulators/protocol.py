"""What the engine asks of a simulator.

A kind of simulator is a class that is built from the `Study`, and registered under the entry point
`scanengine.simulators`. It is either a `Simulator`, which the engine runs, or a `Source` of
predictions that already exist. docs/simulators.md has a complete example.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scanengine.arrays import Floats
from scanengine.seeds import stream

if TYPE_CHECKING:
    from scanengine.measurements.dataset import DataSet

Arrays = Mapping[str, NDArray[Any]]
Loader = Callable[[int], Arrays]

_SEEDS = 899_999_963  # the largest prime that PYTHIA takes as a seed


@dataclass(frozen=True)
class Bins:
    """Holds the centres `x` and the edges of an observable's bins. An unknown edge is NaN."""

    x: Floats
    x_low: Floats
    x_high: Floats


@dataclass(frozen=True)
class Shared:
    """Declares inputs that are made once and used at all design points, such as media.

    Args:
        count: How many of them `Simulator.prepare` is to make.
        variables: The names of each array's dimensions. Arrays are stored in float32.
        coords: The values along each dimension. A shorter array is padded with zeros.
        attributes: Further facts to store with them, as JSON.
    """

    count: int
    variables: Mapping[str, tuple[str, ...]]
    coords: Mapping[str, Floats]
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Form:
    """Declares how the sums of one observable become its prediction.

    Args:
        normalised: Whether they are divided by `Sums.norms`, such as the number of jets.
        mean: Whether that quotient is a mean, which is never divided by the bin widths.
        ratio: Whether the system's reference divides the result.
        per_event: Whether the divisor counts every event once, so that `Sums.weight` gives it too.
    """

    normalised: bool = False
    mean: bool = False
    ratio: bool = True
    per_event: bool = False


@dataclass(frozen=True)
class Counting:
    """Declares that observables are counted in events, so that they may change after a run.

    Such a simulator has several systems, each with `histograms` and `squares`.

    Args:
        definitions: All that decides the sums of each observable, as JSON and without its name.
        keeps: Whether batches return `Sums.kept`, for `Simulator.recount`.
        replays: Whether a batch is cheap enough to be run again for a new observable.
        need_replay: The observables that cannot be counted in kept events.
        attributes: Facts to store with the kept events, as JSON.
    """

    definitions: Mapping[str, Mapping[str, Any]]
    keeps: bool
    replays: bool = False
    need_replay: tuple[str, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class System:
    """Declares a collision system, or whatever else is simulated in separate runs.

    Args:
        name: Its name in the store.
        histograms: The number of bins of each observable. With None, the first batch decides.
        strata: The parts of phase space that are sampled apart and added, such as pT-hat bins.
        reference: The system whose histograms of the same names divide this one's, such as pp.
            A reference has no parameters, and is run once for all design points.
        squares: Whether batches return `Sums.squares`.
        density: Whether spectra are divided by the bin widths.
        shared: The inputs that its design points share, if there are any.
        forms: The `Form` of each observable that does not have the default one.
        counting: How its observables are counted, if they may change after a run.
        labels: For figures, each observable's `x_label`, its `y_label` and the `subject` of its
            title, as far as they are known.
        shares_noise: Whether its design points take some of their random numbers from
            `Batch.common_rng`. The engine then tells the shared noise from each point's own.
    """

    name: str
    histograms: Mapping[str, int] | None = None
    strata: tuple[str, ...] = ("all",)
    reference: str | None = None
    squares: bool = False
    density: bool = False
    shared: Shared | None = None
    forms: Mapping[str, Form] = field(default_factory=dict)
    counting: Counting | None = None
    labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    shares_noise: bool = False

    def form(self, observable: str) -> Form:
        return self.forms.get(observable, Form())


@dataclass(frozen=True)
class Batch:
    """Asks for some events of one system, design point and stratum.

    Args:
        study_seed: The study's `seed`.
        system: A position in `Simulator.systems()`.
        point: The index of the design point.
        stratum: A position in the system's `strata`.
        number: Counts the batches of this point and stratum, from 0.
        events: How many events to generate.
        params: The value of each parameter. It is empty for a reference system.
        seed_index: Sets the seeds in the place of `system`, once a store's systems have changed.
        shares_noise: Whether `common_rng` is the same at all points. The engine turns this off in
            a pilot, and for a system that does not declare `shares_noise`.
    """

    study_seed: int
    system: int
    point: int
    stratum: int
    number: int
    events: int
    params: Mapping[str, Any]
    seed_index: int | None = None
    shares_noise: bool = True

    @property
    def _cell(self) -> tuple[int, int, int]:
        return self.system if self.seed_index is None else self.seed_index, self.point, self.stratum

    def rng(self) -> np.random.Generator:
        """Return a new random generator, set by the study's seed and this batch's position."""
        return stream(self.study_seed, "batch", *self._cell, self.number)

    def common_rng(self) -> np.random.Generator:
        """Return a new random generator that this batch has in common with all design points.

        It is independent of `rng`. Without `System.shares_noise`, each point gets its own, because
        the errors would otherwise be wrong.
        """
        if not self.shares_noise:
            return stream(self.study_seed, "not common", *self._cell, self.number)
        system, _, stratum = self._cell
        return stream(self.study_seed, "common", system, stratum, self.number)

    @property
    def seed(self) -> int:
        """This seed for other programs, from 1 to 900 million, is unique in a point's stratum."""
        cell = stream(self.study_seed, "seed", *self._cell)
        start, stride = cell.integers(1, _SEEDS, size=2).tolist()
        return int(1 + (start + self.number * stride) % _SEEDS)


@dataclass(frozen=True)
class Sums:
    """Holds a batch's result. A stratum's spectrum is cross_section x sums / weight.

    Args:
        events: How many events were really generated.
        sums: For each observable and bin, the sum over events of weight x count.
        squares: The same sums of (weight x count)^2. Without them, errors come from the scatter
            between batches.
        weight: The sum of the events' weights, if those are not all 1.
        cross_section: The cross section of the stratum.
        cost: The work for one event, in any unit that all strata share. Count it and do not time
            it, since it decides how many events each stratum gets.
        norms: For each normalised observable, (3, bin) sums over events. With n = weight x count
            and d = weight x the event's share of the divisor, they are those of d, d^2 and n d.
        kept: The events themselves, if `System.counting` says that they are kept.
    """

    events: int
    sums: Mapping[str, ArrayLike]
    squares: Mapping[str, ArrayLike] | None = None
    weight: float | None = None
    cross_section: float = 1.0
    cost: float = 1.0
    norms: Mapping[str, ArrayLike] = field(default_factory=dict)
    kept: bytes = b""


class Exact(Sums):
    """Holds the result of a deterministic function, for which NaN and infinity are values too."""


class Simulator(ABC):
    """Generates events, one batch at a time.

    Each worker sends it by pickle to a separate process, which runs many batches. What it prints
    becomes the batch's log. That process's children and temporary folder are removed with it, also
    when a batch runs out of time.

    Attributes:
        needs_sampling: If false, a study may leave out `sampling`. Each point is then run once,
            as one batch of one event, and its result has no error.
    """

    needs_sampling: bool = True

    @abstractmethod
    def systems(self) -> list[System]:
        """Return the systems, in an order that does not depend on the study file's arrangement."""

    @abstractmethod
    def run(self, batch: Batch, shared: Loader) -> Sums:
        """Simulate one batch. The same batch must always give the same result.

        Args:
            batch: What to simulate. Take all random numbers from its `rng()`, its `common_rng()`
                or its `seed`.
            shared: `shared(i)` returns the arrays of the system's i-th shared input.

        Returns:
            The sums over the batch's events.
        """

    @abstractmethod
    def identity(self) -> Mapping[str, Any]:
        """Return every setting that decides the results, as JSON and without paths.

        A store takes no further batches once these differ from the settings of its events.
        """

    def files(self) -> Mapping[str, Path]:
        """Return the files whose content decides the results, under labels that are not paths."""
        return {}

    def revisions(self) -> Mapping[str, int]:
        """Return a number for each part of the code, raised whenever that part's results change.

        A store takes no further batches once one of them differs from that of its events.
        """
        return {}

    def continuing(
        self, first: Mapping[str, Mapping[str, Any]], strata: Mapping[str, Sequence[str]]
    ) -> Self:
        """Return a simulator whose events are those of a store, whatever it now has to count.

        Args:
            first: For each stored system, the `Counting.definitions` with which it began.
            strata: For each stored system, the names of its strata.
        """
        return self

    def recount(self, system: int, kept: bytes, names: Collection[str]) -> Sums:
        """Count the observables `names` in a batch's `Sums.kept`, exactly as `run` would have."""
        raise NotImplementedError

    def warm_up(self) -> None:  # noqa: B027
        """Load whatever is slow to load. This is called before a process's first batch is timed."""

    def prepare(self, system: int, index: int, rng: np.random.Generator) -> Arrays:
        """Make one of the inputs that `System.shared` declares.

        Args:
            system: A position in `systems()`.
            index: Which of the inputs to make, from 0.
            rng: The source of all its random numbers.

        Returns:
            An array for each of `Shared.variables`.
        """
        raise NotImplementedError


class Replay(Simulator):
    """Reads events that already exist, so it brings its own design and can redo any batch.

    Attributes:
        design: The (point, parameter) values, which `Batch.point` indexes. `identity` includes it.
        batches: The number of batches for each point and stratum.
        reference_batches: The number for each stratum of a reference system.
    """

    design: Floats
    batches: int
    reference_batches: int


@dataclass(frozen=True)
class Prediction:
    """Holds one observable at all design points.

    Args:
        bins: All its bins; the engine applies `x_range`.
        value: The predictions as (point, bin), with NaN where one is missing.
        error: Their statistical standard deviations, with NaN where one is unknown.
        data: The measurement, if there is one.
        system: The name of the collision system, if it is known.
        reference_error: For each bin, the relative error of a reference that all points share.
            It is not part of `error`.
    """

    bins: Bins
    value: Floats
    error: Floats
    data: "DataSet | None" = None
    system: str = ""
    reference_error: Floats | None = None


@dataclass(frozen=True)
class Campaign:
    """Holds finished simulations.

    Args:
        design: The (point, parameter) values, in the study's order and units.
        observables: The predictions of each observable, by name.
    """

    design: Floats
    observables: Mapping[str, Prediction]


@runtime_checkable
class Source(Protocol):
    """Reads predictions that already exist, in place of simulating them."""

    def load(self) -> Campaign:
        """Read the design and the predictions, and return them as a `Campaign`."""
