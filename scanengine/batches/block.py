"""The simulator's side of a sweep. Its loop runs for each of a scan's million points."""

import time
import traceback
from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np

from scanengine.arrays import Floats
from scanengine.batches.messages import Block, BlockResult, Failure
from scanengine.errors import InputError
from scanengine.simulators.protocol import Exact
from scanengine.simulators.returned import PLAIN_NUMBERS, observables
from scanengine.spectra.columns import HEAD, BadOutput, Columns

# These errors say what is wrong and what to do, so they come without a traceback.
EXPLAINED = BadOutput, InputError
_LOGS = 20  # in a block

Places = dict[str, tuple[tuple[int, ...] | None, Floats]]


def run_block(
    function: Callable[[dict[str, Any]], Any], block: Block, columns: Columns, budget: float
) -> BlockResult:
    """Run points until `budget` seconds are spent. An exception costs its own point alone."""
    rows, failures = np.ones((len(block.indices), columns.width)), list[Failure]()
    names, places = block.space.names, _places(columns, rows)
    values = zip(*block.space.columns(block.values).values(), strict=True)
    clock, slowest, count = time.perf_counter, 0.0, 0
    begun = before = clock()
    for params in map(dict, map(zip, repeat(names), values)):
        try:
            result = function(params)
            if not _put(result if type(result) is dict else {"y": result}, places, count):
                rows[count] = columns.pack(Exact(1, observables(result, names)))
        except Exception as error:
            rows[count], position = np.nan, (int(block.indices[count]), 0, 0)
            is_logged = len(failures) < _LOGS and not isinstance(error, EXPLAINED)
            log = traceback.format_exc()[-4000:] if is_logged else ""
            failures.append(Failure(position, reason(error)[:500], log))
        count += 1
        if (now := clock()) - before > slowest:
            slowest = now - before
        if (before := now) - begun > budget:
            break
    return BlockResult(rows[:count], failures, before - begun, slowest)


def reason(error: Exception) -> str:
    """Say why a batch failed."""
    return str(error) if isinstance(error, EXPLAINED) else f"{type(error).__name__}: {error}"


def _places(columns: Columns, rows: Floats) -> Places:
    """Return each observable's shape, or None if it has labels, and a view of `rows` to take it."""
    places: Places = {}
    for name, where in columns.slices.items():
        layout = columns.layouts.get(name)
        shape = layout.shape if layout else (columns.histograms[name],)
        view = rows[:, len(HEAD) :][:, where].reshape(len(rows), *shape, copy=False)
        places[name] = (None if layout and layout.digest else shape), view
    return places


def _put(named: dict[Any, Any], places: Places, row: int) -> bool:
    """Store plain numbers and arrays of the expected shapes. Tell whether that was all of it."""
    if len(named) != len(places):
        return False
    for name in places:
        value, (shape, view) = named.get(name), places[name]
        if type(value) in PLAIN_NUMBERS:
            if shape != ():
                return False
        elif (
            type(value) is not np.ndarray or value.shape != shape or value.dtype.kind not in "fiub"
        ):
            return False
        view[row] = value
    return True
