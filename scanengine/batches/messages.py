"""What the driver, a worker and its simulator's process send one another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from scanengine.arrays import Floats, Ints
from scanengine.spectra.columns import Columns
from scanengine.study.space import Space

PILOT_INDEX = 2**31  # No design point has the seeds of this index, or of a higher one.

Position = tuple[int, int, int]  # A batch's point, stratum and number.


@dataclass(frozen=True)
class SimulatorStart:
    """All that a simulator's process needs before its first batch."""

    simulator: bytes  # It stays pickled, so that only its own process runs the user's code.
    seed: int
    folder: Path
    import_path: tuple[str, ...]
    hashes: Mapping[Path, str]
    retries: int
    store: Path
    seed_indices: tuple[int, ...]


@dataclass(frozen=True)
class Point:
    """Values of the parameters, and the index from which their batches take their seeds."""

    index: int
    params: Mapping[str, Any]


@dataclass(frozen=True)
class DesignPoints(Sequence[Point]):
    """The points at (point, parameter) `values`. Each is made on use, as there may be millions."""

    space: Space
    values: Floats
    first_index: int = 0

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Any) -> Any:
        return Point(self.first_index + index, self.space.params(self.values[index]))


@dataclass(frozen=True)
class Block:
    """Points of a deterministic simulator: their indices, and (point, parameter) `values`."""

    indices: Ints
    values: Floats
    space: Space


@dataclass(frozen=True)
class KeptEvents:
    """Where the events of some batches lie: a group of the store, and each one's range of bytes."""

    group: str
    spans: Mapping[Position, tuple[int, int]]


@dataclass(frozen=True)
class BatchGroup:
    """Batches of one system that travel to a worker as one task."""

    system: int
    positions: list[Position]
    points: Mapping[int, Point]
    events: tuple[int, ...]  # Events in a batch, for each stratum.
    columns: Columns | None  # None until the first batches have shown the observables.
    expected: Mapping[str, int | None]  # The observables that the study needs, with their sizes.
    timeout: float  # Seconds allowed for one batch.
    budget: float  # Seconds after which the worker returns the batches that it has not begun.
    is_guess: bool = False  # No batch of the stratum has been timed, so `timeout` is a guess.
    prepares: bool = False  # The points stand for shared inputs, which are to be prepared.
    block: Block | None = None  # It stands in the place of `positions` and `points`.
    kept: KeptEvents | None = None  # The batches are not run, but counted in these events.


@dataclass(frozen=True)
class Success:
    """A finished batch. It brings its `columns` if its group had none."""

    position: Position
    row: Any  # The batch's sums, or the arrays of a shared input.
    seconds: float
    columns: Columns | None = None
    kept: bytes = b""  # Its events, if they are to be kept.


@dataclass(frozen=True)
class Failure:
    """A batch that failed on every attempt."""

    position: Position
    reason: str
    log: str = ""


@dataclass(frozen=True)
class BlockResult:
    """A row for each of a block's first points, as far as they were begun. A failed one is NaN."""

    rows: Floats
    failures: list[Failure]
    seconds: float
    slowest: float


@dataclass
class GroupResult:
    """What became of a group's batches. One that is in neither list was not begun."""

    successes: list[Success] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    overdue: Failure | None = None  # The batch that took longer than a guessed time limit.
    processor: str = ""
    retried: int = 0  # So many of the successes had failed at first.
    block: BlockResult | None = None  # None if the simulator's process did not survive the block.
