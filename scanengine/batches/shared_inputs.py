"""Inputs that all design points share, such as media, are prepared once, as batches are run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scanengine.arrays import Floats
from scanengine.batches.dispatch import Dispatcher
from scanengine.batches.messages import Point, Position
from scanengine.batches.queue import BatchQueue
from scanengine.batches.replay import SimulatorChanged
from scanengine.errors import RunError
from scanengine.simulators.protocol import Arrays
from scanstore.shared import SharedTable

_ROUNDING = 1e-3  # Of the largest value. A solver in single precision differs between processors.


@dataclass
class _Keeper:
    """Stands in for a table, and passes each input on as it comes."""

    keep: Callable[[int, Arrays], None]

    def put(self, position: Position, row: Any) -> None:
        self.keep(position[0], row)

    def flush(self) -> None:
        """Do nothing, since nothing is buffered."""

    def regions(self) -> Iterator[tuple[slice, ...]]:
        return iter(())


def complete(dispatcher: Dispatcher, index: int, table: SharedTable) -> float:
    """Make the inputs that a system's table lacks, and return the seconds that one took.

    One that is stored is first made again. A replay of batches might use none of the new ones.
    """
    missing = table.missing()
    stored = sorted(set(range(table.count)).difference(missing))
    if missing and stored and _has_changed(dispatcher, index, table, stored[-1]):
        name = dispatcher.simulation.systems[index].name
        raise SimulatorChanged(
            f"medium {stored[-1]} of {name} was made again and came out otherwise"
        )
    return _prepare(dispatcher, index, missing, table.put)


def _has_changed(dispatcher: Dispatcher, index: int, table: SharedTable, number: int) -> bool:
    """An input that differs from one time to the next cannot show a change."""
    made: list[list[tuple[Floats, Floats]]] = []
    for _ in range(2):
        _prepare(dispatcher, index, [number], lambda *own: made.append(table.pairs(*own)))
        if all(_agree(*pair) for pair in made[0]):
            return False
    return all(_agree(first[1], second[1]) for first, second in zip(*made, strict=True))


def _agree(one: Floats, other: Floats) -> bool:
    scale = np.abs(one[np.isfinite(one)]).max(initial=0)
    return np.allclose(one, other, rtol=0, atol=_ROUNDING * scale, equal_nan=True)


def _prepare(
    dispatcher: Dispatcher, index: int, numbers: Sequence[int], keep: Callable[[int, Arrays], None]
) -> float:
    """Make these inputs of a system and `keep` each. Return the seconds that one typically took."""
    if not numbers:
        return 0.0
    name, done = dispatcher.simulation.systems[index].name, np.ones((max(numbers) + 1, 1, 1), bool)
    done[list(numbers)] = False
    points = [Point(number, {}) for number in range(len(done))]
    queue = BatchQueue(
        name, index, points, (0,), done, lambda _: _Keeper(keep), None, prepares=True
    )
    dispatcher.run([queue], f"media of {name}")
    if queue.failures:
        first = queue.failures[0]
        where = f"Shared input {first.position[0]} of {name}"
        raise RunError(f"{where} could not be prepared: {first.reason}\n{first.log}".strip())
    return queue.timings[0].typical
