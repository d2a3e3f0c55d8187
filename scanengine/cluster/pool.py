"""Gives each worker a few tasks at a time, and fetches every result at once."""

import pickle
import sys
import time
from collections import deque
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import cloudpickle
from threadpoolctl import threadpool_limits

from scanengine.cluster.cluster import Cluster
from scanengine.cluster.companions import Companions
from scanengine.cluster.progress import Progress
from scanengine.cluster.task import call
from scanengine.cluster.threads import MOST_COMPUTING_THREADS, Threads, Venue
from scanengine.cluster.workers import Workers
from scanengine.errors import RunError

if TYPE_CHECKING:
    from distributed import Client

_TASKS_PER_WORKER = 2  # One runs while the next is on its way.
_TICK_SECONDS = 0.2
_QUICK_SECONDS = 1.0
_LOSSES = 5  # A task is sent so many times more after Dask has given up on it for lost workers.


_Call = Callable[[bytes, bytes, float], Any]


class TaskSource(Protocol):
    """Makes up tasks as workers become free, and takes their results."""

    @property
    def left(self) -> int:
        """The most workers that could still be kept busy."""

    def take(self, workers: int) -> tuple[Any, float] | None:
        """Return an item and its likely duration in seconds, or None if there is none just now."""

    def finish(self, item: Any, result: Any) -> None: ...

    def tick(self) -> None:
        """Do what is due from time to time; this is called several times a second."""


class _TaskList:
    """A source with one task for each item, which passes every result to `keep(key, result)`."""

    def __init__(
        self, items: Mapping[int, Any], keep: Callable[[int, Any], None], progress: Progress
    ) -> None:
        self._waiting, self._keep, self._progress = deque(items.items()), keep, progress
        self.longest_seconds, self.left = 0.0, len(items)

    def take(self, workers: int) -> tuple[Any, float] | None:
        return (self._waiting.popleft(), self.longest_seconds) if self._waiting else None

    def finish(self, item: tuple[int, Any], result: tuple[Any, float]) -> None:
        self._keep(item[0], result[0])
        self.longest_seconds, self.left = max(self.longest_seconds, result[1]), self.left - 1
        self._progress.advance()

    def tick(self) -> None:
        """Do nothing, since nothing is buffered."""


class _Sent(NamedTuple):
    """A task that has been sent, and has not yet been collected."""

    item: Any
    seconds: float
    losses: int
    is_in_thread: bool


class Pool(ExitStack):
    """Runs tasks on a cluster, which it starts when they are worth it.

    On one machine, threads of the driver take the first tasks, and each calls `clean_up` as it
    ends. If the rest will take long, Dask is started beside them and takes over for good.
    """

    def __init__(
        self,
        cluster: Cluster,
        store: Path,
        progress: Progress,
        clean_up: Callable[[], None] = lambda: None,
        companions: Companions | None = None,
    ) -> None:
        super().__init__()
        self._cluster, self._store, self.progress = cluster, store, progress
        self._started: tuple[Client, Workers] | None = None
        self._threads: Threads | None = None
        self._clean_up = clean_up
        self.finished = self.most_workers = 0
        self._limit_blas()
        self.callback(self._end_threads)
        self._companions = self.enter_context(companions or Companions())

    def expect_long_work(self, prepare: Callable[[], None]) -> bool:
        """Give the threads companions for the tasks of `each`, and tell whether there are any."""
        if self._started is None:
            self._companions.start(self._cluster, prepare)
        return bool(self._companions.count)

    def each(
        self,
        function: Callable[..., Any],
        shared: tuple[Any, ...],
        items: Mapping[int, Any],
        keep: Callable[[int, Any], None],
    ) -> float:
        """`keep` the result of `function(*shared, item)` by key; return the longest duration."""
        if not self._limits_scipy:
            import_module("scipy.linalg")
            self._limit_blas()
        tasks = _TaskList(items, keep, self.progress)
        in_thread = self._companions.call if len(items) > 1 else call
        self.drain(_timed, (function, shared), tasks, MOST_COMPUTING_THREADS, in_thread)
        return tasks.longest_seconds

    def drain(
        self,
        function: Callable[..., Any],
        shared: tuple[Any, ...],
        tasks: TaskSource,
        most_threads: int = sys.maxsize,
        in_thread: _Call = call,
    ) -> None:
        """Run `function(*shared, item)` until the source has no item left."""
        if not tasks.left:
            return
        common = cloudpickle.dumps((function, shared))
        venue = Venue(self._cluster.threads, most_threads, len(common), self._companions.count)
        sent: dict[Future[Any], _Sent] = {}
        returned: SimpleQueue[Future[Any]] = SimpleQueue()

        def send(item: Any, seconds: float, losses: int = 0) -> None:
            future = self._submit(
                in_thread if venue.threads else None, common, pickle.dumps(item), seconds
            )
            sent[future] = _Sent(item, seconds, losses, bool(venue.threads))
            future.add_done_callback(returned.put)

        def collect(future: Future[Any]) -> None:
            """Let go of the future, or Dask would compute it again if its worker went away."""
            task = sent.pop(future)
            if not task.is_in_thread and _was_lost(future, task.losses):
                return send(task.item, task.seconds, task.losses + 1)
            self.finished += 1
            tasks.finish(task.item, future.result())
            venue.note(tasks.left)

        workers, next_tick = 0, 0.0
        while tasks.left or sent:
            if time.monotonic() >= next_tick:
                workers = self._tick(venue, tasks, sent.values())
                next_tick = time.monotonic() + _TICK_SECONDS * (1 if workers else 0.25)
            while self._has_room(sent.values(), workers) and (task := tasks.take(workers)):
                send(*task)
            with suppress(Empty):
                collect(returned.get(timeout=max(0, next_tick - time.monotonic())))

    def broadcast(self, function: Callable[[], None]) -> None:
        """Call a function once in each process that runs tasks."""
        if self._threads:
            function()
        if self._started:
            self._started[0].run(function, on_error="ignore")

    def release(self, function: Callable[[], None]) -> None:
        """Free what idle workers hold: threads clean up and end, and Dask's call `function`."""
        self._end_threads()
        self.broadcast(function)

    def _limit_blas(self) -> None:
        """Keep this process to one thread of each BLAS. scipy's can be limited only once loaded."""
        self._limits_scipy = "scipy.linalg" in sys.modules
        self.enter_context(threadpool_limits(1))

    def _submit(self, in_thread: _Call | None, *arguments: Any) -> Future[Any]:
        if in_thread is None:
            executor: Executor = self._start()[0].get_executor(pure=False)
            return executor.submit(call, *arguments)
        self._threads = self._threads or Threads(self._cluster.threads, self._clean_up)
        return self._threads.submit(partial(in_thread, *arguments))

    def _has_room(self, sent: Collection[_Sent], workers: int) -> bool:
        """A thread's task is queued only behind short ones, since Dask cannot take it over."""
        is_quick = all(0 < task.seconds < _QUICK_SECONDS for task in sent)
        in_threads = any(task.is_in_thread for task in sent)
        may_queue = not in_threads or (is_quick and workers == self._cluster.threads)
        return len(sent) < workers * (_TASKS_PER_WORKER if may_queue else 1)

    def _end_threads(self) -> None:
        if threads := self._threads:
            self._threads = None
            threads.close()

    def _start(self) -> tuple["Client", Workers]:
        if self._started is None:
            self._started = self.enter_context(self._cluster.start(self._store))
            if self._cluster.dashboard:
                self.progress.say(f"Dashboard: {self._started[0].dashboard_link}")
        return self._started

    def _count_workers(self, left: int) -> int:
        """Count Dask's workers, and see to it that there are enough for the tasks `left`."""
        if self._started is None:
            return 0
        client, supply = self._started
        workers = int(sum(client.nthreads().values()))
        supply.maintain(left, workers, self.finished)
        self.progress.note(jobs=supply.jobs)
        return workers

    def _tick(self, venue: Venue, tasks: TaskSource, sent: Collection[_Sent]) -> int:
        """Do what is due from time to time, and return the number of workers."""
        if venue.needs_dask(tasks.left):
            self._start()
        workers = venue.workers(self._count_workers(tasks.left), tasks.left)
        if not (venue.threads or any(task.is_in_thread for task in sent)):
            self._companions.close()
            self._end_threads()
        self.most_workers = max(self.most_workers, workers)
        tasks.tick()
        self.progress.update(workers=workers)
        return workers


def _was_lost(future: Future[Any], losses: int) -> bool:
    if future.cancelled():
        raise RunError("The scheduler was lost. Submit again to resume.")
    if future.exception() is None:
        return False
    from distributed import KilledWorker

    lost = isinstance(future.exception(), KilledWorker)
    if lost and losses >= _LOSSES:
        raise RunError("One task keeps losing its workers. Give them more memory or wall time.")
    return lost


def _timed(function: Callable[..., Any], shared: tuple[Any, ...], item: tuple[int, Any]) -> Any:
    start = time.perf_counter()
    return function(*shared, item[1]), time.perf_counter() - start
