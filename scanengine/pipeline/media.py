"""Makes the media that a store lacks, but only by the preparation that made the stored ones."""

import numpy as np

from scanengine.arrays import Floats
from scanengine.batches.dispatch import Dispatcher
from scanengine.batches.replay import SimulatorChanged
from scanengine.batches.shared_inputs import prepare
from scanstore.shared import SharedTable

_ROUNDING = 1e-3  # Of the largest value. A solver in single precision differs between processors.


def complete_media(dispatcher: Dispatcher, index: int, table: SharedTable) -> float:
    """Make the media that a system's table lacks, and return the seconds that one took.

    One that is stored is first made again. A replay of batches might use none of the new ones.
    """
    missing = table.missing()
    stored = sorted(set(range(table.count)).difference(missing))
    if missing and stored and _has_changed(dispatcher, index, table, stored[-1]):
        name = dispatcher.simulation.systems[index].name
        raise SimulatorChanged(
            f"medium {stored[-1]} of {name} was made again and came out otherwise"
        )
    return prepare(dispatcher, index, missing, table.put)


def _has_changed(dispatcher: Dispatcher, index: int, table: SharedTable, number: int) -> bool:
    """A medium that differs from one time to the next cannot show a change."""
    made: list[list[tuple[Floats, Floats]]] = []
    for _ in range(2):
        prepare(dispatcher, index, [number], lambda *own: made.append(table.pairs(*own)))
        if all(_agree(*pair) for pair in made[0]):
            return False
    return all(_agree(first[1], second[1]) for first, second in zip(*made, strict=True))


def _agree(one: Floats, other: Floats) -> bool:
    scale = np.abs(one[np.isfinite(one)]).max(initial=0)
    return np.allclose(one, other, rtol=0, atol=_ROUNDING * scale, equal_nan=True)
