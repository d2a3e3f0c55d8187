"""Sends batches to the workers, in groups that are long enough to hide Dask's cost per task."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import cloudpickle

from scanengine.batches.messages import BatchGroup, GroupResult, Position, SimulatorStart
from scanengine.batches.queue import BatchQueue
from scanengine.batches.supervisor import run_group, set_time_limit
from scanengine.batches.sweep import PointQueue
from scanengine.cluster.pool import Pool
from scanengine.cluster.progress import Progress
from scanengine.inputs import Inputs, Simulation

_GROUP_SECONDS = 0.5
_DRIVER_SECONDS_PER_TASK = 0.02  # Several times the real cost, to keep the driver mostly idle.
_OVERHEAD_SECONDS = 1e-4  # What a batch costs even if the simulator takes no time.
_LARGEST_GROUP_BYTES = 8 << 20
_FLUSH_SECONDS = 2.0

Replay = Iterator[BatchQueue]  # It yields its next queue once the last is empty, or raises.


@dataclass(frozen=True)
class Dispatcher:
    """Runs a study's simulator on a pool, and stops if one of its files departs from `hashes`."""

    inputs: Inputs
    simulation: Simulation
    pool: Pool
    store: Path
    hashes: Mapping[Path, str]

    def run(
        self,
        queues: Sequence[BatchQueue],
        label: str,
        on_flush: Callable[[], None] = lambda: None,
        opening: Iterable[Replay] = (),
        closing: Iterable[Replay] = (),
    ) -> None:
        """Empty the queues, one for each system. `on_flush` follows every write to their tables.

        The `opening` replays run beside the first batches, whose results are held back until all
        of them have passed. The `closing` ones run beside the last batches.
        """
        study, sampling, progress = self.inputs.study, self.simulation.sampling, self.pool.progress
        groups = _Groups(self, queues, on_flush, closing)
        if not groups.left:
            return
        total = sum(queue.done.size for queue in queues)
        progress.begin(label, total, total - groups.left)
        start = SimulatorStart(
            cloudpickle.dumps(self.simulation.simulator), study.seed, study.path("."),
            tuple(str(Path(entry).absolute()) for entry in sys.path),
            self.hashes, sampling.retries, self.store, self.simulation.seed_indices,
        )  # fmt: skip
        groups.begin_replays(opening)
        try:
            self.pool.drain(run_group, (start,), groups)
        finally:
            groups.flush()


class _Groups:
    """The pool's source of tasks: it takes groups of batches from each queue in turn."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        queues: Sequence[BatchQueue],
        on_flush: Callable[[], None],
        closing: Iterable[Replay],
    ) -> None:
        self._dispatcher, self._queues, self._closing = dispatcher, queues, iter(closing)
        self._timeout = dispatcher.simulation.sampling.timeout
        self._progress: Progress = dispatcher.pool.progress
        self._on_flush, self._next_flush = on_flush, 0.0
        self._replays: dict[Replay, BatchQueue] = {}
        self._sent: dict[int, BatchQueue] = {}  # The queue of each group, by the group's id.
        self._held: list[tuple[BatchQueue, BatchGroup, GroupResult]] | None = []
        self._turn, self._left_when_shown = 0, self.left

    @property
    def left(self) -> int:
        return sum(queue.left for queue in [*self._queues, *self._replays.values()])

    def begin_replays(self, replays: Iterable[Replay]) -> None:
        """Move each replay on to its next queue, and release the held results if all are over."""
        for replay in replays:
            self._replays.pop(replay, None)
            if (queue := next(replay, None)) is not None:
                self._replays[replay] = queue
        if self._held is not None and not self._replays:
            held, self._held = self._held, None
            for entry in held:
                self._accept(*entry)

    def take(self, workers: int) -> tuple[BatchGroup, float] | None:
        target = max(_GROUP_SECONDS, _DRIVER_SECONDS_PER_TASK * workers)
        self._turn = (self._turn + 1) % len(self._queues)
        in_turn = [*self._queues[self._turn :], *self._queues[: self._turn]]
        for queue in [*self._replays.values(), *in_turn]:
            if isinstance(queue, PointQueue) and (taken := queue.take_block(target, workers)):
                group = replace(self._group(queue, [], budget=3 * target), block=taken[0])
                self._sent[id(group)] = queue
                return group, taken[1]
            positions, seconds = self._pick(queue, target, workers)
            if positions:
                group = self._group(queue, positions, budget=3 * target)
                self._sent[id(group)] = queue
                return group, seconds
        return None

    def finish(self, group: BatchGroup, result: GroupResult) -> None:
        queue = self._sent.pop(id(group))
        replays = [replay for replay, own in self._replays.items() if own is queue]
        if self._held is not None and not replays:
            self._held.append((queue, group, result))
            return
        self._accept(queue, group, result)
        if not queue.left:
            self.begin_replays(replays)
        if self._held is None and sum(each.left for each in self._queues) <= len(self._sent):
            self.begin_replays(self._closing)

    def _accept(self, queue: BatchQueue, group: BatchGroup, result: GroupResult) -> None:
        if group.block and isinstance(queue, PointQueue):
            queue.processors.add(result.processor)
            retries = self._dispatcher.simulation.sampling.retries
            queue.finish_block(group.block, result.block, retry=retries > 0)
        untimed = [s for s, timing in enumerate(queue.timings) if timing.timeout is None]
        for batch in result.successes:
            queue.processors.add(result.processor)
            queue.succeed(batch)
        queue.retried += result.retried
        for failure in result.failures:
            queue.fail(failure)
        if result.overdue:
            queue.postpone(result.overdue, group.timeout)
        begun = len(result.successes) + len(result.failures) + bool(result.overdue)
        queue.put_back(group.positions[begun:])
        for stratum in untimed if self._sent and not self._timeout else ():
            if limit := queue.timings[stratum].timeout:  # Tell the batches that run on a guess.
                key = (self._dispatcher.store, queue.system, queue.prepares, stratum)
                self._dispatcher.pool.broadcast(partial(set_time_limit, key, limit))

    def tick(self) -> None:
        self._show_progress()
        if (start := time.monotonic()) >= self._next_flush:
            self.flush()
            # On a slow file system, write less often.
            self._next_flush = start + max(_FLUSH_SECONDS, 3 * (time.monotonic() - start))

    def flush(self) -> None:
        for queue in self._queues:
            if queue.table is not None:
                queue.table.flush()
        self._show_progress()
        self._on_flush()

    def _show_progress(self) -> None:
        left = sum(queue.left for queue in self._queues)
        self._progress.advance(self._left_when_shown - left)
        self._left_when_shown = left

    def _pick(self, queue: BatchQueue, target: float, workers: int) -> tuple[list[Position], float]:
        """Take batches for about `target` seconds, and return them with their likely duration.

        Groups start small, while few batches have been timed. They shrink again towards the end,
        so that all workers finish together.
        """
        timed = sum(timing.count for timing in queue.timings) + len(queue.failures)
        fitting = _LARGEST_GROUP_BYTES // (16 * queue.columns.bins) if queue.columns else 1
        most = max(1, min(4 * timed, self.left // (2 * workers), fitting))
        positions: list[Position] = []
        seconds = 0.0
        while len(positions) < most and seconds < target and (position := queue.take()):
            positions.append(position)
            timing = queue.timings[position[1]]
            seconds += timing.mean + _OVERHEAD_SECONDS
            if not timing.count:  # This one may take any time.
                break
        return positions, seconds

    def _group(self, queue: BatchQueue, positions: list[Position], budget: float) -> BatchGroup:
        strata = {position[1] for position in positions} or {0}  # A block has no positions.
        timings = [queue.timings[stratum] for stratum in strata]
        is_guess = not (self._timeout or all(timing.timeout for timing in timings))
        timeout = self._timeout or max(timing.timeout or timing.guess() for timing in timings)
        points = {point: queue.points[point] for point, _, _ in positions}
        return BatchGroup(
            queue.system, positions, points, queue.events, queue.columns, queue.expected,
            timeout, budget, is_guess, queue.prepares, kept=queue.kept_events(positions),
        )  # fmt: skip
