"""Adds batches to a store, but only those of the simulator that made the stored ones."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import xarray as xr

from scanengine.arrays import Bools, Floats
from scanengine.batches.dispatch import Replay
from scanengine.batches.messages import Position
from scanengine.batches.queue import BatchQueue, probes
from scanengine.batches.replay import SimulatorChanged, refusing_changes, replay
from scanengine.errors import RunError
from scanengine.pipeline.joined_table import JoinedTable
from scanengine.pipeline.provenance import versions
from scanengine.pipeline.stored_batches import StoredBatches, failure_table
from scanengine.simulators.protocol import System
from scanengine.spectra.columns import EVENTS, HEAD, Columns
from scanstore.reading import open_array

_LONG_RUN_SECONDS = 10.0  # Of simulation. A longer run ends with a replay too.
# Rare events make many batches alike, so a seed is judged only after a tenth of the repeats.
_FEWEST_REPEATS, _MOST_REPEATS = 100, 1000


def add_batches(
    main: StoredBatches, target: StoredBatches, systems: Sequence[System], label: str
) -> xr.Dataset:
    """Run the batches that `target` lacks of these systems, and return those that failed.

    Some of the `main` batches are replayed beside the first new ones, which are kept only if that
    passes. A second replay at the end notices a simulator that changed during the run.
    """
    run, attributes = main.run, main.run.writer.attributes
    known = run.read("failures").sizes["failure"] if target is main and run.has("failures") else 0
    queues = [target.queue(system, known) for system in systems]
    stored = queues if target is main else [main.queue(system) for system in main.systems]
    unchecked = {system.name: system for system in systems}
    earlier = {key: attributes.get(key, 0) for key in ("retried", "copies")}

    def on_flush() -> None:
        if target is not main:
            return
        main.report(queues)
        _record_makers(main, queues)
        _record_doubts(main, queues, earlier)
        for queue in queues:
            if queue.name in unchecked and shows_use_of_seed(queue.done):
                refuse_ignored_seed(main, unchecked.pop(queue.name))

    def replays(processors: Sequence[str]) -> Iterator[Replay]:
        for system, queue in zip(main.systems, stored, strict=True):
            begun = tables.simulated | queue.done if (tables := main.counted(system)) else None
            row = partial(_stored_row, main, system, queue)
            yield replay(queue, row, processors, begun, system.shares_noise)

    def closing() -> Iterator[Replay]:
        seconds = sum(timing.total for queue in queues for timing in queue.timings)
        # Retries and copies are harmless only if the simulator repeats, which a replay shows.
        is_due = seconds > _LONG_RUN_SECONDS or any(q.retried or q.copies for q in queues)
        if is_due and not main.simulation.is_replay:
            _record_makers(main, queues)
            yield from map(partial(_flag, main), replays(run.writer.attributes["processors"]))

    with refusing_changes(run.writer.path):
        opening = replays(attributes.get("processors", []))
        target.dispatcher.run(queues, label, on_flush, opening, closing())
    return failure_table(queues)


def shows_use_of_seed(done: Bools) -> bool:
    """Tell whether these finished batches suffice to judge if the simulator ignores its seed.

    They must come from all over the design, since a sound simulator may have no noise along one
    edge of it, where a coupling is zero.
    """
    repeats = np.count_nonzero(done) - done[..., 0].size
    enough = np.clip(done.size // 10, _FEWEST_REPEATS, _MOST_REPEATS)
    return bool(repeats >= enough) and all(done[place].sum() > 1 for place in probes(done))


def refuse_ignored_seed(batches: StoredBatches, system: System) -> None:
    """Refuse a simulator whose batches are all alike at each point, since its errors would be 0."""
    columns = batches.columns(system)
    if columns is None or batches.shape(system)[2] < 2 or batches.simulation.is_replay:
        return
    is_repeated = False
    for point in batches.table(system, columns).points():
        for rows in (stratum[~np.isnan(stratum[:, EVENTS])] for stratum in point):
            if (rows != rows[:1])[:, len(HEAD) :].any():
                return
            is_repeated |= len(rows) > 1 and _should_scatter(rows[0], columns)
    if is_repeated:
        key = "reference_batches" if batches.simulation.is_reference(system) else "batches"
        found = f"the simulator ignores its seed: at each point, the batches of {system.name} agree"
        fix = (
            f"If it has no noise, set {key}: 1. Otherwise take every random number from the seed "
            "that it is given, and start another store."
        )
        raise batches.run.study.error(("sampling", key), found, fix)


def _should_scatter(row: Floats, columns: Columns) -> bool:
    """Empty batches are rightly alike, and so are those whose squares show equal events."""
    sums, squares = (row[len(HEAD) + part * columns.bins :][: columns.bins] for part in (0, 1))
    return bool((squares * row[EVENTS] > (1 + 1e-9) * sums**2 if columns.squares else sums).any())


def _stored_row(
    batches: StoredBatches, system: System, queue: BatchQueue, position: Position
) -> Floats:
    if queue.table is not None:
        queue.table.flush()
    if isinstance(queue.table, JoinedTable):
        return np.asarray(queue.table.get([position])[0])
    array = open_array(batches.run.writer.path, f"{batches.group(system)}/sums")
    return np.asarray(array[position])


def _flag(batches: StoredBatches, closing: Replay) -> Replay:
    """Mark the store if this replay fails, because batches of both simulators are then in it."""
    try:
        yield from closing
    except SimulatorChanged as change:
        found = f"the simulator changed during a run, so the batches may be mixed: {change}"
        batches.run.writer.commit(mixed=found)
        raise RunError(f"{batches.run.writer.path}: {found}. Start another store.") from None


def _record_doubts(
    batches: StoredBatches, queues: Sequence[BatchQueue], earlier: Mapping[str, int]
) -> None:
    """Add to the `earlier` counts of retries and copies, and note whether the simulator repeats."""
    writer = batches.run.writer
    counts = {key: earlier[key] + sum(getattr(queue, key) for queue in queues) for key in earlier}
    if any(count != writer.attributes.get(key, 0) for key, count in counts.items()):
        writer.commit(None, **counts)
    if writer.attributes.get("repeats", True) and not all(queue.repeats for queue in queues):
        writer.commit(repeats=False)


def _record_makers(batches: StoredBatches, queues: Sequence[BatchQueue]) -> None:
    """Note the versions and the kinds of processor that have added batches."""
    writer, used = batches.run.writer, set[str]().union(*(queue.processors for queue in queues))
    made_by, before = (writer.attributes.get(key, []) for key in ("batches_made_by", "processors"))
    if used and not (versions() in made_by and used <= set(before)):
        made_by = made_by if versions() in made_by else [*made_by, versions()]
        writer.commit(batches_made_by=made_by, processors=sorted(used | set(before)))
