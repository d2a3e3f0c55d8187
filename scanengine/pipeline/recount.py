"""Observables that a store's batches lack are counted in their kept events, without simulating."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from scanengine.arrays import Floats, Ints
from scanengine.batches.messages import KeptEvents, Point, Position
from scanengine.batches.queue import BatchQueue
from scanengine.batches.supervisor import end_simulators
from scanengine.errors import RunError
from scanengine.pipeline.counted_tables import CountedTables
from scanengine.pipeline.joined_table import JoinedTable
from scanengine.pipeline.revisions import refuse_other_revisions
from scanengine.pipeline.run import Run
from scanengine.pipeline.stored_batches import StoredBatches
from scanengine.spectra.columns import HEAD, Columns
from scanstore.events import START, event_groups
from scanstore.integrity import describe
from scanstore.kept import give_up, unwritten
from scanstore.reading import open_array


def give_up_events(run: Run, lost: list[str]) -> list[str]:
    """Name the lost files of kept events, mark their batches, and return the other lost files."""
    events = [key for key in lost if key.startswith("events/")]
    for group in event_groups(run.writer.path):
        events += unwritten(run.writer, group)
    if events:
        count = give_up(run.writer, events)
        run.progress.say(
            f"In {run.writer.path}, {describe(events)}. They held the events of up to {count} "
            "batches, whose sums stay. Those batches will be run again if an observable is added."
        )
    return [key for key in lost if key not in events]


def refuse_uncountable(batches: StoredBatches) -> None:
    """Refuse an observable that stored batches lack, unless their events can be had again."""
    for tables in filter(None, map(batches.counted, batches.systems)):
        without = tables.simulated & ~tables.recountable
        for name, counted in tables.counted.items():
            never = int((without & ~counted & ~tables.lost).sum())
            if never and not tables.counting.replays:
                found = (
                    f"is new or has changed, but {never} batches of {tables.system.name} in "
                    f"{batches.run.writer.path} kept no events to count it in: they were made with "
                    "`keep_events: false`, or before scanengine 0.2"
                )
                fix = "Undo the change, or simulate again into another store with --store."
                if "code" in tables.counting.definitions[name]:
                    fix += " If only an edit of its code is harmless, say so with --accept-edits."
                raise batches.run.study.error(("observables", name), found, fix)
        if (without & ~tables.done).any():
            refuse_other_revisions(batches.run)


def recount(batches: StoredBatches) -> None:
    """Count what is lacking in all batches that have kept their events."""
    if not _with_work(batches):
        return
    if batches.root == "batches":  # Damage that only reading shows must not stop the counting.
        give_up_events(batches.run, batches.run.writer.repair(reads_events=True))
    if not (queues := [_queue(batches, tables) for tables in _with_work(batches)]):
        return

    def stop_at_failure() -> None:
        for queue in queues:
            for failure in queue.failures:
                point, _, batch = failure.position
                where = f"batch {batch} of point {point} of {queue.name}"
                found = f"Counting the kept events failed in {where}: {failure.reason}"
                raise RunError(f"{found}\n{failure.log}".strip())

    batches.dispatcher.run(queues, "counting kept events", stop_at_failure)
    batches.run.pool.release(end_simulators)  # They have learnt time limits, and hold old bytes.


def _with_work(batches: StoredBatches) -> list[CountedTables]:
    counted = filter(None, map(batches.counted, batches.systems))
    return [tables for tables in counted if tables.recountable.any()]


@dataclass
class _Widened:
    """Stands in for a table, and places a row of the lacking observables in one of the study's."""

    table: JoinedTable
    heads: Floats
    places: Ints
    width: int

    def put(self, position: Position, row: Floats) -> None:
        whole = np.full(self.width, np.nan)
        whole[: len(HEAD)], whole[self.places[1]] = self.heads[position], row[self.places[0]]
        self.table.put(position, whole)

    def flush(self) -> None:
        self.table.flush()

    def regions(self) -> Iterator[tuple[slice, ...]]:
        return self.table.regions()


@dataclass
class _Recounts(BatchQueue):
    """Hands out batches in the order of their bytes, so that a worker reads each file once."""

    group: str = ""
    ranges: Floats = field(default_factory=lambda: np.empty(0))

    def kept_events(self, positions: list[Position]) -> KeptEvents:
        spans = {at: (int(self.ranges[at][0]), int(self.ranges[at][1])) for at in positions}
        return KeptEvents(self.group, spans)

    def _in_order(self) -> Iterator[Position]:
        order = np.argsort(self.ranges[~self.done][:, 0])
        yield from map(tuple, np.argwhere(~self.done)[order].tolist())


def _queue(batches: StoredBatches, tables: CountedTables) -> BatchQueue:
    system, todo = tables.system, tables.recountable
    everything = batches.columns(system)
    assert everything is not None
    names = [name for name, counted in tables.counted.items() if (todo & ~counted).any()]
    normalised = tuple(name for name in everything.normalised if name in names)
    columns = Columns({n: everything.histograms[n] for n in names}, True, normalised=normalised)
    places = [np.concatenate(list(map(each.places, names))) for each in (columns, everything)]
    index = open_array(batches.run.writer.path, f"{tables.events_group}/index")
    heads = np.asarray(index[..., :START])
    table = _Widened(tables.open(everything), heads, np.array(places), everything.width)
    points = [Point(point, {}) for point in range(len(todo))]
    number = [each.name for each in batches.systems].index(system.name)
    return _Recounts(
        system.name, number, points, (0,) * len(system.strata), ~todo, lambda _: table, columns,
        known_failures=todo.size, group=tables.events_group, ranges=tables.ranges,
    )  # fmt: skip
