"""Inputs that all design points share, such as media, are prepared once, as batches are run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scanengine.batches.dispatch import Dispatcher
from scanengine.batches.messages import Point, Position
from scanengine.batches.queue import BatchQueue
from scanengine.errors import RunError
from scanengine.simulators.protocol import Arrays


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


def prepare(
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
