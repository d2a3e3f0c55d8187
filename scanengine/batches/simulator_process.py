"""The process in which a simulator runs, so that a crash or a hang costs one batch only."""

import faulthandler
import os
import pickle
import signal
import sys
import time
import traceback
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from scanengine.batches.block import EXPLAINED, reason, run_block
from scanengine.batches.messages import PILOT_INDEX, BatchGroup, Position, SimulatorStart
from scanengine.seeds import stream
from scanengine.simulators.protocol import Arrays, Batch, Loader, Simulator, System
from scanengine.simulators.python import PythonFunction
from scanengine.spectra.columns import BadOutput, Columns
from scanstore.events import EventReader
from scanstore.reading import open_array

_MOST_KEPT_BYTES = 16 << 20  # A group ends early once its events are this large.


def serve(connection: Connection) -> None:
    """Answer each batch with its row and duration, or with the reason for its failure."""
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    start: SimulatorStart = connection.recv()
    sys.path += [entry for entry in start.import_path if entry not in sys.path]
    os.chdir(start.folder)
    simulator: Simulator = pickle.loads(start.simulator)
    simulator.warm_up()
    systems = [(system, _loader(start.store, system)) for system in simulator.systems()]
    connection.send(None)
    while True:
        group: BatchGroup = connection.recv()
        end, room = time.monotonic() + group.budget, _MOST_KEPT_BYTES
        if group.block:
            assert isinstance(simulator, PythonFunction) and group.columns
            os.ftruncate(1, 0)
            connection.send(run_block(simulator.bound(), group.block, group.columns, group.budget))
        for position in group.positions:
            os.ftruncate(1, 0)  # Each batch starts with an empty log.
            begun = time.perf_counter()
            try:
                row, columns, kept = _run(simulator, *systems[group.system], start, group, position)
            except Exception as error:
                if not isinstance(error, EXPLAINED):
                    traceback.print_exc()
                connection.send(reason(error))
                break
            is_last = time.monotonic() > end or (room := room - len(kept)) < 0
            connection.send((row, time.perf_counter() - begun, columns, kept, is_last))
            if is_last:
                break


def _run(
    simulator: Simulator,
    system: System,
    loader: Loader,
    start: SimulatorStart,
    group: BatchGroup,
    position: Position,
) -> tuple[Any, Columns | None, bytes]:
    point, (_, stratum, number) = group.points[position[0]], position
    seed_index = start.seed_indices[group.system]
    if group.kept and group.columns:
        content = _reader(start.store, group.kept.group).read(*group.kept.spans[position])
        sums = simulator.recount(group.system, content, list(group.columns.histograms))
        return group.columns.pack(sums).tobytes(), None, b""
    if group.prepares:
        rng = stream(start.seed, "medium", seed_index, point.index)
        arrays = simulator.prepare(group.system, point.index, rng).items()
        return {name: np.asarray(array, dtype=np.float32) for name, array in arrays}, None, b""
    events = group.events[stratum]
    place = group.system, point.index, stratum, number
    # A pilot decides how many events are kept, so it must have none of them.
    shares_noise = system.shares_noise and point.index < PILOT_INDEX
    batch = Batch(start.seed, *place, events, point.params, seed_index, shares_noise)
    sums = simulator.run(batch, loader)
    if group.columns:
        return group.columns.pack(sums).tobytes(), None, sums.kept
    columns = Columns.of(sums)
    if fault := columns.lack(group.expected):
        raise BadOutput(fault)
    return columns.pack(sums).tobytes(), columns, sums.kept


_reader = lru_cache(maxsize=8)(EventReader)


def _loader(store: Path, system: System) -> Loader:
    """Return the function by which the simulator reads one of a system's shared inputs."""

    @lru_cache(maxsize=2)
    def load(index: int) -> Arrays:
        names = system.shared.variables if system.shared else ()
        arrays = {name: open_array(store, f"media/{system.name}/{name}") for name in names}
        # `scan check` prepares a single input, which then serves for every index.
        loaded = {name: np.asarray(array[index % array.shape[0]]) for name, array in arrays.items()}
        if any(np.isnan(array).all() for array in loaded.values()):
            raise BadOutput(f"shared input {index} is missing from the store; submit again")
        return loaded

    return load


if __name__ == "__main__":
    with suppress(EOFError):
        serve(Connection(int(sys.argv[1])))
